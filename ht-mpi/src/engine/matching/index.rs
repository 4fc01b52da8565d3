//! Hash tables over the queues, which catch up with a queue only when it is searched.
//!
//! A posted receive is filed under its own key, and a message looks for each pattern of wildcards
//! that is in use. Unexpected messages have a table for each pattern, in which they are filed under the
//! key of the receive that would match them. So any search is for exact keys, in chains that keep
//! the order of their queue.

use ht_core::Store;
use ht_core::internal::{Full, List};

use super::{Key, Node, Nodes, Place, Queue};

/// The table of posted receives comes after those of unexpected messages. As a pattern it widens nothing.
const POSTED: usize = Key::PATTERNS;
const NOWHERE: Place = Place::MAX;

/// A bit for each table.
pub(super) type Tables = u8;

/// Keeps each node within one cache line.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Alignment;

pub(super) struct Index([Table; POSTED + 1]);

struct Table {
    /// By place.
    entries: List<Entry>,
    /// A power of two of them.
    chains: List<Links>,
    /// A bit for each pattern that has been filed.
    patterns: u8,
    filed: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    links: Links,
    order: u64,
}

/// An entry's neighbours, or a chain's last and first entries.
#[derive(Clone, Copy)]
struct Links {
    previous: Place,
    next: Place,
}

const UNLINKED: Links = Links {
    previous: NOWHERE,
    next: NOWHERE,
};

impl Index {
    pub fn new(store: Store) -> Self {
        Self(core::array::from_fn(|_| Table {
            entries: List::new(store),
            chains: List::new(store),
            patterns: 0,
            filed: 0,
        }))
    }

    /// The oldest of the `length` entries of `queue` that goes with `key`.
    #[inline]
    pub fn find(
        &mut self,
        nodes: &mut Nodes,
        (queue, length): (Queue, u32),
        key: Key,
    ) -> Result<Option<Place>, Full> {
        let number = match queue {
            Queue::Posted => POSTED,
            Queue::Unexpected => key.pattern(),
        };
        let table = &mut self.0[number];
        let last = nodes.at(queue as Place).previous;
        if nodes.at(last).indexed & 1 << number == 0 {
            table.catch_up(nodes, (queue, length), number)?;
        }
        if queue == Queue::Unexpected {
            return Ok(table.find(nodes, number, key));
        }
        let patterns = (0..Key::PATTERNS).filter(|pattern| table.patterns & 1 << pattern != 0);
        let found = patterns.filter_map(|pattern| table.find(nodes, POSTED, key.widen(pattern)));
        Ok(found.min_by_key(|&place| table.entries[place as usize].order))
    }

    #[inline(always)]
    pub fn remove(&mut self, place: Place, node: &mut Node) {
        if node.indexed != 0 {
            self.unlink(place, node);
        }
    }

    #[inline(never)]
    fn unlink(&mut self, place: Place, node: &mut Node) {
        while node.indexed != 0 {
            let number = node.indexed.trailing_zeros() as usize;
            node.indexed &= node.indexed - 1;
            self.0[number].unlink(place, node.key.widen(number));
        }
    }
}

impl Table {
    /// Files the entries that have joined the queue since, or all again in more chains.
    #[inline(never)]
    fn catch_up(
        &mut self,
        nodes: &mut Nodes,
        (queue, length): (Queue, u32),
        number: usize,
    ) -> Result<(), Full> {
        let (end, bit) = (queue as Place, 1 << number);
        let blank = Entry {
            links: UNLINKED,
            order: 0,
        };
        let missing = nodes.0.len() - self.entries.len();
        self.entries.extend(core::iter::repeat_n(blank, missing))?;
        let mut place = nodes.at(end).previous;
        if length as usize > self.chains.len() {
            let chains = (length as usize).next_power_of_two();
            self.chains = List::filled(self.chains.store(), chains, UNLINKED)?;
            place = end;
        }
        while place != end && nodes.at(place).indexed & bit == 0 {
            place = nodes.at(place).previous;
        }
        place = nodes.at(place).next;
        while place != end {
            let node = nodes.at(place);
            node.indexed |= bit;
            self.link(place, node.key.widen(number));
            place = node.next;
        }
        Ok(())
    }

    #[inline]
    fn chain(&self, key: Key) -> usize {
        key.hash() & self.chains.len().wrapping_sub(1)
    }

    #[inline]
    fn find(&self, nodes: &Nodes, number: usize, key: Key) -> Option<Place> {
        let mut place = self.chains.get(self.chain(key))?.next;
        while nodes.0.get(place as usize)?.key.widen(number) != key {
            place = self.entries[place as usize].links.next;
        }
        Some(place)
    }

    /// The links of an entry, or with none the ends of `chain`.
    #[inline]
    fn links(&mut self, chain: usize, place: Place) -> &mut Links {
        match self.entries.get_mut(place as usize) {
            Some(entry) => &mut entry.links,
            None => &mut self.chains[chain],
        }
    }

    #[inline]
    fn link(&mut self, place: Place, key: Key) {
        let chain = self.chain(key);
        let previous = core::mem::replace(&mut self.chains[chain].previous, place);
        self.links(chain, previous).next = place;
        let (next, order) = (NOWHERE, self.filed);
        let links = Links { previous, next };
        self.entries[place as usize] = Entry { links, order };
        self.filed += 1;
        self.patterns |= 1 << key.pattern();
    }

    #[inline]
    fn unlink(&mut self, place: Place, key: Key) {
        let (chain, Links { previous, next }) =
            (self.chain(key), self.entries[place as usize].links);
        self.links(chain, previous).next = next;
        self.links(chain, next).previous = previous;
    }
}

#[cfg(test)]
impl Index {
    /// The fewest chains that any table has.
    pub fn fewest_chains(&self) -> usize {
        let chains = self.0.iter().map(|table| table.chains.len());
        chains.min().unwrap_or(0)
    }
}
