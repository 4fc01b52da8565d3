//! Tells a file that jobs use as a region from one that holds somebody's data.

use std::io::{self, Read};

use ht_core::{LINE, MAX_RANKS, Region};

/// Goes into the region's header line, which no rank uses.
const MARK: [u32; 2] = [u32::from_le_bytes(*b"HT r"), u32::from_le_bytes(*b"egn\n")];

/// What a file holds, going by its first line that is not all zeroes.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content {
    Zeroes,
    Region,
    Data,
}

impl Content {
    pub fn of(file: impl Read) -> io::Result<Self> {
        let (mut file, mut block) = (file.take(0), Vec::new());
        loop {
            block.clear();
            file.set_limit(1024 * LINE as u64);
            if file.read_to_end(&mut block)? == 0 {
                return Ok(Self::Zeroes);
            }
            let is_used = |line: &&[u8]| **line != [0; LINE][..line.len()];
            if let Some(line) = block.chunks(LINE).find(is_used) {
                let (words, _) = line.as_chunks();
                let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
                return Ok(match words.starts_with(&MARK) || is_hello(&words) {
                    true => Self::Region,
                    false => Self::Data,
                });
            }
        }
    }
}

/// A rank writes its hello lines first, and they come first. So a file that lacks the mark, because
/// a node came up in it before any launcher, is known by them.
fn is_hello(words: &[u32]) -> bool {
    if words.len() != LINE / 4 || [5, 6, 7, 9].iter().any(|&unused| words[unused] != 0) {
        return false;
    }
    let (versions, ranks, ring_slots) = (words[2], words[8], words[10]);
    let (oldest, newest) = (versions & 0xffff, versions >> 16);
    (1..=newest).contains(&oldest)
        && (2..=MAX_RANKS).contains(&(ranks as usize))
        && ring_slots.is_power_of_two()
}

pub(super) fn mark(region: Region<'_>) {
    for (offset, word) in (0..region.size()).step_by(4).zip(MARK) {
        region.store(offset, word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(zeroes: usize, rest: &[u8]) -> Content {
        Content::of(io::repeat(0).take(zeroes as u64).chain(rest)).unwrap()
    }

    #[test]
    fn the_first_line_that_is_not_blank_decides() {
        let hello: [u32; 16] = [7, 0, 0x1_0001, 0, 512, 0, 0, 0, 2, 0, 4, 256, 2, 16, 0, 0];
        let hello = hello.map(u32::to_le_bytes).concat();
        for zeroes in [0, LINE, 5000 * LINE] {
            assert_eq!(content(zeroes + 3, b""), Content::Zeroes);
            assert_eq!(content(zeroes, b"\x01"), Content::Data);
            assert_eq!(content(zeroes, &hello), Content::Region);
            assert_eq!(content(zeroes + 4, &hello), Content::Data);
            let after_data = [&[1; LINE], &hello[..]].concat();
            assert_eq!(content(zeroes, &after_data), Content::Data);
        }
    }
}
