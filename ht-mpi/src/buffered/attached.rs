//! A buffer that a program has attached for its buffered sends.

use core::mem::replace;
use core::ops::Range;

use ht_core::internal::List;

use super::{lend, send_from};
use crate::buffer::{Buffer, BytesMut, Scratch};
use crate::engine::{Engine, Label, RequestId};
use crate::{Error, ErrorClass, Result};

/// Messages on their way out of a buffer. It must be empty when it is dropped.
pub struct AttachedBuffer {
    /// The program's memory, which is used as a ring. Without it each message has its own.
    memory: Option<BytesMut<'static>>,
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
    request: RequestId,
    place: Range<usize>,
    own_memory: Option<Scratch>,
}

impl Message {
    /// For one whose request is done.
    fn finish(&mut self, engine: &Engine) -> Result<()> {
        // An observer still reads the copy here.
        let outcome = engine.finish(replace(&mut self.request, RequestId::ENDED));
        self.own_memory = None;
        outcome.map(drop)
    }
}

impl AttachedBuffer {
    /// One in `memory`, or else one that takes what it needs from the engine's storage.
    pub fn new(engine: &Engine, memory: Option<BytesMut<'static>>) -> Self {
        Self {
            memory,
            messages: List::new(engine.store()),
            gone: 0,
            outcome: Ok(()),
            started: 0,
            reclaim_at: 0,
        }
    }

    /// What it was made with.
    pub fn memory(&self) -> Option<BytesMut<'static>> {
        self.memory
    }

    /// Copies `data` and starts to send it.
    pub fn send(&mut self, engine: &Engine, to: Label, data: &Buffer<'_>) -> Result<()> {
        self.finish_oldest(engine);
        if self.messages.len() >= self.reclaim_at || self.room_for(data.len()).is_none() {
            self.reclaim(engine)?;
        }
        let cause = "the attached buffer is full: bytes needed";
        let full = Error::argument(ErrorClass::Buffer, cause, data.len());
        let place = self.room_for(data.len()).ok_or(full)?;
        self.messages.reserve(1)?;
        let mut own_memory = None;
        let copy = match self.memory {
            Some(memory) => memory.part(place.start, data.len()),
            // SAFETY: the message keeps its own memory until its request ends.
            None => unsafe { lend(own_memory.insert(Scratch::new(engine.store(), data.len())?)) },
        };
        let request = send_from(engine, copy, to, data)?;
        if request != RequestId::ENDED {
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
        let Some(size) = self.memory.map(|memory| memory.len()) else {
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
