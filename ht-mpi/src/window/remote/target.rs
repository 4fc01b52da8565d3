//! What a rank's service does with the parcels of members on other machines, of which nothing is trusted.

use std::collections::BTreeMap;

use ht_core::internal::{Refusal, Request};

use super::super::outbox::{self, DONE};
use super::super::{Fabric, State};
use super::{Books, Head, Message, Word, append, locked};
use crate::buffer::Bytes;
use crate::shm::Contenders;
use crate::{Error, Result};

/// What this rank does for remote members.
#[derive(Default)]
pub(super) struct Origins {
    /// By rank: the state of a refusal that goes with the next answer.
    refusals: BTreeMap<usize, u32>,
    /// By rank: those that wait for this rank's lock, and those that have it.
    waiting: BTreeMap<usize, Proxy>,
    holding: BTreeMap<usize, Proxy>,
}

/// A remote member's place in the queue for this rank's lock.
struct Proxy {
    number: u64,
    is_exclusive: bool,
    ticket: Option<u32>,
}

/// A window's members, as the remote member with that rank would see them from here.
#[derive(Clone, Copy)]
struct InPlaceOf<'a>(&'a State, &'a Fabric, usize);

impl Contenders for InPlaceOf<'_> {
    fn count(self) -> usize {
        self.0.members.len()
    }

    fn me(self) -> usize {
        self.2
    }

    fn wake(self, member: usize) {
        self.1
            .notify(self.1.platform().place_of(self.0.members[member].peer));
    }

    fn wait(self, owner: usize, _: impl FnMut() -> Option<Result<()>>) -> Result<()> {
        // A service never waits.
        Err(self.corrupt(owner))
    }

    fn backoff(self) -> impl FnMut() {
        self.1.platform().backoff()
    }

    fn has_sleeper_fences(self) -> bool {
        false
    }

    fn corrupt(self, peer: usize) -> Error {
        ht_core::Error::Corrupt { peer }.into()
    }
}

/// Carries out the parcels that have come. `find` gives the window that a test is true of. One that
/// has been freed needs none.
#[cold]
pub(in crate::window) fn take_parcels<'a>(
    fabric: &Fabric,
    mut find: impl FnMut(&dyn Fn(&State) -> bool) -> Option<&'a State>,
) -> bool {
    let Some(network) = fabric.network() else {
        return false;
    };
    let any = network.take_parcels(&mut |place, parcel| {
        let Ok(((name, message), data)) = postcard::take_from_bytes::<Head>(parcel) else {
            network.refuse(place)
        };
        let Some(window) = find(&|window| window.remotes.any() && window.parcel_address() == name)
        else {
            return;
        };
        let rank = window
            .comm
            .group()
            .rank_of_peer(fabric.platform().peer_at(place));
        let taken = rank
            .zip(window.remotes.0.as_deref())
            .and_then(|(rank, books)| window.take(fabric, books, rank, (message, data)));
        if taken.is_none() {
            network.refuse(place);
        }
    });
    if any {
        fabric.notify(fabric.rank());
    }
    any
}

