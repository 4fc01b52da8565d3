//! Progress: delivering frames, and running the callbacks that are due.

use std::ffi::c_int;

use ht_core::{Frame, Result};
use zerocopy::IntoBytes;

use crate::control::{self, Control};
use crate::module;
use crate::node::{Node, State};
use crate::opal::{self, Descriptor, Segment};

/// The most frames from one peer in one call, so that the others get their turn.
const BATCH: usize = 32;

/// After a longer fragment, an answer is so far off that its line would be lost again.
const SHORT_FRAGMENT: usize = 512;

impl State {
    #[inline]
    fn is_sending(&self) -> bool {
        !(self.delayed.is_empty() && self.sent.is_empty())
    }

    /// The index of the first source that is worth a look, unless there is nothing to do at all.
    #[inline(always)]
    fn first_busy_source(&mut self) -> Option<usize> {
        let (sources, transport) = (self.transport.sources(), &self.transport);
        let first = (0..sources).find(|&index| transport.may_have_frame(transport.source(index)));
        first.or(self.is_sending().then_some(sources))
    }

    /// Whether this process has sent to `peer` since the last frame, and so may answer this one.
    #[inline(always)]
    fn is_taking_turns(&self, peer: usize) -> bool {
        self.links[peer].burst > 0
    }

    /// The next frame from `peer`, which no other call gets until it is released.
    #[inline(always)]
    fn claim_frame(&mut self, peer: usize, taken: usize) -> Result<Option<Frame>> {
        if !self.transport.may_have_frame(peer) || self.links[peer].is_delivering {
            return Ok(None);
        }
        let frame = self.transport.peek(peer)?;
        if let Some(frame) = &frame {
            self.links[peer].is_delivering = true;
            self.transport.read_ahead(peer, taken);
            let data = frame.fragment();
            if !data.is_empty() {
                self.transport.prefetch_data(data.start, data.len());
            } else if self.is_taking_turns(peer) {
                self.transport.prefetch_answer(peer);
            }
        }
        Ok(frame)
    }

    #[inline]
    fn release_frame(&mut self, frame: &Frame) -> Result<()> {
        let link = &mut self.links[frame.peer()];
        (link.is_delivering, link.burst) = (false, 0);
        self.transport.consume(frame)
    }
}

impl Node {
    /// Returns how much happened.
    #[inline]
    pub fn progress(&self) -> c_int {
        match self.state.with(State::first_busy_source) {
            None => 0,
            Some(first) => self.work(first),
        }
    }

    #[inline(never)]
    fn work(&self, first: usize) -> c_int {
        let (sources, is_sending) = self
            .state
            .with(|state| (state.transport.sources(), state.is_sending()));
        let mut events = if is_sending { self.finish_sends() } else { 0 };
        for index in first..sources {
            // An answer to what this process sent tends to come alone. A look at the next slot
            // would miss the cache while the program waits to act on it.
            let is_answer = self
                .state
                .with(|state| state.links[state.transport.source(index)].burst == 1);
            for taken in 0..if is_answer { 1 } else { BATCH } {
                let claimed = self
                    .state
                    .with(|state| state.claim_frame(state.transport.source(index), taken));
                let outcome = match &claimed {
                    Ok(None) => break,
                    Ok(Some(frame)) => self.deliver(frame),
                    Err(error) => Err(*error),
                };
                if let Err(error) = outcome {
                    self.fail(
                        self.state.with(|state| state.transport.source(index)),
                        error,
                    );
                }
                events += 1;
            }
        }
        events
    }

    /// Waits for every put, get and atomic of this process.
    pub fn flush(&self) {
        /// A program may wait for something in a loop of flushes, so some of them progress everything.
        const FULL_PROGRESS_EVERY: u8 = 16;
        let is_due = self.state.with(|state| {
            state.flushes = (state.flushes + 1) % FULL_PROGRESS_EVERY;
            state.flushes == 0
        });
        if is_due {
            opal::opal_progress();
        }
        while !self.state.with(|state| state.waiting.is_empty()) {
            opal::opal_progress();
        }
    }

    #[inline(never)]
    fn finish_sends(&self) -> c_int {
        let due = self
            .state
            .with(|state| state.send_delayed().map(|()| state.sent.len()));
        let due = due.unwrap_or_else(|(peer, error)| self.fail(peer, error));
        for _ in 0..due {
            let message = self.state.with(|state| state.sent.pop_front());
            if let Some(message) = message.and_then(|message| message.call_back()) {
                self.state.with(|state| state.free_message(message));
            }
        }
        due as c_int
    }

    #[inline(always)]
    fn deliver(&self, frame: &Frame) -> Result<()> {
        let release = || self.state.with(|state| state.release_frame(frame));
        let (head, fragment) = (frame.head(), frame.fragment());
        let data = self.region.pointer(fragment.start, fragment.len());
        if head.kind() == control::TAG {
            let control = Control::read(head)
                .unwrap_or_else(|| self.fail(frame.peer(), "a malformed request"));
            // SAFETY: the fragment is this process's to read until the frame is released.
            unsafe { control.store(data, fragment.len()) };
            release()?;
            self.serve(frame.peer(), control);
            return Ok(());
        }
        let bytes = head.bytes();
        if !fragment.is_empty() {
            if fragment.len() <= SHORT_FRAGMENT {
                self.prepare_answer(frame.peer(), fragment.start);
            }
            self.trigger(frame, data, fragment.len());
        } else if bytes.as_ptr().cast::<u64>().is_aligned() {
            // Open MPI reads its headers in place, as aligned structures.
            self.trigger(frame, bytes.as_ptr().cast_mut(), bytes.len());
        } else {
            let mut copy = [0u64; 8];
            copy.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
            self.trigger(frame, copy.as_mut_ptr().cast(), bytes.len());
        }
        release()
    }

    /// Takes the slot of an answer once the fragment at `start` has arrived. Any earlier, and the
    /// polling peer would have the line back first.
    #[inline(always)]
    fn prepare_answer(&self, peer: usize, start: usize) {
        // It is 0, but the processor learns that only from the fragment.
        let zero = std::hint::black_box(0) & self.region.load(start) as usize;
        self.state.with(|state| {
            if state.is_taking_turns(peer) {
                state.transport.prefetch_answer(peer + zero);
            }
        });
    }

    /// Hands an active message to whichever part of Open MPI has its tag.
    #[inline(always)]
    fn trigger(&self, frame: &Frame, start: *mut u8, length: usize) {
        let tag = frame.head().kind();
        let table = &raw const opal::mca_btl_base_active_message_trigger;
        // SAFETY: Open MPI fills the table before messages flow.
        let trigger = unsafe { &*table }.get(usize::from(tag));
        let Some((Some(callback), data)) = trigger.map(|trigger| (trigger.callback, trigger.data))
        else {
            self.fail(
                frame.peer(),
                format_args!("a message has the unknown tag {tag}"),
            );
        };
        let mut segment = Segment {
            start,
            length: length as u64,
        };
        // SAFETY: the callback is for this tag, and keeps neither the descriptor nor the data.
        unsafe {
            callback(
                module::pointer(),
                tag,
                &mut Descriptor::of(&mut segment, 0),
                data,
            )
        }
    }
}
