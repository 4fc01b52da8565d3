//! One-sided operations, from their calls until the standard says that they are complete.
//!
//! HT completes each in its call. The checks hold the program to what other MPIs need: until the
//! synchronisation, a result buffer holds [`POISON`] and the bytes at the target stay marked.

use core::cell::Cell;
use core::ops::Range;
use std::collections::BTreeMap;
use std::vec::Vec;
use std::{format, vec};

use super::accesses::{Mark, Marks};
use super::buffers::User;
use super::requests::Work;
use super::{Binding, Contents, Effect, Observed, Snapshot, current_call, lock};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::engine::{Awaited, Engine, Request};
use crate::group::Context;
use crate::group::Peer;

/// Every byte of a result buffer, until its operation is complete.
const POISON: u8 = 0xdb;

/// What all ranks of a window know it by: its communicator's context, and a tag of its own.
pub(crate) type WindowName = (Context, u32);

/// An operation that has just been carried out.
pub(crate) struct Access<'a> {
    /// The name of its call, where the binding gives none.
    pub call: &'static str,
    pub effect: Effect,
    /// A world rank.
    pub target: usize,
    /// The target's elements, with offsets in its part of the window for addresses.
    pub there: RawBuffer,
    pub operands: &'a [RawBuffer],
    pub result: Option<RawBuffer>,
    pub is_passive: bool,
}

/// Where a synchronisation completes operations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Completion {
    Origin,
    Everywhere,
}

/// Names one operation that is not complete at its origin.
#[derive(Clone, Copy)]
pub(super) struct Loan {
    window: WindowName,
    target: usize,
    serial: u64,
}

