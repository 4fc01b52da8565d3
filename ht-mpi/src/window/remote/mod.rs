//! A window's members on other machines. `absent.rs` is for boards.
//!
//! What a rank would do in such a member's memory, it asks that member's service to do, in a parcel.
//! Parcels keep their order, so a put or an accumulate need not wait: it is complete once a later
//! parcel has been answered.

mod origin;
mod target;

use std::boxed::Box;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use serde::{Deserialize, Serialize};

pub(super) use origin::Remote;
pub(super) use target::take_parcels;

use super::backing::{allocate, release};
use super::control::Control;
use super::{Fabric, Location, Member, State, outbox};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::Peer;

/// `None` if all members are on this machine.
#[derive(Default)]
pub(super) struct Remotes(Option<Box<Books>>);

#[derive(Default)]
struct Books {
    /// An outbox for the request that is being carried out, and then the mirror of each member's words.
    block: Option<(usize, Location)>,
    /// By rank, for the members that this rank has had to do with.
    targets: Mutex<BTreeMap<usize, origin::Target>>,
    origins: Mutex<target::Origins>,
}

/// A word of a member's control block that is for this rank to read.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Word {
    Fence,
    Posts,
    Completes,
}

/// What starts a parcel: the window's context and tag, and what is asked or answered.
type Head = ((u64, u32), Message);

#[derive(Serialize, Deserialize)]
enum Message {
    Word(Word, u32),
    /// The first bytes of an outbox follow, and then its `tail` last ones. If there is an `answer`, it
    /// is to have so many bytes of the data.
    Request {
        number: u64,
        tail: usize,
        answer: Option<usize>,
    },
    /// Asks for an answer with no data.
    Flush(u64),
    /// All up to that number is done, unless the state of a refusal is given. Data follows.
    Answer(u64, u32),
    Lock {
        number: u64,
        is_exclusive: bool,
    },
    /// The answer to the lock of that number. False if the lock is damaged.
    Granted(u64, bool),
    /// Releases the lock, or stops waiting for it.
    Unlock,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remotes {
    pub fn of(engine: &Engine, comm: &Communicator) -> Self {
        Self(comm.spans_machines(engine).then(Box::default))
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0.is_some()
    }

    pub fn release(&self, engine: &Engine) {
        release(engine, self.0.as_ref().and_then(|it| Some(it.block?.0)), 0);
    }
}

impl State {
    /// Allocates what the remote members need.
    pub(super) fn prepare_remotes(&mut self, engine: &Engine) -> Result<()> {
        let Some(books) = &mut self.remotes.0 else {
            return Ok(());
        };
        let (inbox, mirrors) = (
            outbox::size(engine.fabric()),
            self.comm.size() * Control::size(1),
        );
        let (offset, _) = allocate(engine, inbox + mirrors)?;
        let block = (self
            .mappings
            .block(engine, (engine.me(), offset), inbox + mirrors))
        .inspect_err(|_| release(engine, Some(offset), 0))?;
        let start = Location::start_of(block);
        (start + inbox).bytes(engine.fabric(), mirrors).fill(0);
        books.block = Some((offset, start));
        Ok(())
    }

    /// If a member is remote: where this rank keeps its words, as those of a window of one.
    pub(super) fn mirror_of(
        &self,
        engine: &Engine,
        (rank, peer): (usize, Peer),
    ) -> Option<Control> {
        let (fabric, (_, start)) = (engine.fabric(), self.remotes.0.as_ref()?.block?);
        let mirror = start + outbox::size(fabric) + rank * Control::size(1);
        fabric
            .is_remote(engine.place_of(peer))
            .then_some(Control(mirror))
    }

    /// The way to `member`, if it is on another machine.
    #[inline(always)]
    pub(super) fn remote<'a>(&'a self, member: &'a Member) -> Option<Remote<'a>> {
        let books = self
            .remotes
            .0
            .as_deref()
            .filter(|_| member.atomics.is_none())?;
        Some(Remote::new(self, books, member))
    }

    fn parcel_address(&self) -> (u64, u32) {
        (self.comm.context().bits(), self.last_tag.number())
    }

    /// Queues a parcel for `peer`, with what `data` adds to it.
    fn post(&self, fabric: &Fabric, peer: Peer, message: Message, data: impl FnOnce(&mut Vec<u8>)) {
        let head: Head = (self.parcel_address(), message);
        let mut parcel = postcard::to_extend(&head, Vec::with_capacity(128)).unwrap_or_default();
        data(&mut parcel);
        let place = fabric.platform().place_of(peer);
        fabric
            .network()
            .inspect(|it| it.send_parcel(place, &parcel));
    }

    /// Sends a parcel that has no data, and all that are queued before it.
    fn send(&self, fabric: &Fabric, peer: Peer, message: Message) {
        self.post(fabric, peer, message, |_| ());
        fabric.notify(fabric.platform().place_of(peer));
    }
}

/// Adds `len` bytes `from` an outbox to a parcel.
fn append(fabric: &Fabric, parcel: &mut Vec<u8>, from: Location, len: usize) {
    let start = parcel.len();
    parcel.resize(start + len, 0);
    crate::buffer::BytesMut::of(&mut parcel[start..]).copy_from(*from.bytes(fabric, len));
}
