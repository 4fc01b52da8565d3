//! Making and merging intercommunicators (MPI 5.0, section 7.6.2).

use ht_core::internal::{List, Scopes};

use super::link::{self, Channel, Note};
use super::meeting::Meeting;
use crate::buffer::{Bytes, BytesMut};
use crate::collective::Message;
use crate::comm::{Communicator, both};
use crate::engine::{Engine, Label, Mode};
use crate::group::{Context, Group};
use crate::{Error, ErrorClass, Result};

pub(super) fn check_apart(local: &Group, remote: &Group) -> Result<()> {
    let overlap = Error::new(ErrorClass::Group, "the two groups have a rank in common");
    local.is_disjoint(remote).then_some(()).ok_or(overlap)
}

/// What a leader tells the other: the halves of a context, and the size of its group. The
/// group's world ranks follow in a message of their own.
type Greeting = [u32; 3];

/// In place of a size: ranks of several jobs take part, so world ranks would not do.
const AMONG_JOBS: u32 = u32::MAX;

/// Sends `out` to the other leader, and receives that one's `into`.
fn swap(engine: &Engine, to: Label, out: &[u32], into: &mut [u32]) -> Result<()> {
    let (other, context, tag) = to;
    let from = (Some(other), context, Some(tag));
    let receive = engine.receive(from, BytesMut::of(into).into())?;
    let send = engine.send(to, Bytes::of(out).into(), Mode::Standard)?;
    engine.block_on(Message::new(receive, Some(other), (context, tag)))?;
    engine
        .block_on(Message::new(send, Some(other), (context, tag)))
        .map(drop)
}

/// The new context, and the world ranks of the other group, from that group's leader.
fn introduce(engine: &Engine, to: Label, group: &Group) -> Result<(Greeting, List<u32>)> {
    let (other, store) = (to.0, engine.store());
    let [low, high] = engine.new_context().halves();
    let size = match link::is_needed(engine, group, other) {
        true => AMONG_JOBS,
        false => group.len() as u32,
    };
    let mut theirs = [0; 3];
    swap(engine, to, &[low, high, size], &mut theirs)?;
    if link::IS_POSSIBLE && size.max(theirs[2]) == AMONG_JOBS {
        return Ok(([0, 0, AMONG_JOBS], List::new(store)));
    }
    let mine = List::collect(store, group.world_ranks().map(|rank| rank as u32))?;
    let mut members = List::filled(store, engine.ranks().min(theirs[2] as usize), 0)?;
    swap(engine, to, &mine, &mut members)?;
    if engine.me() < other {
        theirs = [low, high, theirs[2]];
    }
    Ok((theirs, members))
}

/// Joins this group to another. Only the leader looks at `bridge`, which is a communicator
/// and the other group's leader in it.
pub fn intercomm_create(
    engine: &Engine,
    comm: &Communicator,
    leader: usize,
    bridge: Result<(&Communicator, usize)>,
    tag: u32,
) -> Result<Communicator> {
    comm.check_intra()?;
    comm.group().member(leader, "local_leader")?;
    let (meeting, store) = (Meeting::of_all(engine, comm)?, engine.store());
    let mut way = None;
    let lead = || {
        let (shared, remote_leader) = bridge?;
        let other = shared.peers().member(remote_leader, "remote_leader")?;
        if comm.group().rank_of_peer(other).is_some() {
            let cause = "the remote leader is in the local group: remote_leader";
            return Err(Error::argument(ErrorClass::Rank, cause, remote_leader));
        }
        let context = shared.context().channel(Context::CREATION);
        way = Some((other, context, tag));
        // The next call with this tag would hear the other leader's greeting for this one.
        let guard = shared.step_guard(engine);
        let heard = (shared.check_in_step())
            .and_then(|()| introduce(engine, (other, context, tag), comm.group()));
        (guard.end(heard)).inspect_err(|_| engine.give_notice([other].into_iter(), (context, tag)))
    };
    let heard = (comm.rank() == leader).then(lead).transpose();

    // A leader that fails says so, with a group of none and the class, or the others would hang.
    let mut greeting = match &heard {
        Ok(heard) => heard.as_ref().map_or([0; 3], |(greeting, _)| *greeting),
        Err(error) => [error.class().code() as u32, 0, 0],
    };
    meeting.broadcast(&mut greeting, leader)?;
    let ([low, high, size], heard) = (greeting, heard?);
    if size == 0 {
        let class = ErrorClass::from_code(low as i32).unwrap_or(ErrorClass::Other);
        return Err(Error::new(class, "the local leader has failed").with_peer(leader));
    }
    if link::IS_POSSIBLE && size == AMONG_JOBS {
        let mut by_messages = way.map(|to| {
            move |ours: &Note| {
                let mut theirs = *ours;
                swap(engine, to, ours, &mut theirs).map(|()| theirs)
            }
        });
        let channel = by_messages.as_mut().map(|it| Ok(it as Channel<'_>));
        return link::link_in(engine, &meeting, (comm, leader), channel);
    }
    let mut members = match heard {
        Some((_, members)) => members,
        None => List::filled(store, engine.ranks().min(size as usize), 0)?,
    };
    meeting.broadcast(&mut members, leader)?;

    let everyone = Group::consecutive(store, 0, engine.ranks());
    let remote = everyone.include(members.iter().map(|&rank| rank as usize))?;
    check_apart(comm.group(), &remote)?;
    let (context, local) = (Context::from_halves([low, high]), comm.group().clone());
    Communicator::new(store, context, comm.rank(), local, Some(remote))
}

/// Collective over both groups, with no parent. `scopes` is as for [`comm_create_from_group`](super::comm_create_from_group).
pub fn intercomm_create_from_groups(
    engine: &Engine,
    local: &Group,
    remote: &Group,
    label: &[u8],
    scopes: &mut Scopes,
) -> Result<Communicator> {
    if local.is_empty() || remote.is_empty() {
        let cause = "a side of an intercommunicator cannot be empty";
        return Err(Error::new(ErrorClass::Group, cause));
    }
    check_apart(local, remote)?;
    let meeting = Meeting::of_group(engine, both(local, remote)?, Context::PARENTLESS, label)?;
    let context = meeting.agree()?;
    *scopes = meeting.unite(*scopes)?;
    Communicator::including_me(engine, context, local.clone(), Some(remote.clone()))
}

/// Both groups as one. A side that says `high` comes after one that does not.
pub fn intercomm_merge(engine: &Engine, comm: &Communicator, high: bool) -> Result<Communicator> {
    comm.check_inter()?;
    let meeting = Meeting::of_all(engine, comm)?;
    let (context, notes) = meeting.compare_notes(0, high.into())?;
    let group = meeting.part(meeting.group(), &notes, 0)?;
    Communicator::including_me(engine, context, group, None)
}
