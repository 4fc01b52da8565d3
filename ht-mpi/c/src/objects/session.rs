//! A session's hints, and which session each object derives from.
//!
//! `MPI_SESSION_NULL` stands for the world model.

use ht_mpi::internal::comm::hints::{MEMORY_KINDS, memory_kinds};
use ht_mpi::internal::ops;

use super::info::Info;
use super::*;
use crate::scopes::sessions;

pub struct Session {
    pub raw: ops::Session,
    pub thread_level: i32,
    pub memory_kinds: MemoryKinds,
}

handle!(MPI_Session => Session, Kind::Session, MPI_SESSION_NULL, ErrorClass::Session, |_| None);

/// The session of the group, communicator, window or file with this number.
pub fn session_of(object: usize) -> MPI_Session {
    let session = extras::find(object, |extras| Some(extras.session));
    (session.filter(|session| session.find().is_some())).unwrap_or(MPI_SESSION_NULL)
}

/// Makes a new object part of `session`.
pub fn join_session(object: usize, session: MPI_Session) -> Result<()> {
    if session == MPI_SESSION_NULL {
        return Ok(());
    }
    extras::update(object, |extras| {
        extras.session = session;
        Ok(())
    })
}

/// Makes the end of the session of `comm` wait for the requests that are freed on it.
pub fn note_freed_request(comm: MPI_Comm) -> Result<()> {
    let session = session_of(comm.0).find().map(|session| &session.raw);
    sessions().note_freed_request(session.zip(comm.find()))
}

/// The owner of the send buffer that `comm` may have.
pub fn buffer_owner(comm: MPI_Comm) -> Result<ops::BufferOwner> {
    let session = session_of(comm.0).find().map(|session| &session.raw);
    Ok(ops::Session::buffer_owner(session).comm(comm.object("comm")?))
}

/// For each of [`MEMORY_KINDS`], whether it is reported (MPI 5.0, section 11.4.3).
#[derive(Clone, Copy)]
pub struct MemoryKinds([bool; MEMORY_KINDS.len()]);

impl MemoryKinds {
    pub const KEY: &str = "mpi_memory_alloc_kinds";
    pub const DEFAULT: Self = Self([true, true, false, false, false]);

    /// A program must find each supported kind as it has spelt it.
    pub fn requested(list: &[u8]) -> Self {
        let mut kinds = Self::DEFAULT;
        (memory_kinds(list).flatten()).for_each(|place| kinds.0[place] = true);
        kinds
    }

    pub fn report(self, info: &Info) -> Result<()> {
        let kinds = MEMORY_KINDS.iter().zip(self.0).filter(|(_, has)| *has);
        let bytes = kinds.flat_map(|(kind, _)| ",".bytes().chain(kind.bytes()));
        info.set(
            Self::KEY,
            heapless::Vec::<u8, 128>::from_iter(bytes.skip(1)),
        )
    }
}

/// Notes in `info` the kinds of memory that the object with this number takes.
pub fn report_memory_kinds(object: usize, info: &Info) -> Result<()> {
    let session = session_of(object).find();
    (session.map_or(MemoryKinds::DEFAULT, |session| session.memory_kinds)).report(info)
}