impl State {
    /// `None` if the parcel is invalid.
    fn take(
        &self,
        fabric: &Fabric,
        books: &Books,
        rank: usize,
        (message, data): (Message, &[u8]),
    ) -> Option<()> {
        let (control, inbox) = (self.members[rank].control, books.block?.1);
        match message {
            Message::Word(Word::Fence, value) => control.fence().store(fabric, value),
            Message::Word(Word::Posts, value) => control.posts(0).store(fabric, value),
            Message::Word(Word::Completes, value) => control.completes(0).store(fabric, value),
            Message::Request {
                number,
                tail,
                answer,
            } => {
                let (front, runs) = data.split_at_checked(data.len().checked_sub(tail)?)?;
                let size = outbox::size(fabric);
                (data.len() <= size && answer <= Some(size - Request::DATA)).then_some(())?;
                inbox.bytes(fabric, front.len()).copy_from(Bytes::of(front));
                (inbox + (size - tail))
                    .bytes(fabric, tail)
                    .copy_from(Bytes::of(runs));
                let outcome: core::result::Result<(), Refusal> =
                    self.carry_out(fabric, &self.lock_ranges(fabric), inbox);
                if let Err(refusal) = outcome {
                    locked(&books.origins).refusals.insert(rank, refusal as u32);
                }
                answer.inspect(|&len| self.answer_remote(fabric, books, (rank, number), len));
            }
            Message::Flush(number) => self.answer_remote(fabric, books, (rank, number), 0),
            Message::Answer(number, state) => locked(&books.targets)
                .get_mut(&rank)?
                .on_answer(number, state, data),
            Message::Granted(number, is_sound) => locked(&books.targets)
                .get_mut(&rank)?
                .on_granted(number, is_sound),
            Message::Lock {
                number,
                is_exclusive,
            } => {
                let (mut origins, ticket) = (locked(&books.origins), None);
                let proxy = Proxy {
                    number,
                    is_exclusive,
                    ticket,
                };
                (origins.waiting.insert(rank, proxy).is_none()
                    && !origins.holding.contains_key(&rank))
                .then_some(())?;
                drop(origins);
                self.advance_proxies(fabric);
                // A local holder will not tell this rank of its release, so the service's thread has to look.
                if self.has_waiting_proxies() {
                    ht_core::Platform::ring_service(fabric.platform(), fabric.rank());
                }
            }
            Message::Unlock => {
                let (atomics, ranks) = (self.me().atomics?, InPlaceOf(self, fabric, rank));
                let mut origins = locked(&books.origins);
                if let Some(proxy) = origins.waiting.remove(&rank) {
                    atomics.leave_queue(ranks, proxy.ticket, proxy.is_exclusive, false);
                } else if let Some(proxy) = origins.holding.remove(&rank) {
                    atomics.unlock(ranks, proxy.is_exclusive);
                }
                drop(origins);
                self.advance_proxies(fabric);
            }
        }
        Some(())
    }

    /// With `len` bytes of the last request's data.
    fn answer_remote(
        &self,
        fabric: &Fabric,
        books: &Books,
        (rank, number): (usize, u64),
        len: usize,
    ) {
        let (state, peer) = (
            locked(&books.origins).refusals.remove(&rank),
            self.members[rank].peer,
        );
        self.post(
            fabric,
            peer,
            Message::Answer(number, state.unwrap_or(DONE)),
            |parcel| {
                books
                    .block
                    .inspect(|&(_, inbox)| append(fabric, parcel, inbox + Request::DATA, len));
            },
        );
        fabric.notify(fabric.platform().place_of(peer));
    }

    /// Whether a remote member waits for this rank's lock.
    pub(in crate::window) fn has_waiting_proxies(&self) -> bool {
        (self.remotes.0.as_ref()).is_some_and(|books| !locked(&books.origins).waiting.is_empty())
    }

    /// Grants this rank's lock to the remote members whose turn has come. False if there were none.
    #[inline(always)]
    pub(in crate::window) fn advance_proxies(&self, fabric: &Fabric) -> bool {
        self.remotes.any() && self.advance_waiting(fabric)
    }

    #[cold]
    fn advance_waiting(&self, fabric: &Fabric) -> bool {
        let (Some(books), Some(atomics)) = (&self.remotes.0, self.me().atomics) else {
            return false;
        };
        let Origins {
            waiting, holding, ..
        } = &mut *locked(&books.origins);
        let before = waiting.len();
        waiting.retain(|&rank, proxy| {
            let ranks = InPlaceOf(self, fabric, rank);
            let Some(outcome) =
                atomics.advance(ranks, (self.rank, proxy.is_exclusive), &mut proxy.ticket)
            else {
                return true;
            };
            atomics.leave_queue(
                ranks,
                proxy.ticket.take(),
                proxy.is_exclusive,
                outcome.is_ok(),
            );
            holding.extend(outcome.is_ok().then_some((rank, Proxy { ..*proxy })));
            self.send(
                fabric,
                self.members[rank].peer,
                Message::Granted(proxy.number, outcome.is_ok()),
            );
            false
        });
        waiting.len() != before
    }
}
