//! Sessions and their process sets (MPI 5.0, section 11.3).

use ht_mpi::internal::comm::Group;

use crate::entry::{Code, Failure};
use crate::prelude::*;
use crate::{errhandler, error_codes, runtime, system};

pub struct Session {
    thread_level: i32,
}

handle!(MPI_Session => Session, Kind::Session, MPI_SESSION_NULL, ErrorClass::Session, |_| None);

const PROCESS_SETS: [(&str, MPI_Comm); 2] = [
    ("mpi://WORLD", MPI_COMM_WORLD),
    ("mpi://SELF", MPI_COMM_SELF),
];

fn process_set(name: &[u8]) -> Result<&'static Group> {
    let unknown = Error::new(
        ErrorClass::Arg,
        "the process sets are mpi://WORLD and mpi://SELF",
    );
    let found = PROCESS_SETS
        .iter()
        .find(|(known, _)| known.as_bytes() == name);
    Ok(found.ok_or(unknown)?.1.object("pset_name")?.group())
}

fn open(info: MPI_Info, errhandler: MPI_Errhandler) -> Result<MPI_Session> {
    let info = (info != MPI_INFO_NULL)
        .then(|| info.object("info"))
        .transpose()?;
    let parse = |text: &[u8]| {
        let mut levels = runtime::THREAD_LEVELS.iter();
        levels.find(|(_, name)| name.as_bytes().eq_ignore_ascii_case(text.trim_ascii()))
    };
    let thread_level = match info.and_then(|info| info.get("thread_level", parse)) {
        None => system::THREAD_LEVEL,
        Some(Some(&(level, _))) => level.min(system::THREAD_LEVEL),
        Some(None) => {
            return Err(Error::new(
                ErrorClass::InfoValue,
                "thread_level is not the name of a level",
            ));
        }
    };
    runtime::open_session(thread_level)?;
    let session = MPI_Session::create(Session { thread_level })
        .inspect_err(|_| _ = runtime::close_session())?;
    errhandler::assign(session.0, errhandler)?;
    Ok(session)
}

pub fn MPI_Session_init(
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    session: Option<Out<MPI_Session>>,
) -> Result<(), Failure> {
    errhandler::check(errhandler, Some(Kind::Session))?;
    let place = session.ok_or_else(|| null("session"));
    // The handler that was passed hears of this call's own errors.
    place
        .and_then(|place| open(info, errhandler).map(|new| place.set(new)))
        .map_err(|error| {
            let error = error.in_call("MPI_Session_init");
            Code(errhandler::invoke(
                errhandler,
                MPI_SESSION_NULL.0,
                &error,
                error_codes::record(&error),
            ))
            .into()
        })
}

pub fn MPI_Session_finalize(session: Out<MPI_Session>) -> Result<()> {
    // SAFETY: no reference to the object is held here.
    unsafe { MPI_Session::free(session, "session") }?;
    runtime::close_session()
}

pub fn MPI_Session_get_info(session: &Session, info_used: Out<MPI_Info>) -> Result<()> {
    Info::hand_out(info_used, |info| {
        info.set(
            "thread_level",
            runtime::thread_level_name(session.thread_level),
        )?;
        info.set("mpi_memory_alloc_kinds", "mpi,system")
    })
}

pub fn MPI_Session_get_num_psets(
    _session: &Session,
    _info: Option<&Info>,
    npset_names: Out<i32>,
) -> Result<()> {
    npset_names.set(PROCESS_SETS.len() as i32);
    Ok(())
}

pub unsafe fn MPI_Session_get_nth_pset(
    _session: &Session,
    _info: Option<&Info>,
    n: usize,
    pset_len: Out<i32>,
    pset_name: *mut u8,
) -> Result<()> {
    let (name, _) = PROCESS_SETS
        .get(n)
        .ok_or(Error::argument(ErrorClass::Arg, "n", n))?;
    let room = non_negative(pset_len.get().into(), "pset_len")?;
    // SAFETY: the program says that `pset_name` has this much room.
    unsafe { OutString::new(pset_name, room, "pset_name") }?.set(name);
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
    _session: &Session,
    pset_name: &[u8],
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    crate::group::hand_out(newgroup, process_set(pset_name)?.clone())
}
