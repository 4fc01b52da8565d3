//! Open MPI's structures, functions and headers. What differs between its versions is in `version.c`.

mod abi;
mod probed {
    use std::ffi::c_int;
    include!(concat!(env!("OUT_DIR"), "/probed.rs"));
}

use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::ptr::null_mut;

pub use abi::*;
pub use probed::WINDOWS_NEED_SELF;
use probed::{BTL_VERSION, IS_DEBUG, OPAL_VERSION, POOL_VERSION};

/// Where this process is in its job.
#[repr(C)]
pub struct Place {
    pub session: *const c_char,
    pub node: *const c_char,
    pub job: u32,
    pub world_rank: u32,
    pub local_rank: i32,
    pub local_peers: i32,
}

unsafe extern "C" {
    pub static mut mca_btl_base_active_message_trigger: [Trigger; TAG_MAX];
    static mut opal_uses_threads: bool;
    pub fn mca_btl_base_param_register(component: *mut Component, module: Btl) -> c_int;
    pub fn opal_bitmap_set_bit(bitmap: Opaque, bit: c_int) -> c_int;
    pub safe fn calloc(count: usize, size: usize) -> *mut c_void;
    pub safe fn opal_progress();
    pub safe fn opal_proc_local_get() -> Opaque;
    fn opal_output(stream: c_int, format: *const c_char, ...);

    safe fn ht_opal_fits() -> bool;
    /// Fills in the rest of the module.
    pub fn ht_opal_complete(btl: Btl, flush: extern "C" fn(Btl, Endpoint) -> c_int);
    pub fn ht_opal_deliver(
        btl: Btl,
        endpoint: Endpoint,
        trigger: *const Trigger,
        tag: u8,
        segments: *mut Segment,
        count: usize,
    );
    pub safe fn ht_opal_place() -> Place;
    pub fn ht_opal_parameter(
        component: *mut Component,
        name: *const c_char,
        help: *const c_char,
        value: *mut usize,
    );
    pub fn ht_opal_publish(component: *mut Component, card: *const u8, size: usize) -> c_int;
    pub fn ht_opal_look_up(
        component: *mut Component,
        proc: Opaque,
        card: *mut u8,
        size: usize,
    ) -> bool;
    pub fn ht_opal_contiguous(convertor: Opaque) -> *const u8;
    pub fn ht_opal_pack(convertor: Opaque, to: *mut u8, size: usize) -> usize;
}

/// Fails, with the cause, in an Open MPI whose structures are not those of the build.
pub fn check_build() -> Result<(), String> {
    let [major, minor, _] = OPAL_VERSION;
    let debug = if IS_DEBUG { "with" } else { "without" };
    ht_opal_fits().then_some(()).ok_or(format!(
        "it was built for Open MPI {major}.{minor} {debug} --enable-debug: build it for this one"
    ))
}

/// Whether Open MPI takes its own locks. What it tells `init` is only that it was built with them.
#[inline]
pub fn uses_threads() -> bool {
    // SAFETY: it is set during start-up, before there is a second thread.
    unsafe { opal_uses_threads }
}

/// What Open MPI knows the process with the local rank `peer` by. It is never 0.
#[inline]
pub fn endpoint(peer: usize) -> Endpoint {
    peer + 1
}

#[inline]
pub fn peer_of(endpoint: Endpoint) -> usize {
    endpoint.wrapping_sub(1)
}

/// How to tell Open MPI that a put, get or atomic is done: what it passed when it started that.
pub struct Completion {
    pub callback: Option<RemoteCallback>,
    pub btl: Btl,
    pub endpoint: Endpoint,
    pub local: *mut u8,
    pub local_handle: Handle,
    pub context: Opaque,
    pub data: Opaque,
}

impl Completion {
    #[inline]
    pub fn run(self) {
        let (btl, endpoint, local, handle) =
            (self.btl, self.endpoint, self.local, self.local_handle);
        if let Some(callback) = self.callback {
            // SAFETY: Open MPI gave the callback with these arguments, for one call.
            unsafe {
                callback(
                    btl,
                    endpoint,
                    local,
                    handle,
                    self.context,
                    self.data,
                    SUCCESS,
                )
            }
        }
    }
}

/// Prints a line where Open MPI prints its own.
pub fn say(text: impl Display) {
    let line = CString::new(format!("btl ht: {text}")).unwrap_or_default();
    // SAFETY: the format takes one string.
    unsafe { opal_output(0, c"%s".as_ptr(), line.as_ptr()) }
}

const fn padded<const N: usize>(text: &str) -> [u8; N] {
    let mut field = [0; N];
    field
        .split_at_mut(text.len())
        .0
        .copy_from_slice(text.as_bytes());
    field
}

const fn number(text: &str) -> c_int {
    match c_int::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version is made of numbers"),
    }
}

impl Component {
    /// The `ht` component of the transport framework.
    pub const BTL: Self = Self::new("btl", BTL_VERSION);
    /// The `ht` component of the memory pool framework.
    pub const POOL: Self = Self::new("mpool", POOL_VERSION);

    const fn new(framework: &str, framework_version: [c_int; 3]) -> Self {
        Self {
            mca_version: [MCA_MAJOR, MCA_MINOR, 0],
            project: padded("opal"),
            project_version: OPAL_VERSION,
            framework: padded(framework),
            framework_version,
            name: padded("ht"),
            version: [
                number(env!("CARGO_PKG_VERSION_MAJOR")),
                number(env!("CARGO_PKG_VERSION_MINOR")),
                number(env!("CARGO_PKG_VERSION_PATCH")),
            ],
            open: None,
            close: None,
            query: None,
            register: None,
            reserved: [0; 8],
        }
    }
}

impl Descriptor {
    /// A descriptor of one segment, which is set when it is lent to Open MPI.
    #[inline]
    pub fn of(flags: u32) -> Self {
        Self {
            list_item: [0; _],
            segments: null_mut(),
            segment_count: 1,
            callback: None,
            callback_data: null_mut(),
            context: null_mut(),
            flags,
            order: NO_ORDER,
        }
    }
}
