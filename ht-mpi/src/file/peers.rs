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

    /// Whether they are on several machines, and so share no page cache.
    pub fn spans_machines(&self) -> bool {
        self.1.spans_machines(self.0)
    }

    /// Waits for every rank. Gives their words, or an error if any had one.
    pub fn agree(&self, own: Result<[u64; 3]>) -> Result<Vec<[u64; 3]>> {
        let mut all = std::vec![encode(own); self.1.size()];
        gathering(&mut all)?.run(self.0, &self.1)?;
        own.and(decode(all))
    }

    /// Waits for every rank. Gives `own`, unless a rank has an error or other `words` for `what`.
    pub fn same<T>(
        &self,
        what: &'static str,
        own: Result<T>,
        words: impl FnOnce(&T) -> [u64; 3],
    ) -> Result<T> {
        let ours = own.as_ref().map(words).map_err(|error| *error);
        match (self.agree(ours)?.into_iter()).position(|theirs| Ok(theirs) != ours) {
            Some(rank) => Err(Error::new(ErrorClass::NotSame, what).with_peer(rank)),
            None => own,
        }
    }

    /// Waits for every rank. Gives `own`, unless a rank has an error.
    pub fn join<T>(&self, own: Result<T>) -> Result<T> {
        self.same("", own, |_| [0; 3])
    }

    /// Runs `body` on rank 0, and gives every rank its result.
    pub fn on_first(&self, body: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let own = if self.rank() == 0 { body() } else { Ok(0) };
        Ok(self.agree(own.map(|value| [value, 0, 0]))?[0][0])
    }

    /// Starts an [`agree`](Self::agree) on how a call went. The request fails if the call did on any rank.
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
