//! The transport module's entry points. Each asks of its caller what `btl.h` asks.

#![allow(clippy::too_many_arguments)]

use std::ffi::c_int;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering;

use ht_core::internal::copy_short;
use ht_core::{Platform, Reach};
use zerocopy::{FromZeros, IntoBytes};

use crate::atomic::{Atomic, COMPARE_AND_SWAP};
use crate::component::{self, COMPONENT};
use crate::control::Completion;
use crate::copy::{Direction, Transfer};
use crate::message::Message;
use crate::node::{Card, NODE, Node};
use crate::opal::{
    self, Btl, Descriptor, Endpoint, ErrorCallback, Handle, Module, Opaque, RemoteCallback, SUCCESS,
};

/// Open MPI overwrites the sizes and flags with their parameters.
pub static mut MODULE: Module = Module {
    component: &raw mut COMPONENT,
    eager_limit: (16 << 10) + 64,
    rndv_eager_limit: 16 << 10,
    max_send_size: (16 << 10) + 64,
    rdma_pipeline_send_length: 0,
    rdma_pipeline_frag_size: i32::MAX as usize,
    // Below this size Open MPI has the receiver fetch a whole message, which is the fastest way.
    min_rdma_pipeline_size: isize::MAX as usize,
    // Above vader's, so that loading the component is enough to choose it.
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
    put: copy::<true>,
    get: copy::<false>,
    dump,
    atomic_op,
    atomic_fop,
    atomic_cswap,
    register_mem,
    deregister_mem,
    mpool: null_mut(),
    register_error,
    ft_event,
    flush,
    padding: [0; _],
};

#[inline]
pub fn pointer() -> Btl {
    &raw mut MODULE
}

#[inline]
pub fn endpoint(peer: usize) -> Endpoint {
    peer + 1
}

#[inline]
fn node() -> &'static Node {
    NODE.get()
        .expect("Open MPI gets the module only after `init`")
}

#[inline]
fn peer_of(endpoint: Endpoint) -> usize {
    endpoint.wrapping_sub(1)
}

/// Whose address a one-sided operation names. Where `osc/rdma` has mapped a peer's memory itself,
/// it may pass the address in this process, and then has no endpoint or no handle.
#[inline]
fn owner_of(endpoint: Endpoint, remote_handle: Handle) -> usize {
    match endpoint == 0 || remote_handle.is_null() {
        true => node().card.local_rank as usize,
        false => peer_of(endpoint),
    }
}

