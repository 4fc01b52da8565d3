//! A large message to a remote peer, which the network moves from buffer to buffer.
//!
//! The receiver starts its side and clears the send, and the sender then starts its own. Each waits
//! among its pulls until the network says that its side has ended, so no `Finish` follows.

use super::record::{Ending, State, Work};
use super::{Buffer, Id, Matcher, Messenger};
use crate::Platform;
use crate::platform::Bulk;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Answers a request with a bulk transfer, if both buffers allow one. The ring must have room.
    #[inline]
    pub(super) fn try_bulk_receive(&mut self, peer: usize, id: Id) -> bool {
        let record = &mut self.records[id];
        let is_possible = self.transport.network_to(peer).is_some()
            && record.address != 0
            && record.cursor < record.copy_end
            && record.buffer().and_then(B::contiguous).is_some();
        if is_possible {
            (record.state, record.end, record.lent) = (State::Pulling, record.cursor, true);
            self.start_bulk(peer, id, None);
            self.send_clear_to_send(peer, id, 0);
        }
        is_possible
    }

    /// Starts the side of a lent buffer: that of a send if there is the peer's `receive`.
    pub(super) fn start_bulk(&mut self, peer: usize, id: Id, receive: Option<u32>) {
        let (record, network) = (&self.records[id], self.transport.network_to(peer));
        let buffer = record.buffer().filter(|it| record.copy_end <= it.length());
        let bulk = Bulk {
            peer,
            sends: receive.is_some(),
            start: crate::present(buffer.and_then(B::contiguous)).wrapping_add(record.end),
            length: record.copy_end - record.end,
            receive: receive.unwrap_or(id.0),
            own: id.0,
        };
        // SAFETY: the range lies within the buffer, which is kept for as long as it is lent.
        unsafe { crate::present(network).start_bulk(bulk) };
        self.enqueue(id, Work::Pull);
    }

    /// Ends one operation whose transfer has ended.
    pub(super) fn finish_bulk(&mut self, peer: usize) -> bool {
        let network = self.transport.network_to(peer);
        let ended = network.and_then(|network| network.take_ended_bulk(peer));
        if let Some(id) = ended.map(Id) {
            self.dequeue(id, Work::Pull);
            self.end(id, Ending::Delivered);
        }
        ended.is_some()
    }
}
