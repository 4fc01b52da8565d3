//! Communicators (MPI 5.0, chapter 7).

pub mod construct;

pub use ht_mpi::internal::comm::Communicator;

use crate::prelude::*;
use crate::{errhandler, group};

handle!(MPI_Comm => Communicator, Kind::Comm, MPI_COMM_NULL, ErrorClass::Comm, crate::runtime::predefined_comm);

/// Gives the program a handle, or the null handle, with the error handler of `parent`.
pub fn hand_out(place: Out<MPI_Comm>, parent: MPI_Comm, made: Option<Communicator>) -> Result<()> {
    place.set(MPI_COMM_NULL);
    if let Some(made) = made {
        place.set(MPI_Comm::create(made)?);
        errhandler::inherit(parent, place.get())?;
    }
    Ok(())
}

/// Keeps the hints in `info` with `comm`.
pub fn keep_hints(comm: &Communicator, info: Option<&Info>) -> Result<()> {
    let Some(info) = info else {
        return Ok(());
    };
    // An implementation may ignore any hint, and those that are not text cannot be its own.
    info.try_for_each(
        |key, value| match (str::from_utf8(key), str::from_utf8(value)) {
            (Ok(key), Ok(value)) => comm.set_info(key, value),
            _ => Ok(()),
        },
    )
}

pub fn MPI_Comm_rank(comm: &Communicator, rank: Out<i32>) -> Result<()> {
    rank.set(comm.rank() as i32);
    Ok(())
}

pub fn MPI_Comm_size(comm: &Communicator, size: Out<i32>) -> Result<()> {
    size.set(comm.size() as i32);
    Ok(())
}

pub fn MPI_Comm_group(comm: &Communicator, group: Out<MPI_Group>) -> Result<()> {
    group::hand_out(group, comm.group().clone())
}

pub fn MPI_Comm_compare(
    comm1: &Communicator,
    comm2: &Communicator,
    result: Out<i32>,
) -> Result<()> {
    result.set(group::comparison_code(comm1.compare(comm2)));
    Ok(())
}

pub fn MPI_Comm_test_inter(comm: &Communicator, flag: Out<i32>) -> Result<()> {
    flag.set(comm.is_inter().into());
    Ok(())
}

pub fn MPI_Comm_remote_size(comm: &Communicator, size: Out<i32>) -> Result<()> {
    comm.check_inter()
        .map(|remote| size.set(remote.len() as i32))
}

pub fn MPI_Comm_remote_group(comm: &Communicator, group: Out<MPI_Group>) -> Result<()> {
    group::hand_out(group, comm.check_inter()?.clone())
}

pub fn MPI_Comm_set_info(comm: &Communicator, info: Option<&Info>) -> Result<()> {
    keep_hints(comm, info)
}

pub fn MPI_Comm_get_info(comm: &Communicator, info_used: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info_used, |info| {
        (comm.info()).try_for_each(|(key, value)| info.set(&*key, &*value))
    })
}

pub fn MPI_Comm_free(comm: Out<MPI_Comm>) -> Result<()> {
    // SAFETY: requests, windows and files hold clones, not references.
    unsafe { MPI_Comm::free(comm, "comm") }.map(drop)
}

pub fn MPI_Comm_disconnect(comm: Out<MPI_Comm>) -> Result<()> {
    // Ranks that share a region stay connected, and requests keep what they need.
    MPI_Comm_free(comm)
}
