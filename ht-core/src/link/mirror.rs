//! Copies what a rank writes for a remote peer into packets, and the peer's packets into the region.
//!
//! It reads the rank's outbox as the peer would, and writes its inbox as the peer would. The peer's
//! presence words go in the last line of that inbox, so that they never get ahead of its frames.

use super::{Invalid, Packer, Record};
use crate::fabric::full_fence;
use crate::format::presence::{self, ASLEEP, WANTS_CREDIT};
use crate::layout::Mailbox;
use crate::transport::{HAS_FRAGMENT, Pairing, is_stamp_of, length_of, set_announcement};
use crate::{Head, LINE, Layout, Region};
use zerocopy::IntoBytes;

/// Credit is sent by itself once a quarter of the ring is owed, or so many fragments.
const MOST_OWED_FRAGMENTS: u32 = 4;

/// A rank's number in a zeroed region.
#[derive(Clone, Copy)]
pub struct Seat<'r> {
    /// The region.
    pub region: Region<'r>,
    /// How it is laid out.
    pub layout: &'r Layout,
    /// The rank's number there.
    pub rank: usize,
}

impl Seat<'_> {
    /// The rank's words `finalized` and `scopes`.
    #[inline]
    pub fn presence(self) -> [u32; 2] {
        let line = self.layout.presence(self.rank);
        [presence::FINALIZED, presence::SCOPES].map(|word| self.region.load(line + word))
    }
}

/// A rank and a remote peer.
#[derive(Clone, Copy)]
pub struct Pair<'r> {
    /// The rank in the region of its machine, which has its fragments and its presence.
    pub home: Seat<'r>,
    /// The rank in the region that has the peer's parts. For a peer of its own job that is its home.
    pub beside: Seat<'r>,
    /// The peer's number there.
    pub peer: usize,
}

impl<'r> Pair<'r> {
    /// Has the machine's ranks ring for all that they write for a remote `peer`.
    pub fn mark_remote(region: Region<'_>, layout: &Layout, peer: usize) {
        region.store(
            layout.presence(peer) + presence::SLEEP,
            ASLEEP | WANTS_CREDIT,
        );
    }

    /// How the rank's transport reaches a peer of another job.
    pub fn pairing(self, is_lower: bool) -> Pairing<'r> {
        let (
            Seat {
                region,
                layout,
                rank,
            },
            peer,
        ) = (self.beside, self.peer);
        Pairing::within((region, layout), [rank, peer], is_lower, true)
    }

    /// Whether the peer has said that it has left the job.
    pub fn has_peer_finalized(self) -> bool {
        self.beside
            .region
            .load(self.peer_presence() + presence::FINALIZED)
            == 1
    }

    #[inline]
    fn outbox(self) -> Mailbox {
        self.beside.layout.mailbox(self.beside.rank, self.peer)
    }

    #[inline]
    fn inbox(self) -> Mailbox {
        self.beside.layout.mailbox(self.peer, self.beside.rank)
    }

    fn peer_presence(self) -> usize {
        self.inbox().chunk_claims()
    }

    #[inline]
    fn credit(self) -> [u32; 3] {
        [0, 4, 8].map(|word| self.beside.region.load(self.outbox().credit() + word))
    }
}

/// How far the two copies of a [`Pair`]'s memory are alike.
#[derive(Debug, Default)]
pub struct Mirror {
    /// Frames packed, and bytes of the next one's fragment.
    packed: u32,
    packed_bytes: usize,
    /// Frames delivered, and bytes of the next one's fragment.
    delivered: u32,
    delivered_bytes: usize,
    /// What the peer has been told.
    credit: [u32; 3],
    presence: [u32; 2],
    /// Fragments delivered since that credit.
    owed_fragments: u32,
    is_announced: bool,
}

impl Mirror {
    /// Whether there is something that the peer should not have to wait for.
    #[inline]
    pub fn has_news(&self, pair: Pair<'_>) -> bool {
        let [read, _, claims] = pair.credit();
        let owed = read.wrapping_sub(self.credit[0]);
        self.next_stamp(pair).is_some()
            || owed >= pair.beside.layout.ring_slots.div_ceil(4)
            || owed != 0 && self.owed_fragments >= MOST_OWED_FRAGMENTS
            || claims != self.credit[2]
            || pair.home.presence() != self.presence
    }

    /// Whether there is credit, which can wait a moment for a packet that goes anyway.
    #[inline]
    pub fn owes_credit(&self, pair: Pair<'_>) -> bool {
        pair.credit() != self.credit
    }

    /// The credit for the header of the next packet.
    #[inline]
    pub fn take_credit(&mut self, pair: Pair<'_>) -> [u32; 3] {
        // Pairs with the fence of a claim, after a cancel word has been stored.
        full_fence();
        let credit = pair.credit();
        if credit[0] != self.credit[0] {
            self.owed_fragments = 0;
        }
        self.credit = credit;
        credit
    }

