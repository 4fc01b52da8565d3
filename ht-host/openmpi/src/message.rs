//! An active message between `alloc` and its callback.

use std::ptr::null_mut;
use std::slice;

use ht_core::{Fragment, Head};

use crate::module;
use crate::node::State;
use crate::opal::{self, Descriptor, Segment};

/// Bytes of a frame's head that come before a message. Open MPI reads its headers where they lie,
/// as structures with 8-byte fields.
pub const PADDING: usize = 4;
/// The longest message that needs no fragment.
pub const IN_SLOT: usize = Head::MAX - PADDING;
/// The longest header that stays in the slot when the rest of its message is in a fragment.
pub const BESIDE_FRAGMENT: usize = Head::MAX_WITH_FRAGMENT - PADDING;

/// Open MPI sees only the descriptor.
#[repr(C)]
pub struct Message {
    pub descriptor: Descriptor,
    segment: Segment,
    pub peer: usize,
    pub tag: u8,
    /// The data is in the fragment if there is one, and else in `private`.
    pub fragment: Option<Fragment>,
    private: Vec<u64>,
}

impl Message {
    /// # Safety
    /// `descriptor` came from [`lend`](Self::lend), and Open MPI has given it back.
    #[inline]
    pub unsafe fn take(descriptor: *mut Descriptor) -> Box<Self> {
        // SAFETY: the descriptor is the first field of a boxed message.
        unsafe { Box::from_raw(descriptor.cast()) }
    }

    #[inline]
    pub fn lend(self: Box<Self>) -> *mut Descriptor {
        let message = Box::into_raw(self);
        // SAFETY: the message has just left its box.
        unsafe { (*message).descriptor.segments = &raw mut (*message).segment };
        message.cast()
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.segment.start
    }

    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.segment.length = self.segment.length.min(length as u64);
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the segment lies in the fragment or in `private`; Open MPI only shortens it.
        unsafe { slice::from_raw_parts(self.segment.start, self.segment.length as usize) }
    }

    fn make_private(&mut self, length: usize) -> *mut u8 {
        let words = length.div_ceil(8);
        if self.private.len() < words {
            self.private.resize(words, 0);
        }
        self.private.as_mut_ptr().cast()
    }

    /// Moves the data out of the region, and returns the fragment that held it.
    pub fn spill(&mut self) -> Option<Fragment> {
        let fragment = self.fragment.take()?;
        let length = self.segment.length as usize;
        let start = self.make_private(length);
        // SAFETY: both hold `length` bytes.
        unsafe { start.copy_from_nonoverlapping(self.segment.start, length) };
        self.segment.start = start;
        Some(fragment)
    }

    /// Tells Open MPI that the message is on its way. Returns it if it is now the transport's.
    pub fn call_back(self: Box<Self>) -> Option<Box<Self>> {
        let (callback, is_ours) = (self.descriptor.callback, self.is_ours());
        let endpoint = module::endpoint(self.peer);
        let descriptor = self.lend();
        // SAFETY: Open MPI set the callback, which frees only descriptors that are its own.
        unsafe {
            if let Some(callback) = callback {
                callback(module::pointer(), endpoint, descriptor, opal::SUCCESS);
            }
            is_ours.then(|| Self::take(descriptor))
        }
    }

    /// Whether the transport frees it once it is sent.
    #[inline]
    pub fn is_ours(&self) -> bool {
        self.descriptor.flags & opal::BTL_OWNS_DESCRIPTOR != 0
    }
}

/// More spare messages than this are freed, with their private buffers.
const MAX_SPARE: usize = 64;

impl State {
    /// A message of `length` bytes, in a fragment if it needs one and could go at once.
    ///
    /// It never runs short: Open MPI would try again only after some other send had completed.
    #[inline]
    pub fn new_message(&mut self, peer: usize, length: usize, flags: u32) -> Box<Message> {
        let mut message = self.spare.pop().unwrap_or_else(|| {
            Box::new(Message {
                descriptor: Descriptor::of(null_mut(), 0),
                segment: Segment {
                    start: null_mut(),
                    length: 0,
                },
                peer,
                tag: 0,
                fragment: None,
                private: Vec::new(),
            })
        });
        if length > IN_SLOT && self.can_send(peer) {
            message.fragment = self.transport.allocate(peer, length).ok();
        }
        let start = match &message.fragment {
            Some(fragment) => self.address_of(fragment),
            None => message.make_private(length),
        };
        message.segment = Segment {
            start,
            length: length as u64,
        };
        (message.descriptor, message.peer) = (Descriptor::of(null_mut(), flags), peer);
        message
    }

    #[inline]
    pub fn free_message(&mut self, mut message: Box<Message>) {
        if let Some(fragment) = message.fragment.take() {
            self.transport.free(fragment);
        }
        if self.spare.len() < MAX_SPARE {
            self.spare.push(message);
        }
    }

    #[inline]
    pub fn address_of(&self, fragment: &Fragment) -> *mut u8 {
        let range = fragment.range();
        self.transport
            .fabric()
            .region()
            .pointer(range.start, range.len())
    }
}
