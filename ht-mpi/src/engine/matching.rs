//! Pairs messages with receives in the order that the standard asks (MPI 5.0, section 3.5).
//!
//! A receive has one of four patterns: source and tag are each given or not. A posted receive is
//! filed under its own pattern, and a held message under all four that would match it. So any
//! search looks up exact keys, in chains that keep their order. A table is a single chain until
//! it is deep, and hashed from then on.

use ht_core::Result;
use ht_core::internal::{Envelope, Id, Matcher};
use ht_core::internal::{List, Store};

use crate::comm::Context;

#[cfg(test)]
mod tests;

const ANY: u32 = u32::MAX;
const PATTERNS: usize = 4;
/// The table of posted receives comes after the four of held messages.
const POSTED: usize = PATTERNS;
/// The mean length of a chain at which a table grows.
const DEEP: usize = 8;
/// Up to this many, entries mostly match in order, and hashing costs more than it saves.
const SHALLOW: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    context: [u32; 2],
    tag: u32,
    peer: u32,
}

impl Key {
    #[inline]
    pub fn new(peer: Option<usize>, context: Context, tag: Option<u32>) -> Self {
        let Envelope([low, high, tag]) = envelope(context, tag.unwrap_or(ANY));
        Self {
            context: [low, high],
            tag,
            peer: peer.map_or(ANY, |peer| peer as u32),
        }
    }

    #[inline]
    fn of_message(peer: usize, &Envelope([low, high, tag]): &Envelope) -> Self {
        Self {
            context: [low, high],
            tag,
            peer: peer as u32,
        }
    }

    #[inline]
    fn pattern(self) -> usize {
        usize::from(self.peer == ANY) | usize::from(self.tag == ANY) << 1
    }

    /// The key of a receive with `pattern` that matches this message. `POSTED` changes nothing.
    #[inline]
    fn widen(self, pattern: usize) -> Self {
        let any_if = |bit: usize, value| if pattern & bit == 0 { value } else { ANY };
        Self {
            peer: any_if(1, self.peer),
            tag: any_if(2, self.tag),
            ..self
        }
    }

    #[inline]
    fn hash(self) -> usize {
        // The products do not wait for each other.
        let hash = self.context[0].wrapping_mul(0x85eb_ca6b)
            ^ self.context[1].wrapping_mul(0xc2b2_ae35)
            ^ self.peer.wrapping_mul(0x27d4_eb2f)
            ^ self.tag.wrapping_mul(0x9e37_79b1);
        (hash ^ hash >> 15) as usize
    }
}

#[inline]
pub(super) fn envelope(context: Context, tag: u32) -> Envelope {
    Envelope([context.bits() as u32, (context.bits() >> 32) as u32, tag])
}

#[inline]
pub(super) fn tag_of(envelope: Envelope) -> u32 {
    envelope.0[2]
}

/// A node's neighbours, or a chain's last and first nodes.
#[derive(Clone, Copy)]
struct Links {
    previous: Id,
    next: Id,
}

const UNLINKED: Links = Links {
    previous: Id::NONE,
    next: Id::NONE,
};

#[derive(Clone, Copy)]
struct Node {
    key: Key,
    role: Role,
    /// A posted receive uses only the first.
    links: [Links; PATTERNS],
}

#[derive(Clone, Copy)]
enum Role {
    Absent,
    Posted { order: u64 },
    Held,
}

pub(super) struct Matching {
    /// By id.
    nodes: List<Node>,
    /// The five tables while they are single chains, and their buckets, in turn, once hashed.
    chains: [Links; PATTERNS + 1],
    buckets: List<Links>,
    /// Buckets in each table, less one.
    mask: usize,
    filed: usize,
    posted: usize,
    wildcards: usize,
    next_order: u64,
}

impl Matching {
    pub const fn new(store: Store) -> Self {
        Self {
            nodes: List::new(store),
            chains: [UNLINKED; PATTERNS + 1],
            buckets: List::new(store),
            mask: 0,
            filed: 0,
            posted: 0,
            wildcards: 0,
            next_order: 0,
        }
    }

    /// Files a receive, after all that are there.
    #[inline]
    pub fn post(&mut self, id: Id, key: Key) -> Result<()> {
        self.file(
            id,
            key,
            Role::Posted {
                order: self.next_order,
            },
        )?;
        self.next_order += 1;
        self.posted += 1;
        self.wildcards += usize::from(key.pattern() != 0);
        self.link(POSTED, id);
        Ok(())
    }

    /// How many receives wait for a message.
    #[inline]
    pub fn posted(&self) -> usize {
        self.posted
    }

    /// The oldest held message that a receive with `key` matches.
    #[inline]
    pub fn find_held(&self, key: Key) -> Option<Id> {
        self.find(key.pattern(), key)
    }

    /// The source, context and tag that a posted receive waits for.
    pub fn wanted_by(&self, id: Id) -> Option<(Context, Option<u32>)> {
        let Node {
            key,
            role: Role::Posted { .. },
            ..
        } = *self.nodes.get(id.0 as usize)?
        else {
            return None;
        };
        let context =
            Context::from_bits(u64::from(key.context[1]) << 32 | u64::from(key.context[0]));
        Some((context, (key.tag != ANY).then_some(key.tag)))
    }

