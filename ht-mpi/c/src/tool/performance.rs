//! Queues' lengths and traffic as performance variables (MPI 5.0, section 15.3.7).

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ht_mpi::internal::raw::Tapped;

use super::results::{Handles, Name, Room, give, nth};
use super::tap::{self, User};
use super::{Done, answer};
use crate::prelude::*;
use crate::runtime;

pub(super) struct Variable {
    pub name: &'static str,
    pub class: i32,
    meaning: &'static str,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    /// That one of the engine's queue lengths, which is counted when it is read.
    Queue(usize),
    /// That one of [`TOTALS`].
    Total(usize),
}

pub(super) const ALL: [Variable; 6] = [
    Variable {
        name: "unexpected_queue_length",
        class: MPI_T_PVAR_CLASS_LEVEL,
        meaning: "Messages that the rank has taken in, and that wait for a receive",
        source: Source::Queue(0),
    },
    Variable {
        name: "posted_queue_length",
        class: MPI_T_PVAR_CLASS_LEVEL,
        meaning: "Receives that wait for a message",
        source: Source::Queue(1),
    },
    Variable {
        name: "messages_sent",
        class: MPI_T_PVAR_CLASS_COUNTER,
        meaning: "Point-to-point sends that have started",
        source: Source::Total(0),
    },
    Variable {
        name: "bytes_sent",
        class: MPI_T_PVAR_CLASS_AGGREGATE,
        meaning: "The bytes of those sends",
        source: Source::Total(1),
    },
    Variable {
        name: "messages_received",
        class: MPI_T_PVAR_CLASS_COUNTER,
        meaning: "Point-to-point receives that have completed",
        source: Source::Total(2),
    },
    Variable {
        name: "bytes_received",
        class: MPI_T_PVAR_CLASS_AGGREGATE,
        meaning: "The bytes of those receives",
        source: Source::Total(3),
    },
];

/// Messages and bytes that were sent, and then received, while any counter ran.
static TOTALS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

fn add_to_totals(message: &Tapped) {
    let first = if message.is_sent { 0 } else { 2 };
    TOTALS[first].fetch_add(1, Relaxed);
    TOTALS[first + 1].fetch_add(message.bytes as u64, Relaxed);
}

/// What one handle has measured.
struct Meter {
    source: Source,
    /// Its value when it was last stopped, started or written.
    base: u64,
    /// While it runs, the total at that time.
    since: Option<u64>,
}

impl Meter {
    fn total(&self) -> Option<u64> {
        match self.source {
            Source::Total(index) => Some(TOTALS[index].load(Relaxed)),
            Source::Queue(_) => None,
        }
    }

    fn read(&self) -> u64 {
        if let Source::Queue(index) = self.source {
            return runtime::engine_if_started().map_or(0, |it| it.queue_lengths()[index] as u64);
        }
        let counted = (self.total().zip(self.since)).map(|(now, then)| now.wrapping_sub(then));
        self.base.wrapping_add(counted.unwrap_or(0))
    }

    /// Replaces a counter's value, and lets it run or not. Gives the old value, unless it is no counter.
    fn change(&mut self, value: Option<u64>, runs: Option<bool>) -> Option<u64> {
        let now = self.total()?;
        let old = (self.base).wrapping_add(self.since.map_or(0, |then| now.wrapping_sub(then)));
        self.base = value.unwrap_or(old);
        self.since = runs.unwrap_or(self.since.is_some()).then_some(now);
        Some(old)
    }
}

static SESSIONS: Locked<Handles<Handles<Meter>>> = Locked::new(Handles::new());

/// Runs `action`, and then keeps the tap open just if some counter runs.
fn with_sessions<T>(action: impl FnOnce(&mut Handles<Handles<Meter>>) -> T) -> T {
    SESSIONS.with(|sessions| {
        let result = action(sessions);
        let mut meters = sessions.0.values().flat_map(|session| session.0.values());
        let any_runs = meters.any(|meter| meter.since.is_some());
        tap::listen(User::Counters, any_runs.then_some(add_to_totals));
        result
    })
}

fn as_session_error(Code(code): Code) -> Code {
    match code {
        MPI_T_ERR_INVALID_HANDLE => Code(MPI_T_ERR_INVALID_SESSION),
        other => Code(other),
    }
}

fn in_session<T>(session: usize, action: impl FnOnce(&mut Handles<Meter>) -> Done<T>) -> Done<T> {
    with_sessions(|sessions| action(sessions.get(session).map_err(as_session_error)?))
}

