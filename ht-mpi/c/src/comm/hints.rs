//! The hints of communicators (MPI 5.0, sections 7.4.4 and 11.4.3).

use ht_mpi::internal::comm::hints::{ASSERTED_KINDS, ASSERTIONS};

use crate::prelude::*;

/// Keeps with `comm` the hints in `info` that HT knows and whose values are valid.
pub fn keep_hints(comm: &Communicator, info: Option<&Info>) -> Result<()> {
    (ASSERTIONS.into_iter().chain([ASSERTED_KINDS])).try_for_each(|key| {
        let keep = |value: &[u8]| comm.set_info(key, str::from_utf8(value).unwrap_or(""));
        info.and_then(|info| info.get(key, keep)).unwrap_or(Ok(()))
    })
}

pub fn MPI_Comm_set_info(comm: &Communicator, info: Option<&Info>) -> Result<()> {
    keep_hints(comm, info)
}

pub fn MPI_Comm_get_info(comm: MPI_Comm, info_used: Out<MPI_Info>) -> Result<()> {
    let mut kept = comm.object("comm")?.info();
    Info::hand_out(info_used, |info| {
        (ASSERTIONS.iter()).try_for_each(|key| info.set(key, "false"))?;
        report_memory_kinds(comm.0, info)?;
        kept.try_for_each(|(key, value)| info.set(&*key, &*value))
    })
}
