//! Progress: delivering frames, and running the callbacks that are due.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::null_mut;

use ht_core::Region;
use ht_core::internal::InPlaceFrame;

use crate::message::PADDING;
use crate::node::Node;
use crate::opal::{self, Segment};
use crate::send::{ANSWER, HELP, REQUEST};
use crate::state::{Source, State};

/// The most frames from one peer in one call, so that the others get their turn.
const BATCH: u32 = 32;

const LONG_STREAK: u8 = 8;

/// After a longer fragment, an answer is so far off that its line would be lost again.
const SHORT_FRAGMENT: usize = 512;

/// A frame that no other call gets until it is released. It is `None` if it is not valid.
struct Delivery {
    peer: usize,
    frame: Option<InPlaceFrame>,
    /// An answer to what this process sent tends to come alone. A look at the next slot would miss
    /// the cache while the program waits to act on it.
    is_last: bool,
}

impl State {
    #[cold]
    fn list_sources(&mut self, region: Region<'static>) {
        self.listed = self.transport.sources();
        for peer in (0..self.listed).map(|index| self.transport.source(index)) {
            if let Some(reader) = self.transport.reader(region, peer)
                && (self.sources.iter()).all(|source| source.reader.peer() != peer)
            {
                self.sources.push(Source {
                    reader,
                    is_delivering: false,
                    streak: 0,
                    answers_soon: false,
                });
            }
        }
    }

    #[inline]
    fn is_sending(&self) -> bool {
        !(self.delayed.is_empty() && self.sent.is_empty())
    }

    /// The index of the first source from `start` on that has a frame.
    #[inline(always)]
    fn next_busy(&self, start: usize) -> Option<usize> {
        (start..self.sources.len()).find(|&index| self.sources[index].reader.has_frame())
    }

    /// The next frame of a source, of which `taken` have just come in a row.
    #[inline(always)]
    fn take_frame(&mut self, index: usize, taken: u32) -> Option<Delivery> {
        let source = self.sources.get_mut(index)?;
        if !source.reader.has_frame() || std::mem::replace(&mut source.is_delivering, true) {
            return None;
        }
        let peer = source.reader.peer();
        let burst = self.transport.end_run(peer);
        // A peer that sent many frames in its last turn is taken to do so again.
        let expects_many = burst > 0 && std::mem::take(&mut source.streak) >= LONG_STREAK;
        source.streak = source.streak.saturating_add(1);
        let in_a_row = taken.max(expects_many.into());
        let frame = self.transport.peek_in_place(&source.reader, in_a_row);
        // A process that has sent since the last frame may well answer this one. After a fragment
        // the slot is taken later, or the polling peer would have it back first.
        let may_answer = burst > 0 && !expects_many;
        let length = frame
            .as_ref()
            .and_then(|frame| frame.fragment.as_ref())
            .map(Range::len);
        source.answers_soon = may_answer && length.is_some_and(|length| length <= SHORT_FRAGMENT);
        if may_answer && length.is_none() {
            self.transport.prefetch_answer(peer);
        }
        Some(Delivery {
            peer,
            frame,
            is_last: burst == 1 && !expects_many,
        })
    }

    #[inline(always)]
    fn release(&mut self, index: usize, frame: InPlaceFrame) {
        let source = &mut self.sources[index];
        source.is_delivering = false;
        if source.answers_soon {
            self.transport.prefetch_answer(source.reader.peer());
        }
        self.transport.consume_in_place(&mut source.reader, frame);
    }
}

impl Node {
    /// Returns how much happened.
    #[inline]
    pub fn progress(&self) -> c_int {
        let (first, is_sending) = self.state.with(|state| {
            if state.transport.sources() != state.listed {
                state.list_sources(self.region);
            }
            (state.next_busy(0), state.is_sending())
        });
        let sent = if is_sending { self.finish_sends() } else { 0 };
        sent + first.map_or(0, |first| self.receive(first))
    }

    /// Delivers the frames of the sources from `index` on.
    #[inline(never)]
    fn receive(&self, mut index: usize) -> c_int {
        let mut events = 0;
        loop {
            for taken in 0..BATCH {
                let Some(next) = self.state.with(|state| state.take_frame(index, taken)) else {
                    break;
                };
                match next.frame {
                    Some(frame) if matches!(frame.kind, REQUEST..=HELP) => {
                        self.handle(index, next.peer, frame)
                    }
                    Some(frame) => self.deliver(index, next.peer, frame),
                    None => self.fail(next.peer, ht_core::Error::Corrupt { peer: next.peer }),
                }
                events += 1;
                if next.is_last {
                    break;
                }
            }
            match self.state.with(|state| state.next_busy(index + 1)) {
                Some(next) => index = next,
                None => return events,
            }
        }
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
        while self.state.with(|state| state.pending > 0) {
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
            if let Some(message) = message.and_then(|message| message.call_back(self.btl())) {
                self.state.with(|state| state.free_message(message));
            }
        }
        due as c_int
    }

    /// Acts on a frame of the transport's own.
    #[inline(never)]
    fn handle(&self, index: usize, peer: usize, frame: InPlaceFrame) {
        let (start, length) = frame.head;
        let start = start.addr() - self.region.pointer(0, 0).addr();
        let (head, fragment) = (start..start + length, frame.fragment.clone());
        let outcome = match frame.kind {
            REQUEST => self.serve(peer, head, fragment).map(|()| None),
            ANSWER => {
                let data = fragment.unwrap_or(start + PADDING..head.end);
                self.state.with(|state| state.take_answer(peer, data))
            }
            _ => {
                let mut words = [0; 8];
                self.region.load_words(start + PADDING, &mut words);
                self.help(peer, &zerocopy::transmute!(words));
                Ok(None)
            }
        };
        self.state.with(|state| state.release(index, frame));
        match outcome {
            Ok(Some(done)) => done.run(),
            Ok(None) => {}
            Err(_) => self.fail(peer, "a malformed one-sided request or answer"),
        }
    }

    /// Hands an active message to whichever part of Open MPI has its tag.
    #[inline(always)]
    fn deliver(&self, index: usize, peer: usize, frame: InPlaceFrame) {
        let (tag, table) = (
            frame.kind,
            &raw const opal::mca_btl_base_active_message_trigger,
        );
        // SAFETY: Open MPI fills the table before messages flow.
        let trigger = unsafe { &*table }.get(usize::from(tag));
        let Some(trigger) = trigger.filter(|trigger| trigger.callback.is_some()) else {
            self.refuse_tag(peer, tag);
        };
        let segment = |start, length: usize| Segment {
            start,
            length: length as u64,
        };
        let (start, length) = frame.head;
        let mut segments = [
            segment(start.wrapping_add(PADDING), length.saturating_sub(PADDING)),
            segment(null_mut(), 0),
        ];
        let mut count = 1;
        if let Some(data) = &frame.fragment {
            let has_header = segments[0].length > 0;
            let start = self.region.pointer(data.start, data.len());
            segments[usize::from(has_header)] = segment(start, data.len());
            count += usize::from(has_header);
        }
        let (endpoint, segments) = (opal::endpoint(peer), segments.as_mut_ptr());
        // SAFETY: the callback is for this tag, and keeps neither the segments nor the data.
        unsafe { opal::ht_opal_deliver(self.btl(), endpoint, trigger, tag, segments, count) };
        self.state.with(|state| state.release(index, frame));
    }

    #[cold]
    fn refuse_tag(&self, peer: usize, tag: u8) -> ! {
        self.fail(peer, format_args!("a message has the unknown tag {tag}"))
    }
}
