//! Whether two sides need the network to reach each other, and how their ranks learn each other's addresses.

use std::vec::Vec;
use std::{format, vec};

use ht_core::MAX_RANKS;
use ht_host::internal::dynamic::Contact;
use serde::{Deserialize, Serialize};

use super::{Channel, Meeting, Note, pack, unpack};
use crate::buffer::BlocksMut;
use crate::collective::Exchange;
use crate::engine::Engine;
use crate::{BitOr, Error, ErrorClass, Result};

/// The union over some ranks of: the bits of their machines' numbers, the other bits, and whether
/// they lack a network. Only those that have one give a number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Whereabouts([u32; 5]);

impl Whereabouts {
    /// Collective.
    pub fn of_side(engine: &Engine, meeting: &Meeting<'_>) -> Result<Self> {
        let machine = engine.machine_of(engine.me());
        let (low, high) = (machine as u32, (machine >> 32) as u32);
        let mut words = match engine.fabric().network() {
            Some(_) => [low, high, !low, !high, 0],
            None => [0, 0, 0, 0, 1],
        };
        meeting.combine(&mut words, &BitOr).map(|()| Self(words))
    }

    /// Fails if sides of those `sizes` are too large, or need the network and not all ranks have it.
    pub fn need_network(self, theirs: Self, sizes: [usize; 2]) -> Result<bool> {
        let [low, high, not_low, not_high, some_lack_it] =
            core::array::from_fn(|index| self.0[index] | theirs.0[index]);
        let differ = low & not_low | high & not_high != 0;
        let [ours, others] = sizes;
        let refuse = |text| Err(Error::with_text(ErrorClass::Other, text));
        if ours.saturating_add(others) > MAX_RANKS {
            return refuse(format!(
                "the groups have {ours} and {others} ranks, and may have {MAX_RANKS} together"
            ));
        }
        if differ && some_lack_it != 0 {
            return refuse(NO_NETWORK.into());
        }
        Ok(differ)
    }
}

const NO_NETWORK: &str = "the ranks share no memory, and some are of a job that has no network; \
                          start that job with HT_USE_NETWORK=on";

impl Meeting<'_> {
    /// Gives those of the `others` ranks of the other side. Only the `leader` has a `channel`.
    pub(super) fn swap_contacts(
        &self,
        own: &Contact,
        (channel, leader): (Option<Channel<'_>>, usize),
        others: usize,
    ) -> Result<Vec<Contact>> {
        let size = self.group().len();
        let mut notes: Vec<Note> = vec![pack(&Ok(own)); size];
        self.run(Exchange::all_gather_in_place(BlocksMut::of(
            notes.as_flattened_mut(),
            size,
        )?))?;
        notes.resize(size.max(others), [0; _]);
        let swap_all = |channel: Channel<'_>| {
            (notes.iter_mut()).try_for_each(|note| channel(note).map(|theirs| *note = theirs))
        };
        self.share(channel.map(swap_all), leader)?;
        notes.truncate(others);
        self.broadcast(notes.as_flattened_mut(), leader)?;
        notes.iter().map(|note| unpack(note, "")).collect()
    }
}
