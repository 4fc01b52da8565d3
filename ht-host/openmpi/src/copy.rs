//! Puts and gets that this process copies itself: in the region, or through the kernel.
//!
//! Both ranges of every [`Transfer`] in this crate stay valid until its operation completes.

use std::ptr;
use std::sync::atomic::Ordering;

use ht_core::internal::{ClaimsWord, CooperativeCopy, Role, Step, Transfer};
use ht_core::{Pause, Platform, Reach};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::node::Node;
use crate::parameters::JOINT_COPY_SIZE;
use crate::send::HELP;
use crate::state::Data;

/// A cooperative copy, as its leader describes it to the helper.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct HelpRequest {
    generation: u32,
    is_put: u32,
    leader_address: u64,
    helper_address: u64,
    length: u64,
}

impl Node {
    pub fn can_copy(&self, transfer: &Transfer) -> bool {
        let needed = match transfer.is_put {
            true => Reach::ReadWrite,
            false => Reach::Read,
        };
        (self.map(transfer.peer, transfer.remote, transfer.length)).is_some()
            || self.host.reach(transfer.peer) >= needed
    }

    /// Carries out a transfer that it [can copy](Self::can_copy). The peer may help with a large one.
    pub fn copy(&self, transfer: Transfer) {
        let peer = transfer.peer;
        // A peer with a message to fetch from this process has copying of its own to do.
        let is_busy = (self.neighbours[peer].rendezvous_sends).load(Ordering::Relaxed) != 0;
        if transfer.length < JOINT_COPY_SIZE.get() || is_busy {
            return self.copy_alone(transfer);
        }
        let word = ClaimsWord::with_rank(self.host, Role::Leader, peer);
        let claims = CooperativeCopy::new(word, transfer.length);
        let Some(generation) = self.request_help(&claims, transfer) else {
            return self.copy_alone(transfer);
        };
        let mut polls = 0;
        loop {
            match claims.lead(generation) {
                Step::Copy(bytes) => self.copy_alone(transfer.part(bytes)),
                // The helper has one chunk to finish, and waits for nothing.
                Step::Wait if self.host.pause(polls) == Pause::Sleep => polls = 0,
                Step::Wait => polls = polls.wrapping_add(1),
                Step::Done => break,
                Step::Corrupt => self.fail(peer, ht_core::Error::Corrupt { peer }),
            }
        }
        self.state
            .with(|state| state.links[peer].is_leading = false);
    }

    /// Starts the copy and returns its generation, if the peer can be told of it at once.
    fn request_help(&self, claims: &CooperativeCopy<'_>, transfer: Transfer) -> Option<u32> {
        let peer = transfer.peer;
        self.state.with(|state| {
            if !state.can_send(peer) || std::mem::replace(&mut state.links[peer].is_leading, true) {
                return None;
            }
            let request = HelpRequest {
                generation: claims.start(),
                is_put: transfer.is_put.into(),
                leader_address: transfer.local.expose_provenance() as u64,
                helper_address: transfer.remote,
                length: transfer.length as u64,
            };
            state.post(peer, HELP, request.as_bytes(), Data::NONE);
            Some(request.generation)
        })
    }

    /// Copies the chunks that `peer` has not claimed yet. The request must still be in the ring:
    /// a ring has fewer slots than there are generations, so no later copy can pass for this one.
    pub fn help(&self, peer: usize, request: &HelpRequest) {
        // The leader keeps both ranges valid while a chunk is claimed.
        let transfer = Transfer {
            peer,
            is_put: request.is_put == 0,
            local: ptr::with_exposed_provenance_mut(request.helper_address as usize),
            remote: request.leader_address,
            length: request.length as usize,
        };
        let word = ClaimsWord::with_rank(self.host, Role::Helper, peer);
        let claims = CooperativeCopy::new(word, transfer.length);
        let copy = |bytes| {
            self.copy_alone(transfer.part(bytes));
            true
        };
        if self.can_copy(&transfer) {
            while claims.help(request.generation, copy).is_some() {}
        }
    }

    fn copy_alone(&self, transfer: Transfer) {
        let Transfer { peer, length, .. } = transfer;
        // SAFETY: Open MPI keeps both ranges, and `map` gives the peer's in this process.
        let outcome = unsafe { transfer.copy(self.host, self.map(peer, transfer.remote, length)) };
        if let Err(error) = outcome {
            // Open MPI would try a failed get again and again, and then blame something else.
            self.fail(
                peer,
                format_args!("cannot copy {length} bytes between them: {error:?}"),
            );
        }
        (self.neighbours[peer].bytes_copied).fetch_add(length as u64, Ordering::Relaxed);
    }
}