/// [`Meter::change`] of one counter, or of all in the session. Another variable is refused with `code`.
fn change(
    session: usize,
    handle: usize,
    (value, runs): (Option<u64>, Option<bool>),
    code: i32,
) -> Done {
    in_session(session, |meters| {
        if handle == MPI_T_PVAR_ALL_HANDLES {
            (meters.0.values_mut()).for_each(|meter| _ = meter.change(value, runs));
            return Ok(());
        }
        (meters.get(handle)?.change(value, runs).map(drop)).ok_or(Code(code))
    })
}

pub(super) fn free_handles() {
    with_sessions(|sessions| sessions.0.clear());
}

pub fn MPI_T_pvar_get_info(
    pvar_index: i32,
    name: Name,
    name_len: Option<Out<i32>>,
    verbosity: Option<Out<i32>>,
    var_class: Option<Out<i32>>,
    datatype: Option<Out<MPI_Datatype>>,
    enumtype: Option<Out<usize>>,
    desc: Name,
    desc_len: Option<Out<i32>>,
    bind: Option<Out<i32>>,
    readonly: Option<Out<i32>>,
    continuous: Option<Out<i32>>,
    atomic: Option<Out<i32>>,
) -> Done {
    let variable = nth(&ALL, pvar_index)?;
    let is_queue = matches!(variable.source, Source::Queue(_));
    name.give(name_len, variable.name);
    desc.give(desc_len, variable.meaning);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(var_class, variable.class);
    give(datatype, MPI_UNSIGNED_LONG_LONG);
    give(enumtype, MPI_T_ENUM_NULL);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give(readonly, is_queue.into());
    give(continuous, is_queue.into());
    give(atomic, (!is_queue).into());
    Ok(())
}

pub fn MPI_T_pvar_session_create(session: Option<Out<usize>>) -> Done {
    with_sessions(|sessions| sessions.add(Handles::new(), session))
}

pub fn MPI_T_pvar_session_free(session: Option<Out<usize>>) -> Done {
    with_sessions(|sessions| sessions.free(session).map(drop)).map_err(as_session_error)
}

pub fn MPI_T_pvar_handle_alloc(
    session: usize,
    pvar_index: i32,
    _obj_handle: *mut u8,
    handle: Option<Out<usize>>,
    count: Option<Out<i32>>,
) -> Done {
    in_session(session, |meters| {
        let (source, base, since) = (nth(&ALL, pvar_index)?.source, 0, None);
        answer(count, 1)?;
        meters.add(
            Meter {
                source,
                base,
                since,
            },
            handle,
        )
    })
}

pub fn MPI_T_pvar_handle_free(session: usize, handle: Option<Out<usize>>) -> Done {
    in_session(session, |meters| meters.free(handle).map(drop))
}

pub fn MPI_T_pvar_start(session: usize, handle: usize) -> Done {
    change(
        session,
        handle,
        (None, Some(true)),
        MPI_T_ERR_PVAR_NO_STARTSTOP,
    )
}

pub fn MPI_T_pvar_stop(session: usize, handle: usize) -> Done {
    change(
        session,
        handle,
        (None, Some(false)),
        MPI_T_ERR_PVAR_NO_STARTSTOP,
    )
}

pub fn MPI_T_pvar_reset(session: usize, handle: usize) -> Done {
    change(session, handle, (Some(0), None), MPI_T_ERR_PVAR_NO_WRITE)
}

pub fn MPI_T_pvar_read(session: usize, handle: usize, buf: Room<u8>) -> Done {
    let value = in_session(session, |meters| Ok(meters.get(handle)?.read()))?;
    // SAFETY: it has room for the variable.
    unsafe { buf.fill(&value.to_ne_bytes()) }
}

pub fn MPI_T_pvar_write(session: usize, handle: usize, buf: Room<u8>) -> Done {
    in_session(session, |meters| {
        let meter = meters.get(handle)?;
        // SAFETY: it holds a value of the variable's type.
        let value = u64::from_ne_bytes(unsafe { buf.read() }?);
        (meter.change(Some(value), None).map(drop)).ok_or(Code(MPI_T_ERR_PVAR_NO_WRITE))
    })
}

pub fn MPI_T_pvar_readreset(session: usize, handle: usize, buf: Room<u8>) -> Done {
    in_session(session, |meters| {
        let meter = meters.get(handle)?;
        (!buf.is_null())
            .then_some(())
            .ok_or(Code(MPI_T_ERR_INVALID))?;
        let value = (meter.change(Some(0), None)).ok_or(Code(MPI_T_ERR_PVAR_NO_WRITE))?;
        // SAFETY: it has room for the variable.
        unsafe { buf.fill(&value.to_ne_bytes()) }
    })
}
