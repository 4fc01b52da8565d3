//! The memory pool component: `MPI_Alloc_mem` from window memory, where peers reach it directly.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::Ordering;

use ht_core::{LINE, Platform};

use crate::node::NODE;
use crate::opal::{self, Component, Pool, PoolComponent};
use crate::parameters::Parameter;

/// Open MPI's default pool has 50.
static PRIORITY: Parameter = Parameter::new(60);

#[unsafe(export_name = "mca_mpool_ht_component")]
static mut COMPONENT: PoolComponent = PoolComponent {
    base: Component {
        register: Some(register),
        ..Component::POOL
    },
    data: [0; _],
    query,
};

static mut POOL: Pool = Pool {
    component: &raw mut COMPONENT,
    base: None,
    allocate,
    reallocate: None,
    free,
    finalize: None,
    rest: [0; _],
};

unsafe extern "C" fn register() -> c_int {
    let help =
        "Priority of the pool; MPI_Alloc_mem uses it if this is above mpool_base_default_priority";
    // SAFETY: Open MPI is registering this component.
    unsafe { PRIORITY.register((&raw mut COMPONENT).cast(), "priority", help) };
    opal::SUCCESS
}

unsafe extern "C" fn query(
    hints: *const c_char,
    priority: Option<&mut c_int>,
    pool: Option<&mut *mut Pool>,
) -> c_int {
    // SAFETY: the hints are null or a string.
    let hints = unsafe { hints.as_ref().map(|hints| CStr::from_ptr(hints)) };
    let wanted = match hints.map(CStr::to_string_lossy) {
        None => PRIORITY.get().min(100) as c_int,
        Some(hints)
            if hints
                .split(',')
                .any(|hint| hint.trim().eq_ignore_ascii_case("mpool=ht")) =>
        {
            100
        }
        // They ask for another pool, or for a page size.
        Some(_) => return opal::NOT_SUPPORTED,
    };
    let (Some(priority), Some(pool), Some(_)) = (priority, pool, NODE.get()) else {
        return opal::NOT_SUPPORTED;
    };
    (*priority, *pool) = (wanted, &raw mut POOL);
    opal::SUCCESS
}

/// After a null, Open MPI takes the memory from `malloc`.
extern "C" fn allocate(_: *mut Pool, length: usize, alignment: usize, _: u32) -> *mut u8 {
    let Some(node) = NODE.get().filter(|_| alignment <= LINE) else {
        return null_mut();
    };
    let rank = node.card.local_rank as usize;
    let Some(pool) = node.pool_of(rank) else {
        return null_mut();
    };
    (node.pool_address(rank)).store(pool.pointer(0, 0).addr() as u64, Ordering::Release);
    let first = node.host.layout().window(rank).start;
    let offset = node
        .state
        .with(|state| state.heap.allocate(state.transport.fabric(), length));
    offset.map_or(null_mut(), |offset| pool.pointer(offset - first, length))
}

extern "C" fn free(_: *mut Pool, start: *mut u8) {
    let freed = NODE.get().and_then(|node| {
        let offset = node.offset_in_pool(start, 0)?;
        (node.state)
            .with(|state| state.heap.free(state.transport.fabric(), offset))
            .ok()
    });
    if freed.is_none() {
        opal::say(format_args!("{start:p} is not a block of the pool"));
    }
}
