//! Stray writes, aimed at the lines that a rank has been writing.

use arbitrary::Arbitrary;
use ht_core::{LINE, Region};

/// What happens to one word.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Change {
    Set(u32),
    SetSmall(i8),
    SetByte(u8, u8),
    Add(i8),
    Flip(u8),
}

impl Change {
    pub fn of(self, word: u32) -> u32 {
        match self {
            Self::Set(value) => value,
            Self::SetSmall(value) => i32::from(value).cast_unsigned(),
            Self::SetByte(index, value) => {
                let mut bytes = word.to_le_bytes();
                bytes[usize::from(index % 4)] = value;
                u32::from_le_bytes(bytes)
            }
            Self::Add(value) => word.wrapping_add_signed(value.into()),
            Self::Flip(bit) => word ^ 1 << (bit % 32),
        }
    }

    pub fn apply(self, region: Region<'_>, offset: usize) {
        region.store(offset, self.of(region.load(offset)));
    }
}

/// A change to a word of a line on a [`Trail`].
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Damage {
    age: u8,
    word: u8,
    change: Change,
}

/// The lines that a rank has written. They are found by comparison, so no layout is assumed.
#[derive(Default)]
pub struct Trail(Vec<usize>);

impl Trail {
    /// Adds the lines that `action` changes.
    pub fn follow<T>(&mut self, region: Region<'_>, action: impl FnOnce() -> T) -> T {
        let copy = || {
            let mut words = vec![0; region.size() / 4];
            region.load_words(0, &mut words);
            words
        };
        let before = copy();
        let value = action();
        self.add_differences(0, &before, &copy());
        value
    }

    /// Halving keeps the comparisons few, and each costs much under a fuzzer.
    fn add_differences(&mut self, offset: usize, before: &[u32], after: &[u32]) {
        let half = size_of_val(before) / LINE / 2 * LINE;
        if before == after {
        } else if half == 0 {
            self.0.push(offset);
        } else {
            self.add_differences(offset, &before[..half / 4], &after[..half / 4]);
            self.add_differences(offset + half, &before[half / 4..], &after[half / 4..]);
        }
    }

    pub fn damage(&self, region: Region<'_>, Damage { age, word, change }: Damage) {
        if let Some(line) = self.0.iter().rev().cycle().nth(usize::from(age % 16)) {
            change.apply(region, line + 4 * usize::from(word) % LINE);
        }
    }
}
