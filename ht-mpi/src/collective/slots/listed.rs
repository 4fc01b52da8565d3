//! Exchanges in which only its two ranks know a block's length: gathers, scatters, neighbourhoods,
//! and the `v` and `w` forms.
//!
//! In one step, each rank posts its short blocks after a list of them. Long ones go by messages.
//!
//! ```text
//! a post:  count | entries, each a rank and a length | the blocks
//! ```

use core::future::poll_fn;
use core::pin::Pin;
use core::task::Poll;
use std::boxed::Box;

use crate::buffer::{Blocks, BlocksMut, Buffer, BufferMut, Bytes, BytesMut};
use crate::collective::messages::between_neighbors;
use crate::collective::packed::check_length;
use crate::collective::{Collective, Exchange, Pattern, Team};
use crate::comm::Topology;
use crate::shm::{CHUNK, Call, Ranks};
use crate::{Error, ErrorClass, Result};

/// A post is for all members, so with more each would spend too long on those that ignore it.
pub(super) const MOST_RANKS: usize = u64::BITS as usize;

/// Between two ranks, a longer block gains by the overlap of a message's two copies.
const LONGEST_IN_PAIR: usize = 16 << 10;
/// Room for the list of a post with the most blocks.
const LONGEST_LIST: usize = 1024;
/// The rank in the entry of a block that is for all.
const EVERYONE: usize = u16::MAX as usize;

type Entry = [u16; 2];
const ENTRY: usize = size_of::<Entry>();

/// The long blocks' messages.
type Messages<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// Says which of a rank's outgoing blocks, or of its incoming ones, are in posts. Both ends of a
/// block get the same answer.
#[derive(Clone, Copy)]
struct Sieve {
    longest: usize,
    /// The ranks that have had one block in a post, and two. Any more go by messages.
    once: u64,
    twice: u64,
}

impl Sieve {
    #[inline(always)]
    fn new(pattern: Pattern, rank: usize, size: usize) -> Self {
        let most_blocks = match pattern {
            Pattern::Gather(_) | Pattern::AllGather => 1,
            Pattern::Scatter(_) | Pattern::AllToAll => size as u32 - 1,
            Pattern::Neighbors => 2 * (size as u32 - 1),
        };
        Self {
            longest: match size {
                2 => LONGEST_IN_PAIR,
                _ => ((CHUNK - LONGEST_LIST) as u32 / most_blocks) as usize,
            },
            once: 0,
            twice: u64::from(pattern == Pattern::Neighbors) << rank,
        }
    }

    /// If the next block with `peer` is in a post, how many before it are.
    #[inline(always)]
    fn pass(&mut self, peer: usize, len: usize) -> Option<usize> {
        let bit = 1 << (peer % MOST_RANKS);
        (len <= self.longest && self.twice & bit == 0).then_some(())?;
        let earlier = self.passed(peer);
        (self.once, self.twice) = (self.once | bit, self.twice | self.once & bit);
        Some(earlier)
    }

    /// How many blocks with `peer` are in a post.
    #[inline(always)]
    fn passed(&self, peer: usize) -> usize {
        let has = |ranks: u64| (ranks >> (peer % MOST_RANKS)) as usize & 1;
        has(self.once) + has(self.twice)
    }
}

/// This rank's blocks with other ranks, in one direction: the index of each, and its peer.
#[derive(Clone)]
enum Edges<'a> {
    /// From the first to before the second, but for this rank, which is the third.
    Ranks(usize, usize, usize),
    /// With what to flip in each index, and the next one.
    Neighbors(&'a [Option<u16>], usize, usize),
}

impl Iterator for Edges<'_> {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, usize)> {
        match self {
            Self::Ranks(next, end, me) => {
                let peer = *next + usize::from(next == me);
                *next = peer + 1;
                (peer < *end).then_some((peer, peer))
            }
            Self::Neighbors(peers, flip, next) => loop {
                let index = *next ^ *flip;
                *next += 1;
                if let Some(peer) = *peers.get(index)? {
                    return Some((index, peer.into()));
                }
            },
        }
    }
}

/// The outgoing and the incoming edges, and who may read this rank's post.
#[inline(always)]
fn edges<'t>(
    call: &Call<'_>,
    pattern: Pattern,
    topology: Option<&'t Topology>,
) -> (Edges<'t>, Edges<'t>, Ranks) {
    let (rank, size, others) = (call.rank, call.size, call.others());
    let (none, all) = (Edges::Ranks(0, 0, rank), Edges::Ranks(0, size, rank));
    let one = |peer| Edges::Ranks(peer, peer + 1, rank);
    match (pattern, topology) {
        (Pattern::Gather(root), _) if root == rank => (none, all, Ranks::default()),
        (Pattern::Gather(root), _) => (one(root), none, Ranks::one(root)),
        (Pattern::Scatter(root), _) if root == rank => (all, none, others),
        (Pattern::Scatter(root), _) => (none, one(root), Ranks::default()),
        (Pattern::AllGather, _) => (one(EVERYONE), all, others),
        (Pattern::Neighbors, Some(topology)) => (
            Edges::Neighbors(topology.destinations(), 0, 0),
            Edges::Neighbors(topology.sources(), topology.matching_flip(), 0),
            others,
        ),
        _ => (all.clone(), all, others),
    }
}