std::thread_local! {
    static LATEST: Cell<Option<Loan>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(super) struct Windows {
    serial: u64,
    open: std::collections::HashMap<WindowName, Window>,
}

struct Window {
    serial: u64,
    made_by: User,
    /// By world rank.
    targets: BTreeMap<usize, Target>,
    /// The world ranks that will say what they accessed in the present exposure epoch.
    origins: Vec<usize>,
}

/// This rank's incomplete operations at one target.
#[derive(Default)]
struct Target {
    /// Those that fetch are over once their results are here.
    fetches: Marks,
    stores: Marks,
    /// By serial number.
    lent: BTreeMap<u64, Lent>,
}

struct Lent {
    user: User,
    fetched: Vec<Range<usize>>,
    operands: Vec<Snapshot>,
    /// Its copy is what the buffer is to get.
    result: Option<Snapshot>,
}

impl Observed<'_> {
    pub fn open_window(self, name: WindowName) {
        let windows = &mut *lock(&self.observer.windows);
        windows.serial += 1;
        let window = Window {
            serial: windows.serial,
            made_by: User::current(Awaited::Member(None, name.0)),
            targets: BTreeMap::new(),
            origins: Vec::new(),
        };
        windows.open.insert(name, window);
    }

    pub fn close_window(self, name: WindowName) {
        self.complete(name, None, Completion::Everywhere);
        lock(&self.observer.windows).open.remove(&name);
    }

    /// Reports the oldest window that is still open.
    pub(super) fn close_windows(self) {
        let windows = lock(&self.observer.windows);
        if let Some(window) = windows.open.values().min_by_key(|window| window.serial) {
            self.report(
                "a window is left at MPI_Finalize",
                &[
                    self.name(window.made_by),
                    "free it with MPI_Win_free".into(),
                ],
            );
        }
    }

    /// # Safety
    /// The buffers are readable, and the result writable. In C they are until it is complete.
    pub unsafe fn access(self, window: WindowName, access: Access<'_>) -> Result<()> {
        let Access {
            effect,
            target,
            operands,
            ..
        } = access;
        // A put may be shorter than the room at its target.
        let len = operands.first().map_or(access.there.len(), RawBuffer::len);
        LATEST.set(None);
        self.count(target, |traffic| {
            traffic.put += (len * usize::from(effect.writes())) as u64;
            traffic.got += (len * usize::from(access.result.is_some())) as u64;
        });
        let windows = &mut *lock(&self.observer.windows);
        let Some(open) = windows.open.get_mut(&window) else {
            return Ok(());
        };
        let lends = self.binding() == Binding::C;
        let user = User {
            call: if lends { current_call() } else { access.call },
            what: Awaited::Member(Some(Peer::of_world_rank(target)), window.0),
        };
        for here in operands.iter().chain(&access.result) {
            self.check_types(user, len, here, &access.there);
        }
        let pending = open.targets.entry(target).or_default();
        let touched: Vec<_> = access.there.places_of_first(len).collect();
        self.mark(pending, &access, user, &touched);

        let mut lent = Lent {
            user,
            fetched: if access.result.is_some() {
                touched
            } else {
                Vec::new()
            },
            operands: Vec::new(),
            result: None,
        };
        if lends {
            // SAFETY: the caller's promise.
            unsafe { self.borrow(&mut lent, operands, access.result.map(|it| it.prefix(len))) }?;
        }
        windows.serial += 1;
        let serial = windows.serial;
        pending.lent.insert(serial, lent);
        LATEST.set(Some(Loan {
            window,
            target,
            serial,
        }));
        Ok(())
    }

    fn check_types(self, user: User, len: usize, here: &RawBuffer, there: &RawBuffer) {
        let (here, there) = (
            Contents::of_first(len, here),
            Contents::of_first(len, there),
        );
        if !here.matches(&there) {
            self.report(
                format!("the types of {} do not match", user.call),
                &[
                    self.name(user),
                    format!(
                        "has {} at the origin and {} at the target",
                        here.words, there.words
                    ),
                ],
            );
        }
    }

    fn mark(self, pending: &mut Target, access: &Access<'_>, user: User, touched: &[Range<usize>]) {
        let mark = Mark {
            origin: self.engine.rank(),
            call: user.call.into(),
            effect: access.effect,
        };
        for bytes in touched {
            let conflict = |marks| Marks::conflict(marks, bytes, mark.effect);
            if let Some((byte, earlier)) = conflict(&pending.fetches).or(conflict(&pending.stores))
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
                pending.stores.0.insert(bytes.clone(), mark.clone());
                continue;
            }
            // Accumulates are ordered, so the earlier ones are over when this one is.
            pending.stores.0.remove(bytes.clone());
            pending.fetches.0.insert(bytes.clone(), mark.clone());
        }
    }

    fn report_conflict(self, target: usize, byte: usize, marks: [&Mark; 2], fix: &str) -> ! {
        let [first, second] = marks.map(
            |Mark {
                 origin,
                 call,
                 effect,
             }| { format!("rank {origin}  {call}  {} it", effect.verb()) },
        );
        self.report(
            format!("two accesses in one epoch conflict at byte {byte} of rank {target}'s window"),
            &[first, second, fix.into()],
        )
    }

    /// # Safety
    /// The buffers are valid until the operation is complete.
    unsafe fn borrow(
        self,
        lent: &mut Lent,
        operands: &[RawBuffer],
        result: Option<RawBuffer>,
    ) -> Result<()> {
        // HT lets a fetch replace its operand.
        let is_apart =
            |it: &&RawBuffer| !result.as_ref().is_some_and(|result| result.starts_like(it));
        // SAFETY: the caller's promise.
        unsafe {
            for operand in operands.iter().filter(is_apart) {
                self.use_buffer(operand, lent.user, false);
                lent.operands.push(Snapshot::take(&[], operand.clone())?);
            }
            if let Some(result) = result {
                let result = Snapshot::take(&[], result)?;
                self.use_buffer(result.buffer(), lent.user, true);
                result.overwrite(&vec![POISON; result.data().len()]);
                lent.result = Some(result);
            }
        }
        Ok(())
    }

    fn give_back(
        self,
        Lent {
            user,
            operands,
            result,
            ..
        }: &Lent,
    ) {
        for operand in operands {
            self.check_unchanged(operand, *user);
        }
        let Some(result) = result else {
            return;
        };
        if let Some(change) = result.first_change(&vec![POISON; result.data().len()]) {
            self.report(
                format!(
                    "the buffer of {} was written before it completed",
                    user.call
                ),
                &[
                    self.name(*user),
                    format!("{change} differs in {}", current_call()),
                    "flush or end the epoch before using the buffer".into(),
                ],
            );
        }
        // SAFETY: the buffer is lent until now.
        unsafe { result.overwrite(result.data()) };
        self.filled(result.buffer());
    }

    /// Completes this rank's operations at a world rank, or at all.
    pub fn complete(self, window: WindowName, target: Option<usize>, completion: Completion) {
        let mut windows = lock(&self.observer.windows);
        let Some(Window { targets, .. }) = windows.open.get_mut(&window) else {
            return;
        };
        let targets = targets.range_mut(target.unwrap_or(0)..=target.unwrap_or(usize::MAX));
        for (_, pending) in targets {
            core::mem::take(&mut pending.lent)
                .values()
                .for_each(|lent| self.give_back(lent));
            pending.fetches.0.clear();
            if completion == Completion::Everywhere {
                pending.stores.0.clear();
            }
        }
    }

    /// Completes one operation at its origin, unless a synchronisation has.
    pub(super) fn complete_access(
        self,
        Loan {
            window,
            target,
            serial,
        }: Loan,
    ) {
        let mut windows = lock(&self.observer.windows);
        if let Some(window) = windows.open.get_mut(&window)
            && let Some(pending) = window.targets.get_mut(&target)
            && let Some(lent) = pending.lent.remove(&serial)
        {
            self.give_back(&lent);
            lent.fetched
                .into_iter()
                .for_each(|bytes| pending.fetches.0.remove(bytes));
        }
    }

    /// Completes this thread's latest operation at the origin.
    pub fn complete_latest(self) {
        LATEST
            .take()
            .into_iter()
            .for_each(|loan| self.complete_access(loan));
    }

    /// Ends an active epoch's operations, and tells each of `targets` which of its bytes they touched.
    pub fn end_access_epoch(self, window: WindowName, targets: &[usize]) -> Result<()> {
        for &target in targets {
            let list = {
                let windows = lock(&self.observer.windows);
                let pending = windows
                    .open
                    .get(&window)
                    .and_then(|it| it.targets.get(&target));
                let marks = pending
                    .iter()
                    .flat_map(|it| it.fetches.0.iter().chain(it.stores.0.iter()));
                postcard::to_extend(&marks.collect::<Vec<_>>(), Vec::new()).expect("a vector grows")
            };
            // SAFETY: the list is copied here.
            let list = unsafe { RawBuffer::bytes(list.as_ptr(), list.len()) };
            let sent = crate::buffered::send_copy(
                self.engine,
                Peer::of_world_rank(target),
                lists_of(window),
                window.1,
                &list,
            )?;
            self.engine.detach(sent);
        }
        self.complete(window, None, Completion::Everywhere);
        Ok(())
    }

    /// Opens an exposure epoch for these world ranks, and returns those of the one before.
    pub fn expose(self, window: WindowName, origins: Vec<usize>) -> Vec<usize> {
        let mut windows = lock(&self.observer.windows);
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
            let found = engine.wait_until(|| {
                engine
                    .probe(Some(Peer::of_world_rank(origin)), context, tag)
                    .transpose()
            })??;
            let mut list = vec![0; found.length];
            // SAFETY: the receive ends or is abandoned here.
            let room = unsafe { RawBuffer::bytes(list.as_mut_ptr(), list.len()) };
            engine.wait(engine.irecv(Some(Peer::of_world_rank(origin)), context, tag, room)?)?;
            let mut list: Vec<(Range<usize>, Mark)> =
                postcard::from_bytes(&list).unwrap_or_default();
            list.retain(|(bytes, _)| !bytes.is_empty());
            for (bytes, mark) in &list {
                if let Some((byte, other)) = others.conflict(bytes, mark.effect) {
                    let fix = "put them in different epochs, or make both accumulates";
                    self.report_conflict(engine.rank(), byte, [other, mark], fix);
                }
            }
            others.0.extend(list);
        }
        Ok(())
    }
}

impl Engine {
    /// Runs a one-sided `operation` of an observed rank, and gives the request that completes it.
    #[cold]
    pub fn observed_access(&self, operation: &dyn Fn() -> Result<()>) -> Result<Request> {
        LATEST.set(None);
        operation()?;
        Ok(LATEST.take().map_or(Request::ENDED, |loan| {
            let user = User::current(Awaited::Member(
                Some(Peer::of_world_rank(loan.target)),
                loan.window.0,
            ));
            self.observing()
                .watch(Request::ENDED, user, Work::Access(loan))
        }))
    }
}

/// Where the lists of an epoch's accesses travel.
fn lists_of((context, _): WindowName) -> Context {
    context.labelled(b"check").channel(Context::COLLECTIVE)
}