    #[inline]
    fn file(&mut self, id: Id, key: Key, role: Role) -> Result<()> {
        if self.nodes.len() <= id.0 as usize || self.is_crowded() {
            self.grow(id)?;
        }
        let node = self.node_mut(id);
        (node.key, node.role) = (key, role);
        self.filed += 1;
        Ok(())
    }

    #[inline]
    fn is_crowded(&self) -> bool {
        self.filed > SHALLOW && self.filed > DEEP * (self.mask + 1)
    }

    #[cold]
    fn grow(&mut self, id: Id) -> Result<()> {
        while self.nodes.len() <= id.0 as usize {
            self.nodes.push(Node {
                key: Key::new(None, Context::WORLD, None),
                role: Role::Absent,
                links: [UNLINKED; PATTERNS],
            })?;
        }
        // Without room for more buckets the chains just get longer.
        if self.is_crowded()
            && let Ok(buckets) = List::filled(
                self.nodes.store(),
                (PATTERNS + 1) * DEEP * (self.mask + 1),
                UNLINKED,
            )
        {
            let old = core::mem::replace(&mut self.buckets, buckets);
            let chains = self.chains;
            self.mask = DEEP * (self.mask + 1) - 1;
            for (index, chain) in if old.is_empty() { &chains[..] } else { &old }
                .iter()
                .enumerate()
            {
                let (table, mut id) = (index % (PATTERNS + 1), chain.next);
                while id != Id::NONE {
                    let next = self.node_mut(id).links[table % PATTERNS].next;
                    self.link(table, id);
                    id = next;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn bucket(&self, table: usize, key: Key) -> usize {
        if self.mask == 0 {
            usize::MAX
        } else {
            (key.hash() & self.mask) * (PATTERNS + 1) + table
        }
    }

    #[inline]
    fn find(&self, table: usize, key: Key) -> Option<Id> {
        let mut id = self
            .buckets
            .get(self.bucket(table, key))
            .unwrap_or(&self.chains[table])
            .next;
        loop {
            let node = self.nodes.get(id.0 as usize)?;
            if node.key.widen(table) == key {
                return Some(id);
            }
            id = node.links[table % PATTERNS].next;
        }
    }

    #[inline]
    fn node_mut(&mut self, id: Id) -> &mut Node {
        self.nodes
            .get_mut(id.0 as usize)
            .unwrap_or_else(|| panic!("no such node"))
    }

    /// The links of node `id`, or with no id the ends of the chain in `bucket`.
    #[inline]
    fn links(&mut self, table: usize, bucket: usize, id: Id) -> &mut Links {
        match self.nodes.get_mut(id.0 as usize) {
            Some(node) => &mut node.links[table % PATTERNS],
            None => self
                .buckets
                .get_mut(bucket)
                .unwrap_or(&mut self.chains[table]),
        }
    }

    #[inline]
    fn link(&mut self, table: usize, id: Id) {
        let key = self.node_mut(id).key.widen(table);
        let bucket = self.bucket(table, key);
        let last = core::mem::replace(&mut self.links(table, bucket, Id::NONE).previous, id);
        self.links(table, bucket, last).next = id;
        *self.links(table, bucket, id) = Links {
            previous: last,
            next: Id::NONE,
        };
    }

    #[cfg_attr(feature = "host", inline(always))]
    fn unlink(&mut self, table: usize, id: Id) {
        let node = self.node_mut(id);
        let (key, Links { previous, next }) = (node.key.widen(table), node.links[table % PATTERNS]);
        let bucket = self.bucket(table, key);
        self.links(table, bucket, previous).next = next;
        self.links(table, bucket, next).previous = previous;
    }

    #[inline(never)]
    fn find_with_wildcards(&self, key: Key) -> Option<Id> {
        let order = |id: &Id| match self.nodes.get(id.0 as usize) {
            Some(Node {
                role: Role::Posted { order },
                ..
            }) => *order,
            _ => u64::MAX,
        };
        (0..PATTERNS)
            .filter_map(|pattern| self.find(POSTED, key.widen(pattern)))
            .min_by_key(order)
    }

    #[inline(never)]
    fn unlink_held(&mut self, id: Id) {
        (0..PATTERNS).for_each(|table| self.unlink(table, id));
    }
}

impl Matcher for Matching {
    #[cfg_attr(feature = "host", inline(always))]
    fn find_receive(&self, peer: usize, envelope: &Envelope) -> Option<Id> {
        let key = Key::of_message(peer, envelope);
        if self.wildcards == 0 {
            self.find(POSTED, key)
        } else {
            self.find_with_wildcards(key)
        }
    }

    fn hold(&mut self, message: Id, peer: usize, envelope: &Envelope) -> Result<()> {
        self.file(message, Key::of_message(peer, envelope), Role::Held)?;
        (0..PATTERNS).for_each(|table| self.link(table, message));
        Ok(())
    }

    #[cfg_attr(feature = "host", inline(always))]
    fn forget(&mut self, id: Id) {
        let Some(node) = self.nodes.get_mut(id.0 as usize) else {
            return;
        };
        match core::mem::replace(&mut node.role, Role::Absent) {
            Role::Absent => return,
            Role::Posted { .. } => {
                self.wildcards -= usize::from(node.key.pattern() != 0);
                self.posted -= 1;
                self.unlink(POSTED, id);
            }
            Role::Held => self.unlink_held(id),
        }
        self.filed -= 1;
    }
}
