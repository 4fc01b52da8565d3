//! Requests that one process's transport makes of another's, for one-sided operations.
//!
//! They name addresses, as Open MPI's own headers do. The peers are processes of the same user.

use std::ffi::c_int;
use std::ptr;

use ht_core::{Head, Result};
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::atomic::Atomic;
use crate::copy::{Direction, Transfer};
use crate::module;
use crate::node::Node;
use crate::opal::{self, Endpoint, Handle, Opaque, RemoteCallback};
use crate::outbox::Outgoing;

/// From the tags that Open MPI keeps for transports, above those that it has given out.
pub const TAG: u8 = opal::TAG_BTL + 0x10;

#[derive(Clone, Copy, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u32)]
pub enum Kind {
    /// Store the frame's fragment at `address`.
    Write,
    /// Send `length` bytes from `address` to `origin_address`, and answer. With a length of 0
    /// it asks whether the writes before it are done.
    Read,
    /// Apply operation `detail` to the `length` bytes at `address`, and answer with the old value.
    Atomic,
    /// If there is time, claim the copy of `length` bytes from `address` to `origin_address` by
    /// clearing the ticket `detail` from the word at the offset `value`; do it, and answer.
    HelpRead,
    /// The same, for a copy the other way.
    HelpWrite,
    /// The request `id` is done, with the result `value`.
    Answer,
}

/// `address` is in the process that is asked, and `origin_address` in the one that asks.
#[derive(Clone, Copy, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Control {
    pub kind: Kind,
    pub detail: c_int,
    pub id: u64,
    pub address: u64,
    /// For a compare-and-swap, the value to expect.
    pub origin_address: u64,
    pub length: u64,
    pub value: u64,
}

impl Control {
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            detail: 0,
            id: 0,
            address: 0,
            origin_address: 0,
            length: 0,
            value: 0,
        }
    }

    pub fn write(address: u64) -> Self {
        Self {
            address,
            ..Self::new(Kind::Write)
        }
    }

    pub fn head(&self) -> Result<Head> {
        Head::new(TAG, self.as_bytes())
    }

    /// # Safety
    /// `start` has `length` bytes.
    #[inline]
    pub unsafe fn read((start, length): (*mut u8, usize)) -> Option<Self> {
        // SAFETY: the caller's promise.
        let copy = (length == size_of::<Self>())
            .then(|| unsafe { start.cast::<[u8; size_of::<Self>()]>().read() })?;
        zerocopy::try_transmute!(copy).ok()
    }

    pub fn target(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Does what a [`Kind::Write`] asks.
    ///
    /// # Safety
    /// `data` has `length` bytes.
    pub unsafe fn store(&self, data: *const u8, length: usize) {
        if self.kind == Kind::Write {
            // SAFETY: this process gave the peer the address, for a window or a get.
            unsafe { self.target().copy_from_nonoverlapping(data, length) }
        }
    }
}

/// How to tell Open MPI that a put, get or atomic is done.
pub struct Completion {
    pub callback: Option<RemoteCallback>,
    pub endpoint: Endpoint,
    pub local: *mut u8,
    pub local_handle: Handle,
    pub context: Opaque,
    pub data: Opaque,
    /// How many bytes of the result go to `local`.
    pub result_size: usize,
}

impl Completion {
    #[inline]
    pub fn run(self, result: u64) {
        let Self {
            endpoint,
            local,
            local_handle,
            context,
            data,
            ..
        } = self;
        // SAFETY: Open MPI gave the place for the result, and the callback with these arguments.
        unsafe {
            if self.result_size > 0 {
                local.copy_from_nonoverlapping(result.to_le_bytes().as_ptr(), self.result_size);
            }
            if let Some(callback) = self.callback {
                callback(
                    module::pointer(),
                    endpoint,
                    local,
                    local_handle,
                    context,
                    data,
                    opal::SUCCESS,
                );
            }
        }
    }
}

/// Values by number.
pub struct Waiting<T> {
    slots: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
        }
    }
}

impl<T> Waiting<T> {
    pub fn insert(&mut self, value: T) -> u64 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[id] = Some(value);
        id as u64
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut T> {
        self.slots.get_mut(id as usize)?.as_mut()
    }

    pub fn remove(&mut self, id: u64) -> Option<T> {
        let value = self.slots.get_mut(id as usize)?.take()?;
        self.free.push(id as usize);
        Some(value)
    }
}

impl Node {
    /// Sends `first`, if there is one, and a request whose answer completes the operation.
    #[inline]
    pub fn ask(&self, peer: usize, first: Option<Outgoing>, request: Control, done: Completion) {
        self.state.with(|state| {
            let id = state.waiting.insert(done.into());
            if let Some(first) = first {
                state.post(peer, first);
            }
            state.post_control(peer, &Control { id, ..request });
        });
    }

    #[inline(never)]
    pub fn serve(&self, peer: usize, request: &Control) {
        let answer = |value| {
            let answer = Control {
                id: request.id,
                value,
                ..Control::new(Kind::Answer)
            };
            self.state.with(|state| state.post_control(peer, &answer));
        };
        let length = request.length as usize;
        match request.kind {
            Kind::Write => {}
            Kind::Read => {
                let (from, to) = (request.target(), request.origin_address);
                self.state
                    .with(|state| state.post(peer, Outgoing::Stream { from, to, length }));
                answer(0);
            }
            Kind::Atomic => match Atomic::from_request(request) {
                // SAFETY: this process gave the peer the address, for a window.
                Some(atomic) => answer(unsafe { atomic.apply(request.target()) }),
                None => self.fail(peer, "a malformed atomic operation"),
            },
            Kind::HelpRead | Kind::HelpWrite => {
                let transfer = Transfer {
                    peer,
                    direction: if request.kind == Kind::HelpRead {
                        Direction::Put
                    } else {
                        Direction::Get
                    },
                    local: request.target(),
                    remote: request.origin_address,
                    length,
                };
                // SAFETY: both processes keep their ranges until the answer, once it is claimed.
                if unsafe { self.help(transfer, request.value, request.detail as u32) } {
                    answer(0);
                }
            }
            Kind::Answer => self.count_down(peer, request.id, request.value),
        }
    }

    /// Notes that one part of the operation `id` is done, and completes it after the last.
    pub fn count_down(&self, peer: usize, id: u64, result: u64) {
        let last = self.state.with(|state| {
            let operation = state.waiting.get_mut(id)?;
            operation.parts -= 1;
            Some(
                (operation.parts == 0)
                    .then(|| state.waiting.remove(id))
                    .flatten(),
            )
        });
        match last {
            Some(Some(operation)) => operation.done.run(result),
            Some(None) => {}
            None => self.fail(peer, "an answer to no request"),
        }
    }
}

/// An operation under way.
pub struct Operation {
    done: Completion,
    /// How many parts are not done.
    pub parts: u8,
}

impl From<Completion> for Operation {
    fn from(done: Completion) -> Self {
        Self { done, parts: 1 }
    }
}
