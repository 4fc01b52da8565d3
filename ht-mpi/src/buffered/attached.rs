//! Sends from a copy of the message (MPI 5.0, section 3.6).

use core::mem::replace;
use core::ops::Range;

use ht_core::internal::List;

use crate::buffer::RawBuffer;
use crate::engine::{Engine, Mode, Request};
use crate::group::Context;
use crate::group::Peer;
use crate::{Error, ErrorClass, Result};

/// Packs `data` at `place`, and starts to send it from there.
///
/// # Safety
/// `place` has room for it, and is left alone until the request ends.
unsafe fn send_from(
    engine: &Engine,
    place: *mut u8,
    (peer, context, tag): (Peer, Context, u32),
    data: &RawBuffer,
) -> Result<Request> {
    // SAFETY: the caller's promise.
    let copy = unsafe {
        data.pack_into(place);
        RawBuffer::bytes(place, data.len())
    };
    if let Some(observer) = engine.observer() {
        let (to, data) = ((peer, context, tag), data.clone().into());
        return observer.send(engine, to, copy.into(), Some(&data), Mode::Standard);
    }
    engine.isend(peer, context, tag, copy, Mode::Standard)
}

/// Starts a send after which `data` is free at once. The request owns the copy.
pub fn send_copy(
    engine: &Engine,
    peer: Peer,
    context: Context,
    tag: u32,
    data: &RawBuffer,
) -> Result<Request> {
    let copy = List::<u8>::with_capacity(engine.store(), data.len())?;
    // SAFETY: the copy has room, and the task keeps it until the send ends.
    let request = unsafe { send_from(engine, copy.start(), (peer, context, tag), data) }?;
    if request == Request::ENDED {
        return Ok(request);
    }
    // If there is no room for the task, the transfer is abandoned before the copy goes.
    let mut held = (engine.transfer(request), copy);
    let task = async move {
        let held = &mut held;
        (&mut held.0).await.map(drop)
    };
    // SAFETY: it borrows only the engine.
    unsafe { engine.spawn(task) }
}

/// Messages on their way out of a buffer. It must be empty when it is dropped.
pub struct Outbox {
    /// The program's memory, which is used as a ring. Without it each message has its own.
    memory: Option<(*mut u8, usize)>,
    /// The oldest first.
    messages: List<Message>,
    /// How many of them, from the first, have been finished and no longer have a place.
    gone: usize,
    /// The first failure among those, until it is reported.
    outcome: Result<()>,
    started: u64,
    /// At this many messages the sent ones are cleared out, so that each costs constant time.
    reclaim_at: usize,
}

struct Message {
    number: u64,
    request: Request,
    place: Range<usize>,
    own_memory: List<u8>,
}

impl Message {
    /// For one whose request is done.
    fn finish(&mut self, engine: &Engine) -> Result<()> {
        // An observer still reads the copy here.
        let outcome = engine.finish(replace(&mut self.request, Request::ENDED));
        self.own_memory = List::new(engine.store());
        outcome.map(drop)
    }
}

impl Outbox {
    /// One that takes what it needs from the engine's storage.
    pub fn growing(engine: &Engine) -> Self {
        Self {
            memory: None,
            messages: List::new(engine.store()),
            gone: 0,
            outcome: Ok(()),
            started: 0,
            reclaim_at: 0,
        }
    }

    /// One in `size` bytes at `start`.
    ///
    /// # Safety
    /// The memory is the outbox's alone until it is empty for the last time.
    pub unsafe fn over(engine: &Engine, start: *mut u8, size: usize) -> Self {
        Self {
            memory: Some((start, size)),
            ..Self::growing(engine)
        }
    }

    /// Copies `data` and starts to send it.
    pub fn send(
        &mut self,
        engine: &Engine,
        peer: Peer,
        context: Context,
        tag: u32,
        data: &RawBuffer,
    ) -> Result<()> {
        self.finish_oldest(engine);
        if self.messages.len() >= self.reclaim_at || self.room_for(data.len()).is_none() {
            self.reclaim(engine)?;
        }
        let full = Error::argument(
            ErrorClass::Buffer,
            "the attached buffer is full: bytes needed",
            data.len(),
        );
        let place = self.room_for(data.len()).ok_or(full)?;
        self.messages.reserve(1)?;
        let mut own_memory = List::new(engine.store());
        let start = match self.memory {
            Some((start, _)) => start.wrapping_add(place.start),
            None => own_memory
                .reserve(data.len())
                .map(|()| own_memory.start())?,
        };
        // SAFETY: no other message is in this place, and it is kept until the request ends.
        let request = unsafe { send_from(engine, start, (peer, context, tag), data) }?;
        if request != Request::ENDED {
            let number = self.started;
            self.started += 1;
            self.messages.push(Message {
                number,
                request,
                place,
                own_memory,
            })?;
        }
        Ok(())
    }

    /// The place after the newest message, or else before the oldest.
    fn room_for(&self, bytes: usize) -> Option<Range<usize>> {
        let Some((_, size)) = self.memory else {
            return Some(0..0);
        };
        // An empty place would not show whether the ring has wrapped.
        let fit = |gap: Range<usize>| {
            (gap.len() >= bytes.max(1)).then(|| gap.start..gap.start + bytes.max(1))
        };
        match self.messages.get(self.gone).zip(self.messages.last()) {
            None => fit(0..size),
            Some((oldest, newest)) if newest.place.start < oldest.place.start => {
                fit(newest.place.end..oldest.place.start)
            }
            Some((oldest, newest)) => fit(newest.place.end..size).or(fit(0..oldest.place.start)),
        }
    }

    /// Frees the places of the messages that have gone, up to the first that has not.
    fn finish_oldest(&mut self, engine: &Engine) {
        while let Some(oldest) = self.messages.get_mut(self.gone)
            && engine.is_done(&oldest.request)
        {
            self.outcome = self.outcome.and(oldest.finish(engine));
            self.gone += 1;
        }
    }

    /// Frees the places of the messages that have gone. Fails if one of them failed.
    pub fn reclaim(&mut self, engine: &Engine) -> Result<()> {
        let (mut kept, mut result) = (0, replace(&mut self.outcome, Ok(())));
        for index in replace(&mut self.gone, 0)..self.messages.len() {
            let message = &mut self.messages[index];
            if engine.is_done(&message.request) {
                result = result.and(message.finish(engine));
            } else {
                self.messages.swap(kept, index);
                kept += 1;
            }
        }
        self.messages.truncate(kept);
        self.reclaim_at = 2 * kept;
        result
    }

    /// Names the messages so far, for [`has_sent`](Self::has_sent).
    pub fn mark(&self) -> u64 {
        self.started
    }

    /// Whether every message before `mark` has left the buffer.
    pub fn has_sent(&mut self, engine: &Engine, mark: u64) -> bool {
        self.finish_oldest(engine);
        (self.messages.get(self.gone)).is_none_or(|oldest| oldest.number >= mark)
    }
}
