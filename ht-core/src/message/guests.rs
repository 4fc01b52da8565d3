//! Adding and removing ranks of other jobs.

use super::record::{Data, Ending, State};
use super::{Buffer, Id, Matcher, Messenger, PeerState};
use crate::error::Failure;
use crate::storage::Full;
use crate::transport::Pairing;
use crate::{Layout, Platform, Region};

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Makes sure that there are so many places, for the job's ranks and its guests.
    pub fn reserve_places(&mut self, places: usize) -> Result<(), Full> {
        self.transport.reserve_places(places)?;
        self.busy.reserve(places - self.busy.len().min(places))?;
        let missing = places.saturating_sub(self.peers.len());
        self.peers.push_copies(missing, &PeerState::NEW)
    }

    /// Links a reserved `place` to a rank, which `home` gives with its job's region. If the place
    /// has an earlier link to that rank, which the rank has closed, its messages are kept.
    ///
    /// # Safety
    /// All the memory stays mapped until the guest is removed or added again, or this is dropped.
    pub unsafe fn add_guest(
        &mut self,
        place: usize,
        pairing: Pairing<'_>,
        home: (Region<'_>, &Layout, usize),
    ) {
        if self.transport.at(place).is_up() {
            self.transport.sources();
            self.drain(place, Id::NONE);
        }
        self.unlink(place, |state| {
            matches!(state, State::UnexpectedEager | State::Posted)
        });
        // SAFETY: that is the caller's promise too.
        unsafe { self.transport.add_guest(place, pairing, home) }
    }

    /// Whether the guest needs nothing more from this rank, and no receive waits for it.
    pub fn is_done_with(&mut self, place: usize) -> bool {
        let is_under_way = |id| {
            let record = &self.records[id];
            usize::from(record.peer) == place
                && !matches!(record.state, State::Free | State::Done(_))
                && !matches!(record.data, Data::Unexpected(_))
        };
        !self.records.ids().any(is_under_way) && self.transport.has_returned_fragments(place)
    }

    /// Drops what the guest has sent, and fails what is under way with it. It must have stopped
    /// using this rank's buffers.
    pub fn remove_guest(&mut self, place: usize) {
        self.unlink(place, |_| false);
    }

    fn unlink(&mut self, place: usize, stays: fn(State) -> bool) {
        for id in self.records.ids() {
            let record = &mut self.records[id];
            if usize::from(record.peer) != place
                || matches!(record.state, State::Free | State::Done(_))
            {
                continue;
            }
            // The next link's budget owes nothing for it.
            record.charge = 0;
            if stays(record.state) {
                continue;
            }
            self.matcher.forget(id);
            if matches!(record.data, Data::Unexpected(_)) && !record.claimed {
                self.records.remove(id);
            } else {
                self.end(id, Ending::Failed(Failure::NotConnected));
            }
        }
        let state = self.peer(place);
        state.is_busy = core::mem::replace(state, PeerState::NEW).is_busy;
        self.transport.remove_guest(place);
    }
}
