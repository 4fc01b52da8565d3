//! What the supervisor waits for.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::rank::Process;
use crate::os::listener::add_readable;

/// The others stay for the next wait.
const MOST_AT_ONCE: usize = 256;

/// Where an event comes from. The numbers are a job's and a rank's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Signals,
    /// The job that hosts the launcher has ended.
    Host,
    Listener(u32),
    /// The rank that has asked for the job has confirmed it, or has hung up.
    Parent(u32),
    Started(u32, usize),
    Wrapped(u32, usize),
}

impl Source {
    fn token(self) -> u64 {
        let (kind, job, rank) = match self {
            Self::Signals => (0, 0, 0),
            Self::Host => (1, 0, 0),
            Self::Listener(job) => (2, job, 0),
            Self::Parent(job) => (3, job, 0),
            Self::Started(job, rank) => (4, job, rank),
            Self::Wrapped(job, rank) => (5, job, rank),
        };
        u64::from(job) << 32 | (rank as u64) << 8 | kind
    }

    fn of(token: u64) -> Self {
        let (job, rank) = ((token >> 32) as u32, (token as u32 >> 8) as usize);
        match token as u8 {
            0 => Self::Signals,
            1 => Self::Host,
            2 => Self::Listener(job),
            3 => Self::Parent(job),
            4 => Self::Started(job, rank),
            _ => Self::Wrapped(job, rank),
        }
    }
}

#[derive(Clone)]
pub(super) struct Events(Arc<OwnedFd>);

impl Events {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?)))
    }

    /// Reports `source` whenever `file` is readable.
    pub fn add(&self, file: impl AsFd, source: Source) -> io::Result<()> {
        add_readable(&self.0, file, source.token())
    }

    /// Reports it only the first time.
    pub fn add_once(&self, file: impl AsFd, source: Source) -> io::Result<()> {
        let flags = EventFlags::IN | EventFlags::ONESHOT;
        Ok(epoll::add(
            &*self.0,
            file,
            EventData::new_u64(source.token()),
            flags,
        )?)
    }

    /// Reports the end of `process`, or else leaves it to be polled.
    pub fn add_process(&self, process: &mut Process, source: Source) {
        (process.handle).take_if(|handle| self.add_once(handle, source).is_err());
    }

    pub fn wait(&self, timeout: Option<Duration>) -> Vec<Source> {
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        let mut events = Vec::with_capacity(MOST_AT_ONCE);
        epoll::wait(&*self.0, spare_capacity(&mut events), timeout.as_ref()).ok();
        events.iter().map(|it| Source::of(it.data.u64())).collect()
    }
}
