//! Making and freeing windows (MPI 5.0, section 12.2).

use core::mem::ManuallyDrop;
use core::num::NonZero;
use core::ptr::null_mut;

use ht_core::Features;
use ht_core::internal::{Boxed, List};

use super::backing::{Backing, Flavor, allocate, release};
use super::remote::Remotes;
use super::service::SERVING;
use super::{
    Control, Event, Fence, Location, Member, Ranges, Route, Segment, State, Window, outbox,
};
use crate::buffer::BytesMut;
use crate::collective::{AllReduce, Barrier, Collective, Tag, Team};
use crate::comm::Communicator;
use crate::engine::{Capability, Engine, Port};
use crate::group::Peer;
use crate::op::WideFloats;
use crate::shm::{Atomics, IfShm};
use crate::{BitOr, Error, ErrorClass, Operation, Result};

// SAFETY: the pointers lead to window memory, which belongs to no one thread.
unsafe impl Send for State {}
// SAFETY: as above, and all that changes is atomic or behind a lock.
unsafe impl Sync for State {}

/// The window memory that goes with a window.
#[derive(Clone, Copy, Default)]
pub(super) struct Blocks {
    memory: Option<usize>,
    control: Option<usize>,
    pub outbox: Option<usize>,
}

/// Frees a window's memory, of which `size` bytes are the program's, and unmaps the peers'.
fn give_back(state: Boxed<State>, engine: &Engine, size: usize) {
    // SAFETY: only the state has what was mapped, and this is its end.
    unsafe { state.mappings.unmap(engine) };
    release(engine, state.blocks.memory, size);
    release(engine, state.blocks.control, 0);
    release(engine, state.blocks.outbox, 0);
    state.remotes.release(engine);
}

/// Whether any rank of `comm` has any of `features`.
pub(super) fn any_has(engine: &Engine, comm: &Communicator, features: Features) -> bool {
    (comm.group().peers()).any(|peer| engine.features_of(peer).has(features))
}

/// Checks an offset that a peer gave, in the region of `owner`'s job.
pub(super) fn in_region(
    engine: &Engine,
    (owner, offset): (Peer, u64),
    bytes: usize,
) -> Result<usize> {
    let fabric = engine.fabric();
    let size = match fabric.pager() {
        Some(_) => fabric.home_of(engine.place_of(owner)).0.size(),
        None => fabric.region().size(),
    };
    let room = size.checked_sub(bytes);
    (usize::try_from(offset).ok())
        .filter(|&offset| room.is_some_and(|room| offset <= room))
        .ok_or(Error::OUTSIDE_REGION)
}

/// Runs `body` with no timeout, because giving up would take back memory that peers may be using.
#[inline]
pub fn patiently<T>(engine: &Engine, body: impl FnOnce() -> T) -> T {
    let timeout = engine.set_timeout(None);
    let value = body();
    if timeout.is_some() {
        engine.set_timeout(timeout);
    }
    value
}

/// Sets each word to the bitwise or of that word on all ranks.
pub(super) fn merge(engine: &Engine, comm: &Communicator, words: &mut [u64]) -> Result<()> {
    let all = AllReduce::in_place(
        BytesMut::of(words).into(),
        Operation::<u8>::reduction(&BitOr),
    );
    // The others may go on to the window's next collective.
    comm.step_guard(engine).end(all.run(engine, comm))
}

/// Gives every rank the words of every rank, or an error if any of them has one instead.
/// If `is_patient`, no timeout applies once the words are on their way.
#[inline(never)]
pub(super) fn share<const N: usize>(
    engine: &Engine,
    comm: &Communicator,
    mine: Result<[u64; N]>,
    is_patient: bool,
) -> Result<List<[u64; N]>> {
    if comm.is_inter() {
        return Err(Error::new(
            ErrorClass::Comm,
            "a window needs an intracommunicator",
        ));
    }
    let table = mine.and_then(|mine| {
        let mut table = List::filled(engine.store(), comm.size(), [0; N])?;
        table[comm.rank()] = mine;
        Ok(table)
    });
    let mut failures = [match &table {
        Ok(_) => 0,
        Err(error) if error.class() == ErrorClass::NoMem => 1,
        Err(_) => 2,
    }];
    merge(engine, comm, &mut failures)?;
    let mut table = table?;
    match failures {
        [0] => {
            let mut merge = || merge(engine, comm, table.as_flattened_mut());
            let merged = if is_patient {
                patiently(engine, merge)
            } else {
                merge()
            };
            merged.map(|()| table)
        }
        [1] => Err(Error::new(
            ErrorClass::NoMem,
            "another rank has no room for the window",
        )),
        _ => Err(Error::new(
            ErrorClass::Arg,
            "another rank's part of the window was refused",
        )),
    }
}

