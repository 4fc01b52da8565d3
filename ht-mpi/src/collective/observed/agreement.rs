//! Under `htrun --check` the ranks compare their arguments before each collective.
//!
//! What must be the same everywhere is compared with the first rank's, and no rank goes on before
//! all have. Then each block's sender tells its receiver what it holds.

use core::hash::{BuildHasher, BuildHasherDefault};
use std::hash::DefaultHasher;
use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, vec};

use serde::{Deserialize, Serialize};

use super::{Form, common, peers_of, root_of};
use crate::Result;
use crate::buffer::{Blocks, BlocksMut, BytesMut};
use crate::collective::{
    Audience, Barrier, Broadcast, Collective, Exchange, HERE, Neighbors, Pattern, Plan, Team,
};
use crate::comm::Communicator;
use crate::observe::{Binding, CheckHeader, Finding, Observed, TypeSignature, current_call};
use crate::op::Op;

/// What must be the same on all ranks that know it.
#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    binding: Binding,
    call: String,
    form: Form,
    /// A rank beside the root in an intercommunicator does not know it.
    kind: Option<u8>,
    /// A world rank or, among several jobs, a rank of both groups together.
    root: Option<usize>,
    operation: Option<String>,
    common: Option<TypeSignature>,
    /// A hash of the counts into which a result is divided.
    parts: Option<u64>,
}

impl Card {
    /// It names the call that this thread is in.
    pub fn new(observed: Observed<'_>, comm: &Communicator, plan: Plan<'_>, form: Form) -> Self {
        let (own, others) = (comm.group(), comm.peers());
        let number = |root| match root {
            HERE if !comm.has_guests() => own.peer(comm.rank()).world_rank(),
            _ if !comm.has_guests() => others.peer(root).world_rank(),
            HERE => comm.rank() + usize::from(others.precedes(own)) * others.len(),
            _ => root + usize::from(own.precedes(others)) * own.len(),
        };
        let (reduction, parts) = match plan {
            Plan::Reduce(it, Audience::Parts(parts)) => (Some(&it.reduction), Some(parts)),
            Plan::Reduce(it, _) => (Some(&it.reduction), None),
            _ => (None, None),
        };
        let operation = reduction.map(|reduction| match reduction.op() {
            Some(op) => name_of(op),
            None if reduction.is_commutative() => "a commutative operation of the program",
            None => "an operation of the program",
        });
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let parts = parts.filter(|_| !comm.is_inter());
        Self {
            binding: observed.binding(),
            call: current_call()
                .trim_end_matches("_c")
                .replace("Startall", "Start"),
            form,
            kind: kind_of(plan),
            root: root_of(plan).map(number),
            operation: operation.map(String::from),
            common: common(plan).map(TypeSignature::of),
            parts: parts.map(|it| {
                let ends = (0..comm.size()).map(|rank| it.part_of(rank).end);
                hasher.hash_one(ends.collect::<Vec<_>>())
            }),
        }
    }

    /// What the two disagree on, and what each of them says.
    fn difference(&self, other: &Self) -> Option<(&'static str, [String; 2])> {
        fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_some() && b.is_some() && a != b
        }
        let each =
            |say: fn(&Self) -> Option<String>| [self, other].map(|it| say(it).unwrap_or_default());
        if self.form != other.form {
            let form = |it: &Self| (it.form == Form::Nonblocking).then(|| "nonblocking".into());
            Some(("the call", each(form)))
        // Rust has one name for several of C's functions.
        } else if differ(&self.kind, &other.kind)
            || self.binding == other.binding && self.call != other.call
        {
            Some(("the call", each(|_| None)))
        } else if differ(&self.root, &other.root) {
            let root = |it: &Self| Some(format!("the root is rank {}", it.root?));
            Some(("the root", each(root)))
        } else if differ(&self.operation, &other.operation) {
            Some(("the operation", each(|it| it.operation.clone())))
        } else if let (Some(a), Some(b)) = (&self.common, &other.common)
            && !a.matches(b)
        {
            Some(("count or type", [a, b].map(|it| it.description.clone())))
        } else {
            differ(&self.parts, &other.parts).then(|| ("recvcounts", each(|_| None)))
        }
    }
}

/// Which collective it is, whatever its form, root and blocks.
fn kind_of(plan: Plan<'_>) -> Option<u8> {
    Some(match plan {
        Plan::Idle => return None,
        Plan::Barrier => 0,
        Plan::Broadcast(_) => 1,
        Plan::Exchange(it) => match it.pattern {
            Pattern::Gather(_) => 2,
            Pattern::Scatter(_) => 3,
            Pattern::AllGather => 4,
            Pattern::AllToAll => 5,
            Pattern::Neighbors => 6,
        },
        Plan::Reduce(_, Audience::Root(_)) => 7,
        Plan::Reduce(_, Audience::Everyone) => 8,
        Plan::Reduce(_, Audience::Parts(_)) => 9,
        Plan::Reduce(_, Audience::Prefixes { inclusive }) => 10 + u8::from(inclusive),
    })
}

