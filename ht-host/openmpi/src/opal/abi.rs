//! The structures and constants that Open MPI 4.1 and 5.0 share. The build checks each against the
//! real headers.

use std::ffi::{c_char, c_int, c_void};

use super::probed::LIST_ITEM_WORDS;

/// Declares C structures and constants, and lists their layouts and values in `facts`. The size
/// of a structure is to be equal to C's (`==`), or to have room for it (`>=`). The build script
/// sees no list item, so a structure that starts with one is measured from `after` it.
macro_rules! declare {
    (
        $(struct $name:ident $size:tt $c:literal $(after $prefix:literal)? {
            $($field:ident: $type:ty $(= $c_field:literal)?,)*
        })*
        $(const $constant:ident: $kind:ty = $value:expr, $c_constant:literal;)*
    ) => {
        $(#[repr(C)] pub struct $name { $(pub $field: $type,)* })*
        $(pub const $constant: $kind = $value;)*

        /// Conditions in C that the headers must meet.
        #[allow(dead_code, reason = "the build script calls it")]
        pub fn facts() -> Vec<String> {
            let mut facts = vec![$(format!("{} == ({})", $constant, $c_constant),)*];
            $(
                let (size, less) = (size_of::<$name>(), concat!($(" - sizeof(", $prefix, ")")?));
                facts.push(format!("{size} {} sizeof({}){less}", stringify!($size), $c));
                $($(
                    let offset = std::mem::offset_of!($name, $field);
                    facts.push(format!("{offset} == offsetof({}, {}){less}", $c, $c_field));
                )?)*
            )*
            facts
        }
    };
}

/// Open MPI only passes it around, so it points to nothing: it is a peer's local rank plus one.
pub type Endpoint = usize;
pub type Handle = *mut c_void;
pub type Opaque = *mut c_void;
pub type Hook = Option<unsafe extern "C" fn() -> c_int>;
pub type Btl = *mut Module;

pub type SendCallback = unsafe extern "C" fn(Btl, Endpoint, *mut Descriptor, c_int);
pub type RemoteCallback =
    unsafe extern "C" fn(Btl, Endpoint, *mut u8, Handle, Opaque, Opaque, c_int);
pub type ErrorCallback = unsafe extern "C" fn(Btl, i32, Opaque, *const c_char);

#[rustfmt::skip]
mod entry_points {
    use super::*;

    type Done = Option<RemoteCallback>;
    pub type AddProcs = unsafe extern "C" fn(Btl, usize, *const Opaque, *mut Endpoint, Opaque) -> c_int;
    pub type DelProcs = unsafe extern "C" fn(Btl, usize, *const Opaque, *mut Endpoint) -> c_int;
    pub type Alloc = extern "C" fn(Btl, Endpoint, u8, usize, u32) -> *mut Descriptor;
    pub type Prepare = unsafe extern "C" fn(Btl, Endpoint, Opaque, u8, usize, &mut usize, u32) -> *mut Descriptor;
    pub type Send = unsafe extern "C" fn(Btl, Endpoint, *mut Descriptor, u8) -> c_int;
    pub type SendNow = unsafe extern "C" fn(Btl, Endpoint, Opaque, *const u8, usize, usize, u8, u32, u8, Option<&mut *mut Descriptor>) -> c_int;
    pub type Copy = unsafe extern "C" fn(Btl, Endpoint, *mut u8, u64, Handle, Handle, usize, c_int, c_int, Done, Opaque, Opaque) -> c_int;
    pub type Atomic = unsafe extern "C" fn(Btl, Endpoint, u64, Handle, c_int, u64, c_int, c_int, Done, Opaque, Opaque) -> c_int;
    pub type Fetch = unsafe extern "C" fn(Btl, Endpoint, *mut u8, u64, Handle, Handle, c_int, u64, c_int, c_int, Done, Opaque, Opaque) -> c_int;
    pub type Swap = unsafe extern "C" fn(Btl, Endpoint, *mut u8, u64, Handle, Handle, u64, u64, c_int, c_int, Done, Opaque, Opaque) -> c_int;
}

declare! {
    struct Component == "mca_base_component_t" {
        mca_version: [c_int; 3] = "mca_major_version",
        project: [u8; 16] = "mca_project_name",
        project_version: [c_int; 3] = "mca_project_major_version",
        framework: [u8; 32] = "mca_type_name",
        framework_version: [c_int; 3] = "mca_type_major_version",
        name: [u8; 64] = "mca_component_name",
        version: [c_int; 3] = "mca_component_major_version",
        open: Hook = "mca_open_component",
        close: Hook = "mca_close_component",
        query: Hook = "mca_query_component",
        register: Hook = "mca_register_component_params",
        reserved: [u32; 8],
    }
    struct BtlComponent == "mca_btl_base_component_t" {
        base: Component = "btl_version",
        data: [u32; 9] = "btl_data",
        init: unsafe extern "C" fn(&mut c_int, bool, bool) -> *mut Btl = "btl_init",
        progress: Hook = "btl_progress",
    }
    struct PoolComponent == "mca_mpool_base_component_t" {
        base: Component = "mpool_version",
        data: [u32; 9] = "mpool_data",
        query: unsafe extern "C" fn(*const c_char, Option<&mut c_int>, Option<&mut *mut Pool>) -> c_int = "mpool_query",
    }
    struct Pool >= "mca_mpool_base_module_t" {
        component: *mut PoolComponent = "mpool_component",
        base: Hook = "mpool_base",
        allocate: extern "C" fn(*mut Pool, usize, usize, u32) -> *mut u8 = "mpool_alloc",
        reallocate: Hook = "mpool_realloc",
        free: extern "C" fn(*mut Pool, *mut u8) = "mpool_free",
        finalize: Hook = "mpool_finalize",
        rest: [usize; 4],
    }
    struct Segment == "mca_btl_base_segment_t" {
        start: *mut u8 = "seg_addr",
        length: u64 = "seg_len",
    }
    struct Descriptor == "mca_btl_base_descriptor_t" after "opal_free_list_item_t" {
        list_item: [usize; LIST_ITEM_WORDS],
        segments: *mut Segment = "des_segments",
        segment_count: usize = "des_segment_count",
        callback: Option<SendCallback> = "des_cbfunc",
        callback_data: Opaque = "des_cbdata",
        context: Opaque = "des_context",
        flags: u32 = "des_flags",
        order: u8 = "order",
    }
    struct Trigger == "mca_btl_active_message_callback_t" {
        callback: Hook = "cbfunc",
        data: Opaque = "cbdata",
    }
    struct Module >= "mca_btl_base_module_t" {
        component: *mut BtlComponent = "btl_component",
        eager_limit: usize = "btl_eager_limit",
        rndv_eager_limit: usize = "btl_rndv_eager_limit",
        max_send_size: usize = "btl_max_send_size",
        rdma_pipeline_send_length: usize = "btl_rdma_pipeline_send_length",
        rdma_pipeline_frag_size: usize = "btl_rdma_pipeline_frag_size",
        min_rdma_pipeline_size: usize = "btl_min_rdma_pipeline_size",
        exclusivity: u32 = "btl_exclusivity",
        latency: u32 = "btl_latency",
        bandwidth: u32 = "btl_bandwidth",
        flags: u32 = "btl_flags",
        atomic_flags: u32 = "btl_atomic_flags",
        registration_handle_size: usize = "btl_registration_handle_size",
        limits_and_alignments: [usize; 4] = "btl_get_limit",
        local_registration_thresholds: [usize; 2] = "btl_get_local_registration_threshold",
        add_procs: entry_points::AddProcs = "btl_add_procs",
        del_procs: entry_points::DelProcs = "btl_del_procs",
        register: Hook = "btl_register",
        finalize: extern "C" fn(Btl) -> c_int = "btl_finalize",
        alloc: entry_points::Alloc = "btl_alloc",
        free: unsafe extern "C" fn(Btl, *mut Descriptor) -> c_int = "btl_free",
        prepare_src: entry_points::Prepare = "btl_prepare_src",
        send: entry_points::Send = "btl_send",
        sendi: entry_points::SendNow = "btl_sendi",
        put: entry_points::Copy = "btl_put",
        get: entry_points::Copy = "btl_get",
        dump: extern "C" fn(Btl, Endpoint, c_int) = "btl_dump",
        atomic_op: entry_points::Atomic = "btl_atomic_op",
        atomic_fop: entry_points::Fetch = "btl_atomic_fop",
        atomic_cswap: entry_points::Swap = "btl_atomic_cswap",
        register_mem: extern "C" fn(Btl, Endpoint, *mut u8, usize, u32) -> Handle = "btl_register_mem",
        deregister_mem: extern "C" fn(Btl, Handle) -> c_int = "btl_deregister_mem",
        mpool: Opaque = "btl_mpool",
        register_error: extern "C" fn(Btl, ErrorCallback) -> c_int = "btl_register_error",
        rest: [usize; 40],
    }

    const MCA_MAJOR: c_int = 2, "MCA_BASE_VERSION_MAJOR";
    const MCA_MINOR: c_int = 1, "MCA_BASE_VERSION_MINOR";
    const SUCCESS: c_int = 0, "OPAL_SUCCESS";
    const ERROR: c_int = -1, "OPAL_ERROR";
    const OUT_OF_RESOURCE: c_int = -2, "OPAL_ERR_OUT_OF_RESOURCE";
    const NOT_SUPPORTED: c_int = -8, "OPAL_ERR_NOT_SUPPORTED";
    const NOT_AVAILABLE: c_int = -16, "OPAL_ERR_NOT_AVAILABLE";
    const NO_ORDER: u8 = 255, "MCA_BTL_NO_ORDER";
    const TAG_BTL: u8 = 0x20, "MCA_BTL_TAG_BTL";
    const TAG_MAX: usize = 255, "MCA_BTL_TAG_MAX";
    const EXCLUSIVITY_HIGH: u32 = 64 << 10, "MCA_BTL_EXCLUSIVITY_HIGH";
    const ERROR_FATAL: i32 = 1, "MCA_BTL_ERROR_FLAGS_FATAL";
    const SEND: u32 = 1, "MCA_BTL_FLAGS_SEND";
    const FLAGS: u32 = 0x1_8007,
        "MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS";
    const ATOMIC_FLAGS: u32 = 0x3101_0e01,
        "MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND | MCA_BTL_ATOMIC_SUPPORTS_OR \
         | MCA_BTL_ATOMIC_SUPPORTS_XOR | MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_32BIT \
         | MCA_BTL_ATOMIC_SUPPORTS_CSWAP | MCA_BTL_ATOMIC_SUPPORTS_GLOB";
    const ATOMIC_32_BITS: c_int = 1, "MCA_BTL_ATOMIC_FLAG_32BIT";
    const ATOMIC_ADD: c_int = 0x01, "MCA_BTL_ATOMIC_ADD";
    const ATOMIC_AND: c_int = 0x11, "MCA_BTL_ATOMIC_AND";
    const ATOMIC_OR: c_int = 0x12, "MCA_BTL_ATOMIC_OR";
    const ATOMIC_XOR: c_int = 0x14, "MCA_BTL_ATOMIC_XOR";
    const ATOMIC_SWAP: c_int = 0x1a, "MCA_BTL_ATOMIC_SWAP";
    const BTL_OWNS_DESCRIPTOR: u32 = 2, "MCA_BTL_DES_FLAGS_BTL_OWNERSHIP";
    const ALWAYS_CALL_BACK: u32 = 4, "MCA_BTL_DES_SEND_ALWAYS_CALLBACK";
    const REMOTE_READ: u32 = 2, "MCA_BTL_REG_FLAG_REMOTE_READ";
}