/// Fails on every rank unless all have `mapped` the window, and those that give a pattern of
/// `padding` give the same one; collective.
fn agree(
    engine: &Engine,
    comm: &Communicator,
    mapped: Result<()>,
    padding: Option<u64>,
) -> Result<()> {
    // A bit that is set in both of the last two words is one on which two ranks differ.
    let [ones, zeroes] = padding.map_or([0; 2], |padding| [padding, !padding]);
    let mut words = [mapped.is_err().into(), ones, zeroes];
    let merged = patiently(engine, || merge(engine, comm, &mut words));
    mapped.and(merged)?;
    match words {
        [failures, ..] if failures != 0 => Err(Error::new(
            ErrorClass::NoMem,
            "another rank cannot map the window",
        )),
        [_, ones, zeroes] if ones & zeroes != 0 => Err(Error::new(
            ErrorClass::Type,
            "the ranks differ in their element type, and one of the types has padding",
        )),
        _ => Ok(()),
    }
}

/// What a rank tells the others: address, size, unit, region offset (or 0), control block and
/// outbox.
type Card = [u64; 6];

impl Window {
    /// Makes a window; collective. A rank that has an error in place of its memory passes it, so
    /// that the call fails on all of them. `kernels` serves peers' accumulates. In a Linux job the
    /// ranks that give a pattern of `padding` must give the same one.
    ///
    /// After a timeout, window memory is left to the peers for good. The program's own memory cannot
    /// be, so no timeout applies once they may have its address.
    #[inline(always)]
    pub fn new(
        engine: &Engine,
        comm: &Communicator,
        backing: Result<Backing>,
        kernels: Option<&'static WideFloats>,
        padding: Option<u64>,
    ) -> Result<Self> {
        let (last_tag, mut card) = (Tag::next(comm), Card::default());
        let is_lent = matches!(&backing, Ok(backing) if backing.flavor == Flavor::Create);
        let prepared = backing
            .and_then(|backing| prepare(engine, comm, backing, kernels, last_tag, &mut card));
        let mine = prepared.as_ref().map(|_| card).map_err(|error| *error);
        let was_in_step = !comm.is_out_of_step();
        // Between processes a notice ends the wait, so all ranks get the window or none does.
        let cards = share(
            engine,
            comm,
            mine,
            is_lent || engine.allows(Capability::Notices),
        );
        let mut state = match prepared {
            Ok(state) => state,
            Err(error) => return Err(cards.err().unwrap_or(error)),
        };
        let met = cards.and_then(|cards| {
            let met = state.meet(engine, &cards);
            match engine.fabric().pager() {
                Some(_) if met.is_ok() && state.remotes.any() => {
                    // A remote member's parcels may come before this rank has left the agreement.
                    // SAFETY: the state is boxed, and stays until it is unregistered.
                    unsafe { (SERVING.register)(engine, Boxed::as_ptr(&state)) };
                    agree(engine, comm, met, padding)
                        .inspect_err(|_| (SERVING.unregister)(engine, &state))
                }
                Some(_) => agree(engine, comm, met, padding),
                None => met,
            }
        });
        if let Err(error) = met {
            // After an exchange that failed half way, a peer may have the window all the same.
            if !(was_in_step && comm.is_out_of_step()) {
                give_back(state, engine, card[1] as usize);
            }
            return Err(error);
        }
        if let Some(serving) = state
            .serving
            .filter(|_| state.serves && !state.remotes.any())
        {
            // SAFETY: the state is boxed, and stays until `free` has unregistered it.
            unsafe { (serving.register)(engine, Boxed::as_ptr(&state)) };
        }
        let window = Self(ManuallyDrop::new(state));
        window.observe(engine, Event::Made);
        Ok(window)
    }

