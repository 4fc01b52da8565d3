//! Where borrows and the window's memory become buffers and slices. The rest of `queue` is safe code.

use core::mem::ManuallyDrop;
use core::slice;

use ht_core::internal::List;

use super::Scope;
use super::buffer::check_element;
use super::wire::{self, Span};
use crate::buffer::{BufferMut, Bytes, BytesMut};
use crate::engine::{Engine, RequestId};
use crate::group::{Context, Peer};
use crate::ops::window::Window;
use crate::{Element, Error, ErrorClass, Result};

pub fn as_bytes<T: Element>(elements: &[T]) -> &[u8] {
    check_element::<T>();
    // SAFETY: `check_element` refuses types with padding.
    unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

impl<'env> Scope<'env> {
    /// `data`, for a transfer that is enqueued in this scope.
    pub(super) fn lend<T: Element>(&self, data: &'env [T]) -> Bytes<'static> {
        let bytes = as_bytes(data);
        // SAFETY: it is borrowed for `'env`, and no transfer of a scope runs once that is dropped.
        unsafe { Bytes::new(bytes.as_ptr(), bytes.len()) }
    }

    pub(super) fn lend_mut<T: Element>(&self, data: &'env mut [T]) -> BytesMut<'static> {
        check_element::<T>();
        // SAFETY: as in `lend`, and any bytes are valid elements.
        unsafe { BytesMut::new(data.as_mut_ptr().cast(), size_of_val(data)) }
    }
}

/// A device's memory, if this rank's loads and stores reach it.
pub fn mapped(window: &Window, device: usize) -> Option<BytesMut<'_>> {
    let (start, size, _) = window.memory_of(device).ok()?;
    // SAFETY: the window keeps it mapped. The host touches a buffer only while no outstanding
    // submission has it, and the device only while one has.
    (!start.is_null()).then(|| unsafe { BytesMut::new(start, size) })
}

/// Lends the buffers of one submission to its kernel, so that no slice overlaps a mutable one.
pub struct Lender<'a> {
    memory: BytesMut<'a>,
    pub spans: &'a [Span],
    /// A bit for each buffer that has been lent, and for each of those that was lent to write.
    lent: u32,
    written: u32,
}

impl<'a> Lender<'a> {
    pub fn new(memory: BytesMut<'a>, spans: &'a [Span]) -> Self {
        Self {
            memory,
            spans,
            lent: 0,
            written: 0,
        }
    }

    pub fn read<T: Element>(&mut self, index: usize) -> Result<&'a [T]> {
        let (start, len) = self.claim(index, false)?;
        // SAFETY: it is aligned, any bits are valid elements, and no mutable slice overlaps it.
        Ok(unsafe { slice::from_raw_parts(start, len) })
    }

    pub fn write<T: Element>(&mut self, index: usize) -> Result<&'a mut [T]> {
        let (start, len) = self.claim(index, true)?;
        // SAFETY: it is aligned, any bits are valid elements, and no other slice overlaps it.
        Ok(unsafe { slice::from_raw_parts_mut(start, len) })
    }

    fn claim<T: Element>(&mut self, index: usize, writes: bool) -> Result<(*mut T, usize)> {
        check_element::<T>();
        let refuse = |class, reason| Err(Error::argument(class, reason, index));
        let span = self.spans[index];
        let bytes = self.memory.part(span.start, span.bytes);
        let start = bytes.as_mut_ptr().cast::<T>();
        if span.element_size != size_of::<T>() || !start.is_aligned() {
            return refuse(
                ErrorClass::Type,
                "a buffer's elements have another size: index",
            );
        }
        let excluded = if writes { self.lent } else { self.written };
        let overlaps = |(number, other): (usize, &Span)| {
            excluded >> number & 1 != 0
                && other.start < span.start + span.bytes
                && span.start < other.start + other.bytes
        };
        if self.spans.iter().enumerate().any(overlaps) {
            return refuse(
                ErrorClass::Access,
                "a buffer that is written is taken twice: index",
            );
        }
        self.lent |= 1 << index;
        self.written |= u32::from(writes) << index;
        Ok((start, bytes.len() / size_of::<T>()))
    }
}

/// Room for a device's reply, and the receive that is filling it, if one is.
pub struct Inbox {
    /// Only [`close`](Self::close) frees it.
    room: ManuallyDrop<List<u8>>,
    receive: Option<RequestId>,
}

impl Inbox {
    pub fn new(engine: &Engine) -> Result<Self> {
        let room = ManuallyDrop::new(List::filled(engine.store(), wire::MAX_REPLY, 0)?);
        Ok(Self {
            room,
            receive: None,
        })
    }

    pub fn receive(&self) -> Option<&RequestId> {
        self.receive.as_ref()
    }

    /// The room, unless a receive has it.
    #[inline]
    pub fn room(&mut self) -> Option<&mut [u8]> {
        self.receive.is_none().then(|| &mut self.room[..])
    }

    /// Starts a receive unless there is one. If it has ended, gives the length of its message.
    #[inline]
    pub fn poll(
        &mut self,
        engine: &Engine,
        (peer, context): (Peer, Context),
    ) -> Result<Option<usize>> {
        let receive = match self.receive.take() {
            Some(receive) => receive,
            None => {
                // SAFETY: the room is neither lent out nor freed while there is a receive.
                let room = unsafe { BufferMut::from(BytesMut::of(&mut self.room)).unbound() };
                engine.irecv((Some(peer), context, Some(wire::REPLY)), room)?
            }
        };
        if !engine.is_done(&receive) {
            self.receive = Some(receive);
            return Ok(None);
        }
        Ok(Some(engine.finish(receive)?.length))
    }

    pub fn close(self, engine: &Engine) {
        self.receive.and_then(|receive| engine.abandon(receive));
        drop(ManuallyDrop::into_inner(self.room));
    }
}
