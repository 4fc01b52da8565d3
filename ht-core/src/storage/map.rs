//! A hash map in storage, which remembers the order of its keys.

use super::{List, Result, Store};

/// Values by keys of bytes, oldest first. Each change and search takes constant time on average.
pub struct Map<K, V> {
    /// With a gap for each entry that was removed since the last compaction. The last is no gap.
    slots: List<Slot<K, V>>,
    /// The first slot of each hash chain. There are a power of two, and no fewer than slots.
    chains: List<usize>,
    len: usize,
    cursor: Cursor,
}

struct Slot<K, V> {
    entry: Option<(K, V)>,
    next: usize,
}

/// Where [`Map::nth`] last looked.
#[derive(Clone, Copy)]
struct Cursor {
    slot: usize,
    entries_before: usize,
}

const START: Cursor = Cursor {
    slot: 0,
    entries_before: 0,
};
const END_OF_CHAIN: usize = usize::MAX;

impl AsRef<[u8]> for List<u8> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<K: AsRef<[u8]>, V> Map<K, V> {
    /// An empty map, which has taken nothing yet.
    pub const fn new(store: Store) -> Self {
        Self {
            slots: List::new(store),
            chains: List::new(store),
            len: 0,
            cursor: START,
        }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The keys and values, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(K, V)> {
        self.slots.iter().filter_map(|slot| slot.entry.as_ref())
    }

    /// The value of `key`.
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        let (_, value) = self.slots[self.find(key)?].entry.as_ref()?;
        Some(value)
    }

    /// The value of `key`, to change.
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        let slot = self.find(key)?;
        self.slots[slot].entry.as_mut().map(|(_, value)| value)
    }

    /// Sets the value of `key`. A key that is there already keeps its place in the order.
    pub fn insert(&mut self, key: K, value: V) -> Result<()> {
        if let Some(old) = self.get_mut(key.as_ref()) {
            *old = value;
            return Ok(());
        }
        if self.slots.len() == self.chains.len() {
            let chains = (2 * self.chains.len()).max(1);
            self.chains = List::filled(self.chains.store(), chains, END_OF_CHAIN)?;
            self.compact();
        }
        let (entry, next) = (Some((key, value)), END_OF_CHAIN);
        self.slots.push(Slot { entry, next })?;
        self.link(self.slots.len() - 1);
        self.len += 1;
        Ok(())
    }

    /// Takes out the value of `key`.
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let (slot, chain) = (self.find(key)?, self.chain_of(key));
        let after = self.slots[slot].next;
        let mut link = &mut self.chains[chain];
        while *link != slot {
            let next = *link;
            link = &mut self.slots[next].next;
        }
        *link = after;
        let (_, value) = self.slots[slot].entry.take()?;
        self.len -= 1;
        while self.slots.last().is_some_and(|last| last.entry.is_none()) {
            self.slots.pop();
        }
        self.cursor.entries_before -= usize::from(slot < self.cursor.slot);
        self.cursor.slot = self.cursor.slot.min(self.slots.len());
        if self.slots.len() > 2 * self.len {
            self.chains.truncate((2 * self.len).next_power_of_two());
            self.compact();
        }
        Some(value)
    }

    /// The entry with `n` older ones. Among gaps it walks there from the last that was asked for.
    pub fn nth(&mut self, n: usize) -> Option<&(K, V)> {
        if n >= self.len || self.len == self.slots.len() {
            return self.slots.get(n).filter(|_| n < self.len)?.entry.as_ref();
        }
        let (slots, cursor) = (&self.slots, &mut self.cursor);
        let entries_at = |slot: usize| usize::from(slots[slot].entry.is_some());
        while cursor.entries_before > n {
            cursor.slot -= 1;
            cursor.entries_before -= entries_at(cursor.slot);
        }
        while cursor.entries_before < n || entries_at(cursor.slot) == 0 {
            cursor.entries_before += entries_at(cursor.slot);
            cursor.slot += 1;
        }
        slots[cursor.slot].entry.as_ref()
    }

    fn chain_of(&self, key: &[u8]) -> usize {
        // FNV-1a, whose high bits are the better mixed.
        let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x100_0193);
        let hash = key.iter().fold(0x811c_9dc5, mix);
        (hash ^ hash >> 16) as usize & self.chains.len().wrapping_sub(1)
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        let mut slot = *self.chains.get(self.chain_of(key))?;
        while self.slots.get(slot)?.entry.as_ref()?.0.as_ref() != key {
            slot = self.slots[slot].next;
        }
        Some(slot)
    }

    fn link(&mut self, slot: usize) {
        if let Some((key, _)) = &self.slots[slot].entry {
            let chain = self.chain_of(key.as_ref());
            self.slots[slot].next = core::mem::replace(&mut self.chains[chain], slot);
        }
    }

    /// Closes the gaps, and makes the chains anew.
    fn compact(&mut self) {
        self.chains.fill(END_OF_CHAIN);
        let mut kept = 0;
        for slot in 0..self.slots.len() {
            if self.slots[slot].entry.is_some() {
                self.slots.swap(kept, slot);
                self.link(kept);
                kept += 1;
            }
        }
        self.slots.truncate(kept);
        self.cursor = START;
    }
}

#[test]
fn a_map_agrees_with_a_list_searched_in_order() {
    static ARENA: super::Arena<{ 1 << 16 }> = super::Arena::new();
    let (mut map, mut model) = (Map::new(&ARENA), std::vec::Vec::new());
    let mut random = 1u32;
    for step in 0..4000 {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let [_, n, choice, key] = random.to_le_bytes();
        let (key, n) = ([key % 64], usize::from(n % 64));
        let place = model.iter().position(|(known, _)| *known == key);
        // It fills and empties in turn.
        if (choice < 230) == (step / 500 % 2 == 0) {
            map.insert(key, step).unwrap();
            match place {
                Some(place) => model[place].1 = step,
                None => model.push((key, step)),
            }
        } else {
            assert_eq!(map.remove(&key), place.map(|place| model.remove(place).1));
        }
        assert_eq!((map.len(), map.nth(n)), (model.len(), model.get(n)));
        assert!(map.iter().eq(&model));
        assert!(model.iter().all(|(key, value)| map.get(key) == Some(value)));
    }
}
