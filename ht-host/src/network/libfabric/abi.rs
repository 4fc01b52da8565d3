//! The parts of libfabric's ABI that HT uses. Its structures only ever grow at their ends, so each
//! stops here after the last field that is needed, and the library allocates those that it keeps.

use std::ffi::{c_char, c_int, c_void};

/// Version 1.9 of the interface, which all later libraries serve.
pub const VERSION: u32 = 1 << 16 | 9;

pub const TAGGED: u64 = 1 << 3;
pub const RECEIVE: u64 = 1 << 10;
pub const SEND: u64 = 1 << 11;
pub const REMOTE_COMMUNICATION: u64 = 1 << 52;
/// The modes in which each operation brings scratch memory for the provider.
pub const CONTEXTS: u64 = 1 << 59 | 1 << 52;

pub const MR_LOCAL: c_int = 1 << 2;
/// `FI_MR_VIRT_ADDR`, `FI_MR_ALLOCATED` and `FI_MR_PROV_KEY`, which ask nothing of local buffers.
pub const MR_HARMLESS: c_int = 1 << 4 | 1 << 5 | 1 << 6;
pub const MR_ENDPOINT: c_int = 1 << 9;

pub const RELIABLE_DATAGRAMS: c_int = 3;
pub const THREAD_DOMAIN: c_int = 3;
pub const RESOURCE_MANAGEMENT: c_int = 2;
pub const FORMAT_MESSAGE: c_int = 2;
pub const WAIT_NONE: c_int = 0;
pub const WAIT_DESCRIPTOR: c_int = 3;
pub const GET_WAIT: c_int = 5;
pub const ENABLE: c_int = 6;
/// The formats of address that are a `sockaddr`.
pub const SOCKET_ADDRESSES: [u32; 3] = [1, 2, 3];
pub const ANY_SOURCE: u64 = u64::MAX;

pub const AGAIN: isize = -(libc::EAGAIN as isize);
pub const ERROR_AVAILABLE: isize = -259;

/// A function that HT does not call.
type Unused = *const c_void;
pub type Context = *mut c_void;

#[repr(C)]
pub struct Info {
    pub next: *mut Info,
    pub capabilities: u64,
    pub mode: u64,
    pub address_format: u32,
    pub source_length: usize,
    pub destination_length: usize,
    pub source: *const u8,
    pub destination: *const u8,
    pub handle: *mut Fid,
    pub transmit: *mut QueueAttributes,
    pub receive: *mut QueueAttributes,
    pub endpoint: *mut EndpointAttributes,
    pub domain: *mut DomainAttributes,
    pub fabric: *mut FabricAttributes,
}

/// The start of `fi_tx_attr` and of `fi_rx_attr`.
#[repr(C)]
pub struct QueueAttributes {
    pub flags: [u64; 5],
    /// Only for sending.
    pub inject_size: usize,
    pub size: usize,
}

#[repr(C)]
pub struct EndpointAttributes {
    pub kind: c_int,
    pub protocol: [u32; 2],
    pub longest_message: usize,
    pub sizes: [usize; 4],
    pub tag_format: u64,
}

#[repr(C)]
pub struct DomainAttributes {
    pub domain: *mut Fid,
    pub name: *const c_char,
    pub threading: c_int,
    pub progress: [c_int; 2],
    pub resource_management: c_int,
    pub address_vector_type: c_int,
    pub registration: c_int,
}

#[repr(C)]
pub struct FabricAttributes {
    pub fabric: *mut Fid,
    pub name: *const c_char,
    pub provider: *const c_char,
}

#[repr(C)]
pub struct Fid {
    pub class: usize,
    pub context: Context,
    pub calls: *const FidCalls,
}

#[repr(C)]
pub struct FidCalls {
    pub size: usize,
    pub close: unsafe extern "C" fn(*mut Fid) -> c_int,
    pub bind: unsafe extern "C" fn(*mut Fid, *mut Fid, u64) -> c_int,
    pub control: unsafe extern "C" fn(*mut Fid, c_int, *mut c_void) -> c_int,
}

/// An object with one table of calls.
#[repr(C)]
pub struct Object<Calls> {
    pub fid: Fid,
    pub calls: *const Calls,
}

pub type Fabric = Object<FabricCalls>;
pub type AddressVector = Object<AddressVectorCalls>;
pub type CompletionQueue = Object<CompletionQueueCalls>;

