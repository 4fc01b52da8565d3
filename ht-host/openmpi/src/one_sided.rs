//! The transport module's entry points for puts, gets and atomics.

#![allow(clippy::too_many_arguments)]

use std::ffi::c_int;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering;

use ht_core::internal::Transfer;
use ht_core::{Platform, Reach};

use crate::atomic::Atomic;
use crate::node::node;
use crate::opal::{
    self, Btl, Completion, Endpoint, Handle, Opaque, RemoteCallback, SUCCESS, peer_of,
};

/// Whose address a one-sided operation names. Where `osc/rdma` has mapped a peer's memory itself,
/// it may pass the address in this process, and then has no endpoint or no handle.
#[inline]
fn owner_of(endpoint: Endpoint, remote_handle: Handle) -> usize {
    match endpoint == 0 || remote_handle.is_null() {
        true => node().card.local_rank as usize,
        false => peer_of(endpoint),
    }
}

pub unsafe extern "C" fn copy<const IS_PUT: bool, const ASKS_OWNER: bool>(
    btl: Btl,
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
    // Open MPI keeps both ranges until the callback.
    let transfer = Transfer {
        peer: owner_of(endpoint, remote_handle),
        is_put: IS_PUT,
        local,
        remote,
        length,
    };
    let done = Completion {
        callback,
        btl,
        endpoint,
        local,
        local_handle,
        context,
        data,
    };
    node().transfer(transfer, ASKS_OWNER, done);
    SUCCESS
}

pub unsafe extern "C" fn atomic_op(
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
        fetch::<false, _>(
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

/// A fetching atomic. Its `first` operand is the operator, or if `IS_SWAP` the expected value.
pub unsafe extern "C" fn fetch<const IS_SWAP: bool, A: Into<i128>>(
    btl: Btl,
    endpoint: Endpoint,
    local: *mut u8,
    remote: u64,
    local_handle: Handle,
    remote_handle: Handle,
    first: A,
    value: u64,
    flags: c_int,
    _: c_int,
    callback: Option<RemoteCallback>,
    context: Opaque,
    data: Opaque,
) -> c_int {
    let done = Completion {
        callback,
        btl,
        endpoint,
        local,
        local_handle,
        context,
        data,
    };
    let first = first.into();
    let operator = (!IS_SWAP).then_some(first as c_int);
    let Some(atomic) = Atomic::new(operator, flags, remote, [value, first as u64]) else {
        return opal::NOT_SUPPORTED;
    };
    // SAFETY: `osc/rdma` names a word of a window, and gives a null or room for the old value.
    unsafe { node().atomic(owner_of(endpoint, remote_handle), &atomic, done) };
    SUCCESS
}

/// The handle of all memory but a rendezvous send's buffer, whose handle is its peer's endpoint.
const PLAIN_HANDLE: Handle = ptr::without_provenance_mut(usize::MAX);

/// Nothing is pinned. A send buffer that its receiver could not read is refused, which has
/// Open MPI send it in fragments.
pub extern "C" fn register_mem(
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
    if node.host.reach(peer) == Reach::None && node.offset_in_pool(start, length).is_none() {
        return null_mut();
    }
    neighbour.rendezvous_sends.fetch_add(1, Ordering::Relaxed);
    ptr::without_provenance_mut(opal::endpoint(peer))
}

pub extern "C" fn deregister_mem(_: Btl, handle: Handle) -> c_int {
    if let Some(neighbour) = node().neighbours.get(handle.addr().wrapping_sub(1)) {
        neighbour.rendezvous_sends.fetch_sub(1, Ordering::Relaxed);
    }
    SUCCESS
}

pub extern "C" fn flush(_: Btl, _: Endpoint) -> c_int {
    node().flush();
    SUCCESS
}
