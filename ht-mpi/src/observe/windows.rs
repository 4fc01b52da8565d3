//! One-sided operations, from their calls until the standard says that they are complete.
//!
//! HT completes each in its call, but other MPIs may not. So under the checks, until the
//! synchronisation, a result buffer holds [`POISON`] and the bytes at the target stay marked.

use core::cell::Cell;
use core::ops::{Bound, Range};
use std::collections::BTreeMap;
use std::vec::Vec;
use std::{format, vec};

use super::accesses::{Mark, Marks};
use super::buffers::{Operation, first_change};
use super::requests::Work;
use super::staged::Staged;
use super::{Binding, Effect, Finding, Footprint, Observed, Snapshot, TypeSignature, lock};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Bytes, BytesMut, Scratch};
use crate::engine::{Awaited, Engine, Mode, RequestId};
use crate::group::{Context, Peer};

/// Every byte of a result buffer, until its operation is complete.
const POISON: u8 = 0xdb;

/// What all ranks of a window know it by: its communicator's context, and a tag of its own.
pub(crate) type WindowName = (Context, u32);

/// An operation that has just been carried out.
pub(crate) struct Access<'a> {
    pub effect: Effect,
    pub target: Peer,
    /// The target's elements, laid over their offset in its part of the window.
    pub there: Footprint,
    pub operands: &'a [Buffer<'a>],
    pub result: Option<BufferMut<'a>>,
    pub is_passive: bool,
}

/// Names one operation that is not complete at its origin.
#[derive(Clone, Copy)]
pub(super) struct AccessId {
    window: WindowName,
    target: Peer,
    serial: u64,
}