fn name_of(op: Op) -> &'static str {
    match op {
        Op::Sum => "MPI_SUM",
        Op::Min => "MPI_MIN",
        Op::Max => "MPI_MAX",
        Op::Product => "MPI_PROD",
        Op::BitAnd => "MPI_BAND",
        Op::BitOr => "MPI_BOR",
        Op::BitXor => "MPI_BXOR",
        Op::LogicalAnd => "MPI_LAND",
        Op::LogicalOr => "MPI_LOR",
        Op::LogicalXor => "MPI_LXOR",
        Op::MinLoc => "MPI_MINLOC",
        Op::MaxLoc => "MPI_MAXLOC",
        Op::Replace => "MPI_REPLACE",
        Op::NoOp => "MPI_NO_OP",
    }
}

/// Reports unless all ranks of `team`'s communicator have come with plans that fit this one.
pub(super) async fn agree(
    observed: Observed<'_>,
    team: &Team<'_>,
    plan: Plan<'_>,
    mine: Card,
) -> Result<()> {
    let (engine, comm) = (team.engine, team.comm);
    let everyone = comm.as_one_group(engine)?;
    let all = Team::tagged(engine, &everyone, team.tag);
    let mut first = CheckHeader::encode(&mine);
    let buffer = BytesMut::of(&mut first).into();
    Broadcast { buffer, root: 0 }.by_messages(&all).await?;
    if let Some(first) = CheckHeader::decode::<Card>(&first)
        && let Some((subject, [theirs, ours])) = first.difference(&mine)
    {
        let rows = [
            (engine.rank_in_words(everyone.peer(0)), &*first.call, theirs),
            (observed.own_rank(), &*mine.call, ours),
        ];
        disagree(observed, comm, subject, rows);
    }
    Barrier.by_messages(&all).await?;

    let Plan::Exchange(plan) = plan else {
        return Ok(());
    };
    for (peer, sent, expected) in exchange_contents(team, plan).await? {
        if let Some(sent) =
            CheckHeader::decode::<TypeSignature>(&sent).filter(|sent| !sent.matches(&expected))
        {
            let (peer, me) = (engine.rank_in_words(comm.peer(peer)), observed.own_rank());
            let sends = format!("sends {} to rank {me}", sent.description);
            let receives = format!("receives {} from rank {peer}", expected.description);
            let rows = [(peer, &*mine.call, sends), (me, &*mine.call, receives)];
            disagree(observed, comm, "count or type", rows);
        }
    }
    Ok(())
}

fn disagree(
    observed: Observed<'_>,
    comm: &Communicator,
    subject: &str,
    rows: [(String, &str, String); 2],
) {
    let comm = observed.communicator(comm.context());
    let rows = rows.map(|(rank, call, says)| format!("rank {rank}  {call}  {says}"));
    let title = format!("the ranks disagree on {subject} in a collective on {comm}");
    observed.report(
        Finding::Collectives,
        title,
        &rows.map(|row| row.trim_end().to_string()),
    )
}

/// For each block that this rank receives: its sender, what that sends, and what this rank expects.
async fn exchange_contents(
    team: &Team<'_>,
    plan: &Exchange<'_>,
) -> Result<Vec<(usize, [u8; CheckHeader::SIZE], TypeSignature)>> {
    let (comm, (destinations, sources)) = (team.comm, peers_of(team.comm, plan));
    let describe = |index| match plan.outgoing(comm.rank(), index) {
        Some(block) => CheckHeader::encode(&TypeSignature::of(&block)),
        None => [0; CheckHeader::SIZE],
    };
    let outgoing: Vec<_> = (0..destinations.len()).map(describe).collect();
    let mut incoming = vec![[0; CheckHeader::SIZE]; sources.len()];
    // Descriptions go wherever blocks do, which is also from a rank to itself unless it is in place.
    let sends =
        plan.send.is_some() || matches!(plan.pattern, Pattern::AllGather | Pattern::AllToAll);
    let send = sends.then_some(Blocks::of(outgoing.as_flattened(), destinations.len())?);
    let receive = BlocksMut::of(incoming.as_flattened_mut(), sources.len())?;
    let receive = plan.receive.is_some().then_some(receive);
    let descriptions = Neighbors(Exchange::new(plan.pattern, send, receive));
    match plan.pattern {
        Pattern::Neighbors => descriptions.by_messages(team).await?,
        _ => descriptions.0.by_messages(team).await?,
    }
    drop(descriptions);
    let block = |(index, source): (usize, Option<usize>)| {
        let source = source.filter(|&source| sends || comm.is_inter() || source != comm.rank())?;
        let expected = TypeSignature::of(&plan.incoming(index)?.into());
        Some((source, incoming[index], expected))
    };
    Ok(sources.into_iter().enumerate().filter_map(block).collect())
}
