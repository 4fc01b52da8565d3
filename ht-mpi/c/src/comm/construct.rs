//! Making communicators (MPI 5.0, sections 7.4.2 and 7.6.2).

use ht_core::internal::Scopes;
use ht_mpi::internal::ops::Session;

use super::{hand_out, keep_hints};
use crate::group::to_rank;
use crate::objects::{attributes, errhandlers};
use crate::prelude::*;
use crate::{request, session};

fn to_tag(tag: i32) -> Result<u32> {
    u32::try_from(tag).map_err(|_| Error::argument(ErrorClass::Tag, "tag", tag))
}

/// Gives the program a duplicate of `parent`, unless a function that copies an attribute fails.
fn hand_out_duplicate(
    place: Out<MPI_Comm>,
    parent: MPI_Comm,
    duplicate: Communicator,
) -> Result<()> {
    hand_out(place, parent, Some(duplicate))?;
    let undo = |_: &Error| _ = super::MPI_Comm_free(place);
    attributes::copy(parent, place.get()).inspect_err(undo)
}

pub fn MPI_Comm_dup(comm: MPI_Comm, newcomm: Out<MPI_Comm>) -> Result<()> {
    MPI_Comm_dup_with_info(comm, None, newcomm)
}

pub fn MPI_Comm_dup_with_info(
    comm: MPI_Comm,
    info: Option<&Info>,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let duplicate = ops::comm_dup(engine(), comm.object("comm")?)?;
    keep_hints(&duplicate, info)?;
    hand_out_duplicate(newcomm, comm, duplicate)
}

pub fn MPI_Comm_idup(
    comm: MPI_Comm,
    newcomm: Out<MPI_Comm>,
    request: Out<MPI_Request>,
) -> Result<()> {
    MPI_Comm_idup_with_info(comm, None, newcomm, request)
}

pub fn MPI_Comm_idup_with_info(
    comm: MPI_Comm,
    info: Option<&Info>,
    newcomm: Out<MPI_Comm>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (duplicate, started) = ops::comm_idup(engine(), comm.object("comm")?)?;
    request::hand_out(request, comm.0, started)?;
    keep_hints(&duplicate, info)?;
    hand_out_duplicate(newcomm, comm, duplicate)
}

pub fn MPI_Comm_split(comm: MPI_Comm, color: i32, key: i32, newcomm: Out<MPI_Comm>) -> Result<()> {
    let colour = match color {
        MPI_UNDEFINED => None,
        _ => Some(non_negative(color.into(), "color")? as u32),
    };
    let made = ops::comm_split(engine(), comm.object("comm")?, colour, key)?;
    hand_out(newcomm, comm, made)
}

/// The ranks of a machine share memory, and HT knows of no smaller unit of hardware.
pub fn MPI_Comm_split_type(
    comm: MPI_Comm,
    split_type: i32,
    key: i32,
    info: Option<&Info>,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    const RESOURCE_KEY: &str = "mpi_hw_resource_type";
    const MEMORY: &str = "mpi_shared_memory";
    let is_memory = |text: &[u8]| text == MEMORY.as_bytes();
    let by_memory = info.and_then(|info| info.get(RESOURCE_KEY, is_memory)) == Some(true);
    let set = info.and_then(|info| info.get("mpi_pset_name", session::comm_of_process_set)?);
    let machine = comm.object("comm")?.machine_colour(engine()) as i32;
    let color = match split_type {
        MPI_COMM_TYPE_SHARED => machine,
        MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED if by_memory => machine,
        MPI_COMM_TYPE_HW_UNGUIDED if comm.object("comm")?.spans_machines(engine()) => {
            info.map_or(Ok(()), |info| info.set(RESOURCE_KEY, MEMORY))?;
            machine
        }
        MPI_COMM_TYPE_RESOURCE_GUIDED if set == Some(MPI_COMM_WORLD) => 0,
        MPI_COMM_TYPE_RESOURCE_GUIDED if set == Some(MPI_COMM_SELF) => engine().rank() as i32,
        MPI_COMM_TYPE_HW_GUIDED
        | MPI_COMM_TYPE_HW_UNGUIDED
        | MPI_COMM_TYPE_RESOURCE_GUIDED
        | MPI_UNDEFINED => MPI_UNDEFINED,
        _ => return Err(Error::argument(ErrorClass::Arg, "split_type", split_type)),
    };
    MPI_Comm_split(comm, color, key, newcomm)
}

