//! Making and freeing windows (MPI 5.0, section 12.2).

use core::mem::ManuallyDrop;
use core::ptr::null_mut;

use ht_core::internal::{Boxed, List};
use ht_core::{Contents, Features};

use super::backing::{Backing, Flavor, OUTSIDE, allocate, release};
use super::{Control, Fence, Location, Member, Near, Ranges, Route, State, Window, outbox};
use crate::buffer::BytesMut;
use crate::collective::{AllReduce, Barrier, Collective, Tag, Team, block_on};
use crate::comm::Communicator;
use crate::engine::{Engine, Port};
use crate::op::WideFloats;
use crate::{BitOr, Error, ErrorClass, Operation, Result};

/// Whether this build has the protocol of hosted windows, with every kernel that it may need.
pub(super) const CAN_HOST: bool = cfg!(feature = "host");

/// The window memory that goes with a window.
#[derive(Clone, Copy, Default)]
pub(super) struct Blocks {
    memory: Option<usize>,
    control: Option<usize>,
    pub outbox: Option<usize>,
}

impl State {
    /// Frees its window memory, of which `size` bytes are the program's, and unmaps the peers'.
    ///
    /// # Safety
    /// The window is not used again.
    unsafe fn give_back(&self, engine: &Engine, size: usize) {
        #[cfg(feature = "host")]
        // SAFETY: the caller's promise.
        unsafe {
            self.mappings.unmap(engine.fabric())
        };
        release(engine, self.blocks.memory, size);
        release(engine, self.blocks.control, 0);
        release(engine, self.blocks.outbox, 0);
    }
}

/// Whether any rank of `comm` has any of `features`.
pub(super) fn any_has(engine: &Engine, comm: &Communicator, features: Features) -> bool {
    (comm.group().peers()).any(|peer| engine.features_of(peer).has(features))
}

/// Checks an offset that a peer gave.
pub(super) fn in_region(engine: &Engine, offset: u64, bytes: usize) -> Result<usize> {
    let fabric = engine.fabric();
    let size = (fabric.pager()).map_or(fabric.region().size(), |_| fabric.layout().size());
    let room = size.checked_sub(bytes);
    (usize::try_from(offset).ok())
        .filter(|&offset| room.is_some_and(|room| offset <= room))
        .ok_or(OUTSIDE)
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

/// What a rank tells the others: address, size, unit, region offset (or 0), control block and
/// outbox.
type Card = [u64; 6];

impl Window {
    /// Makes a window; collective. A rank that has an error in place of its memory passes it, so
    /// that the call fails on all of them. `kernels` serves peers' accumulates.
    ///
    /// After a timeout, window memory is left to the peers for good. Memory that `is_borrowed` cannot
    /// be, so no timeout applies once they may have its address.
    ///
    /// # Safety
    /// The memory stays valid until the window is freed, and no reference points into it while
    /// peers may use it.
    pub unsafe fn new(
        engine: &Engine,
        comm: &Communicator,
        backing: Result<Backing>,
        kernels: Option<&'static WideFloats>,
        is_borrowed: bool,
    ) -> Result<Self> {
        let (last_tag, mut card) = (Tag::next(comm), Card::default());
        let prepared = backing
            .and_then(|backing| prepare(engine, comm, &backing, kernels, last_tag, &mut card));
        let mine = prepared.as_ref().map(|_| card).map_err(|error| *error);
        let was_in_step = !comm.is_out_of_step();
        // Between processes a notice ends the wait, so all ranks get the window or none does.
        let has_notices = CAN_HOST && engine.fabric().layout().contents() == Contents::Zeroed;
        let cards = share(engine, comm, mine, is_borrowed || has_notices);
        let mut state = match prepared {
            Ok(state) => state,
            Err(error) => return Err(cards.err().unwrap_or(error)),
        };
        let met = cards.and_then(|cards| {
            let met = state.meet(engine, &cards);
            #[cfg(feature = "host")]
            if engine.fabric().pager().is_some() {
                return state.mappings.agree(engine, comm, met);
            }
            met
        });
        if let Err(error) = met {
            // After an exchange that failed half way, a peer may have the window all the same.
            if !(was_in_step && comm.is_out_of_step()) {
                // SAFETY: no window is made.
                unsafe { state.give_back(engine, card[1] as usize) };
            }
            return Err(error);
        }
        if let Some(serving) = state.serving.filter(|_| state.serves) {
            // SAFETY: the state is boxed, and stays until `free` has withdrawn it.
            unsafe { (serving.offer)(engine, Boxed::as_ptr(&state)) };
        }
        let window = Self(ManuallyDrop::new(state));
        window.observe(engine, super::Event::Made);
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
        self.observe(engine, super::Event::Freeing);
        let state = ManuallyDrop::into_inner(self.0);
        // Not a fence, so that no peer can take it for the start of an epoch.
        let team = Team::tagged(engine, &state.comm, state.last_tag);
        let outcome = state
            .check_members(engine)
            .and_then(|()| block_on(&Barrier, &team));
        if let Some(serving) = state.serving.filter(|_| state.serves) {
            (serving.withdraw)(engine, &state);
        }
        // A rank still serves while it is in that barrier, and would take whatever came to lie in a
        // freed outbox for a request.
        #[cfg(feature = "host")]
        let outcome = outcome.and_then(|()| {
            let asks = |member: &super::Member| !member.outbox.is_nowhere(engine.fabric());
            match state.is_hosted() && state.members.iter().any(asks) {
                true => block_on(&Barrier, &team),
                false => Ok(()),
            }
        });
        // SAFETY: this is its end.
        outcome.map(|()| unsafe { state.give_back(engine, state.me().size) })
    }
}

/// Does all that can fail on one rank alone, and fills in its `card`. If it fails, it frees the
/// backing.
#[inline(never)]
fn prepare(
    engine: &Engine,
    comm: &Communicator,
    backing: &Backing,
    kernels: Option<&'static WideFloats>,
    last_tag: Tag,
    card: &mut Card,
) -> Result<Boxed<State>> {
    let (fabric, store) = (engine.fabric(), engine.store());
    let Backing {
        flavor, base, size, ..
    } = *backing;
    let coherent = !any_has(engine, comm, Features::NON_COHERENT);
    let hosted = CAN_HOST
        && fabric.layout().contents() == Contents::Zeroed
        && !any_has(engine, comm, Port::SPECIAL_MEMORY);
    let offset = backing.offset(engine).filter(|_| coherent);
    let state = State {
        members: List::new(store),
        fence: Fence::CLOSED.into(),
        unfenced: false.into(),
        ticks: 0.into(),
        hosted,
        serves: offset.is_none() && size != 0,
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
            memory: backing.owned,
            ..Blocks::default()
        },
        serving: backing.serving,
        ranges: Ranges::new(store).into(),
        links: Default::default(),
        kernels,
        comm: comm.clone(),
        last_tag,
        #[cfg(feature = "host")]
        mappings: super::paged::Mappings::new(store, backing),
    };
    let mut state =
        Boxed::new(store, state).inspect_err(|_| release(engine, backing.owned, size))?;
    let asks = !coherent || matches!(flavor, Flavor::Create | Flavor::Dynamic);
    if let Err(error) = state.take_room(engine, size, asks) {
        // SAFETY: no window is made.
        unsafe { state.give_back(engine, size) };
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
        state.base.expose_provenance() as u64,
        size as u64,
        backing.unit as u64,
        offset as u64,
        control as u64,
        outbox as u64,
    ];
    Ok(state)
}

