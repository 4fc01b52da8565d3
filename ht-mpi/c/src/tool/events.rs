//! Messages as events (MPI 5.0, section 15.3.8).
//!
//! A callback runs inside the call that starts the send or completes the receive, with no lock held.

use core::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::vec::Vec;

use ht_mpi::internal::raw::Tapped;

use super::categories::ELEMENTS;
use super::results::{Handles, Name, Room, give, give_empty_info, nth};
use super::tap::{self, User};
use super::{Done, answer, check_started};
use crate::prelude::*;
use crate::system;

pub(super) struct Event {
    pub name: &'static str,
    meaning: &'static str,
    is_sent: bool,
}

pub(super) const ALL: [Event; 2] = [
    Event {
        name: "message_sent",
        meaning: "A point-to-point send has started",
        is_sent: true,
    },
    Event {
        name: "message_received",
        meaning: "A point-to-point receive has completed",
        is_sent: false,
    },
];

/// The one source of events.
pub(super) const SOURCE: &str = "calls";

/// An event's elements: the peer's world rank, the tag, the bytes, and the communicator's number.
const TYPES: [MPI_Datatype; 4] = [MPI_INT, MPI_INT, MPI_COUNT, MPI_UNSIGNED_LONG_LONG];
/// Where each starts in a copy, and where the last ends.
const BOUNDS: [isize; 5] = [0, 4, 8, 16, 24];

const SAFETIES: [i32; 4] = [
    MPI_T_CB_REQUIRE_NONE,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED,
    MPI_T_CB_REQUIRE_THREAD_SAFE,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
];

/// A pointer of the program's, which HT only passes back.
#[derive(Clone, Copy)]
struct UserData(*mut u8);

// SAFETY: nothing here follows it.
unsafe impl Send for UserData {}

struct Registration {
    is_sent: bool,
    /// By the safety that each offers, the least first.
    callbacks: BTreeMap<i32, (MPI_T_event_cb_function, UserData)>,
    on_dropped: MPI_T_event_dropped_cb_function,
    /// Events that no callback was safe enough for, and that the program has not heard of.
    dropped: i64,
    /// Each callback that runs has a share in it.
    farewell: Arc<Farewell>,
}

/// Tells the program that no callback of a freed registration runs any more.
struct Farewell(Locked<Option<(MPI_T_event_free_cb_function, usize, UserData)>>);

impl Drop for Farewell {
    fn drop(&mut self) {
        if let Some((Some(callback), handle, data)) = self.0.with(Option::take) {
            // SAFETY: the program has given the function for this.
            unsafe { callback(handle, required_safety(), data.0) }
        }
    }
}

static REGISTRATIONS: Locked<Handles<Registration>> = Locked::new(Handles::new());

struct Instance {
    bytes: Vec<u8>,
    time: i64,
}

std::thread_local! {
    /// The events whose callbacks run on this thread. An instance's handle is its depth.
    static INSTANCES: RefCell<Vec<Instance>> = const { RefCell::new(Vec::new()) };
}

fn now() -> i64 {
    system::now().as_nanos() as i64
}

fn required_safety() -> i32 {
    match system::is_threaded() {
        true => MPI_T_CB_REQUIRE_THREAD_SAFE,
        false => MPI_T_CB_REQUIRE_NONE,
    }
}

impl Registration {
    /// What tells the program of the events that were dropped, if there were any.
    fn take_dropped(&mut self, handle: usize, data: UserData) -> impl FnOnce() + use<> {
        let (count, on_dropped) = (core::mem::take(&mut self.dropped), self.on_dropped);
        move || {
            if let Some(on_dropped) = on_dropped.filter(|_| count != 0) {
                // SAFETY: the program has given the function for this.
                unsafe { on_dropped(count, handle, 0, required_safety(), { data }.0) }
            }
        }
    }
}

