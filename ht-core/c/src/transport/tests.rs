//! What needs a peer that misbehaves. The C programs in `tests/boards` test the rest.

use core::ffi::c_char;
use core::ptr::null;
use std::boxed::Box;
use std::sync::Mutex;
use std::vec;
use std::vec::Vec;

use ht_core::{Layout, Settings};

use super::exports::*;
use super::rank::Arrival;
use super::shared::Shared;
use crate::description::VERSION;
use crate::{Code, Description};

const SIZE: usize = 4096;

#[repr(align(64))]
struct Memory([u8; 2 * SIZE]);

fn garbage() -> *mut u8 {
    Box::leak(Box::new(Memory([0xa5; _]))).0.as_mut_ptr()
}

fn describe(rank: u32, region: *mut u8, region_size: usize) -> Description {
    extern "C" fn now() -> u64 {
        0
    }
    extern "C" fn abort(_: i32, _: *const c_char) {
        std::process::abort()
    }
    Description {
        version: VERSION,
        flags: 0,
        rank,
        ranks: 2,
        region,
        region_size,
        storage: garbage().cast(),
        storage_size: size_of::<Memory>(),
        now: Some(now),
        abort: Some(abort),
        sleep: None,
        ring: None,
        clean: None,
        invalidate: None,
    }
}

fn try_open(description: Description) -> Result<&'static Shared, i32> {
    let mut transport = null();
    // SAFETY: the memory is leaked, and a transport that is opened again is not used again.
    unsafe {
        let code = HT_Open(&description, &mut transport);
        transport.as_ref().ok_or(code)
    }
}

fn open(rank: u32, region: *mut u8) -> &'static Shared {
    try_open(describe(rank, region, SIZE)).unwrap()
}

fn connect(ranks: [&Shared; 2]) -> [i32; 2] {
    let mut codes = [0; 2];
    (0..3).for_each(|_| codes = ranks.map(|rank| HT_Connect(Some(rank), 0)));
    codes
}

fn send(from: &Shared, peer: u32, bytes: &[u8]) -> i32 {
    // SAFETY: it is a slice.
    unsafe { HT_Send(Some(from), peer, 0, bytes.as_ptr(), bytes.len(), 0) }
}

/// The bytes, or else the code and the peer.
fn receive(at: &Shared) -> Result<Vec<u8>, (i32, u32)> {
    let (mut bytes, mut frame) = (vec![0; 256], Arrival::default());
    // SAFETY: it is a slice.
    match unsafe { HT_Receive(Some(at), bytes.as_mut_ptr(), 256, Some(&mut frame), 0) } {
        0 => Ok(bytes[..frame.length].to_vec()),
        code => Err((code, frame.peer)),
    }
}

/// Makes receives take the way of those who have queues.
fn add_queue(at: &Shared) {
    // SAFETY: the memory is leaked.
    assert_eq!(unsafe { HT_Open_queue(Some(at), 9, garbage(), 100) }, 0);
}

#[test]
fn a_reset_is_reported_once_and_the_link_comes_back() {
    static HEARD: Mutex<Vec<(i32, u32)>> = Mutex::new(Vec::new());
    extern "C" fn hear(code: i32, peer: u32) {
        HEARD.lock().unwrap().push((code, peer));
    }
    for has_queue in [false, true] {
        let region = garbage();
        let survivor = open(0, region);
        assert_eq!(HT_Check_link(Some(survivor), 1), Code::Timeout as i32);
        let first_life = open(1, region);
        assert_eq!(connect([survivor, first_life]), [0, 0]);
        HT_Set_error_callback(Some(survivor), Some(hear));
        has_queue.then(|| add_queue(survivor));
        assert_eq!(send(first_life, 0, b"lost"), 0);

        let second_life = open(1, region);
        let reset = (Code::Reset as i32, 1);
        assert_eq!(receive(survivor), Err(reset));
        assert_eq!(core::mem::take(&mut *HEARD.lock().unwrap()), [reset]);
        assert_eq!(send(second_life, 0, b"new"), 0);
        assert_eq!(receive(survivor).unwrap(), b"new");
    }
}

#[test]
fn a_frame_that_points_outside_its_fragments_closes_the_link() {
    for has_queue in [false, true] {
        let region = garbage();
        let ranks = [open(0, region), open(1, region)];
        connect(ranks);
        has_queue.then(|| add_queue(ranks[0]));
        assert_eq!(send(ranks[1], 0, &[7; 200]), 0);
        let size = Layout::fixed(2, &Settings::fitting(2, SIZE).unwrap()).size();
        // SAFETY: nothing else uses the region meanwhile.
        let words = unsafe { core::slice::from_raw_parts_mut(region.cast::<u32>(), size / 4) };
        *words.iter_mut().find(|word| **word == 200).unwrap() = 1 << 20;
        assert_eq!(receive(ranks[0]), Err((Code::Corrupt as i32, 1)));
        assert_eq!(send(ranks[0], 1, b""), Code::Corrupt as i32);
    }
}

#[test]
fn ranks_that_differ_on_the_size_say_so() {
    let region = garbage();
    let other = try_open(describe(1, region, 2 * SIZE)).unwrap();
    assert_eq!(connect([open(0, region), other]), [Code::Layout as i32; 2]);
}

#[cfg(not(feature = "special-memory"))]
#[test]
fn special_memory_needs_its_feature() {
    let mut description = describe(0, garbage(), SIZE);
    description.flags = crate::description::NON_COHERENT;
    assert_eq!(try_open(description).err(), Some(Code::Flags as i32));
}

#[test]
fn the_header_has_the_same_codes() {
    use Code::*;
    let header = include_str!("../../include/ht_platform.h");
    let codes = [
        Timeout, TooLong, Null, Rank, Kind, Reset, Corrupt, Layout, Format, Closed, Version, Flags,
        Callback, Region, Storage, Build, Internal,
    ];
    assert_eq!(header.matches("    HT_ERR_").count(), codes.len());
    for code in codes {
        let line = std::format!("HTERR{code:?} = {}", code as i32).to_uppercase();
        assert!(header.replace('_', "").contains(&line), "{line}");
    }
}
