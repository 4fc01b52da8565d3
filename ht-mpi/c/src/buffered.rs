//! The buffers of buffered sends: the process's, sessions' and communicators' (MPI 5.0, 3.6).

use ht_mpi::internal::ops::{self, BufferOwner};
use ht_mpi::internal::raw::BytesMut;

use crate::objects::session::buffer_owner;
use crate::prelude::*;
use crate::request::hand_out_request;
use crate::runtime::engine;
use crate::scopes::sessions;

/// # Safety
/// The program lends `size` bytes at `start` until it detaches them.
unsafe fn attach(owner: BufferOwner, start: *mut u8, size: i64) -> Result<()> {
    let memory = if start == MPI_BUFFER_AUTOMATIC {
        None
    } else if start.is_null() && size > 0 {
        return Err(Error::argument(ErrorClass::Buffer, "buffer", 0));
    } else {
        // SAFETY: the memory is lent until it is detached, which waits until it is empty.
        Some(unsafe { BytesMut::new(start, non_negative(size, "size")?) })
    };
    sessions().attach(engine(), owner, memory)
}

fn detach(owner: BufferOwner, address: Out<*mut u8>, size: OutCount) -> Result<()> {
    let (start, len) = match sessions().buffers.detach(engine(), owner)? {
        Some(Some(memory)) => (memory.as_mut_ptr(), memory.len()),
        Some(None) => (MPI_BUFFER_AUTOMATIC, 0),
        None => (core::ptr::null_mut(), 0),
    };
    address.set(start);
    size.set(len);
    Ok(())
}

/// The four functions of the process, or of one kind of object.
macro_rules! functions {
    ($(for $object:ident: $handle:ty,)? owner $owner:expr, fn $attach:ident, fn $detach:ident, fn $flush:ident, fn $iflush:ident) => {
        pub unsafe fn $attach($($object: $handle,)? buffer: *mut u8, size: i64) -> Result<()> {
            let owner = $owner;
            // SAFETY: the program lends the buffer.
            unsafe { attach(owner, buffer, size) }
        }

        pub fn $detach($($object: $handle,)? buffer_addr: Out<*mut u8>, size: OutCount) -> Result<()> {
            detach($owner, buffer_addr, size)
        }

        pub fn $flush($($object: $handle)?) -> Result<()> {
            sessions().buffers.flush(engine(), $owner)
        }

        pub fn $iflush($($object: $handle,)? request: Out<MPI_Request>) -> Result<()> {
            let flush = sessions().buffers.iflush(engine(), $owner)?;
            hand_out_request(request, [$($object.0,)? MPI_COMM_SELF.0][0], flush)
        }
    };
}

functions! {
    owner BufferOwner::PROCESS,
    fn MPI_Buffer_attach, fn MPI_Buffer_detach, fn MPI_Buffer_flush, fn MPI_Buffer_iflush
}

functions! {
    for comm: MPI_Comm, owner buffer_owner(comm)?,
    fn MPI_Comm_attach_buffer, fn MPI_Comm_detach_buffer,
    fn MPI_Comm_flush_buffer, fn MPI_Comm_iflush_buffer
}

functions! {
    for session: MPI_Session, owner ops::Session::buffer_owner(Some(&session.object("session")?.raw)),
    fn MPI_Session_attach_buffer, fn MPI_Session_detach_buffer,
    fn MPI_Session_flush_buffer, fn MPI_Session_iflush_buffer
}