impl State {
    /// Allocates what a window of `size` bytes needs besides; `asks` if members may be served.
    fn take_room(&mut self, engine: &Engine, size: usize, asks: bool) -> Result<()> {
        let members = self.comm.size();
        self.members.reserve(members)?;
        #[cfg(feature = "host")]
        if let Some(base) = self.mappings.map_whole(engine.fabric())? {
            self.base = base;
        }
        let control_size = Control::size(members, self.is_hosted());
        let (control, start) = allocate(engine, control_size)?;
        self.blocks.control = Some(control);
        match engine.fabric().pager() {
            // SAFETY: the block is new, and mapped memory is ordinary memory.
            Some(_) => unsafe { start.write_bytes(0, control_size) },
            None => engine.fabric().clear(control, control_size),
        }
        match self.serving {
            _ if !asks => Ok(()),
            Some(serving) => (serving.prepare)(self, engine, size),
            None => Err(Error::new(
                ErrorClass::UnsupportedOperation,
                "a non-coherent peer needs the feature `special-memory`",
            )),
        }
    }

    /// Where the window memory of member `_rank` is.
    #[inline(always)]
    fn reach(
        &mut self,
        engine: &Engine,
        _rank: usize,
        offset: usize,
        size: usize,
    ) -> Result<*mut u8> {
        #[cfg(feature = "host")]
        match engine.fabric().pager() {
            Some(_) if _rank == self.rank => return Ok(self.base),
            Some(_) => return self.mappings.memory(engine.fabric(), offset, size),
            None => {}
        }
        Ok(engine.fabric().region().pointer(offset, size))
    }

    /// The control block or the outbox at an `offset` that a member gave.
    #[inline(always)]
    fn block(&mut self, engine: &Engine, offset: u64, size: usize) -> Result<Location> {
        let (fabric, offset) = (engine.fabric(), in_region(engine, offset, size)?);
        #[cfg(feature = "host")]
        if offset != 0 && fabric.pager().is_some() {
            return self.mappings.block(fabric, offset, size);
        }
        Ok(Location::in_region(fabric, offset))
    }

    /// Fills in the members.
    #[inline(never)]
    fn meet(&mut self, engine: &Engine, cards: &[Card]) -> Result<()> {
        let fabric = engine.fabric();
        let control_size = Control::size(cards.len(), self.is_hosted());
        for (rank, &[address, size, unit, offset, control, outbox]) in cards.iter().enumerate() {
            let narrow = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
            let (size, unit) = (narrow(size), narrow(unit));
            let (route, mut memory) = match offset {
                0 if rank == self.rank => (Route::Served, self.base),
                0 => (Route::Served, null_mut()),
                _ => {
                    let offset = in_region(engine, offset, size)?;
                    (
                        Route::Region(offset),
                        self.reach(engine, rank, offset, size)?,
                    )
                }
            };
            if fabric.features().has(Features::ALIGNED_ONLY) {
                memory = null_mut();
            }
            let control = Control::at(self.block(engine, control, control_size)?, self.is_hosted());
            let near = Near::new(
                fabric.region(),
                self.is_hosted().then_some(control),
                (route != Route::Served && !engine.is_observed()).then_some(size),
            );
            let outbox = self.block(engine, outbox, outbox::size(fabric))?;
            self.members.push(Member {
                memory,
                size,
                unit,
                access: 0.into(),
                invited: false.into(),
                absence: 0.into(),
                route,
                peer: self.comm.peer(rank),
                incarnation: engine.incarnation_of(self.comm.peer(rank)),
                address,
                control,
                near,
                outbox,
            })?;
        }
        Ok(())
    }
}
