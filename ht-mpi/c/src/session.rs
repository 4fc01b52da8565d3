//! Sessions and their process sets (MPI 5.0, section 11.3).

use ht_mpi::internal::ops::{self, WorldModel};

use crate::objects::errhandlers;
use crate::objects::session::{MemoryKinds, Session};
use crate::prelude::*;
use crate::runtime::{self, engine};
use crate::scopes::sessions;
use crate::system;

const PROCESS_SETS: [(&str, MPI_Comm); 2] = [
    ("mpi://WORLD", MPI_COMM_WORLD),
    ("mpi://SELF", MPI_COMM_SELF),
];

/// The communicator of a process set. Its name is a URI, whose scheme and host have no case.
pub fn comm_of_process_set(name: &[u8]) -> Option<MPI_Comm> {
    let is_named = |(known, _): &&(&str, _)| known.as_bytes().eq_ignore_ascii_case(name);
    PROCESS_SETS.iter().find(is_named).map(|&(_, comm)| comm)
}

fn process_set(name: &[u8]) -> Result<&'static Group> {
    let unknown = Error::new(
        ErrorClass::Arg,
        "the process sets are mpi://WORLD and mpi://SELF",
    );
    let comm = comm_of_process_set(name).ok_or(unknown)?;
    Ok(comm.object("pset_name")?.group())
}

pub fn MPI_Session_init(
    info: Option<&Info>,
    errhandler: MPI_Errhandler,
    session: Out<MPI_Session>,
) -> Result<()> {
    errhandlers::check(errhandler, Some(Kind::Session))?;
    let parse = |text: &[u8]| {
        let mut levels = runtime::named_thread_levels();
        levels.find(|(_, name)| name.as_bytes().eq_ignore_ascii_case(text.trim_ascii()))
    };
    let thread_level = match info.and_then(|info| info.get("thread_level", parse)) {
        None => system::THREAD_LEVEL,
        Some(Some((level, _))) => level.min(system::THREAD_LEVEL),
        Some(None) => {
            return Err(Error::new(
                ErrorClass::InfoValue,
                "thread_level is not the name of a level",
            ));
        }
    };
    let requested = info.and_then(|info| info.get(MemoryKinds::KEY, MemoryKinds::requested));
    let raw = runtime::open(thread_level, || sessions().open(engine()))?;
    crate::tool::engine_has_started();
    system::at_exit(leave);
    let opened = Session {
        raw,
        thread_level,
        memory_kinds: requested.unwrap_or(MemoryKinds::DEFAULT),
    };
    let Some(slot) = MPI_Session::table().take_vacancy(Kind::Session) else {
        _ = runtime::ended(sessions().close(engine(), &opened.raw));
        return Err(crate::table::FULL);
    };
    let number = slot.fill(opened);
    session.set(MPI_Session(number));
    errhandlers::assign(number, errhandler)
}

/// A program that uses only sessions leaves its job when it exits.
fn leave() {
    if sessions().world() == WorldModel::NotStarted {
        // It is too late to tell the program, and the launcher will report the rank.
        _ = runtime::ended(ops::finalize(engine(), Some(sessions())));
    }
}

pub fn MPI_Session_finalize(session: Out<MPI_Session>) -> Result<()> {
    let raw = &session.get().object("session")?.raw;
    runtime::ended(sessions().finish(engine(), raw))?;
    let closed = sessions().close(engine(), raw);
    free(session, "session").and(runtime::ended(closed))
}

pub fn MPI_Session_get_info(session: &Session, info_used: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info_used, |info| {
        info.set(
            "thread_level",
            runtime::thread_level_name(session.thread_level),
        )?;
        session.memory_kinds.report(info)
    })
}

pub fn MPI_Session_get_num_psets(_session: &Session, _info: Option<&Info>, npset_names: Out<i32>) {
    npset_names.set(PROCESS_SETS.len() as i32);
}

pub fn MPI_Session_get_nth_pset(
    _session: &Session,
    _info: Option<&Info>,
    n: usize,
    pset_len: Out<i32>,
    mut pset_name: OutString,
) -> Result<()> {
    let (name, _) = PROCESS_SETS
        .get(n)
        .ok_or(Error::argument(ErrorClass::Arg, "n", n))?;
    pset_name.set(name);
    pset_len.set(name.len() as i32 + 1);
    Ok(())
}

pub fn MPI_Session_get_pset_info(
    _session: &Session,
    pset_name: &[u8],
    info: Out<MPI_Info>,
) -> Result<()> {
    let size = process_set(pset_name)?.len();
    Info::hand_out(info, |info| info.set_number("mpi_size", size))
}

pub fn MPI_Group_from_session_pset(
    session: MPI_Session,
    pset_name: &[u8],
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    session.object("session")?;
    crate::group::hand_out(session, newgroup, process_set(pset_name)?.clone())
}
