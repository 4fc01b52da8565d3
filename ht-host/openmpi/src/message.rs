//! An active message between `alloc` and its callback.

use std::ptr::null_mut;

use ht_core::{Fragment, Head};

use crate::opal::{self, Btl, Descriptor, Segment};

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
    pub fn empty() -> Box<Self> {
        Box::new(Self {
            descriptor: Descriptor::of(0),
            segment: Segment {
                start: null_mut(),
                length: 0,
            },
            peer: 0,
            tag: 0,
            fragment: None,
            private: Vec::new(),
        })
    }

    /// Makes room for `length` bytes: at `in_fragment`, or else in private memory.
    #[inline]
    pub fn reserve(&mut self, in_fragment: Option<*mut u8>, length: usize) {
        self.segment.start = in_fragment.unwrap_or_else(|| self.make_private(length));
        self.segment.length = length as u64;
    }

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
    pub fn length(&self) -> usize {
        self.segment.length as usize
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
        let length = self.length();
        let start = self.make_private(length);
        // SAFETY: both hold `length` bytes.
        unsafe { start.copy_from_nonoverlapping(self.segment.start, length) };
        self.segment.start = start;
        Some(fragment)
    }

    /// Tells Open MPI that the message is on its way. Returns it if it is now the transport's.
    pub fn call_back(self: Box<Self>, btl: Btl) -> Option<Box<Self>> {
        let (callback, is_ours) = (self.descriptor.callback, self.is_ours());
        let endpoint = opal::endpoint(self.peer);
        let descriptor = self.lend();
        // SAFETY: Open MPI set the callback, which frees only descriptors that are its own.
        unsafe {
            if let Some(callback) = callback {
                callback(btl, endpoint, descriptor, opal::SUCCESS);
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
