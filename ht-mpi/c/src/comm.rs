//! Communicators (MPI 5.0, chapter 7).

pub mod construct;
pub mod hints;

pub use hints::keep_hints;

use crate::objects::errhandlers;
use crate::objects::session::buffer_owner;
use crate::prelude::*;
use crate::runtime::{self, engine};
use crate::scopes::sessions;
use crate::table::is_predefined;
use crate::{group, names, system};

/// Gives the program a handle, or the null handle, with the error handler and session of `parent`.
pub fn hand_out(place: Out<MPI_Comm>, parent: MPI_Comm, made: Option<Communicator>) -> Result<()> {
    place.set(MPI_COMM_NULL);
    if let Some(made) = made {
        place.set(MPI_Comm::create(made)?);
        errhandlers::inherit(parent, place.get())?;
        join_session(place.get().0, session_of(parent.0))?;
    }
    Ok(())
}

pub fn MPI_Comm_rank(comm: &Communicator, rank: Out<i32>) {
    rank.set(comm.rank() as i32);
}

pub fn MPI_Comm_size(comm: &Communicator, size: Out<i32>) {
    size.set(comm.size() as i32);
}

pub fn MPI_Comm_group(comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let members = comm.object("comm")?.group().clone();
    group::hand_out(session_of(comm.0), group, members)
}

pub fn MPI_Comm_compare(comm1: &Communicator, comm2: &Communicator, result: Out<i32>) {
    result.set(group::comparison_code(comm1.compare(comm2)));
}

pub fn MPI_Comm_test_inter(comm: &Communicator, flag: Out<i32>) {
    flag.set(comm.is_inter().into());
}

pub fn MPI_Comm_remote_size(comm: &Communicator, size: Out<i32>) -> Result<()> {
    comm.check_inter()
        .map(|remote| size.set(remote.len() as i32))
}

pub fn MPI_Comm_remote_group(comm: MPI_Comm, group: Out<MPI_Group>) -> Result<()> {
    let members = comm.object("comm")?.check_inter()?.clone();
    group::hand_out(session_of(comm.0), group, members)
}

pub fn MPI_Comm_free(comm: Out<MPI_Comm>) -> Result<()> {
    let (handle, owner) = (comm.get(), buffer_owner(comm.get())?);
    let had_guests = handle.find().is_some_and(Communicator::has_guests);
    free(comm, "comm")?;
    sessions().buffers.detach(engine(), owner)?;
    if had_guests {
        PARENT.with(|parent| _ = parent.take_if(|parent| *parent == handle));
        ops::release_guests(engine());
    }
    Ok(())
}

/// The handle of the intercommunicator to this job's parent, from the first call until it is freed.
static PARENT: Locked<Option<MPI_Comm>> = Locked::new(None);

pub fn MPI_Comm_get_parent(parent: Out<MPI_Comm>) -> Result<()> {
    PARENT.with(|kept| {
        if let Some((met, name)) = system::take_parent() {
            names::set(*kept.insert(MPI_Comm::create(met)?), name.as_bytes())?;
        }
        parent.set(kept.unwrap_or(MPI_COMM_NULL));
        Ok(())
    })
}

pub fn MPI_Comm_disconnect(comm: Out<MPI_Comm>) -> Result<()> {
    // A predefined one is refused below, without waiting for the other ranks.
    if !is_predefined(comm.get().0) {
        let object = comm.get().object("comm")?;
        sessions()
            .buffers
            .detach(engine(), buffer_owner(comm.get())?)?;
        runtime::ended(sessions().disconnect(engine(), object))?;
    }
    MPI_Comm_free(comm)
}
