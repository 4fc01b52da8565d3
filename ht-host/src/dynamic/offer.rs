//! How the ranks of two groups on one machine become each other's peers.
//!
//! 1. Each leader opens an [`Offer`], and the leaders swap their [`Greeting`]s.
//! 2. Each leader serves its side's bridge and regions, and tells its group both greetings.
//! 3. Every rank fetches those, and has an [`Introduction`](super::Introduction).
//! 4. Once all ranks of both sides are known to have one, each completes it.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};

use ht_core::MAX_RANKS;
use rustix::net::SocketFlags;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::guests::{Bridge, GuestJob, Guests, Member};
use crate::os::server::{Parcel, Server};
use crate::os::socket;

/// What a leader says of its side. The other side's is untrusted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Greeting {
    /// A random number, which names the leader's socket.
    address: u64,
    ranks: u32,
    ring_slots: u32,
}

impl Greeting {
    fn socket_name(self) -> String {
        format!("ht-offer-{:016x}", self.address)
    }

    /// The ranks of each side, and the slots of their rings.
    pub(super) fn shape(self, theirs: Self) -> Result<(usize, usize, u32)> {
        let (ours, others) = (self.ranks as usize, theirs.ranks as usize);
        if ours.saturating_add(others) > MAX_RANKS {
            return Err(Error::Connect(format!(
                "the groups have {ours} and {others} ranks, and may have {MAX_RANKS} together"
            )));
        }
        if others == 0 || theirs.ring_slots < 2 || !theirs.ring_slots.is_power_of_two() {
            return Err(invalid());
        }
        Ok((ours, others, self.ring_slots.min(theirs.ring_slots)))
    }

    /// All that its leader serves.
    pub(super) fn fetch(self) -> Result<(OwnedFd, impl Iterator<Item = Parcel>)> {
        let gone = || {
            let reason = "a leader has gone, or this process is out of file descriptors";
            Error::Connect(reason.into())
        };
        let connection = socket::connect(&self.socket_name()).map_err(|_| gone())?;
        let is_own = socket::is_same_user(&connection);
        let receive = move || socket::receive(&connection).ok().filter(|_| is_own);
        let mut parcels = std::iter::from_fn(receive).take_while(|(packet, _)| !packet.is_empty());
        let bridge = parcels.next().and_then(|(_, mut files)| files.pop());
        Ok((bridge.ok_or_else(gone)?, parcels))
    }
}

pub(super) fn invalid() -> Error {
    Error::Connect("the other side's list of ranks is invalid".into())
}

/// A leader's socket, before it serves.
#[derive(Debug)]
pub struct Offer {
    /// For the other leader.
    pub greeting: Greeting,
    listener: OwnedFd,
}

impl Offer {
    /// For a group of so many `ranks`.
    pub fn open(guests: &Guests, ranks: usize) -> Result<Self> {
        let greeting = Greeting {
            address: crate::os::random().context("draw a name")?,
            ranks: ranks as u32,
            ring_slots: guests.roster.memory.layout().ring_slots(),
        };
        let listener = socket::listen(&greeting.socket_name(), SocketFlags::empty());
        let listener = listener.context("open a socket")?;
        Ok(Self { greeting, listener })
    }

    /// Serves all ranks of both sides. This side's are at `places`.
    pub fn serve(
        self,
        guests: &Guests,
        places: impl Iterator<Item = usize>,
        theirs: Greeting,
    ) -> Result<Server> {
        const ACTION: &str = "offer the region to other ranks";
        let (ours, others, ring_slots) = self.greeting.shape(theirs)?;
        let (roster, own) = (&guests.roster, &guests.roster.own);
        let (mut members, mut jobs, mut parcels) = (Vec::new(), BTreeSet::new(), Vec::new());
        for place in places {
            let name = |job: &GuestJob, rank| (job.card.id.unique, rank);
            let (job, rank) = (roster.with_guest(place, name)).unwrap_or((guests.job_id(), place));
            members.push(Member { job, rank });
            if jobs.insert(job) {
                let of_guest = |it: &GuestJob, _| {
                    let end = it.end.as_ref().ok_or(std::io::ErrorKind::HostUnreachable)?;
                    it.card.parcel(&it.memory, end.as_fd())
                };
                let of_own = || own.card.parcel(&roster.memory, own.watched_end()?.as_fd());
                let parcel = roster.with_guest(place, of_guest).unwrap_or_else(of_own);
                parcels.push(parcel.context(ACTION)?);
            }
        }
        let bridge = Bridge::create(&members, others, ring_slots)?;
        parcels.insert(0, (b"bridge".to_vec(), vec![bridge]));
        Server::start(self.listener, ours + others, parcels).context(ACTION)
    }
}
