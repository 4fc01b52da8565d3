//! The buffers of buffered sends: the process's, sessions' and communicators' (MPI 5.0, 3.6).

use ht_core::internal::Map;
use ht_mpi::internal::buffered::Outbox;
use ht_mpi::internal::raw::{self, RawBuffer};

use crate::p2p::To;
use crate::prelude::*;
use crate::request::{Operation, Progress, hand_out_operation};
use crate::runtime::{self, engine};

/// Stands for the owner of the buffer of `MPI_Buffer_attach`.
const PROCESS: usize = 0;

struct Attached {
    start: *mut u8,
    size: usize,
    outbox: Outbox,
}

/// By the numbers of their owners.
static ATTACHED: Locked<Map<[u8; size_of::<usize>()], Attached>> = Locked::new(Map::new(STORE));

fn with_outbox<R>(owner: usize, body: impl FnOnce(&mut Outbox) -> R) -> Option<R> {
    ATTACHED.with(|all| Some(body(&mut all.get_mut(&owner.to_ne_bytes())?.outbox)))
}

/// Copies the message into the communicator's buffer, or else its session's, or else the process's.
pub fn send(comm: MPI_Comm, to: To, data: RawBuffer) -> Result<raw::Request> {
    let Some(peer) = to.peer else {
        return Ok(raw::Request::ENDED);
    };
    engine().progress();
    let send = |outbox: &mut Outbox| outbox.send(engine(), peer, to.context, to.tag, &data);
    let owners = [comm.0, session_of(comm.0).0, PROCESS];
    let sent = owners.iter().find_map(|&owner| with_outbox(owner, send));
    sent.ok_or(Error::new(ErrorClass::Buffer, "no buffer is attached"))??;
    Ok(raw::Request::ENDED)
}

/// # Safety
/// The program lends `size` bytes at `start` until it detaches them.
unsafe fn attach(owner: usize, start: *mut u8, size: i64) -> Result<()> {
    let (size, outbox) = if start == MPI_BUFFER_AUTOMATIC {
        (0, Outbox::growing(engine()))
    } else if start.is_null() && size > 0 {
        return Err(Error::argument(ErrorClass::Buffer, "buffer", 0));
    } else {
        let size = non_negative(size, "size")?;
        // SAFETY: the caller's promise; `detach` waits until the outbox is empty.
        (size, unsafe { Outbox::over(engine(), start, size) })
    };
    runtime::DETACH_BUFFERS.with(|cleanup| *cleanup = || retire_all_of(MPI_SESSION_NULL));
    ATTACHED.with(|all| {
        if all.get(&owner.to_ne_bytes()).is_some() {
            return Err(Error::new(
                ErrorClass::Buffer,
                "a buffer is attached already",
            ));
        }
        let attached = Attached {
            start,
            size,
            outbox,
        };
        Ok(all.insert(owner.to_ne_bytes(), attached)?)
    })
}

/// The wait for the messages that were in a buffer at one moment.
struct Flush {
    owner: usize,
    mark: u64,
}

impl Flush {
    fn new(owner: usize) -> Self {
        let mark = with_outbox(owner, |outbox| outbox.mark()).unwrap_or(0);
        Self { owner, mark }
    }

    fn is_done(&self) -> bool {
        with_outbox(self.owner, |outbox| outbox.has_sent(engine(), self.mark)).unwrap_or(true)
    }
}

impl Operation for Flush {
    fn progress(&self) -> Progress {
        Progress::complete_if(self.is_done())
    }
}

fn flush(owner: usize) -> Result<()> {
    let flush = Flush::new(owner);
    engine().wait_until(|| flush.is_done().then_some(()))?;
    with_outbox(owner, |outbox| outbox.reclaim(engine())).unwrap_or(Ok(()))
}

/// Detaches the buffers that end with `session`, or with the world model if that is null. The
/// process's ends with the last of them, though `MPI_Finalize` always empties it.
pub fn retire_all_of(session: MPI_Session) -> Result<()> {
    let owner = |(key, _): &(_, _)| usize::from_ne_bytes(*key);
    let owners = ATTACHED.with(|all| List::collect(STORE, all.iter().map(owner)))?;
    for &owner in owners.iter() {
        let ends = match MPI_Session(owner).find() {
            _ if owner == PROCESS => runtime::SESSIONS.open_count() == 1,
            Some(_) => owner == session.0,
            None => session_of(owner) == session,
        };
        if ends {
            retire(owner)?;
        } else if owner == PROCESS && session == MPI_SESSION_NULL {
            flush(owner)?;
        }
    }
    Ok(())
}

/// Empties and removes the object's buffer, and returns where it was: null if there was none.
pub fn retire(owner: usize) -> Result<(*mut u8, usize)> {
    flush(owner)?;
    let removed = ATTACHED.with(|all| all.remove(&owner.to_ne_bytes()));
    Ok(removed.map_or((core::ptr::null_mut(), 0), |old| (old.start, old.size)))
}

fn detach(owner: usize, address: Out<*mut u8>, size: OutCount) -> Result<()> {
    let (start, len) = retire(owner)?;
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
            flush($owner)
        }

        pub fn $iflush($($object: $handle,)? request: Out<MPI_Request>) -> Result<()> {
            let owner = $owner;
            let handled_by = if owner == PROCESS { MPI_COMM_SELF.0 } else { owner };
            hand_out_operation(request, handled_by, Flush::new(owner))
        }
    };
}

functions! {
    owner PROCESS,
    fn MPI_Buffer_attach, fn MPI_Buffer_detach, fn MPI_Buffer_flush, fn MPI_Buffer_iflush
}

functions! {
    for comm: MPI_Comm, owner comm.object("comm").and(Ok(comm.0))?,
    fn MPI_Comm_attach_buffer, fn MPI_Comm_detach_buffer,
    fn MPI_Comm_flush_buffer, fn MPI_Comm_iflush_buffer
}

functions! {
    for session: MPI_Session, owner session.object("session").and(Ok(session.0))?,
    fn MPI_Session_attach_buffer, fn MPI_Session_detach_buffer,
    fn MPI_Session_flush_buffer, fn MPI_Session_iflush_buffer
}
