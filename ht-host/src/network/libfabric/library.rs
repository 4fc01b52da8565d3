//! Loads libfabric, and chooses a provider and an interface.

use std::ffi::{CStr, c_char, c_int};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ptr::{null, null_mut};

use super::abi::{self, Context, Fabric, FabricAttributes, Info};
use crate::os::signals::keeping_handlers;

const FILE: &str = "libfabric.so.1";
/// A tag has so many bits of the job's key, or of a bulk transfer's name.
pub const TAG_BITS: u32 = 48;

type GetInfo = unsafe extern "C" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const Info,
    *mut *mut Info,
) -> c_int;

pub struct Library {
    get_info: GetInfo,
    copy_info: unsafe extern "C" fn(*const Info) -> *mut Info,
    free_info: unsafe extern "C" fn(*mut Info),
    pub fabric: unsafe extern "C" fn(*mut FabricAttributes, *mut *mut Fabric, Context) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    pub fn load() -> Result<Self, String> {
        // Some of the libraries that it loads would take over the program's signals.
        keeping_handlers(Self::open).map_err(|error| {
            format!(
                "a job on several machines needs libfabric, which cannot be loaded ({error}); install \
                 it (`apt-get install libfabric1`, `dnf install libfabric`), or name its directory \
                 in LD_LIBRARY_PATH"
            )
        })
    }

    fn open() -> Result<Self, libloading::Error> {
        // SAFETY: the library is made to be loaded by any thread. It is never unloaded, and each
        // field has the type that its header gives the function.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(FILE)?));
            Ok(Self {
                get_info: *library.get(b"fi_getinfo")?,
                copy_info: *library.get(b"fi_dupinfo")?,
                free_info: *library.get(b"fi_freeinfo")?,
                fabric: *library.get(b"fi_fabric")?,
                error_text: *library.get(b"fi_strerror")?,
            })
        }
    }

    /// What an error's number means, whatever its sign.
    pub fn explain(&self, code: isize) -> String {
        // SAFETY: it gives a static string for any number.
        unsafe { text((self.error_text)(code.unsigned_abs() as c_int)) }
    }

    pub fn check(&self, call: &str, code: c_int) -> Result<(), String> {
        match code {
            0.. => Ok(()),
            _ => Err(format!(
                "libfabric's {call} fails: {}",
                self.explain(code as isize)
            )),
        }
    }

    /// The first way to other machines, in libfabric's own order. It is never freed.
    pub fn choose(&self) -> Result<*mut Info, String> {
        let mut found = null_mut();
        // SAFETY: a copy of nothing is a zeroed structure with all its parts. The list that comes back
        // is valid until it is freed, and the chosen entry is copied before that.
        let chosen = unsafe {
            let hints = (self.copy_info)(null())
                .as_mut()
                .ok_or("libfabric has no memory")?;
            (hints.capabilities, hints.mode) =
                (abi::TAGGED | abi::REMOTE_COMMUNICATION, abi::CONTEXTS);
            (*hints.endpoint).kind = abi::RELIABLE_DATAGRAMS;
            let domain = &mut *hints.domain;
            (domain.threading, domain.resource_management) =
                (abi::THREAD_DOMAIN, abi::RESOURCE_MANAGEMENT);
            domain.registration = abi::MR_LOCAL | abi::MR_ENDPOINT | abi::MR_HARMLESS;
            keeping_handlers(|| {
                (self.get_info)(abi::VERSION, null(), null(), 0, hints, &mut found)
            });
            (self.free_info)(hints);
            let all = std::iter::successors(found.as_ref(), |info| info.next.as_ref());
            let mut all = all.filter(|info| suits(info));
            let is = |info: &Info, name| text((*info.fabric).provider) == name;
            // Before version 1.18 the faster way over TCP has another name, and comes later.
            let chosen = all.next().map(|first| match is(first, "tcp;ofi_rxm") {
                true => all.find(|info| is(info, "net")).unwrap_or(first),
                false => first,
            });
            let chosen = chosen.map(|info| (self.copy_info)(info));
            (self.free_info)(found);
            chosen
        };
        chosen.filter(|it| !it.is_null()).ok_or_else(|| {
            "libfabric has no provider and interface that reach other machines; see `fi_info -t \
             FI_EP_RDM -c FI_TAGGED`, and check FI_PROVIDER and FI_TCP_IFACE"
                .into()
        })
    }
}

/// # Safety
/// It is null, or a C string.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: that is the caller's promise.
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) });
    text.map_or_else(String::new, |it| it.to_string_lossy().into_owned())
}

/// # Safety
/// The library has made it.
unsafe fn suits(info: &Info) -> bool {
    // SAFETY: such an entry has all its parts, and so many bytes of address.
    let (endpoint, address) = unsafe {
        let has_address =
            !info.source.is_null() && abi::SOCKET_ADDRESSES.contains(&info.address_format);
        let address =
            has_address.then(|| std::slice::from_raw_parts(info.source, info.source_length));
        (&*info.endpoint, address)
    };
    endpoint.tag_format.leading_zeros() <= u64::BITS - TAG_BITS
        && endpoint.longest_message >= ht_core::internal::Packer::SMALLEST
        && !address.is_some_and(stays_on_this_machine)
}

/// Whether a `sockaddr` is a loopback or a link-local one.
fn stays_on_this_machine(address: &[u8]) -> bool {
    let family = address
        .first_chunk()
        .map(|it| c_int::from(u16::from_ne_bytes(*it)));
    let rest = |start: usize| address.get(start..).unwrap_or_default();
    match family {
        Some(libc::AF_INET) => rest(4)
            .first_chunk::<4>()
            .is_some_and(|it| Ipv4Addr::from(*it).is_loopback()),
        Some(libc::AF_INET6) => (rest(8).first_chunk::<16>().map(|it| Ipv6Addr::from(*it)))
            .is_some_and(|it| it.is_loopback() || it.is_unicast_link_local()),
        _ => false,
    }
}