fn raise(message: &Tapped) {
    let (safety, time) = (required_safety(), now());
    let due: Vec<_> = REGISTRATIONS.with(|registrations| {
        let wanted = (registrations.0.iter_mut()).filter(|(_, it)| it.is_sent == message.is_sent);
        let due = wanted.filter_map(|(&handle, it)| {
            let Some((_, &(callback, data))) = it.callbacks.range(safety..).next() else {
                it.dropped += i64::from(!it.callbacks.is_empty());
                return None;
            };
            let tell_dropped = it.take_dropped(handle, data);
            Some((
                callback?,
                handle,
                data,
                tell_dropped,
                Arc::clone(&it.farewell),
            ))
        });
        due.collect()
    });
    let peer = message.world_rank.map_or(MPI_UNDEFINED, |rank| rank as i32);
    let bytes = [
        &peer.to_ne_bytes()[..],
        &message.tag.to_ne_bytes(),
        &(message.bytes as i64).to_ne_bytes(),
        &message.context.to_ne_bytes(),
    ];
    let bytes = bytes.concat();
    let instance = INSTANCES.with_borrow_mut(|instances| {
        instances.push(Instance { bytes, time });
        instances.len()
    });
    for (callback, handle, data, tell_dropped, farewell) in due {
        // An earlier callback may have freed it.
        if farewell.0.with(|freed| freed.is_none()) {
            tell_dropped();
            // SAFETY: the program has given the function for this.
            unsafe { callback(instance, handle, safety, data.0) }
        }
    }
    INSTANCES.with_borrow_mut(Vec::pop);
}

/// Runs `action`, and then keeps the tap open just if there is a callback.
fn with_registrations<T>(action: impl FnOnce(&mut Handles<Registration>) -> T) -> T {
    REGISTRATIONS.with(|registrations| {
        let result = action(registrations);
        let is_wanted = registrations.0.values().any(|it| !it.callbacks.is_empty());
        tap::listen(User::Events, is_wanted.then_some(raise));
        result
    })
}

fn with_instance<T>(handle: usize, read: impl FnOnce(&Instance) -> Done<T>) -> Done<T> {
    check_started()?;
    INSTANCES.with_borrow(|instances| {
        read((instances.get(handle.wrapping_sub(1))).ok_or(Code(MPI_T_ERR_INVALID_HANDLE))?)
    })
}

fn check_safety(safety: i32) -> Done {
    (SAFETIES.contains(&safety).then_some(())).ok_or(Code(MPI_T_ERR_INVALID))
}

fn check_registration(handle: usize) -> Done {
    REGISTRATIONS.with(|registrations| registrations.get(handle).map(drop))
}

pub(super) fn free_handles() {
    with_registrations(|registrations| registrations.0.clear());
}

pub fn MPI_T_source_get_info(
    source_index: i32,
    name: Name,
    name_len: Option<Out<i32>>,
    desc: Name,
    desc_len: Option<Out<i32>>,
    ordering: Option<Out<i32>>,
    ticks_per_second: Option<Out<i64>>,
    max_ticks: Option<Out<i64>>,
    info: Option<Out<MPI_Info>>,
) -> Done {
    name.give(name_len, nth(&[SOURCE], source_index)?);
    desc.give(
        desc_len,
        "The rank's calls, timed by the clock of MPI_Wtime",
    );
    // Threads may run their callbacks in another order than they read the clock.
    give(ordering, MPI_T_SOURCE_UNORDERED);
    give(ticks_per_second, 1_000_000_000);
    give(max_ticks, i64::MAX);
    give_empty_info(info)
}

pub fn MPI_T_source_get_timestamp(source_index: i32, timestamp: Option<Out<i64>>) -> Done {
    nth(&[SOURCE], source_index).and_then(|_| answer(timestamp, now()))
}

pub fn MPI_T_event_get_info(
    event_index: i32,
    name: Name,
    name_len: Option<Out<i32>>,
    verbosity: Option<Out<i32>>,
    array_of_datatypes: Room<MPI_Datatype>,
    array_of_displacements: Room<isize>,
    num_elements: Option<Out<i32>>,
    enumtype: Option<Out<usize>>,
    info: Option<Out<MPI_Info>>,
    desc: Name,
    desc_len: Option<Out<i32>>,
    bind: Option<Out<i32>>,
) -> Done {
    let event = nth(&ALL, event_index)?;
    let room = num_elements.map_or(0, |it| it.get().clamp(0, TYPES.len() as i32)) as usize;
    // SAFETY: each array is null, which leaves it out, or has `num_elements` entries.
    unsafe {
        _ = array_of_datatypes.fill(&TYPES[..room]);
        _ = array_of_displacements.fill(&BOUNDS[..room]);
    }
    give(num_elements, TYPES.len() as i32);
    name.give(name_len, event.name);
    desc.give(desc_len, event.meaning);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(enumtype, ELEMENTS);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give_empty_info(info)
}

