//! The objects of one libfabric endpoint, with a method for each call. They last as long as the process.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::ptr::null_mut;

use super::abi::{self, Completion, Context, FailedCompletion, Fid, MemoryRegion};
use super::library::{Library, text};

/// What a provider says of itself.
pub struct Limits {
    pub longest_message: usize,
    /// Up to this length, a send may copy its data and end at once.
    pub inject_size: usize,
    pub receives: usize,
    registration: c_int,
}

impl Limits {
    pub fn needs_registration(&self) -> bool {
        self.registration & abi::MR_LOCAL != 0
    }
}

pub struct Provider {
    library: Library,
    fabric: *mut abi::Fabric,
    domain: *mut abi::Domain,
    addresses: *mut abi::AddressVector,
    completions: *mut abi::CompletionQueue,
    endpoint: *mut abi::Endpoint,
    descriptor: Option<RawFd>,
    last_key: u64,
    pub name: String,
    pub limits: Limits,
}

// SAFETY: the domain may be used by any one thread at a time, and the methods take it exclusively.
unsafe impl Send for Provider {}

/// Memory that the provider may use. Dropping it ends that.
pub struct Registration(*mut MemoryRegion);

// SAFETY: as for the provider, whose owner drops it.
unsafe impl Send for Registration {}

impl Registration {
    /// For a provider that needs none.
    pub const NONE: Self = Self(null_mut());

    fn descriptor(&self) -> *mut c_void {
        // SAFETY: it is null, or open.
        unsafe { self.0.as_ref() }.map_or(null_mut(), |region| region.descriptor)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is open, and starts with its `fid`.
            unsafe { ((*(*self.0).fid.calls).close)(self.0.cast()) };
        }
    }
}

/// # Safety
/// Both are open objects.
unsafe fn bind<A, B>(object: *mut A, other: *mut B, flags: u64) -> c_int {
    // SAFETY: every object starts with its `fid`.
    unsafe { ((*(*object.cast::<Fid>()).calls).bind)(object.cast(), other.cast(), flags) }
}

/// # Safety
/// It is an open object, and `argument` is what the command takes.
unsafe fn control<A>(object: *mut A, command: c_int, argument: *mut c_void) -> c_int {
    // SAFETY: every object starts with its `fid`.
    unsafe { ((*(*object.cast::<Fid>()).calls).control)(object.cast(), command, argument) }
}

impl Provider {
    /// Opens an endpoint for a job of so many `ranks`.
    pub fn open(ranks: usize) -> Result<Self, String> {
        let library = Library::load()?;
        let info = library.choose()?;
        let (mut fabric, mut domain, mut endpoint) = (null_mut(), null_mut(), null_mut());
        let (mut addresses, mut completions, mut descriptor) = (null_mut(), null_mut(), -1);
        // SAFETY: `info` is whole, and each object is used only once the call that opens it has
        // succeeded.
        unsafe {
            let (transmit, receive) = (&*(*info).transmit, &*(*info).receive);
            library.check(
                "fi_fabric",
                (library.fabric)((*info).fabric, &mut fabric, null_mut()),
            )?;
            let code = ((*(*fabric).calls).domain)(fabric, info, &mut domain, null_mut());
            library.check("fi_domain", code)?;
            let calls = &*(*domain).calls;
            let mut attributes = abi::AddressVectorAttributes {
                kind: (*(*info).domain).address_vector_type,
                count: ranks,
                ..Default::default()
            };
            let code = (calls.address_vector)(domain, &mut attributes, &mut addresses, null_mut());
            library.check("fi_av_open", code)?;
            let mut open_queue = |wait_object| {
                let mut attributes = abi::CompletionQueueAttributes {
                    format: abi::FORMAT_MESSAGE,
                    wait_object,
                    ..Default::default()
                };
                (calls.completion_queue)(domain, &mut attributes, &mut completions, null_mut())
            };
            if open_queue(abi::WAIT_DESCRIPTOR) != 0 {
                library.check("fi_cq_open", open_queue(abi::WAIT_NONE))?;
            }
            library.check(
                "fi_endpoint",
                (calls.endpoint)(domain, info, &mut endpoint, null_mut()),
            )?;
            library.check("fi_ep_bind", bind(endpoint, addresses, 0))?;
            library.check(
                "fi_ep_bind",
                bind(endpoint, completions, abi::SEND | abi::RECEIVE),
            )?;
            library.check("fi_enable", control(endpoint, abi::ENABLE, null_mut()))?;
            let can_wait = control(completions, abi::GET_WAIT, (&raw mut descriptor).cast()) == 0;
            Ok(Self {
                library,
                fabric,
                domain,
                addresses,
                completions,
                endpoint,
                descriptor: can_wait.then_some(descriptor).filter(|&it| it >= 0),
                last_key: 0,
                name: text((*(*info).fabric).provider),
                limits: Limits {
                    longest_message: (*(*info).endpoint).longest_message,
                    inject_size: transmit.inject_size,
                    receives: receive.size,
                    registration: (*(*info).domain).registration,
                },
            })
        }
    }