pub fn MPI_Comm_create(comm: MPI_Comm, group: &Group, newcomm: Out<MPI_Comm>) -> Result<()> {
    let made = ops::comm_create(engine(), comm.object("comm")?, group)?;
    hand_out(newcomm, comm, made)
}

pub fn MPI_Comm_create_group(
    comm: MPI_Comm,
    group: &Group,
    tag: i32,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let made = ops::comm_create_group(engine(), comm.object("comm")?, group, to_tag(tag)?)?;
    hand_out(newcomm, comm, made)
}

pub fn within<T>(session: MPI_Session, make: impl FnOnce(&mut Scopes) -> Result<T>) -> Result<T> {
    Session::construct(session.find().map(|session| &session.raw), make)
}

/// Runs a constructor that has no parent. Its result gets `handler`, and the session of `group`.
fn from_groups(
    (group, stringtag): (MPI_Group, &[u8]),
    (info, handler): (Option<&Info>, MPI_Errhandler),
    place: Out<MPI_Comm>,
    make: impl FnOnce(&mut Scopes) -> Result<Option<Communicator>>,
) -> Result<()> {
    errhandlers::check(handler, Some(Kind::Comm))?;
    if stringtag.len() > MPI_MAX_STRINGTAG_LEN as usize {
        return Err(Error::argument(
            ErrorClass::Arg,
            "the length of stringtag",
            stringtag.len(),
        ));
    }
    place.set(MPI_COMM_NULL);
    let session = session_of(group.0);
    if let Some(made) = within(session, make)? {
        keep_hints(&made, info)?;
        place.set(MPI_Comm::create(made)?);
        errhandlers::assign(place.get().0, handler)?;
        join_session(place.get().0, session)?;
    }
    Ok(())
}

pub fn MPI_Comm_create_from_group(
    group: MPI_Group,
    stringtag: &[u8],
    info: Option<&Info>,
    errhandler: MPI_Errhandler,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let members = group.object("group")?;
    from_groups((group, stringtag), (info, errhandler), newcomm, |scopes| {
        (!members.is_empty())
            .then(|| ops::comm_create_from_group(engine(), members, stringtag, scopes))
            .transpose()
    })
}

pub fn MPI_Intercomm_create_from_groups(
    local_group: MPI_Group,
    local_leader: i32,
    remote_group: &Group,
    remote_leader: i32,
    stringtag: &[u8],
    info: Option<&Info>,
    errhandler: MPI_Errhandler,
    newintercomm: Out<MPI_Comm>,
) -> Result<()> {
    crate::collective::link_between_groups();
    let local = local_group.object("local_group")?;
    let make = |scopes: &mut Scopes| {
        if local.is_empty() || remote_group.is_empty() {
            return Ok(None);
        }
        // Every rank knows both groups, so the leaders have nothing to do.
        local.member(to_rank(local_leader, "local_leader")?, "local_leader")?;
        remote_group.member(to_rank(remote_leader, "remote_leader")?, "remote_leader")?;
        ops::intercomm_create_from_groups(engine(), local, remote_group, stringtag, scopes)
            .map(Some)
    };
    from_groups(
        (local_group, stringtag),
        (info, errhandler),
        newintercomm,
        make,
    )
}

pub fn MPI_Intercomm_create(
    local_comm: MPI_Comm,
    local_leader: i32,
    peer_comm: MPI_Comm,
    remote_leader: i32,
    tag: i32,
    newintercomm: Out<MPI_Comm>,
) -> Result<()> {
    crate::collective::link_between_groups();
    let leader = to_rank(local_leader, "local_leader")?;
    let bridge = (peer_comm.object("peer_comm"))
        .and_then(|peer| Ok((peer, to_rank(remote_leader, "remote_leader")?)));
    let local = local_comm.object("local_comm")?;
    let made = within(session_of(local_comm.0), |scopes| {
        // The other group does not say which of its sessions this is in.
        *scopes = Scopes::ALL_SESSIONS;
        ops::intercomm_create(engine(), local, leader, bridge, to_tag(tag)?)
    })?;
    hand_out(newintercomm, local_comm, Some(made))
}

pub fn MPI_Intercomm_merge(
    intercomm: MPI_Comm,
    high: bool,
    newintracomm: Out<MPI_Comm>,
) -> Result<()> {
    let made = ops::intercomm_merge(engine(), intercomm.object("intercomm")?, high)?;
    hand_out(newintracomm, intercomm, Some(made))
}