pub fn MPI_T_event_handle_alloc(
    event_index: i32,
    _obj_handle: *mut u8,
    _info: MPI_Info,
    event_registration: Option<Out<usize>>,
) -> Done {
    let registration = Registration {
        is_sent: nth(&ALL, event_index)?.is_sent,
        callbacks: BTreeMap::new(),
        on_dropped: None,
        dropped: 0,
        farewell: Arc::new(Farewell(Locked::new(None))),
    };
    REGISTRATIONS.with(|registrations| registrations.add(registration, event_registration))
}

pub fn MPI_T_event_handle_free(
    event_registration: usize,
    user_data: *mut u8,
    free_cb_function: MPI_T_event_free_cb_function,
) -> Done {
    let mut freed = with_registrations(|registrations| registrations.remove(event_registration))?;
    let data = freed.callbacks.values().next().map(|&(_, data)| data);
    freed.take_dropped(event_registration, data.unwrap_or(UserData(user_data)))();
    let farewell = (free_cb_function, event_registration, UserData(user_data));
    freed.farewell.0.with(|place| *place = Some(farewell));
    Ok(())
}

pub fn MPI_T_event_register_callback(
    event_registration: usize,
    cb_safety: i32,
    _info: MPI_Info,
    user_data: *mut u8,
    event_cb_function: MPI_T_event_cb_function,
) -> Done {
    with_registrations(|registrations| {
        let callbacks = &mut registrations.get(event_registration)?.callbacks;
        check_safety(cb_safety)?;
        match event_cb_function {
            Some(_) => callbacks.insert(cb_safety, (event_cb_function, UserData(user_data))),
            None => callbacks.remove(&cb_safety),
        };
        Ok(())
    })
}

pub fn MPI_T_event_set_dropped_handler(
    event_registration: usize,
    dropped_cb_function: MPI_T_event_dropped_cb_function,
) -> Done {
    REGISTRATIONS.with(|registrations| {
        registrations.get(event_registration)?.on_dropped = dropped_cb_function;
        Ok(())
    })
}

pub fn MPI_T_event_handle_set_info(event_registration: usize, _info: MPI_Info) -> Done {
    check_registration(event_registration)
}

pub fn MPI_T_event_handle_get_info(
    event_registration: usize,
    info_used: Option<Out<MPI_Info>>,
) -> Done {
    check_registration(event_registration)?;
    give_empty_info(Some(info_used.ok_or(Code(MPI_T_ERR_INVALID))?))
}

pub fn MPI_T_event_callback_set_info(
    event_registration: usize,
    cb_safety: i32,
    _info: MPI_Info,
) -> Done {
    check_registration(event_registration).and(check_safety(cb_safety))
}

pub fn MPI_T_event_callback_get_info(
    event_registration: usize,
    cb_safety: i32,
    info_used: Option<Out<MPI_Info>>,
) -> Done {
    check_registration(event_registration).and(check_safety(cb_safety))?;
    MPI_T_event_handle_get_info(event_registration, info_used)
}

pub fn MPI_T_event_read(event_instance: usize, element_index: i32, buffer: Room<u8>) -> Done {
    with_instance(event_instance, |instance| {
        nth(&TYPES, element_index)?;
        let [start, end] = [0, 1].map(|next| BOUNDS[element_index as usize + next] as usize);
        // SAFETY: it has room for the element.
        unsafe { buffer.fill(&instance.bytes[start..end]) }
    })
}

pub fn MPI_T_event_copy(event_instance: usize, buffer: Room<u8>) -> Done {
    // SAFETY: it has room for all elements.
    with_instance(event_instance, |instance| unsafe {
        buffer.fill(&instance.bytes)
    })
}

pub fn MPI_T_event_get_timestamp(event_instance: usize, event_timestamp: Option<Out<i64>>) -> Done {
    with_instance(event_instance, |instance| {
        answer(event_timestamp, instance.time)
    })
}

pub fn MPI_T_event_get_source(event_instance: usize, source_index: Option<Out<i32>>) -> Done {
    with_instance(event_instance, |_| answer(source_index, 0))
}
