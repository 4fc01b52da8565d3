//! Threads that end with their owner.

use std::io;
use std::thread::{self, Builder, JoinHandle};

pub(crate) const OUTPUT: &str = "ht-output";
pub(crate) const USHER: &str = "ht-usher";
pub(crate) const WATCHER: &str = "ht-watcher";
/// The names of HT's threads that cannot wake a rank while all ranks sleep.
pub(crate) const BYSTANDERS: [&str; 3] = [OUTPUT, USHER, WATCHER];

/// Dropping it waits for the thread, which its owner has told to stop.
#[derive(Debug)]
pub(crate) struct Worker(Option<JoinHandle<()>>);

impl Worker {
    pub fn start(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        Ok(Self(Some(Builder::new().name(name.into()).spawn(body)?)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // An executor may run a task, and so drop its rank, on the thread that wakes it.
        let is_other = |it: &JoinHandle<()>| it.thread().id() != thread::current().id();
        self.0.take().filter(is_other).map(JoinHandle::join);
    }
}
