//! Copies between a buffer and the host's memory, whatever the buffer lets the host do.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{
    Buffer, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY,
    CL_MEM_READ_WRITE, ClMem,
};
use opencl3::types::CL_NON_BLOCKING;

use crate::Result;
use crate::bell::lock;

const RELAY_SIZE: usize = 1 << 20;

/// Which way a copy goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    ToHost,
    ToDevice,
}

impl Way {
    /// Whether the buffer's flags let the host copy or map it this way.
    pub fn is_open<T>(self, buffer: &Buffer<T>) -> Result<bool> {
        let other_way_only = match self {
            Self::ToHost => CL_MEM_HOST_WRITE_ONLY,
            Self::ToDevice => CL_MEM_HOST_READ_ONLY,
        };
        Ok(buffer.flags()? & (other_way_only | CL_MEM_HOST_NO_ACCESS) == 0)
    }
}

pub struct Copier<'a> {
    pub context: &'a Context,
    /// It gets only commands that can run at once, so it never holds one transfer up for another.
    pub queue: CommandQueue,
    /// The device copies through this where the host may not. The queue is in order, so one serves
    /// all transfers. It is kept, since nothing may be released while commands await their events.
    relay: Mutex<Option<Buffer<u8>>>,
}

impl<'a> Copier<'a> {
    pub fn new(context: &'a Context, queue: CommandQueue) -> Self {
        Self {
            context,
            queue,
            relay: Mutex::new(None),
        }
    }

    /// Starts a copy between `host` and `buffer`, from its element `start`. Even if that fails,
    /// `commands` gets the events of all that was enqueued.
    ///
    /// # Safety
    /// `host` is not empty, and is not used or freed until those have ended.
    pub unsafe fn start<T>(
        &self,
        way: Way,
        (buffer, start): (&Buffer<T>, usize),
        host: NonNull<[T]>,
        commands: &mut Vec<Event>,
    ) -> Result<()> {
        let (queue, offset) = (&self.queue, start * size_of::<T>());
        // The crate wants unique handles and references, which OpenCL does not.
        let bytes = &mut *ManuallyDrop::new(Buffer::<u8>::new(buffer.get()));
        let length = host.len() * size_of::<T>();
        // SAFETY: `host` is used by nothing else until the command has ended.
        let host = unsafe { NonNull::slice_from_raw_parts(host.cast::<u8>(), length).as_mut() };
        // SAFETY: likewise, and OpenCL checks the range.
        let copy = |buffer: &mut Buffer<u8>, offset, host: &mut [u8]| unsafe {
            match way {
                Way::ToHost => {
                    queue.enqueue_read_buffer(buffer, CL_NON_BLOCKING, offset, host, &[])
                }
                Way::ToDevice => {
                    queue.enqueue_write_buffer(buffer, CL_NON_BLOCKING, offset, host, &[])
                }
            }
        };
        if way.is_open(buffer)? {
            commands.push(copy(bytes, offset, host)?);
            return Ok(queue.flush()?);
        }
        let mut relay = lock(&self.relay);
        let relay = match &mut *relay {
            Some(relay) => relay,
            // SAFETY: it has no host memory.
            none => none.insert(unsafe {
                Buffer::create(self.context, CL_MEM_READ_WRITE, RELAY_SIZE, ptr::null_mut())
            }?),
        };
        for (offset, part) in (offset..)
            .step_by(RELAY_SIZE)
            .zip(host.chunks_mut(RELAY_SIZE))
        {
            let length = part.len();
            if way == Way::ToHost {
                // SAFETY: OpenCL checks the ranges.
                commands.push(unsafe {
                    queue.enqueue_copy_buffer(bytes, relay, offset, 0, length, &[])
                }?);
            }
            commands.push(copy(relay, 0, part)?);
            if way == Way::ToDevice {
                // SAFETY: OpenCL checks the ranges.
                commands.push(unsafe {
                    queue.enqueue_copy_buffer(relay, bytes, 0, offset, length, &[])
                }?);
            }
        }
        Ok(queue.flush()?)
    }
}