/// One rank's blocks, and which of them are in posts.
struct Lists<'a> {
    plan: &'a Exchange<'a>,
    rank: usize,
    sieve: Sieve,
    outgoing: Edges<'a>,
    incoming: Edges<'a>,
}

impl<'a> Lists<'a> {
    /// Calls `each` with the peer and the block of those that this rank posts. True if there are others.
    #[inline(always)]
    fn for_posted(&self, mut each: impl FnMut(usize, &Blocks<'a>, usize)) -> bool {
        let (plan, mut sieve, mut has_long) = (self.plan, self.sieve, false);
        // An allgather sends this rank's part of the result, which has the length that others expect.
        let is_all_gather = plan.pattern == Pattern::AllGather;
        let sent = plan.send.as_ref().filter(|_| !is_all_gather);
        let Some(sent) = sent.or(plan.receive.as_deref()) else {
            return false;
        };
        for (index, peer) in self.outgoing.clone() {
            let index = if is_all_gather { self.rank } else { index };
            match sieve.pass(peer, sent.len_of(index)) {
                Some(_) => each(peer, sent, index),
                None => has_long = true,
            }
        }
        has_long
    }

    /// How many blocks this rank posts, their bytes, and whether it sends others.
    #[inline(always)]
    fn measure(&self) -> (usize, usize, bool) {
        let (mut count, mut bytes) = (0, 0);
        let has_long = self.for_posted(|_, sent, index| {
            (count, bytes) = (count + 1, bytes + sent.len_of(index));
        });
        (count, bytes, has_long)
    }

    #[inline(always)]
    fn write(&self, call: &mut Call<'_>, room: BytesMut<'_>, count: usize) {
        write_entry(room, 0, [count as u16, 0]);
        let (mut entry, mut at) = (1, blocks_start(count));
        self.for_posted(
            #[inline(always)]
            |peer, sent, index| {
                let block = sent.get(index);
                write_entry(room, entry, [peer as u16, block.len() as u16]);
                call.fill(room.part(at, block.len()), &block, 0);
                (entry, at) = (entry + 1, at + block.len());
            },
        );
    }

    #[inline(always)]
    fn expected(&self, index: usize) -> usize {
        (self.plan.receive.as_ref()).map_or(0, |all| all.len_of(index))
    }

    /// Whether this rank has a block for itself that is left to the messages' algorithm.
    #[inline(always)]
    fn is_own_long(&self) -> bool {
        self.plan.pattern != Pattern::Neighbors && self.expected(self.rank) > self.sieve.longest
    }

    #[inline(always)]
    fn copy_own(&self) -> Result<()> {
        match self.plan.pattern == Pattern::Neighbors || self.is_own_long() {
            true => Ok(()),
            false => self.plan.copy_own(self.rank),
        }
    }

    /// The sieve after all incoming blocks, and whether any is long.
    #[inline(always)]
    fn sift_incoming(&self) -> (Sieve, bool) {
        let (mut sieve, mut has_long) = (self.sieve, false);
        for (index, peer) in self.incoming.clone() {
            has_long |= sieve.pass(peer, self.expected(index)).is_none();
        }
        (sieve, has_long)
    }
}

#[expect(clippy::manual_async_fn, reason = "it would keep its arguments twice")]
#[inline(always)]
pub(super) fn run<'a>(
    call: &mut Call<'_>,
    team: &'a Team<'a>,
    plan: &'a Exchange<'a>,
) -> impl Future<Output = Result<()>> {
    async move {
        let (step, rank, size) = (call.next_step(), call.rank, call.size);
        let (outgoing, incoming, readers) = edges(call, plan.pattern, team.comm.topology());
        let sieve = Sieve::new(plan.pattern, rank, size);
        let lists = Lists {
            plan,
            rank,
            sieve,
            outgoing,
            incoming,
        };
        // A mistake is this rank's alone, and leaves the slots in step.
        let mut mistake = None;
        if plan.pattern == Pattern::AllGather {
            mistake = lists.copy_own().err();
        }
        let (count, bytes, sends_long) = lists.measure();
        if readers.count != 0 {
            let room = call.open(step, blocks_start(count) + bytes).await?;
            lists.write(call, room, count);
            call.post(step, readers);
        }
        if plan.pattern != Pattern::AllGather {
            mistake = lists.copy_own().err();
        }

        let ((sifted, receives_long), mut messages) = (lists.sift_incoming(), None);
        if sends_long || receives_long || lists.is_own_long() {
            let mut long = long_blocks(team, plan, sieve);
            match poll_fn(|context| Poll::Ready(long.as_mut().poll(context))).await {
                Poll::Ready(outcome) => mistake = mistake.or(outcome.err()),
                Poll::Pending => messages = Some(long),
            }
        }

        let mut sieve = sieve;
        for (index, peer) in lists.incoming.clone() {
            let expected = lists.expected(index);
            let earlier = sieve.pass(peer, expected);
            if expected == 0 || peer == rank {
                continue;
            }
            let post = call.read_all(step, peer).await?;
            // Where this rank expects a message, the post must have no block to spare.
            let found = find(post, rank, earlier.unwrap_or(sifted.passed(peer)));
            match found.ok_or(ht_core::Error::Corrupt { peer })? {
                Some(bytes) if bytes.len() == expected => {
                    plan.incoming(index).inspect(|block| block.unpack(0, bytes));
                }
                None if earlier.is_none() => {}
                sent => _ = mistake.get_or_insert(wrong_length(sent, expected, peer)),
            }
        }
        call.finish(step, call.others().iter(size));
        call.end();
        match (mistake, messages) {
            (Some(mistake), _) => Err(mistake),
            (None, Some(messages)) => messages.await,
            (None, None) => Ok(()),
        }
    }
}