#[repr(C)]
pub struct FabricCalls {
    pub size: usize,
    pub domain: unsafe extern "C" fn(*mut Fabric, *mut Info, *mut *mut Domain, Context) -> c_int,
    pub unused: [Unused; 3],
    pub try_wait: unsafe extern "C" fn(*mut Fabric, *mut *mut Fid, c_int) -> c_int,
}

#[repr(C)]
pub struct Domain {
    pub fid: Fid,
    pub calls: *const DomainCalls,
    pub registration: *const RegistrationCalls,
}

type Open<Attributes, Made> =
    unsafe extern "C" fn(*mut Domain, *mut Attributes, *mut *mut Made, Context) -> c_int;

#[repr(C)]
pub struct DomainCalls {
    pub size: usize,
    pub address_vector: Open<AddressVectorAttributes, AddressVector>,
    pub completion_queue: Open<CompletionQueueAttributes, CompletionQueue>,
    pub endpoint: Open<Info, Endpoint>,
}

#[repr(C)]
pub struct RegistrationCalls {
    pub size: usize,
    /// The memory, the access, an offset, a key, flags, and where the result goes.
    pub register: unsafe extern "C" fn(
        *mut Fid,
        *const u8,
        usize,
        u64,
        u64,
        u64,
        u64,
        *mut *mut MemoryRegion,
        Context,
    ) -> c_int,
}

#[repr(C)]
pub struct MemoryRegion {
    pub fid: Fid,
    pub descriptor: *mut c_void,
}

#[repr(C)]
#[derive(Default)]
pub struct AddressVectorAttributes {
    pub kind: c_int,
    pub receive_context_bits: c_int,
    pub count: usize,
    pub unused: [usize; 3],
    pub flags: u64,
}

#[repr(C)]
pub struct AddressVectorCalls {
    pub size: usize,
    pub insert:
        unsafe extern "C" fn(*mut AddressVector, *const u8, usize, *mut u64, u64, Context) -> c_int,
}

#[repr(C)]
#[derive(Default)]
pub struct CompletionQueueAttributes {
    pub size: usize,
    pub flags: u64,
    pub format: c_int,
    pub wait_object: c_int,
    pub unused: [c_int; 2],
    pub wait_set: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Completion {
    pub context: Context,
    pub flags: u64,
    pub length: usize,
}

#[repr(C)]
pub struct FailedCompletion {
    pub completion: Completion,
    pub buffer: usize,
    pub data_and_tag: [u64; 2],
    pub overflow: usize,
    pub error: c_int,
    pub provider_error: c_int,
    /// The provider's data, and room for what later versions add.
    pub rest: [u64; 6],
}

#[repr(C)]
pub struct CompletionQueueCalls {
    pub size: usize,
    pub read: unsafe extern "C" fn(*mut CompletionQueue, *mut Completion, usize) -> isize,
    pub read_from: Unused,
    pub read_error: unsafe extern "C" fn(*mut CompletionQueue, *mut FailedCompletion, u64) -> isize,
}

#[repr(C)]
pub struct Endpoint {
    pub fid: Fid,
    pub calls: Unused,
    pub connection: *const ConnectionCalls,
    pub unused: [Unused; 2],
    pub tagged: *const TaggedCalls,
}

#[repr(C)]
pub struct ConnectionCalls {
    pub size: usize,
    pub set_name: Unused,
    pub get_name: unsafe extern "C" fn(*mut Fid, *mut u8, *mut usize) -> c_int,
}

#[repr(C)]
pub struct TaggedCalls {
    pub size: usize,
    /// The memory and its descriptor, the source, the tag, and the bits of it to ignore.
    pub receive: unsafe extern "C" fn(
        *mut Endpoint,
        *mut u8,
        usize,
        *mut c_void,
        u64,
        u64,
        u64,
        Context,
    ) -> isize,
    pub other_receives: [Unused; 2],
    /// The memory and its descriptor, the destination, and the tag.
    pub send: unsafe extern "C" fn(
        *mut Endpoint,
        *const u8,
        usize,
        *mut c_void,
        u64,
        u64,
        Context,
    ) -> isize,
    pub other_sends: [Unused; 2],
    pub inject: unsafe extern "C" fn(*mut Endpoint, *const u8, usize, u64, u64) -> isize,
}
