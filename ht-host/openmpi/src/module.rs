//! The transport module, and its entry points for messages. Each asks of its caller what `btl.h` asks.

#![allow(clippy::too_many_arguments)]

use std::ffi::c_int;
use std::ptr::null_mut;

use ht_core::internal::copy_short;
use zerocopy::{FromZeros, IntoBytes};

use crate::message::Message;
use crate::node::{Card, node};
use crate::one_sided::{atomic_op, copy, deregister_mem, fetch, register_mem};
use crate::opal::{
    self, Btl, Descriptor, Endpoint, ErrorCallback, Module, Opaque, SUCCESS, endpoint, peer_of,
};

/// The component fills in `component` and `rest`. Open MPI overwrites the sizes and flags with their
/// parameters.
pub static mut MODULE: Module = Module {
    component: null_mut(),
    eager_limit: (16 << 10) + 64,
    rndv_eager_limit: 16 << 10,
    max_send_size: (16 << 10) + 64,
    rdma_pipeline_send_length: 0,
    rdma_pipeline_frag_size: i32::MAX as usize,
    // Below this size Open MPI has the receiver fetch a whole message, which is the fastest way.
    min_rdma_pipeline_size: isize::MAX as usize,
    // Above that of Open MPI's own shared memory, so that loading the component is enough to choose it.
    exclusivity: opal::EXCLUSIVITY_HIGH + 1,
    latency: 1,
    bandwidth: 40_000,
    flags: opal::FLAGS,
    atomic_flags: opal::ATOMIC_FLAGS,
    registration_handle_size: 0,
    limits_and_alignments: [0; _],
    local_registration_thresholds: [usize::MAX; _],
    add_procs,
    del_procs,
    register: None,
    finalize,
    alloc,
    free,
    prepare_src,
    send,
    sendi,
    put: copy::<true, false>,
    get: copy::<false, false>,
    dump,
    atomic_op,
    atomic_fop: fetch::<false, c_int>,
    atomic_cswap: fetch::<true, u64>,
    register_mem,
    deregister_mem,
    mpool: null_mut(),
    register_error,
    rest: [0; _],
};

pub unsafe extern "C" fn add_procs(
    btl: Btl,
    count: usize,
    procs: *const Opaque,
    endpoints: *mut Endpoint,
    reachable: Opaque,
) -> c_int {
    for index in 0..count {
        let mut card = Card::new_zeroed();
        let bytes = card.as_mut_bytes();
        // SAFETY: `btl` is the module. The arrays, and the bitmap if not null, have `count` entries.
        unsafe {
            let found = opal::ht_opal_look_up(
                (*btl).component.cast(),
                *procs.add(index),
                bytes.as_mut_ptr(),
                bytes.len(),
            );
            let peer = found.then(|| node().add(card)).flatten();
            *endpoints.add(index) = peer.map_or(0, endpoint);
            if peer.is_some() && !reachable.is_null() {
                opal::opal_bitmap_set_bit(reachable, index as c_int);
            }
        }
    }
    SUCCESS
}

unsafe extern "C" fn del_procs(
    _: Btl,
    count: usize,
    _: *const Opaque,
    endpoints: *mut Endpoint,
) -> c_int {
    for index in 0..count {
        // SAFETY: the array has `count` entries.
        if let Some(peer) = unsafe { *endpoints.add(index) }.checked_sub(1)
            && node().state.with(|state| state.remove(peer)).is_err()
        {
            return opal::ERROR;
        }
    }
    SUCCESS
}

extern "C" fn finalize(_: Btl) -> c_int {
    node().leave();
    SUCCESS
}

fn new_message(endpoint: Endpoint, length: usize, flags: u32) -> Box<Message> {
    let peer = peer_of(endpoint);
    node()
        .state
        .with(|state| state.new_message(peer, length, flags))
}

extern "C" fn alloc(
    _: Btl,
    endpoint: Endpoint,
    _: u8,
    length: usize,
    flags: u32,
) -> *mut Descriptor {
    new_message(endpoint, length, flags).lend()
}

unsafe extern "C" fn free(_: Btl, descriptor: *mut Descriptor) -> c_int {
    // SAFETY: Open MPI gives back one of this module's descriptors.
    let message = unsafe { Message::take(descriptor) };
    node().state.with(|state| state.free_message(message));
    SUCCESS
}

unsafe extern "C" fn prepare_src(
    _: Btl,
    endpoint: Endpoint,
    convertor: Opaque,
    _: u8,
    reserve: usize,
    length: &mut usize,
    flags: u32,
) -> *mut Descriptor {
    let mut message = new_message(endpoint, reserve + *length, flags);
    if *length > 0 {
        // SAFETY: the message has room for both parts.
        *length = unsafe { opal::ht_opal_pack(convertor, message.start().add(reserve), *length) };
    }
    message.truncate(reserve + *length);
    message.lend()
}

/// Returns 1 if the message is sent, and 0 if a callback will say so.
unsafe extern "C" fn send(_: Btl, _: Endpoint, descriptor: *mut Descriptor, tag: u8) -> c_int {
    // SAFETY: Open MPI gives back one of this module's descriptors.
    let mut message = unsafe { Message::take(descriptor) };
    message.tag = tag;
    node().state.with(|state| state.send(message)).into()
}

unsafe extern "C" fn sendi(
    _: Btl,
    endpoint: Endpoint,
    convertor: Opaque,
    header: *const u8,
    header_length: usize,
    payload_length: usize,
    _: u8,
    flags: u32,
    tag: u8,
    instead: Option<&mut *mut Descriptor>,
) -> c_int {
    let (peer, length) = (peer_of(endpoint), header_length + payload_length);
    // Looked up first: the peer polls the slot, and would take its line between slow stores.
    let payload = match payload_length {
        0 => header,
        // SAFETY: a message with a payload has a convertor.
        _ => unsafe { opal::ht_opal_contiguous(convertor) },
    };
    // SAFETY: `start` has room for the payload.
    let fill = |start: *mut u8| unsafe {
        match payload.is_null() {
            true => _ = opal::ht_opal_pack(convertor, start, payload_length),
            false => copy_short(payload, start, payload_length),
        }
    };
    // SAFETY: Open MPI gives a header of that length.
    let header = unsafe { std::slice::from_raw_parts(header, header_length) };
    let is_sent = node().state.with(
        #[inline(always)]
        |state| {
            let is_sent = state.links[peer].backlog.is_empty()
                && state.push(peer, tag, header, payload_length, fill).is_ok();
            state.links[peer].messages_sent += u64::from(is_sent);
            is_sent
        },
    );
    if is_sent {
        return SUCCESS;
    }
    if let Some(instead) = instead {
        *instead = new_message(endpoint, length, flags).lend();
    }
    opal::OUT_OF_RESOURCE
}

extern "C" fn dump(_: Btl, endpoint: Endpoint, _: c_int) {
    node().describe(peer_of(endpoint), true);
}

extern "C" fn register_error(_: Btl, callback: ErrorCallback) -> c_int {
    node().on_error.get_or_init(|| callback);
    SUCCESS
}