/// `posted` is `None` if the block was too long for a post.
#[cold]
fn wrong_length(posted: Option<Bytes<'_>>, expected: usize, peer: usize) -> Error {
    let cause = "a rank sent more than this rank's count asks for: bytes asked for";
    let too_long = Error::argument(ErrorClass::Truncate, cause, expected).with_peer(peer);
    (posted.and_then(|bytes| check_length(bytes.len(), expected, peer).err())).unwrap_or(too_long)
}

#[inline(always)]
fn blocks_start(count: usize) -> usize {
    ((1 + count) * ENTRY).next_multiple_of(8)
}

#[inline(always)]
fn write_entry(post: BytesMut<'_>, index: usize, entry: Entry) {
    let room = post.part(index * ENTRY, ENTRY);
    // A constant length needs no call.
    if room.len() == ENTRY {
        room.copy_from(Bytes::of(&entry));
    }
}

#[inline(always)]
fn read_entry(post: Bytes<'_>, index: usize) -> [usize; 2] {
    let mut entry: Entry = [0; 2];
    let bytes = post.part(index * ENTRY, ENTRY);
    if bytes.len() == ENTRY {
        BytesMut::of(&mut entry).copy_from(bytes);
    }
    entry.map(usize::from)
}

/// The block for `rank` that comes after so many `earlier` ones. `None` if the list is invalid.
#[inline(always)]
fn find(post: Bytes<'_>, rank: usize, mut earlier: usize) -> Option<Option<Bytes<'_>>> {
    let [count, _] = read_entry(post, 0);
    let mut at = Some(blocks_start(count)).filter(|&start| start <= post.len())?;
    for index in 1..=count {
        let [to, len] = read_entry(post, index);
        (len <= post.len() - at).then_some(())?;
        if to == rank || to == EVERYONE {
            let Some(fewer) = earlier.checked_sub(1) else {
                return Some(Some(post.part(at, len)));
            };
            earlier = fewer;
        }
        at += len;
    }
    Some(None)
}

/// Carries out what posts leave of `plan`.
fn long_blocks<'a>(team: &'a Team<'a>, plan: &'a Exchange<'a>, sieve: Sieve) -> Messages<'a> {
    Box::pin(async move {
        let (store, comm) = (team.engine.store(), team.comm);
        let neighbors = comm
            .topology()
            .filter(|_| plan.pattern == Pattern::Neighbors);
        // For each block, whether it is left.
        let left = |blocks: &'a Blocks<'a>, peers: Option<&'a [Option<u16>]>| {
            let mut sieve = sieve;
            (0..peers.map_or(comm.size(), <[_]>::len)).map(move |index| {
                let peer = peers.map_or(Some(index), |peers| peers[index].map(usize::from));
                let is_left = |peer| sieve.pass(peer, blocks.len_of(index)).is_none();
                (index, peer.is_some_and(is_left))
            })
        };
        let is_own_left = |all: &BlocksMut<'_>| all.len_of(comm.rank()) > sieve.longest;
        let own = (neighbors.is_none()).then(|| plan.receive.as_ref().is_some_and(is_own_left));
        let send = plan.send.as_ref().map(|all| {
            let block = |(index, is_left)| match own.filter(|_| index == comm.rank()) {
                Some(true) => Ok(all.get(index)),
                None if is_left => Ok(all.get(index)),
                _ => Ok(Buffer::EMPTY),
            };
            Blocks::listed(
                store,
                left(all, neighbors.map(Topology::destinations)).map(block),
            )
        });
        let receive = plan.receive.as_ref().map(|all| {
            let block = |(index, is_left)| {
                Ok(if is_left {
                    all.get(index)
                } else {
                    BufferMut::EMPTY
                })
            };
            BlocksMut::listed(
                store,
                left(all, neighbors.map(Topology::sources)).map(block),
            )
        });
        let rest = Exchange::new(plan.pattern, send.transpose()?, receive.transpose()?);
        match neighbors {
            Some(_) => between_neighbors(team, &rest).await,
            None => rest.by_messages(team).await,
        }
    })
}
