//! The functions of `ht_transport.h`: from C's arguments to an attempt, and back to a code.
//!
//! Their one safety condition is that each pointer is null or as the header describes it.

#![allow(non_snake_case)]

use core::mem::MaybeUninit;
use core::ptr::{dangling_mut, slice_from_raw_parts_mut};

use ht_core::Platform;

use super::queue::{Queue, room_for};
use super::rank::{Arrival, Rank};
use super::shared::{Hook, Shared};
use crate::callback::Callback;
use crate::code::{Code, peer_at_fault, require};
use crate::geometry::MAX_RANKS;
use crate::{Description, Node};

type Transport<'a> = Option<&'a Shared>;
type OnError = extern "C" fn(i32, u32);

/// One for the program, since [`ht_core::Transport::on_error`] passes no context.
static ON_ERROR: Callback<OnError> = Callback::new();

/// What lies in the platform's `storage`. `HT_TRANSPORT_WORDS` has the bounds that follow.
#[repr(C)]
pub struct Storage {
    platform: MaybeUninit<Description>,
    shared: MaybeUninit<Shared>,
}

#[cfg(target_os = "none")]
const _: () = {
    let layout = size_of::<crate::geometry::Geometry>();
    assert!(size_of::<Storage>() <= (64 + 10 * MAX_RANKS) * size_of::<usize>() + layout);
    assert!(layout <= 20 * size_of::<usize>());
};

#[inline(always)]
fn status(body: impl FnOnce() -> Result<(), Code>) -> i32 {
    body().map_or_else(|code| code as i32, |()| 0)
}

#[inline(always)]
fn run(
    transport: Transport,
    timeout: u32,
    mut attempt: impl FnMut(&mut Rank) -> Result<(), Code>,
) -> i32 {
    status(|| transport.ok_or(Code::Null)?.run(timeout, &mut attempt))
}

#[inline(always)]
fn checked_kind(kind: u32) -> Result<u8, Code> {
    kind.try_into().or(Err(Code::Kind))
}

/// A buffer may be null if it is empty.
#[inline(always)]
fn checked_bytes(start: *mut u8, length: usize) -> Result<*mut [u8], Code> {
    require(length <= isize::MAX as usize, Code::TooLong)?;
    let start = match length {
        0 => dangling_mut(),
        _ => start,
    };
    require(!start.is_null(), Code::Null)?;
    Ok(slice_from_raw_parts_mut(start, length))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn HT_Open(
    platform: *const Description,
    transport: *mut *const Shared,
) -> i32 {
    status(|| {
        require(!transport.is_null(), Code::Null)?;
        // SAFETY: the firmware describes its machine truly, and gives the storage to this rank.
        unsafe {
            transport.write(core::ptr::null());
            let description = Description::at(platform)?;
            let place = room_for(description.storage.cast(), description.storage_size)?;
            let Storage { platform, shared } = place.assume_init_mut();
            let node = Node::new(description, || platform.write(*description))?;
            require(node.layout().ranks() <= MAX_RANKS, Code::Build)?;
            let shared = shared.write(Shared::new(Rank::new(node)));
            shared.rank_mut().add_peers();
            transport.write(shared);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Connect(transport: Transport, timeout: u32) -> i32 {
    run(transport, timeout, Rank::connect)
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Check_link(transport: Transport, peer: u32) -> i32 {
    run(transport, 0, |rank| rank.check_link(peer as usize))
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Max_length(transport: Transport, mut length: Option<&mut usize>) -> i32 {
    run(transport, 0, |rank| {
        **length.as_mut().ok_or(Code::Null)? = rank.links.fragment_size();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn HT_Send(
    transport: Transport,
    peer: u32,
    kind: u32,
    data: *const u8,
    length: usize,
    timeout: u32,
) -> i32 {
    run(transport, timeout, move |rank| {
        // SAFETY: the firmware lends so many bytes for the call.
        let bytes = unsafe { &*checked_bytes(data.cast_mut(), length)? };
        rank.send(peer as usize, checked_kind(kind)?, bytes)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn HT_Receive(
    transport: Transport,
    buffer: *mut u8,
    size: usize,
    mut frame: Option<&mut Arrival>,
    timeout: u32,
) -> i32 {
    run(transport, timeout, move |rank| {
        // SAFETY: the firmware lends so many bytes for the call, and they are only written.
        let buffer = unsafe { &mut *checked_bytes(buffer, size)? };
        rank.receive(buffer, frame.as_mut().ok_or(Code::Null)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn HT_Open_queue(
    transport: Transport,
    kind: u32,
    memory: *mut u8,
    size: usize,
) -> i32 {
    run(transport, 0, |rank| {
        let kind = checked_kind(kind)?;
        // SAFETY: the firmware gives this memory until the transport is closed.
        rank.add_queue(kind, || unsafe { Queue::place(kind, memory, size) })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn HT_Receive_kind(
    transport: Transport,
    kind: u32,
    buffer: *mut u8,
    size: usize,
    mut frame: Option<&mut Arrival>,
    timeout: u32,
) -> i32 {
    run(transport, timeout, move |rank| {
        // SAFETY: as in `HT_Receive`.
        let buffer = unsafe { &mut *checked_bytes(buffer, size)? };
        let frame = frame.as_mut().ok_or(Code::Null)?;
        rank.receive_kind(checked_kind(kind)?, buffer, frame)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Set_lock(transport: Transport, lock: Hook, unlock: Hook) -> i32 {
    status(|| {
        require(lock.is_some() && unlock.is_some(), Code::Null)?;
        let shared = transport.ok_or(Code::Null)?;
        shared.lock.set(lock);
        shared.unlock.set(unlock);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Set_error_callback(transport: Transport, callback: Option<OnError>) -> i32 {
    run(transport, 0, |rank| {
        ON_ERROR.set(callback);
        rank.links.on_error(|error| {
            if let Some((callback, peer)) = ON_ERROR.get().zip(peer_at_fault(error)) {
                callback(Code::from(error) as i32, peer);
            }
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn HT_Close(transport: Transport) -> i32 {
    run(transport, 0, |rank| {
        rank.close();
        Ok(())
    })
}
