//! Messages in memory that HT keeps for them, so that they outlast the call (MPI 5.0, section 3.6).

mod attached;

use core::mem::{ManuallyDrop, replace};

pub use attached::AttachedBuffer;

use crate::Result;
use crate::buffer::{Buffer, Bytes, BytesMut, Scratch};
use crate::engine::{Engine, Label, Mode, RequestId};
use crate::group::Context;

/// Packs `data` into `place`, and starts to send it from there.
fn send_from(
    engine: &Engine,
    place: BytesMut<'static>,
    to: Label,
    data: &Buffer<'_>,
) -> Result<RequestId> {
    data.pack(0, place);
    let copy = Buffer::from(*place);
    match engine.observer() {
        Some(observer) => {
            let send = observer.send(engine, to, copy, Some(data), Mode::Standard);
            engine.tap_send(to, data.len(), send)
        }
        None => engine.isend(to, copy, Mode::Standard),
    }
}

/// The memory of `scratch`, for a request.
///
/// # Safety
/// `scratch` is not dropped until that request has ended.
unsafe fn lend(scratch: &Scratch) -> BytesMut<'static> {
    // SAFETY: the memory stays in place until `scratch` is dropped.
    unsafe { BytesMut::new(scratch.bytes().as_mut_ptr(), scratch.bytes().len()) }
}

/// Starts a send after which `data` is free at once. The request owns the copy.
pub fn send_copy(engine: &Engine, to: Label, data: &Buffer<'_>) -> Result<RequestId> {
    let copy = Scratch::new(engine.store(), data.len())?;
    // SAFETY: the task below keeps the copy until the send ends.
    let request = send_from(engine, unsafe { lend(&copy) }, to, data)?;
    if request == RequestId::ENDED {
        return Ok(request);
    }
    // If there is no room for the task, the transfer is abandoned before the copy goes.
    let mut sending = (engine.transfer(request), copy);
    let task = async move {
        let sending = &mut sending;
        (&mut sending.0).await.map(drop)
    };
    // SAFETY: it borrows only the engine.
    unsafe { engine.spawn(task) }
}

/// The message that pairs the two sides of a partitioned operation: their context, the sender's
/// number of partitions, and the bytes in each.
pub struct Greeting {
    engine: &'static Engine,
    words: ManuallyDrop<Scratch>,
    request: RequestId,
}

impl Greeting {
    /// Starts to send it, unless `to` is the null rank.
    pub fn send(engine: &'static Engine, to: Option<Label>, words: [u64; 3]) -> Result<Self> {
        Self::start(engine, to, words, |to, words| {
            engine.isend(to, *words, Mode::Standard)
        })
    }

    /// Starts to receive it, unless `from` is the null rank.
    pub fn receive(engine: &'static Engine, from: Option<Label>) -> Result<Self> {
        Self::start(engine, from, [0; 3], |(peer, context, tag), words| {
            engine.irecv((Some(peer), context, Some(tag)), words)
        })
    }

    fn start(
        engine: &'static Engine,
        other: Option<Label>,
        values: [u64; 3],
        start: impl FnOnce(Label, BytesMut<'static>) -> Result<RequestId>,
    ) -> Result<Self> {
        let words = Scratch::new(engine.store(), size_of_val(&values))?;
        words.bytes().copy_from(Bytes::of(&values));
        let request = other.map_or(Ok(RequestId::ENDED), |(peer, context, tag)| {
            // SAFETY: `drop` frees the words only if the request is done.
            let words = unsafe { lend(&words) };
            start((peer, context.channel(Context::PARTITIONED), tag), words)
        })?;
        let words = ManuallyDrop::new(words);
        Ok(Self {
            engine,
            words,
            request,
        })
    }

    /// What it says, once it has come.
    pub fn words(&self) -> Option<Result<[u64; 3]>> {
        Some(self.engine.outcome(&self.request)?.map(|_| {
            let mut values = [0; 3];
            BytesMut::of(&mut values).copy_from(*self.words.bytes());
            values
        }))
    }
}

impl Drop for Greeting {
    /// One that is still under way must go on, or later ones would be paired wrongly. Its 24
    /// bytes are then never freed.
    fn drop(&mut self) {
        let is_done = self.engine.is_done(&self.request);
        (self.engine).detach(replace(&mut self.request, RequestId::ENDED));
        if is_done {
            // SAFETY: the request is gone, and this is the last use.
            unsafe { ManuallyDrop::drop(&mut self.words) };
        }
    }
}
