//! Progress: delivering frames, and running the callbacks that are due.

use std::ffi::c_int;

use ht_core::{Frame, Platform, Result};
use zerocopy::IntoBytes;

use crate::control::{self, Control};
use crate::module;
use crate::node::{Node, State};
use crate::opal::{self, Descriptor, Segment};

/// The most frames from one peer in one call, so that the others get their turn.
const BATCH: usize = 32;

impl State {
    /// The next frame from `peer`, which no other call gets until it is released.
    #[inline]
    fn claim_frame(&mut self, peer: usize) -> Result<Option<Frame>> {
        if self.links[peer].is_delivering {
            return Ok(None);
        }
        let frame = self.transport.peek(peer)?;
        self.links[peer].is_delivering = frame.is_some();
        Ok(frame)
    }

    #[inline]
    fn release_frame(&mut self, frame: &Frame) -> Result<()> {
        self.links[frame.peer()].is_delivering = false;
        self.transport.consume(frame)
    }
}

impl Node {
    /// Returns how much happened.
    pub fn progress(&self) -> c_int {
        let (sources, is_sending) = self.state.with(|state| {
            let is_sending = !(state.delayed.is_empty() && state.sent.is_empty());
            (state.transport.sources(), is_sending)
        });
        let mut events = if is_sending { self.finish_sends() } else { 0 };
        for index in 0..sources {
            for _ in 0..BATCH {
                let (peer, claimed) = self.state.with(|state| {
                    let peer = state.transport.source(index);
                    (peer, state.claim_frame(peer))
                });
                match claimed.and_then(|frame| frame.map(|frame| self.deliver(&frame)).transpose())
                {
                    Ok(Some(())) => events += 1,
                    Ok(None) => break,
                    Err(error) => self.fail(peer, error),
                }
            }
        }
        events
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

    #[inline]
    fn deliver(&self, frame: &Frame) -> Result<()> {
        let release = || self.state.with(|state| state.release_frame(frame));
        let (head, fragment) = (frame.head(), frame.fragment());
        let data = self.host.region().pointer(fragment.start, fragment.len());
        if head.kind() == control::TAG {
            let control = Control::read(head)
                .unwrap_or_else(|| self.fail(frame.peer(), "a malformed request"));
            // SAFETY: the fragment is this process's to read until the frame is released.
            unsafe { control.store(data, fragment.len()) };
            release()?;
            self.serve(frame.peer(), control);
        } else if fragment.is_empty() {
            // Open MPI reads its headers in place, as aligned structures.
            let (mut copy, bytes) = ([0u64; 8], head.bytes());
            copy.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
            self.trigger(frame, copy.as_mut_ptr().cast(), bytes.len());
            release()?;
        } else {
            self.trigger(frame, data, fragment.len());
            release()?;
        }
        Ok(())
    }

    /// Hands an active message to whichever part of Open MPI has its tag.
    #[inline]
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