    pub fn explain(&self, code: isize) -> String {
        self.library.explain(code)
    }

    /// The address by which peers reach it.
    pub fn address(&mut self) -> Result<Vec<u8>, String> {
        let mut address = vec![0; 256];
        let mut length = address.len();
        // SAFETY: it writes no more than `length` bytes.
        let code = unsafe {
            ((*(*self.endpoint).connection).get_name)(
                self.endpoint.cast(),
                address.as_mut_ptr(),
                &mut length,
            )
        };
        address.truncate(length);
        self.library.check("fi_getname", code).map(|()| address)
    }

    /// The provider's number for a peer's address.
    pub fn insert(&mut self, address: &[u8]) -> Result<u64, String> {
        // It takes the length from the address's format, which a peer of another provider lacks.
        let (mut padded, mut number) = ([0; 256], abi::ANY_SOURCE);
        (padded.iter_mut().zip(address)).for_each(|(to, from)| *to = *from);
        // SAFETY: it reads one address, and writes one number.
        let inserted = unsafe {
            ((*(*self.addresses).calls).insert)(
                self.addresses,
                padded.as_ptr(),
                1,
                &mut number,
                0,
                null_mut(),
            )
        };
        (inserted == 1)
            .then_some(number)
            .ok_or_else(|| "its address is not valid here".into())
    }

    /// Lets the provider use that memory, if it has to be told.
    ///
    /// # Safety
    /// The memory outlasts the result.
    pub unsafe fn register(
        &mut self,
        start: *mut u8,
        length: usize,
        access: u64,
    ) -> Result<Registration, String> {
        let mut made = Registration::NONE;
        if !self.limits.needs_registration() {
            return Ok(made);
        }
        self.last_key += 1;
        let (domain, key) = (self.domain, self.last_key);
        // SAFETY: the memory is the caller's, and the region is used only once it has been made.
        unsafe {
            let (register, mut region) = ((*(*domain).registration).register, null_mut());
            let code = register(
                domain.cast(),
                start,
                length,
                access,
                0,
                key,
                0,
                &mut region,
                null_mut(),
            );
            self.library.check("fi_mr_reg", code)?;
            made.0 = region;
            if self.limits.registration & abi::MR_ENDPOINT != 0 {
                self.library
                    .check("fi_mr_bind", bind(region, self.endpoint, 0))?;
                self.library
                    .check("fi_mr_enable", control(region, abi::ENABLE, null_mut()))?;
            }
        }
        Ok(made)
    }

    /// Sends no more than the inject size, with no completion.
    pub fn inject(&mut self, bytes: &[u8], to: u64, tag: u64) -> isize {
        // SAFETY: it has finished with the bytes when it returns.
        unsafe {
            ((*(*self.endpoint).tagged).inject)(self.endpoint, bytes.as_ptr(), bytes.len(), to, tag)
        }
    }

    /// Starts a send to that address, or else a receive.
    ///
    /// # Safety
    /// If it gives 0, the memory and the `context`, which starts with room for a `fi_context2`, are
    /// the provider's until the completion.
    pub unsafe fn start(
        &mut self,
        (start, length, registration): (*mut u8, usize, &Registration),
        (to, tag): (Option<u64>, u64),
        context: Context,
    ) -> isize {
        let (endpoint, descriptor) = (self.endpoint, registration.descriptor());
        // SAFETY: that is the caller's promise too.
        unsafe {
            let calls = &*(*endpoint).tagged;
            match to {
                Some(to) => (calls.send)(endpoint, start, length, descriptor, to, tag, context),
                None => (calls.receive)(
                    endpoint,
                    start,
                    length,
                    descriptor,
                    abi::ANY_SOURCE,
                    tag,
                    0,
                    context,
                ),
            }
        }
    }

    /// Makes progress. Gives how many of the `completions` it has filled, or one that has failed.
    pub fn read(&mut self, completions: &mut [Completion]) -> Result<usize, (Context, String)> {
        let queue = self.completions;
        // SAFETY: it writes no more than so many entries, or one failed entry, for which zeroes are valid.
        unsafe {
            let calls = &*(*queue).calls;
            let count = (calls.read)(queue, completions.as_mut_ptr(), completions.len());
            let mut failed: FailedCompletion = std::mem::zeroed();
            match count == abi::ERROR_AVAILABLE && (calls.read_error)(queue, &mut failed, 0) == 1 {
                true => Err((
                    failed.completion.context,
                    self.explain(failed.error as isize),
                )),
                false => Ok(count.max(0) as usize),
            }
        }
    }

    /// The descriptor to wait on and whether that is safe now, if there is one.
    pub fn prepare_to_wait(&mut self) -> Option<(RawFd, bool)> {
        let (descriptor, mut queue) = (self.descriptor?, self.completions.cast());
        // SAFETY: it is given one open queue.
        match unsafe { ((*(*self.fabric).calls).try_wait)(self.fabric, &mut queue, 1) } as isize {
            0 => Some((descriptor, true)),
            abi::AGAIN => Some((descriptor, false)),
            _ => None,
        }
    }
}