unsafe extern "C" fn add_procs(
    _: Btl,
    count: usize,
    procs: *const Opaque,
    endpoints: *mut Endpoint,
    reachable: Opaque,
) -> c_int {
    for index in 0..count {
        let mut card = Card::new_zeroed();
        let bytes = card.as_mut_bytes();
        // SAFETY: both arrays have `count` entries, and the bitmap is null or as long.
        unsafe {
            let found = opal::ht_opal_look_up(
                component::base(),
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
            state.links[peer].backlog.is_empty()
                && state.push(peer, tag, header, payload_length, fill).is_ok()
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

unsafe extern "C" fn copy<const IS_PUT: bool>(
    _: Btl,
    endpoint: Endpoint,
    local: *mut u8,
    remote: u64,
    local_handle: Handle,
    remote_handle: Handle,
    length: usize,
    _: c_int,
    _: c_int,
    callback: Option<RemoteCallback>,
    context: Opaque,
    data: Opaque,
) -> c_int {
    let direction = if IS_PUT {
        Direction::Put
    } else {
        Direction::Get
    };
    let transfer = Transfer {
        peer: owner_of(endpoint, remote_handle),
        direction,
        local,
        remote,
        length,
    };
    let done = Completion {
        callback,
        endpoint,
        local,
        local_handle,
        context,
        data,
        result_size: 0,
    };
    // SAFETY: Open MPI keeps both ranges until the callback.
    unsafe { node().transfer(transfer, done) };
    SUCCESS
}

/// # Safety
/// The atomic's address is in a window of the peer, and `done.local` is null or fits its result.
unsafe fn start_atomic(
    atomic: Option<Atomic>,
    remote_handle: Handle,
    mut done: Completion,
) -> c_int {
    let Some(atomic) = atomic else {
        return opal::NOT_SUPPORTED;
    };
    done.result_size = if done.local.is_null() {
        0
    } else {
        atomic.width()
    };
    // SAFETY: the caller's promise.
    unsafe { node().atomic(owner_of(done.endpoint, remote_handle), &atomic, done) };
    SUCCESS
}

unsafe extern "C" fn atomic_op(
    btl: Btl,
    endpoint: Endpoint,
    remote: u64,
    handle: Handle,
    operation: c_int,
    value: u64,
    flags: c_int,
    order: c_int,
    callback: Option<RemoteCallback>,
    context: Opaque,
    data: Opaque,
) -> c_int {
    // SAFETY: it is the same operation, with no place for a result.
    unsafe {
        atomic_fop(
            btl,
            endpoint,
            null_mut(),
            remote,
            null_mut(),
            handle,
            operation,
            value,
            flags,
            order,
            callback,
            context,
            data,
        )
    }
}

unsafe extern "C" fn atomic_fop(
    _: Btl,
    endpoint: Endpoint,
    local: *mut u8,
    remote: u64,
    local_handle: Handle,
    remote_handle: Handle,
    operation: c_int,
    value: u64,
    flags: c_int,
    _: c_int,
    callback: Option<RemoteCallback>,
    context: Opaque,
    data: Opaque,
) -> c_int {
    let done = Completion {
        callback,
        endpoint,
        local,
        local_handle,
        context,
        data,
        result_size: 0,
    };
    // SAFETY: Open MPI's promise.
    unsafe {
        start_atomic(
            Atomic::new(operation, flags, remote, value, 0),
            remote_handle,
            done,
        )
    }
}

unsafe extern "C" fn atomic_cswap(
    _: Btl,
    endpoint: Endpoint,
    local: *mut u8,
    remote: u64,
    local_handle: Handle,
    remote_handle: Handle,
    expected: u64,
    value: u64,
    flags: c_int,
    _: c_int,
    callback: Option<RemoteCallback>,
    context: Opaque,
    data: Opaque,
) -> c_int {
    let done = Completion {
        callback,
        endpoint,
        local,
        local_handle,
        context,
        data,
        result_size: 0,
    };
    // SAFETY: Open MPI's promise.
    unsafe {
        start_atomic(
            Atomic::new(COMPARE_AND_SWAP, flags, remote, value, expected),
            remote_handle,
            done,
        )
    }
}

/// The handle of memory that is not a message on offer. That of one is its peer's endpoint.
const PLAIN_HANDLE: Handle = ptr::without_provenance_mut(usize::MAX);

/// Nothing is pinned. A send buffer that its receiver could not read is refused, which has
/// Open MPI send it in fragments.
extern "C" fn register_mem(
    _: Btl,
    endpoint: Endpoint,
    start: *mut u8,
    length: usize,
    access: u32,
) -> Handle {
    let (node, peer) = (node(), peer_of(endpoint));
    let Some(neighbour) = node
        .neighbours
        .get(peer)
        .filter(|_| access == opal::REMOTE_READ)
    else {
        return PLAIN_HANDLE;
    };
    if node.host.reach(peer) == Reach::None && node.region.offset_of(start, length).is_none() {
        return null_mut();
    }
    neighbour.offered.fetch_add(1, Ordering::Relaxed);
    ptr::without_provenance_mut(self::endpoint(peer))
}

extern "C" fn deregister_mem(_: Btl, handle: Handle) -> c_int {
    if let Some(neighbour) = node().neighbours.get(handle.addr().wrapping_sub(1)) {
        neighbour.offered.fetch_sub(1, Ordering::Relaxed);
    }
    SUCCESS
}

extern "C" fn flush(_: Btl, _: Endpoint) -> c_int {
    node().flush();
    SUCCESS
}

extern "C" fn dump(_: Btl, endpoint: Endpoint, _: c_int) {
    node().describe(peer_of(endpoint), true);
}

extern "C" fn register_error(_: Btl, callback: ErrorCallback) -> c_int {
    node().on_error.get_or_init(|| callback);
    SUCCESS
}

/// A checkpoint could not restore the region, so none is allowed.
extern "C" fn ft_event(state: c_int) -> c_int {
    if state == opal::NO_CHECKPOINT {
        SUCCESS
    } else {
        opal::NOT_SUPPORTED
    }
}
