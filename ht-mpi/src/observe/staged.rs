//! Where the observer lends memory beyond a borrow. The rest of it is safe code.

use core::mem::{ManuallyDrop, replace};

use super::{Binding, Observed};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Bytes, Scratch};
use crate::engine::{Engine, Received, RequestId};

/// A request of the engine, and the observer's memory that it sends or fills, if any.
pub(super) struct Staged {
    request: RequestId,
    /// It is freed only once the engine has had the request back.
    memory: ManuallyDrop<Option<Scratch>>,
}

impl From<RequestId> for Staged {
    fn from(request: RequestId) -> Self {
        let memory = ManuallyDrop::new(None);
        Self { request, memory }
    }
}

impl Staged {
    /// Lends `memory` to the one request that `start` gives.
    pub fn start(
        memory: Scratch,
        start: impl FnOnce(BufferMut<'static>) -> Result<RequestId>,
    ) -> Result<Self> {
        // SAFETY: the memory stays in place, and `drop` leaks it unless the request has ended.
        let request = start(unsafe { BufferMut::from(memory.bytes()).unbound() })?;
        let memory = ManuallyDrop::new(Some(memory));
        Ok(Self { request, memory })
    }

    pub fn request(&self) -> &RequestId {
        &self.request
    }

    pub fn memory(&self) -> Option<Bytes<'_>> {
        self.memory.as_ref().map(|memory| *memory.bytes())
    }

    /// See [`Engine::abandon`]. For a request that has ended, this only frees it.
    pub fn abandon(&mut self, engine: &Engine) -> Option<Received> {
        engine.abandon(replace(&mut self.request, RequestId::ENDED))
    }

    /// See [`Engine::detach`]. A request that has the observer's memory cannot run on without it.
    pub fn detach(mut self, engine: &Engine) {
        match *self.memory {
            Some(_) => _ = self.abandon(engine),
            None => engine.detach(replace(&mut self.request, RequestId::ENDED)),
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.request == RequestId::ENDED {
            self.memory.take();
        }
    }
}

impl Observed<'_> {
    /// The buffers of a one-sided operation, if the program has lent them until it is complete.
    pub(super) fn lent_buffers(
        self,
        operands: &[Buffer<'_>],
        result: Option<BufferMut<'_>>,
    ) -> Option<(std::vec::Vec<Buffer<'static>>, Option<BufferMut<'static>>)> {
        // SAFETY: the standard has a C program keep them valid until the operation is complete,
        // which is when the observer drops them. Rust's are borrowed only for the call.
        (self.binding() == Binding::C).then(|| unsafe {
            let operands = operands.iter().map(|it| it.clone().unbound());
            (operands.collect(), result.map(|it| it.unbound()))
        })
    }
}
