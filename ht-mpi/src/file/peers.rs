//! What the ranks of a file do together. A failure on one rank is a failure on all.

use std::vec::Vec;

use crate::buffer::BlocksMut;
use crate::collective::{Collective, Exchange, Tag, Team};
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::{Error, ErrorClass, Result};

/// The ranks that opened a file, with a context of their own.
pub(crate) struct Peers<'e>(pub &'e Engine, pub Communicator);

impl Peers<'_> {
    /// This one.
    pub fn rank(&self) -> usize {
        self.1.rank()
    }

    /// Each rank's words, in rank order.
    fn all_gather(&self, words: [u64; 4]) -> Result<Vec<[u64; 4]>> {
        let Self(engine, comm) = self;
        let mut all = std::vec![words; comm.size()];
        gathering(&mut all)?.run(engine, comm)?;
        Ok(all)
    }

    /// Starts an [`agree`] on how a call went. The request fails if the call did on any rank.
    pub fn start_agreeing(&self, own: Result<()>) -> Result<RequestId> {
        let (comm, tag) = (self.1.clone(), Tag::next(&self.1));
        self.0.spawn_owned(async move |engine| {
            let mut all = std::vec![encode(own.map(|()| [0; 3])); comm.size()];
            (gathering(&mut all)?.by_messages(&Team::tagged(engine, &comm, tag))).await?;
            own.and(decode(all).map(drop))
        })
    }
}

fn gathering(all: &mut [[u64; 4]]) -> Result<Exchange<'_>> {
    let ranks = all.len();
    BlocksMut::of(all, ranks).map(Exchange::all_gather_in_place)
}

fn encode(own: Result<[u64; 3]>) -> [u64; 4] {
    match own {
        Ok([a, b, c]) => [0, a, b, c],
        Err(error) => [error.class().code() as u64, 0, 0, 0],
    }
}

fn decode(all: Vec<[u64; 4]>) -> Result<Vec<[u64; 3]>> {
    let check = |(rank, [code, words @ ..]): (usize, [u64; 4])| match code {
        0 => Ok(words),
        _ => {
            let class = ErrorClass::from_code(code as i32).unwrap_or(ErrorClass::Other);
            Err(Error::new(class, "the call failed on another rank").with_peer(rank))
        }
    };
    all.into_iter().enumerate().map(check).collect()
}

/// Waits for every rank. Gives their words, or an error if any had one.
pub(crate) fn agree(peers: &Peers<'_>, own: Result<[u64; 3]>) -> Result<Vec<[u64; 3]>> {
    let all = peers.all_gather(encode(own))?;
    own.and(decode(all))
}

/// Waits for every rank, and checks that they give the same words for `what`.
pub(crate) fn same(peers: &Peers<'_>, what: &'static str, own: Result<[u64; 3]>) -> Result<()> {
    let (all, own) = (agree(peers, own)?, own?);
    match all.iter().position(|words| *words != own) {
        Some(rank) => Err(Error::new(ErrorClass::NotSame, what).with_peer(rank)),
        None => Ok(()),
    }
}

/// Runs `body` on rank 0, and gives every rank its result.
pub(crate) fn on_first(peers: &Peers<'_>, body: impl FnOnce() -> Result<u64>) -> Result<u64> {
    let own = if peers.rank() == 0 { body() } else { Ok(0) };
    Ok(agree(peers, own.map(|value| [value, 0, 0]))?[0][0])
}