std::thread_local! {
    static LATEST: Cell<Option<AccessId>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(super) struct Windows {
    serial: u64,
    open: std::collections::HashMap<WindowName, Window>,
}

struct Window {
    serial: u64,
    made_by: Operation,
    targets: BTreeMap<Peer, Target>,
    /// The origins that will say what they accessed in the present exposure epoch.
    origins: Vec<Peer>,
}

/// This rank's incomplete operations at one target.
#[derive(Default)]
struct Target {
    /// Those that fetch are over once their results are here.
    fetches: Marks,
    stores: Marks,
    /// By serial number.
    pending: BTreeMap<u64, Pending>,
}

/// An operation that is not complete at its origin.
struct Pending {
    operation: Operation,
    fetched: Vec<Range<usize>>,
    operands: Vec<Snapshot>,
    /// The result buffer, and what it is to get.
    result: Option<(BufferMut<'static>, Scratch)>,
}

impl Observed<'_> {
    pub fn open_window(self, name: WindowName) {
        let windows = &mut *lock(&self.state.windows);
        windows.serial += 1;
        let window = Window {
            serial: windows.serial,
            made_by: Operation::current(Awaited::Member(None, name.0)),
            targets: BTreeMap::new(),
            origins: Vec::new(),
        };
        windows.open.insert(name, window);
    }

    pub fn close_window(self, name: WindowName) {
        self.complete(name, None, true);
        lock(&self.state.windows).open.remove(&name);
    }

    /// Reports the oldest window that is still open.
    pub(super) fn close_windows(self) {
        let windows = lock(&self.state.windows);
        if let Some(window) = windows.open.values().min_by_key(|window| window.serial) {
            let fix = "free it with MPI_Win_free";
            let details = [self.name(window.made_by), fix.into()];
            self.report(
                Finding::Leftovers,
                "a window is left at MPI_Finalize",
                &details,
            );
        }
    }

    /// Counts and checks an operation.
    pub fn access(self, window: WindowName, access: Access<'_>) -> Result<()> {
        let (effect, target, operands) = (access.effect, access.target, access.operands);
        // A put may be shorter than the room at its target.
        let len = operands.first().map_or(access.there.len, Buffer::len);
        LATEST.set(None);
        self.count(target, |traffic| {
            traffic.put += (len * usize::from(effect.writes())) as u64;
            traffic.got += (len * usize::from(access.result.is_some())) as u64;
        });
        let windows = &mut *lock(&self.state.windows);
        let Some(open) = windows.open.get_mut(&window) else {
            return Ok(());
        };
        let operation = Operation::current(Awaited::Member(Some(target), window.0));
        for here in operands.iter().chain(access.result.as_deref()) {
            self.check_types(operation, len, &Footprint::of(here), &access.there);
        }
        let at_target = open.targets.entry(target).or_default();
        let touched: Vec<_> = access.there.clone().prefix(len).ranges().collect();
        self.mark(at_target, &access, operation, &touched);

        let mut pending = Pending {
            operation,
            fetched: access.result.as_ref().map_or(Vec::new(), |_| touched),
            operands: Vec::new(),
            result: None,
        };
        if self.looks_for(Finding::Buffers)
            && let Some((operands, result)) = self.lent_buffers(operands, access.result)
        {
            self.borrow(&mut pending, operands, result, len)?;
        }
        windows.serial += 1;
        let serial = windows.serial;
        at_target.pending.insert(serial, pending);
        LATEST.set(Some(AccessId {
            window,
            target,
            serial,
        }));
        Ok(())
    }

    fn check_types(self, operation: Operation, len: usize, here: &Footprint, there: &Footprint) {
        let [here, there] = [here, there].map(|data| TypeSignature::of_first(len, data));
        if !here.matches(&there) {
            let (here, there) = (here.description, there.description);
            let types = format!("has {here} at the origin and {there} at the target");
            let finding = format!("the types of {} do not match", operation.call);
            self.report(Finding::Types, finding, &[self.name(operation), types]);
        }
    }

    fn mark(
        self,
        at_target: &mut Target,
        access: &Access<'_>,
        operation: Operation,
        touched: &[Range<usize>],
    ) {
        let mark = Mark {
            origin: self.own_rank(),
            call: operation.call.into(),
            effect: access.effect,
        };
        for bytes in touched {
            let conflict = |marks| Marks::conflict(marks, bytes, mark.effect);
            if let Some((byte, earlier)) =
                conflict(&at_target.fetches).or(conflict(&at_target.stores))
            {
                let fix = match (self.binding(), access.is_passive) {
                    (Binding::Rust, _) => "call `flush` between them",
                    (Binding::C, true) => "call MPI_Win_flush between them",
                    (Binding::C, false) => "end the epoch between them",
                };
                self.report_conflict(access.target, byte, [earlier, &mark], fix);
            }
        }
        for bytes in touched {
            if access.result.is_none() {
                at_target.stores.0.insert(bytes.clone(), mark.clone());
                continue;
            }
            // Accumulates are ordered, so the earlier ones are over when this one is.
            at_target.stores.0.remove(bytes.clone());
            at_target.fetches.0.insert(bytes.clone(), mark.clone());
        }
    }

    fn report_conflict(self, target: Peer, byte: usize, marks: [&Mark; 2], fix: &str) {
        let target = self.engine.rank_in_words(target);
        let row = |it: &Mark| format!("rank {}  {}  {} it", it.origin, it.call, it.effect.verb());
        let [first, second] = marks.map(row);
        self.report(
            Finding::Conflicts,
            format!("two accesses in one epoch conflict at byte {byte} of rank {target}'s window"),
            &[first, second, fix.into()],
        )
    }

    /// Copies the operands, and replaces the first `len` bytes of the result by [`POISON`].
    fn borrow(
        self,
        pending: &mut Pending,
        operands: Vec<Buffer<'static>>,
        result: Option<BufferMut<'static>>,
        len: usize,
    ) -> Result<()> {
        let filled = result.as_ref().map(|it| Footprint::of(it).prefix(len));
        for operand in operands {
            let read = Footprint::of(&operand);
            // HT lets a fetch replace its operand.
            if filled.as_ref().is_none_or(|it| it.start != read.start) {
                self.use_buffer(&read, pending.operation, false);
                pending.operands.push(self.snapshot(operand)?);
            }
        }
        if let Some((result, filled)) = result.zip(filled) {
            let data = self.allocate(filled.len)?;
            result.pack(0, data.bytes());
            self.use_buffer(&filled, pending.operation, true);
            result.unpack(0, Bytes::of(&vec![POISON; filled.len]));
            pending.result = Some((result, data));
        }
        Ok(())
    }

    /// Reports if the program has changed an operation's buffers, and gives it the result.
    fn give_back(self, pending: &Pending) {
        let operation = pending.operation;
        for Snapshot { buffer, copy } in &pending.operands {
            self.check_unchanged(buffer, *copy.bytes(), operation);
        }
        let Some((result, data)) = &pending.result else {
            return;
        };
        let data = *data.bytes();
        if let Some(change) = first_change(result, Bytes::of(&vec![POISON; data.len()])) {
            let finding = format!("the buffer of {} was written", operation.call);
            let fix = "flush or end the epoch before using the buffer";
            self.report_change(operation, &finding, &change, fix);
        }
        result.unpack(0, data);
        self.filled(&Footprint::of(result).prefix(data.len()));
    }

    /// Completes this rank's operations at one target or at all: locally, and `remotely` too.
    pub fn complete(self, window: WindowName, target: Option<Peer>, remotely: bool) {
        let mut windows = lock(&self.state.windows);
        let Some(Window { targets, .. }) = windows.open.get_mut(&window) else {
            return;
        };
        let bound = target.map_or(Bound::Unbounded, Bound::Included);
        for (_, at_target) in targets.range_mut((bound, bound)) {
            for pending in core::mem::take(&mut at_target.pending).values() {
                self.give_back(pending);
            }
            at_target.fetches.0.clear();
            if remotely {
                at_target.stores.0.clear();
            }
        }
    }

    /// Completes one operation at its origin, unless a synchronisation has.
    pub(super) fn complete_access(self, access: AccessId) {
        let mut windows = lock(&self.state.windows);
        if let Some(window) = windows.open.get_mut(&access.window)
            && let Some(at_target) = window.targets.get_mut(&access.target)
            && let Some(pending) = at_target.pending.remove(&access.serial)
        {
            self.give_back(&pending);
            for bytes in pending.fetched {
                at_target.fetches.0.remove(bytes);
            }
        }
    }

    /// Completes this thread's latest operation at the origin.
    pub fn complete_latest(self) {
        LATEST
            .take()
            .inspect(|&access| self.complete_access(access));
    }

    /// Ends an active epoch's operations, and tells each of `targets` which of its bytes they touched.
    pub fn end_access_epoch(self, window: WindowName, targets: &[Peer]) -> Result<()> {
        for &target in targets {
            let list = {
                let windows = lock(&self.state.windows);
                let at_target = windows
                    .open
                    .get(&window)
                    .and_then(|it| it.targets.get(&target));
                let marks = at_target
                    .iter()
                    .flat_map(|it| it.fetches.0.iter().chain(it.stores.0.iter()));
                postcard::to_extend(&marks.collect::<Vec<_>>(), Vec::new()).expect("a vector grows")
            };
            let (engine, copy) = (self.engine, self.allocate(list.len())?);
            copy.bytes().copy_from(Bytes::of(&list));
            let (context, tag) = (lists_of(window), window.1);
            let sent = Staged::start(copy, |copy| {
                engine.isend_unobserved((target, context, tag), copy.into(), Mode::Standard)
            })?;
            let operation = Operation::current(Awaited::Member(Some(target), window.0));
            engine.detach(self.watch(sent, operation, Work::Send(None)));
        }
        self.complete(window, None, true);
        Ok(())
    }

    /// Opens an exposure epoch for these origins, and returns those of the one before.
    pub fn expose(self, window: WindowName, origins: Vec<Peer>) -> Vec<Peer> {
        let mut windows = lock(&self.state.windows);
        let window = windows.open.get_mut(&window);
        window.map_or(Vec::new(), |window| {
            core::mem::replace(&mut window.origins, origins)
        })
    }

    /// Reports if the operations that two origins have ended at this rank conflict.
    pub fn end_exposure_epoch(self, window: WindowName) -> Result<()> {
        let (engine, context, tag) = (self.engine, lists_of(window), Some(window.1));
        let mut others = Marks::default();
        for origin in self.expose(window, Vec::new()) {
            let found =
                engine.wait_until(|| engine.probe((Some(origin), context, tag)).transpose())??;
            let mut list = vec![0u8; found.length];
            let room = BytesMut::of(&mut list).into();
            engine.block_on(engine.receive((Some(origin), context, tag), room)?)?;
            let mut list: Vec<(Range<usize>, Mark)> =
                postcard::from_bytes(&list).unwrap_or_default();
            list.retain(|(bytes, _)| !bytes.is_empty());
            for (bytes, mark) in &list {
                if let Some((byte, other)) = others.conflict(bytes, mark.effect) {
                    let fix = "put them in different epochs, or make both accumulates";
                    self.report_conflict(engine.me(), byte, [other, mark], fix);
                }
            }
            others.0.extend(list);
        }
        Ok(())
    }
}

/// Runs a one-sided `operation`, and gives a request that completes it at the origin.
pub fn access_with_request(
    engine: &Engine,
    operation: &dyn Fn() -> Result<()>,
) -> Result<RequestId> {
    LATEST.set(None);
    operation()?;
    let Some((observed, access)) = super::of(engine).zip(LATEST.take()) else {
        return Ok(RequestId::ENDED);
    };
    let operation = Operation::current(Awaited::Member(Some(access.target), access.window.0));
    Ok(observed.watch(RequestId::ENDED.into(), operation, Work::Access(access)))
}

/// Where the lists of an epoch's accesses travel.
fn lists_of((context, _): WindowName) -> Context {
    context.labelled(b"check").channel(Context::COLLECTIVE)
}
