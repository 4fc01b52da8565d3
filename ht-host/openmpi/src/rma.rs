//! Puts, gets and atomics. The origin does them if it can reach the memory, and else the owner.
//!
//! The owner gets a [`Request`] in a frame for each fragment's worth, and answers each in order.
//! It trusts the addresses, as Open MPI's own transports do: the peers are one user's processes.

use std::ops::Range;
use std::ptr::{self, null_mut};

use ht_core::internal::{Operation, Refusal, Request, Run, Transfer, copy_short};
use zerocopy::IntoBytes;

use crate::atomic::Atomic;
use crate::node::Node;
use crate::opal::Completion;
use crate::send::{ANSWER, REQUEST};
use crate::state::{Data, Pending, State};

impl State {
    #[inline]
    fn expect_answers(&mut self, peer: usize, into: *mut u8, left: usize, done: Completion) {
        (self.links[peer].pending).push_back(Pending { into, left, done });
        self.pending += 1;
    }

    /// Takes the `data` of an answer from `peer`, and returns the operation that it completes.
    #[inline]
    pub fn take_answer(
        &mut self,
        peer: usize,
        data: Range<usize>,
    ) -> Result<Option<Completion>, Refusal> {
        let queue = &mut self.links[peer].pending;
        let first = queue.front_mut().ok_or(Refusal::NotUnderstood)?;
        let length = first.left.min(self.transport.fragment_size());
        if !first.into.is_null() {
            if data.len() < length {
                return Err(Refusal::NotUnderstood);
            }
            let from = self.transport.fabric().region().pointer(data.start, length);
            // SAFETY: a `Pending` has room for the bytes that are left, outside any frame.
            unsafe { copy_short(from, first.into, length) };
            first.into = first.into.wrapping_add(length);
        }
        first.left -= length;
        if first.left > 0 {
            return Ok(None);
        }
        self.pending -= 1;
        Ok(queue.pop_front().map(|first| first.done))
    }
}

impl Node {
    /// Starts a put or get, and runs `done` at once or from a later progress.
    ///
    /// If `asks_owner`, what fits one frame is left to the owner, who is faster than a system call.
    pub fn transfer(&self, transfer: Transfer, asks_owner: bool, done: Completion) {
        let Transfer {
            peer,
            remote,
            length,
            ..
        } = transfer;
        let is_asked =
            asks_owner && length <= self.fragment_size && self.map(peer, remote, length).is_none();
        if !is_asked && self.can_copy(&transfer) {
            self.copy(transfer);
            return done.run();
        }
        let (operation, into) = match transfer.is_put {
            true => (Operation::PUT, null_mut()),
            false => (Operation::GET, transfer.local),
        };
        self.state.with(|state| {
            state.expect_answers(peer, into, length, done);
            let most = state.transport.fragment_size();
            for start in (0..length.max(1)).step_by(most) {
                let part = transfer.part(start..length.min(start + most));
                let (address, length) = (part.remote, part.length);
                let data = Data(part.local, if part.is_put { length } else { 0 });
                let header = operation.header(Run { address, length });
                state.post(peer, REQUEST, header.as_bytes(), data);
            }
        });
    }

    /// Starts `atomic`, and runs `done` at once or from a later progress.
    ///
    /// # Safety
    /// Its target is in a window of `peer`, and `done.local` is null or has room for the old value.
    pub unsafe fn atomic(&self, peer: usize, atomic: &Atomic, done: Completion) {
        let Run { address, length } = atomic.target();
        let Some(memory) = self.map(peer, address, length) else {
            return self.state.with(|state| {
                state.expect_answers(peer, done.local, length, done);
                state.post(peer, REQUEST, atomic.encode().as_bytes(), Data::NONE);
            });
        };
        // SAFETY: `map` gives the target in this process, and `old` has at least `length` bytes.
        unsafe {
            let old = atomic.apply(memory);
            if !done.local.is_null() {
                copy_short(old.as_ptr(), done.local, length);
            }
        }
        done.run();
    }

    /// Carries out the request in a frame's `head`, whose padding stands for the state word.
    pub fn serve(
        &self,
        peer: usize,
        head: Range<usize>,
        fragment: Option<Range<usize>>,
    ) -> Result<(), Refusal> {
        let (region, start, size) = (self.region, head.start, head.len());
        if size < Request::DATA {
            return Err(Refusal::NotUnderstood);
        }
        let request = Request {
            region,
            start,
            size,
        };
        let data = fragment.unwrap_or(start + Request::DATA..head.end);
        let operation = request.operation();
        let room = match operation {
            Operation::GET => self.fragment_size,
            _ => data.len(),
        };
        request.for_each_run(operation, room, |run, position| {
            let memory = ptr::with_exposed_provenance_mut::<u8>(run.address as usize);
            let (old, data) = match operation {
                Operation::GET => (None, Data(memory, run.length)),
                Operation::PUT => {
                    let from = region.pointer(data.start + position, run.length);
                    // SAFETY: this process gave the peer the address, for a window or a receive.
                    unsafe { memory.copy_from_nonoverlapping(from, run.length) };
                    (None, Data::NONE)
                }
                _ => {
                    let mut operands = [0; 4];
                    region.load_words(data.start + position, &mut operands);
                    let atomic = Atomic::decode(operation, run, operands);
                    let atomic = atomic.ok_or(Refusal::NotUnderstood)?;
                    // SAFETY: this process gave the peer the address, for a window.
                    (Some(unsafe { atomic.apply(memory) }), Data::NONE)
                }
            };
            self.state.with(|state| match old {
                Some(old) => state.post(peer, ANSWER, &old, Data::NONE),
                None => state.post(peer, ANSWER, &[], data),
            });
            Ok(())
        })
    }
}
