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

use super::exchange::exchange;
use super::team::Way;
use super::terms::{Kind, Side, Terms};
use super::{Barrier, Blocks, Broadcast, Collective, Inter, Neighbors, Team};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::datatype::Datatype;
use crate::observe::{Binding, CheckHeader, Observed, TypeSignature, current_call};
use crate::op::Op;

/// The blocking form of a collective matches no other.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    Blocking,
    Nonblocking,
}

/// What must be the same on all ranks that know it.
#[derive(Serialize, Deserialize)]
struct Card {
    binding: Binding,
    call: String,
    form: Form,
    kind: Kind,
    /// A world rank.
    root: Option<usize>,
    operation: Option<String>,
    common: Option<TypeSignature>,
    /// A hash of the counts into which a result is divided.
    parts: Option<u64>,
}

impl Card {
    fn new(observed: Observed<'_>, comm: &Communicator, terms: Terms<'_>, form: Form) -> Self {
        let world_rank = |root| match root {
            Inter::HERE => comm.group().peer(comm.rank()),
            root => comm.peer(root),
        };
        let operation = terms.reduction.map(|reduction| match reduction.op() {
            Some(op) => name_of(op),
            None if reduction.is_commutative() => "a commutative operation of the program",
            None => "an operation of the program",
        });
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let parts = terms.parts.filter(|_| !comm.is_inter());
        Self {
            binding: observed.binding(),
            call: current_call()
                .trim_end_matches("_c")
                .replace("Startall", "Start"),
            form,
            kind: terms.kind,
            root: terms.root.map(|root| world_rank(root).world_rank()),
            operation: operation.map(String::from),
            common: terms.common.map(|it| TypeSignature::of(&it.clone().into())),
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
        let kind = |card: &Self| Some(card.kind).filter(|&kind| kind != Kind::Unknown);
        if self.form != other.form {
            let form = |it: &Self| (it.form == Form::Nonblocking).then(|| "nonblocking".into());
            Some(("the call", each(form)))
        // Rust has one name for several of C's functions.
        } else if differ(&kind(self), &kind(other))
            || self.binding == other.binding && self.call != other.call
        {
            Some(("the call", each(|_| None)))
        } else if differ(&self.root, &other.root) {
            Some((
                "the root",
                each(|it| Some(format!("the root is rank {}", it.root?))),
            ))
        } else if differ(&self.operation, &other.operation) {
            Some(("the operation", each(|it| it.operation.clone())))
        } else if (self.common.as_ref().zip(other.common.as_ref()))
            .is_some_and(|(a, b)| !a.matches(b))
        {
            Some((
                "count or type",
                each(|it| Some(it.common.as_ref()?.description.clone())),
            ))
        } else {
            differ(&self.parts, &other.parts).then(|| ("recvcounts", each(|_| None)))
        }
    }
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

/// Ends the job unless all ranks of `team`'s communicator have come with terms that fit these.
/// The first poll must be in the program's call.
pub(crate) async fn agree(team: &Team<'_>, terms: Terms<'_>, form: Form) -> Result<()> {
    let (engine, comm) = (team.engine(), team.comm());
    let Some(observed) = crate::observe::of(engine).filter(|observed| observed.checks()) else {
        return Ok(());
    };
    let (everyone, mine) = (
        comm.as_one_group(engine)?,
        Card::new(observed, comm, terms, form),
    );
    let all = team.within(&everyone);
    let mut first = CheckHeader::encode(&mine);
    // SAFETY: the sheet is part of the future, and outlives the broadcast.
    let buffer = unsafe { RawBuffer::bytes((&raw mut first).cast(), CheckHeader::SIZE) };
    Broadcast { buffer, root: 0 }.on(&all).await?;
    if let Some(first) = CheckHeader::decode::<Card>(&first)
        && let Some((subject, [theirs, ours])) = first.difference(&mine)
    {
        let rows = [
            (everyone.peer(0).world_rank(), &*first.call, theirs),
            (engine.rank(), &*mine.call, ours),
        ];
        disagree(observed, comm, subject, rows);
    }
    Barrier.on(&all).await?;

    if let (Side::Nothing, Side::Nothing) = (terms.send, terms.receive) {
        return Ok(());
    }
    for (peer, sent, expected) in trade_contents(team, terms).await? {
        if let Some(sent) =
            CheckHeader::decode::<TypeSignature>(&sent).filter(|sent| !sent.matches(&expected))
        {
            let (peer, me) = (comm.peer(peer).world_rank(), engine.rank());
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
    rows: [(usize, &str, String); 2],
) -> ! {
    let comm = observed.communicator(comm.context());
    let rows = rows.map(|(rank, call, says)| {
        format!("rank {rank}  {call}  {says}")
            .trim_end()
            .to_string()
    });
    observed.report(
        format!("the ranks disagree on {subject} in a collective on {comm}"),
        &rows,
    )
}

/// For each block that this rank receives: its sender, what that sends, and what this rank expects.
async fn trade_contents(
    team: &Team<'_>,
    terms: Terms<'_>,
) -> Result<Vec<(usize, [u8; CheckHeader::SIZE], TypeSignature)>> {
    let comm = team.comm();
    let topology = comm.topology().filter(|_| terms.kind == Kind::Neighbors);
    let (destinations, sources): (usize, Vec<_>) = match topology {
        Some(it) => (
            it.destinations().len(),
            it.sources().iter().map(|it| it.map(usize::from)).collect(),
        ),
        None => (
            comm.peers().len(),
            (0..comm.peers().len()).map(Some).collect(),
        ),
    };
    let contents = |side, index| {
        terms
            .block(side, comm.rank(), index)
            .as_ref()
            .map(|it| TypeSignature::of(&it.clone().into()))
    };
    let sheet = |index| {
        contents(terms.send, index)
            .as_ref()
            .map_or([0; CheckHeader::SIZE], CheckHeader::encode)
    };
    let (outgoing, mut incoming): (Vec<_>, _) = (
        (0..destinations).map(sheet).collect(),
        vec![[0; CheckHeader::SIZE]; sources.len()],
    );
    // SAFETY: each list has a sheet for each block, and outlives the messages.
    let sheets = unsafe {
        Neighbors {
            send: Blocks::even(
                outgoing.as_ptr().cast(),
                CheckHeader::SIZE,
                Datatype::BYTE,
                destinations,
            )?,
            receive: Blocks::even(
                incoming.as_mut_ptr().cast(),
                CheckHeader::SIZE,
                Datatype::BYTE,
                sources.len(),
            )?,
        }
    };
    let has = |side, peer| terms.block(side, comm.rank(), peer).is_some();
    // A root that is in place has only one end of its own block.
    let is_cut = |peer| {
        topology.is_none()
            && !comm.is_inter()
            && peer == comm.rank()
            && has(terms.send, peer) != has(terms.receive, peer)
    };
    let plan = |way, peer| match way {
        _ if is_cut(peer) => None,
        Way::Out => has(terms.send, peer).then(|| sheets.send.get(peer)),
        Way::In => has(terms.receive, peer).then(|| sheets.receive.get(peer)),
    };
    match topology {
        Some(_) => sheets.on(team).await?,
        None => exchange(&team.across(), &plan).await?,
    }
    let received = sources
        .into_iter()
        .enumerate()
        .filter_map(|(index, source)| {
            let source = source.filter(|&source| !is_cut(source))?;
            Some((source, incoming[index], contents(terms.receive, index)?))
        });
    Ok(received.collect())
}
