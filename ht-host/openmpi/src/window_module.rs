//! A second module, for an `osc/rdma` that takes only one that reaches the calling rank too.
//!
//! The first must not: it would then get a rank's messages to itself.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use crate::module::{self, MODULE};
use crate::node::node;
use crate::one_sided::copy;
use crate::opal::{self, Btl, Endpoint, Module, Opaque, SUCCESS, endpoint};

static mut WINDOW_MODULE: MaybeUninit<Module> = MaybeUninit::uninit();

/// Makes it a copy of the first that takes no messages.
///
/// # Safety
/// Open MPI is starting the component, and uses neither module.
pub unsafe fn start() -> Btl {
    let btl = (&raw mut WINDOW_MODULE).cast::<Module>();
    // SAFETY: both are static, and the caller has them to itself.
    unsafe {
        let first = (&raw const MODULE).read();
        btl.write(Module {
            flags: first.flags & !opal::SEND,
            // Wherever Open MPI has the choice, it is to take the first.
            exclusivity: 0,
            latency: first.latency.saturating_add(1),
            bandwidth: 1,
            min_rdma_pipeline_size: 0,
            // Such an `osc/rdma` has `sm` wait for the owner too, so no program depends on more.
            put: copy::<true, true>,
            get: copy::<false, true>,
            add_procs,
            del_procs,
            finalize,
            ..first
        });
    }
    btl
}

unsafe extern "C" fn add_procs(
    btl: Btl,
    count: usize,
    procs: *const Opaque,
    endpoints: *mut Endpoint,
    reachable: Opaque,
) -> c_int {
    // SAFETY: the arrays, and the bitmap if not null, have `count` entries.
    unsafe {
        let result = module::add_procs(btl, count, procs, endpoints, reachable);
        if let Some(index) = (0..count).find(|&at| *procs.add(at) == opal::opal_proc_local_get()) {
            *endpoints.add(index) = endpoint(node().card.local_rank as usize);
            if !reachable.is_null() {
                opal::opal_bitmap_set_bit(reachable, index as c_int);
            }
        }
        result
    }
}

/// The links are the first module's to end.
extern "C" fn del_procs(_: Btl, _: usize, _: *const Opaque, _: *mut Endpoint) -> c_int {
    SUCCESS
}

extern "C" fn finalize(_: Btl) -> c_int {
    SUCCESS
}