    #[inline]
    fn next_stamp(&self, pair: Pair<'_>) -> Option<u32> {
        let stamp = pair.beside.region.load(pair.outbox().slot(self.packed));
        is_stamp_of(stamp, self.packed).then_some(stamp)
    }

    /// Packs the frames that the rank has written, and then its presence. False if not all fit.
    #[inline]
    pub fn pack(&mut self, pair: Pair<'_>, packer: &mut Packer<'_>) -> bool {
        let presence @ [finalized, scopes] = pair.home.presence();
        while let Some(stamp) = self.next_stamp(pair) {
            let mut words = [0; Head::MAX / 4];
            (pair.beside.region).load_words(pair.outbox().slot(self.packed) + 4, &mut words);
            let length = match stamp & HAS_FRAGMENT {
                0 => usize::from(length_of(stamp)).min(Head::MAX),
                _ if self.pack_fragment(pair, packer, words[13], words[14]) => Head::MAX,
                _ => return false,
            };
            if !packer.push(Record::Frame(stamp, &words.as_bytes()[..length])) {
                return false;
            }
            (self.packed, self.packed_bytes) = (self.packed.wrapping_add(1), 0);
        }
        if presence != self.presence && packer.push(Record::Presence(finalized, scopes)) {
            self.presence = presence;
        }
        presence == self.presence
    }

    /// Whether all of it is packed.
    fn pack_fragment(
        &mut self,
        pair: Pair<'_>,
        packer: &mut Packer<'_>,
        index: u32,
        length: u32,
    ) -> bool {
        let left = (length as usize).saturating_sub(self.packed_bytes);
        let part = left.min(packer.room());
        if let Some(room) = (part != 0)
            .then(|| packer.push_fragment(index, part))
            .flatten()
        {
            let start =
                pair.home.layout.fragment(pair.home.rank, index as usize) + self.packed_bytes;
            let from = pair.home.region.pointer(start, part);
            // SAFETY: both have `part` bytes, and the rank leaves the fragment alone until the peer
            // has had it.
            unsafe { from.copy_to_nonoverlapping(room.as_mut_ptr(), part) };
            self.packed_bytes += part;
        }
        part == left
    }

    /// Takes in the credit of a packet, before its records.
    #[inline]
    pub fn accept_credit(&mut self, pair: Pair<'_>, credit: [u32; 3]) -> Result<(), Invalid> {
        // A slot that is freed before it has been packed would be overwritten.
        if self.packed.wrapping_sub(credit[0]) > pair.beside.layout.ring_slots {
            return Err(Invalid);
        }
        for (index, word) in credit.into_iter().enumerate() {
            pair.beside
                .region
                .store(pair.inbox().credit() + 4 * index, word);
        }
        if !core::mem::replace(&mut self.is_announced, true) {
            let (word, bit) = pair.beside.layout.announcement(pair.peer, pair.beside.rank);
            let count = pair.home.layout.presence(pair.home.rank) + Layout::ANNOUNCEMENTS;
            set_announcement((pair.beside.region, word, bit), (pair.home.region, count));
        }
        Ok(())
    }

    /// Takes in a record, unless it is a parcel or a signal. The rank checks a frame as it does any.
    #[inline]
    pub fn accept(&mut self, pair: Pair<'_>, record: Record<'_>) -> Result<(), Invalid> {
        let (region, layout) = (pair.beside.region, pair.beside.layout);
        let has_slot = || self.delivered.wrapping_sub(pair.credit()[0]) < layout.ring_slots;
        match record {
            Record::Fragment(index, data) => {
                let end = self.delivered_bytes + data.len();
                if index as usize >= layout.fragment_count || end > layout.fragment_size {
                    return Err(Invalid);
                }
                let start = layout.fragment(pair.peer, index as usize) + self.delivered_bytes;
                let to = region.pointer(start, data.len());
                // SAFETY: both have that many bytes, and no reference points into a region.
                unsafe { to.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
                self.delivered_bytes = end;
            }
            Record::Frame(stamp, data) if is_stamp_of(stamp, self.delivered) && has_slot() => {
                let (mut words, slot) = ([0; LINE / 4 - 1], pair.inbox().slot(self.delivered));
                let head = words.as_mut_bytes().get_mut(..data.len()).ok_or(Invalid)?;
                head.copy_from_slice(data);
                region.store_words(slot + 4, &words);
                region.store(slot, stamp);
                (self.delivered, self.delivered_bytes) = (self.delivered.wrapping_add(1), 0);
                self.owed_fragments += u32::from(stamp & HAS_FRAGMENT != 0);
            }
            Record::Cancel(slot, word) if slot < layout.cancel_slots => {
                region.store(layout.cancel_word(pair.peer, slot), word);
                let count = pair.peer_presence() + presence::CANCELS;
                region.store(count, region.load(count).wrapping_add(1).max(1));
            }
            Record::Presence(finalized, scopes) => {
                region.store(pair.peer_presence() + presence::SCOPES, scopes);
                region.store(pair.peer_presence() + presence::FINALIZED, finalized);
            }
            _ => return Err(Invalid),
        }
        Ok(())
    }
}
