//! The host's receive of one device's answers.

use core::mem::ManuallyDrop;

use ht_core::internal::List;

use super::wire;
use crate::engine::{Buffer, Engine, Request};
use crate::{Comm, Result};

/// Only [`close`](Self::close) frees it, because the engine has its inbox.
pub struct Link {
    device: usize,
    inbox: ManuallyDrop<List<u8>>,
    /// `None` once the link has failed.
    receive: Option<Request>,
}

impl Link {
    pub fn open(comm: &Comm<'_>, device: usize) -> Result<Self> {
        let inbox = List::filled(comm.engine().store(), wire::MAX_ANSWER, 0)?;
        let mut link = Self {
            device,
            inbox: ManuallyDrop::new(inbox),
            receive: None,
        };
        link.listen(comm)?;
        Ok(link)
    }

    fn listen(&mut self, comm: &Comm<'_>) -> Result<()> {
        // SAFETY: the inbox is neither read nor freed while there is a receive.
        let buffer = unsafe { Buffer::bytes(self.inbox.start(), wire::MAX_ANSWER) };
        let (from, tag) = (self.device.into(), wire::ANSWER.into());
        self.receive = Some((comm.engine()).start_receive(comm.raw(), from, tag, buffer)?);
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.receive.is_some()
    }

    #[inline]
    pub fn has_news(&self, engine: &Engine) -> bool {
        (self.receive.as_ref()).is_some_and(|request| engine.is_done(request))
    }

    /// Has `read` look at the answer that [has come](Self::has_news), and listens for the next.
    pub fn take<T>(&mut self, comm: &Comm<'_>, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let engine = comm.engine();
        assert!(self.has_news(engine));
        let request = self.receive.take().unwrap_or(Request::ENDED);
        let received = match engine.finish_if_whole(&request) {
            Some(received) => received,
            None => engine.finish(request)?,
        };
        let value = read(&self.inbox[..received.length])?;
        self.listen(comm)?;
        Ok(value)
    }

    pub fn close(self, engine: &Engine) {
        if let Some(request) = self.receive {
            engine.abandon(request);
        }
        drop(ManuallyDrop::into_inner(self.inbox));
    }
}
