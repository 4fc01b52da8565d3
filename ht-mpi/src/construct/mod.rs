//! Making communicators from communicators and groups (MPI 5.0, section 7.4.2).

mod inter;
#[cfg_attr(not(feature = "dynamic-processes"), path = "link/absent.rs")]
mod link;
mod meeting;
mod topology;

pub use inter::{intercomm_create, intercomm_create_from_groups, intercomm_merge};
#[cfg(feature = "dynamic-processes")]
pub(crate) use link::{Note, link};
pub use link::{await_parting, release_guests};
pub use topology::{
    Edge, cart_create, cart_sub, dist_graph_create, dist_graph_create_adjacent, graph_create,
};

use ht_core::internal::Scopes;

use crate::collective::Tag;
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::group::{Context, Group};
use crate::{Error, ErrorClass, Result};
use meeting::Meeting;

/// The colour of a rank that joins no part.
const NO_COLOUR: u32 = u32::MAX;

/// A context for an object that all the members share. Collective.
fn agree_on_context(engine: &Engine, comm: &Communicator) -> Result<Context> {
    Meeting::of_all(engine, comm)?.agree()
}

/// The same ranks and topology, with a context of its own.
pub fn comm_dup(engine: &Engine, comm: &Communicator) -> Result<Communicator> {
    let duplicate = comm.with_context(agree_on_context(engine, comm)?)?;
    comm.copy_extras_to(&duplicate)?;
    Ok(duplicate)
}

/// A duplicate that may carry messages once the request is done.
pub fn comm_idup(engine: &Engine, comm: &Communicator) -> Result<(Communicator, RequestId)> {
    let (tag, attendees) = (Tag::next(comm), comm.as_one_group(engine)?);
    let duplicate = comm.with_context(Context::PENDING)?;
    comm.copy_extras_to(&duplicate)?;
    let pending = duplicate.clone();
    let request = engine.spawn_owned(async move |engine| {
        let meeting = Meeting::new(engine, attendees, tag);
        pending.set_context(meeting.start_agreeing().await?);
        Ok(())
    })?;
    Ok((duplicate, request))
}

/// On an intercommunicator, a colour that only one side chose gives nothing.
pub fn comm_split(
    engine: &Engine,
    comm: &Communicator,
    colour: Option<u32>,
    key: i32,
) -> Result<Option<Communicator>> {
    if colour == Some(NO_COLOUR) {
        let cause = "a colour must be below u32::MAX";
        return Err(Error::new(ErrorClass::Arg, cause));
    }
    let meeting = Meeting::of_all(engine, comm)?;
    // The parts share no member, so they can share a context.
    let (context, notes) = meeting.compare_notes(colour.unwrap_or(NO_COLOUR), key)?;
    let Some(colour) = colour else {
        return Ok(None);
    };
    let part = |side| meeting.part(side, &notes, colour);
    let remote = comm.remote_group().map(part).transpose()?;
    if remote.as_ref().is_some_and(Group::is_empty) {
        return Ok(None);
    }
    Communicator::of_member(engine, context, part(comm.group())?, remote)
}

/// Collective over all ranks, whose groups are equal or share no member.
pub fn comm_create(
    engine: &Engine,
    comm: &Communicator,
    group: &Group,
) -> Result<Option<Communicator>> {
    check_subset(comm, group)?;
    if comm.is_inter() {
        let rank = group.rank_of_peer(engine.me());
        return comm_split(engine, comm, rank.map(|_| 0), rank.unwrap_or(0) as i32);
    }
    Communicator::of_member(engine, agree_on_context(engine, comm)?, group.clone(), None)
}

/// Collective over `group` alone.
pub fn comm_create_group(
    engine: &Engine,
    comm: &Communicator,
    group: &Group,
    tag: u32,
) -> Result<Option<Communicator>> {
    comm.check_intra()?;
    check_subset(comm, group)?;
    if group.rank_of_peer(engine.me()).is_none() {
        return Ok(None);
    }
    let meeting = Meeting::of_group(engine, group.clone(), comm.context(), &tag.to_le_bytes())?;
    Communicator::of_member(engine, meeting.agree()?, group.clone(), None)
}

/// Collective over `group`, with no parent. `scopes` is this rank's scope for it, and gains
/// those of the other members.
pub fn comm_create_from_group(
    engine: &Engine,
    group: &Group,
    label: &[u8],
    scopes: &mut Scopes,
) -> Result<Communicator> {
    let meeting = Meeting::of_group(engine, group.clone(), Context::PARENTLESS, label)?;
    let context = meeting.agree()?;
    *scopes = meeting.unite(*scopes)?;
    Communicator::including_me(engine, context, group.clone(), None)
}

fn check_subset(comm: &Communicator, group: &Group) -> Result<()> {
    let cause = "it has ranks from outside the communicator";
    match group.is_subset(comm.group()) {
        true => Ok(()),
        false => Err(Error::new(ErrorClass::Group, cause)),
    }
}