    /// Fails if an epoch of this rank is still open.
    pub fn check_idle(&self) -> Result<()> {
        self.0.check_no_epoch()?;
        Ok(self.0.check_no_operations()?)
    }

    /// Waits until every rank has stopped using the window, and ends it. After an error this rank
    /// no longer serves it, but its window memory is not reused.
    pub fn free(self, engine: &Engine) -> Result<()> {
        self.observe(engine, Event::Freeing);
        let state = ManuallyDrop::into_inner(self.0);
        // Not a fence, so that no peer can take it for the start of an epoch.
        let team = Team::tagged(engine, &state.comm, state.last_tag);
        let delivered = state.await_remotes(engine, None);
        let outcome = state
            .check_members(engine)
            .and_then(|()| Barrier.block_on_messages(&team));
        if let Some(serving) = state.serving.filter(|_| state.serves) {
            (serving.unregister)(engine, &state);
        }
        // A rank still serves while it is in that barrier, and would take whatever came to lie in a
        // freed outbox for a request.
        let outcome = outcome.and_then(|()| {
            let asks = |member: &Member| !member.outbox.is_nowhere(engine.fabric());
            match state.has_atomics() && state.members.iter().any(asks) {
                true => Barrier.block_on_messages(&team),
                false => Ok(()),
            }
        });
        let (_, size, _) = state.me().segment.parts();
        outcome
            .map(|()| give_back(state, engine, size))
            .and(delivered)
    }
}

/// Does all that can fail on one rank alone, and fills in its `card`. If it fails, it frees the
/// backing.
#[inline(never)]
fn prepare(
    engine: &Engine,
    comm: &Communicator,
    backing: Backing,
    kernels: Option<&'static WideFloats>,
    last_tag: Tag,
    card: &mut Card,
) -> Result<Boxed<State>> {
    let store = engine.store();
    let Backing {
        flavor,
        base,
        size,
        unit,
        owned,
        ..
    } = backing;
    let coherent = !any_has(engine, comm, Features::NON_COHERENT);
    let has_atomics =
        engine.allows(Capability::WindowAtomics) && !any_has(engine, comm, Port::SPECIAL_MEMORY);
    let offset = backing.offset(engine).filter(|_| coherent);
    let remotes = Remotes::of(engine, comm);
    let serves = offset.is_none() && size != 0 || remotes.any();
    let state = State {
        members: List::new(store),
        fence: Fence::CLOSED.into(),
        unfenced: false.into(),
        ticks: 0.into(),
        has_atomics: IfShm::new(|| has_atomics),
        has_fast_sync: IfShm::new(|| has_atomics && !serves && !engine.is_observed()),
        serves,
        allows_single_copy: coherent && flavor != Flavor::Dynamic,
        flavor,
        all_locked: false.into(),
        started: false.into(),
        posted: false.into(),
        has_failed: false.into(),
        busy: false.into(),
        fence_steps: 0.into(),
        rank: comm.rank(),
        base,
        blocks: Blocks {
            memory: owned,
            ..Blocks::default()
        },
        serving: backing.serving,
        ranges: Ranges::new(store).into(),
        links: Default::default(),
        kernels,
        comm: comm.clone(),
        last_tag,
        mappings: backing.mappings,
        remotes,
    };
    let mut state = Boxed::new(store, state).inspect_err(|_| release(engine, owned, size))?;
    let asks =
        !coherent || state.remotes.any() || matches!(flavor, Flavor::Create | Flavor::Dynamic);
    if let Err(error) = state.take_room(engine, size, asks) {
        give_back(state, engine, size);
        return Err(error);
    }
    let Blocks {
        control, outbox, ..
    } = state.blocks;
    let [offset, control, outbox] = [
        offset.unwrap_or(0),
        control.unwrap_or(0),
        outbox.unwrap_or(0),
    ];
    *card = [
        base.expose_provenance() as u64,
        size as u64,
        unit as u64,
        offset as u64,
        control as u64,
        outbox as u64,
    ];
    Ok(state)
}

