//! Pairs messages with receives in the order that the standard asks (MPI 5.0, section 3.5).
//!
//! Posted receives and unexpected messages each wait in one queue, oldest first. Mostly the first entry
//! is the match. A short queue is searched from there, and a long one through an `index`.

#[cfg_attr(not(feature = "shm"), path = "matching/no_index.rs")]
mod index;
mod key;
#[cfg(test)]
mod tests;

pub(super) use key::{Key, context_of, envelope, tag_of};

use ht_core::Store;
use ht_core::internal::{Envelope, Full, Id, List, Matcher};

use crate::group::Context;

/// Up to this many entries, searching them all costs less than hashing.
const SHALLOW: u32 = 24;

/// Each queue is a ring of nodes, through an extra one whose place is the queue's number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Posted,
    Unexpected,
}

/// A node's number: its id, after the queues' own.
type Place = u32;
const FIRST_PLACE: Place = 2;

#[derive(Clone, Copy)]
struct Node {
    key: Key,
    previous: Place,
    next: Place,
    queue: Option<Queue>,
    /// A bit for each of the index's tables that has it.
    indexed: index::Tables,
    _aligned: [index::Alignment; 0],
}

struct Nodes(List<Node>);

impl Nodes {
    #[inline(always)]
    fn at(&mut self, place: Place) -> &mut Node {
        (self.0.get_mut(place as usize)).unwrap_or_else(|| no_such_node())
    }
}

#[cold]
fn no_such_node() -> ! {
    panic!("no such node")
}

pub(super) struct Matching {
    nodes: Nodes,
    lengths: [u32; 2],
    index: index::Index,
}

impl Matching {
    pub fn new(store: Store) -> Self {
        Self {
            nodes: Nodes(List::new(store)),
            lengths: [0; 2],
            index: index::Index::new(store),
        }
    }

    /// Files a receive, after all that are there.
    #[inline]
    pub fn post(&mut self, id: Id, key: Key) -> Result<(), Full> {
        self.make_node(id)?;
        self.append(Queue::Posted, id, key);
        Ok(())
    }

    /// Like [`post`](Self::post), if that needs no memory and no unexpected message can match.
    #[inline(always)]
    pub fn try_post(&mut self, id: Id, key: Key) -> Option<()> {
        let is_simple = self.lengths[Queue::Unexpected as usize] == 0 && self.has_node(id);
        is_simple.then(|| self.append(Queue::Posted, id, key))
    }

    /// How many receives wait for a message.
    #[inline]
    pub fn posted(&self) -> usize {
        self.lengths[Queue::Posted as usize] as usize
    }

    /// The oldest unexpected message that a receive with `key` matches.
    #[cfg_attr(feature = "inlining", inline(always))]
    pub fn find_unexpected(&mut self, key: Key) -> Option<Id> {
        self.find(Queue::Unexpected, key)
    }

    /// The context and tag that a posted receive waits for.
    pub fn wanted_by(&self, id: Id) -> Option<(Context, Option<u32>)> {
        let node = self.nodes.0.get(place_of(id) as usize)?;
        (node.queue == Some(Queue::Posted)).then(|| (node.key.context(), node.key.tag()))
    }

    #[inline(always)]
    fn has_node(&self, id: Id) -> bool {
        (place_of(id) as usize) < self.nodes.0.len()
    }

    #[inline]
    fn make_node(&mut self, id: Id) -> Result<(), Full> {
        if self.has_node(id) {
            Ok(())
        } else {
            self.grow(id)
        }
    }

    #[cold]
    fn grow(&mut self, id: Id) -> Result<(), Full> {
        while !self.has_node(id) {
            let place = self.nodes.0.len() as Place;
            self.nodes.0.push(Node {
                key: Key::new(None, Context::WORLD, None),
                previous: place,
                next: place,
                queue: None,
                indexed: Default::default(),
                _aligned: [],
            })?;
        }
        Ok(())
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    fn append(&mut self, queue: Queue, id: Id, key: Key) {
        let (place, end) = (place_of(id), queue as Place);
        let last = core::mem::replace(&mut self.nodes.at(end).previous, place);
        self.nodes.at(last).next = place;
        let node = self.nodes.at(place);
        (node.key, node.previous, node.next, node.queue) = (key, last, end, Some(queue));
        self.lengths[queue as usize] += 1;
    }

    /// The oldest entry of `queue` that goes with `key`, which is of the other kind.
    #[cfg_attr(feature = "inlining", inline(always))]
    fn find(&mut self, queue: Queue, key: Key) -> Option<Id> {
        if self.lengths[queue as usize] == 0 {
            return None;
        }
        let first = self.nodes.at(queue as Place).next;
        let place = match super::HAS_FAST_PATHS && pairs(queue, &self.nodes.at(first).key, &key) {
            true => first,
            false => self.search(queue, key)?,
        };
        Some(Id(place - FIRST_PLACE))
    }

    #[cfg_attr(feature = "inlining", inline(never))]
    fn search(&mut self, queue: Queue, key: Key) -> Option<Place> {
        // Without room for an index, the search is only slower.
        if let length @ SHALLOW.. = self.lengths[queue as usize]
            && let Ok(found) = self.index.find(&mut self.nodes, (queue, length), key)
        {
            return found;
        }
        let mut place = self.nodes.at(queue as Place).next;
        while place != queue as Place {
            let node = self.nodes.at(place);
            if pairs(queue, &node.key, &key) {
                return Some(place);
            }
            place = node.next;
        }
        None
    }
}

#[inline(always)]
fn place_of(id: Id) -> Place {
    // No id at all leads to a queue's own node, which is in none.
    id.0.wrapping_add(FIRST_PLACE)
}

/// Whether an `entry` of `queue` goes with `other`.
#[inline(always)]
fn pairs(queue: Queue, entry: &Key, other: &Key) -> bool {
    let (wanted, message) = match queue {
        Queue::Posted => (entry, other),
        Queue::Unexpected => (other, entry),
    };
    wanted.accepts(*message)
}

impl Matcher for Matching {
    #[cfg_attr(feature = "inlining", inline(always))]
    fn find_receive(&mut self, peer: usize, envelope: &Envelope) -> Option<Id> {
        self.find(Queue::Posted, Key::of_message(peer, envelope))
    }

    fn keep_unexpected(
        &mut self,
        message: Id,
        peer: usize,
        envelope: &Envelope,
    ) -> Result<(), Full> {
        self.make_node(message)?;
        self.append(Queue::Unexpected, message, Key::of_message(peer, envelope));
        Ok(())
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    fn forget(&mut self, id: Id) {
        let Some(node) = self.nodes.0.get_mut(place_of(id) as usize) else {
            return;
        };
        let Some(queue) = node.queue.take() else {
            return;
        };
        let Node { previous, next, .. } = *node;
        self.index.remove(place_of(id), node);
        self.nodes.at(previous).next = next;
        self.nodes.at(next).previous = previous;
        self.lengths[queue as usize] -= 1;
    }
}