impl State {
    /// Allocates what a window of `size` bytes needs besides; `asks` if members may be served.
    fn take_room(&mut self, engine: &Engine, size: usize, asks: bool) -> Result<()> {
        self.members.reserve(self.comm.size())?;
        let control_size = self.control_size();
        let (control, start) = allocate(engine, control_size)?;
        self.blocks.control = Some(control);
        match engine.fabric().pager() {
            // SAFETY: the block is new, and mapped memory is ordinary memory.
            Some(_) => unsafe { start.write_bytes(0, control_size) },
            None => engine.fabric().clear(control, control_size),
        }
        self.prepare_remotes(engine)?;
        match self.serving {
            _ if !asks => Ok(()),
            Some(serving) => (serving.prepare)(self, engine, size),
            None => Err(Error::new(
                ErrorClass::UnsupportedOperation,
                "a non-coherent peer needs the feature `special-memory`",
            )),
        }
    }

    #[inline(always)]
    fn control_size(&self) -> usize {
        let members = self.comm.size();
        Control::size(members) + usize::from(self.has_atomics()) * Atomics::size(members)
    }

    /// The control block or the outbox at an `offset` that a member gave, and its atomics.
    #[inline(always)]
    fn block(
        &mut self,
        engine: &Engine,
        (owner, offset): (Peer, u64),
        size: usize,
    ) -> Result<(Location, Option<Atomics<'static>>)> {
        let (fabric, offset) = (engine.fabric(), in_region(engine, (owner, offset), size)?);
        if offset == 0 || !(self.has_atomics() || fabric.pager().is_some()) {
            return Ok((Location::in_region(fabric, offset), None));
        }
        let block = self.mappings.block(engine, (owner, offset), size)?;
        Ok((
            Location::start_of(block),
            Atomics::new(block).filter(|_| self.has_atomics()),
        ))
    }

    /// Fills in the members.
    #[inline(never)]
    fn meet(&mut self, engine: &Engine, cards: &[Card]) -> Result<()> {
        let (fabric, control_size) = (engine.fabric(), self.control_size());
        for (rank, &[address, size, unit, offset, control, outbox]) in cards.iter().enumerate() {
            let narrow = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
            let (size, unit) = (narrow(size), narrow(unit));
            let peer = self.comm.peer(rank);
            // A remote member's offsets are in another region.
            let mirror = self.mirror_of(engine, (rank, peer));
            let [offset, control, outbox] = mirror.map_or([offset, control, outbox], |_| [0; 3]);
            let owner = self.mappings.owner_for(peer);
            let offset = match offset {
                0 => None,
                _ => NonZero::new(in_region(engine, (owner, offset), size)?),
            };
            let start = match offset.map(NonZero::get) {
                _ if fabric.features().has(Features::ALIGNED_ONLY) => null_mut(),
                _ if rank == self.rank => self.base,
                None => null_mut(),
                Some(offset) if fabric.pager().is_some() => {
                    self.mappings.memory(engine, (owner, offset), size)?
                }
                Some(offset) => fabric.region().pointer(offset, size),
            };
            let (control, atomics) = self.block(engine, (peer, control), control_size)?;
            let (outbox, _) = self.block(engine, (peer, outbox), outbox::size(fabric))?;
            let has_fast_path = atomics.is_some() && offset.is_some() && !engine.is_observed();
            self.members.push(Member {
                // SAFETY: a start is this rank's backing, or a range of the region that was checked
                // and stays mapped. Each owner's backing lasts until all have freed the window.
                segment: unsafe { Segment::new(start, (size, unit, address), has_fast_path) },
                access: 0.into(),
                invited: false.into(),
                lateness: 0.into(),
                route: offset.map_or(Route::Served, Route::Region),
                peer,
                incarnation: engine.incarnation_of(peer),
                control: mirror.unwrap_or(Control(
                    control + (control_size - Control::size(cards.len())),
                )),
                atomics,
                outbox,
            })?;
        }
        Ok(())
    }
}
