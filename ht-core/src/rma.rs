//! The request by which a rank has a put, get or atomic carried out by the owner of the memory.
//!
//! ```text
//! state | operation | run count | first run | packed data ...        ... third run | second run
//! ```
//! A run is a length and a 64-bit address in the owner. A small request is one cache line. The
//! state word belongs to whatever carries the request: a window's outbox, or a frame.

use crate::Region;

const OPERATION: usize = 4;
const RUN_COUNT: usize = 8;
const FIRST_RUN: usize = 12;
const RUN: usize = 12;
const DATA: usize = FIRST_RUN + RUN;

/// What is to be done with the runs: a byte for the kind, and for an atomic two more bytes, whose
/// meaning is the caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation(u32);

/// The kinds of atomic [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicKind {
    /// Combine the data with the owner's memory.
    Accumulate = 3,
    /// The same, and answer with the old values.
    FetchAndAccumulate = 4,
    /// The data is a new value and then the expected one. Answer with the old value.
    CompareAndSwap = 5,
}

impl Operation {
    /// Only say whether peers may access the runs.
    pub const CHECK: Self = Self(0);
    /// Store the data in the runs.
    pub const PUT: Self = Self(1);
    /// Answer with what the runs hold.
    pub const GET: Self = Self(2);

    /// An atomic, with the codes of its operator and of its elements' type.
    #[inline]
    pub const fn atomic(kind: AtomicKind, operator: u8, element: u8) -> Self {
        Self(u32::from_le_bytes([kind as u8, operator, element, 0]))
    }

    /// What [`atomic`](Self::atomic) was given, if this is an atomic.
    #[inline]
    pub const fn as_atomic(self) -> Option<(AtomicKind, u8, u8)> {
        let [kind, operator, element, _] = self.0.to_le_bytes();
        let kind = match kind {
            3 => AtomicKind::Accumulate,
            4 => AtomicKind::FetchAndAccumulate,
            5 => AtomicKind::CompareAndSwap,
            _ => return None,
        };
        Some((kind, operator, element))
    }

    /// The bytes of data that go with a run of `length` bytes.
    #[inline]
    pub const fn data_length(self, length: usize) -> usize {
        match self {
            Self::CHECK => 0,
            _ if self.0 as u8 == AtomicKind::CompareAndSwap as u8 => length.saturating_mul(2),
            _ => length,
        }
    }

    /// The words between the state and the data, in a request for one run.
    #[inline(always)]
    pub const fn header(self, run: Run) -> [u32; 5] {
        let [length, low, high] = run.words();
        [self.0, 1, length, low, high]
    }
}

/// Contiguous bytes of the owner's memory. Only the owner can tell whether they are valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where they start in the owner's address space.
    pub address: u64,
    /// How many they are.
    pub length: usize,
}

impl Run {
    #[inline(always)]
    const fn words(self) -> [u32; 3] {
        let Self { address, length } = self;
        [length as u32, address as u32, (address >> 32) as u32]
    }
}

/// Why an owner did not carry out a request. The numbers are those of the state word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A run is not in memory that peers may access.
    OutOfRange = 1,
    /// The request is malformed, or the owner lacks the operation.
    NotUnderstood = 2,
}

/// The place of a request in shared memory. It does no cache upkeep.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    /// The memory that it lies in.
    pub region: Region<'r>,
    /// The offset of its state word.
    pub start: usize,
    /// The bytes that it may take, which are at least [`DATA`](Self::DATA).
    pub size: usize,
}

impl Request<'_> {
    /// Where the data starts.
    pub const DATA: usize = DATA;

    #[inline(always)]
    fn run_at(self, index: usize) -> usize {
        match index {
            0 => self.start + FIRST_RUN,
            _ => self.start + (self.size - index * RUN),
        }
    }

    /// Writes all but the state and the data, for one run.
    #[inline(always)]
    pub fn write_one(self, operation: Operation, run: Run) {
        (self.region).store_words(self.start + OPERATION, &operation.header(run));
    }

    /// Writes all but the state and the data, for as much as fits of `next` and then of `rest`.
    /// A run is cut only at a multiple of `unit`. Leaves in `next` the run that the following
    /// request starts with, and returns the length of the runs that have data.
    #[inline]
    pub fn write(
        self,
        operation: Operation,
        unit: usize,
        next: &mut Option<Run>,
        mut rest: impl FnMut() -> Option<Run>,
    ) -> usize {
        let (mut count, mut bytes) = (0, 0);
        while let Some(run) = *next
            && let Some(room) = (self.size - DATA).checked_sub(bytes + count * RUN)
            && room >= unit
        {
            let length = match operation {
                Operation::CHECK => run.length.min(1 << 30),
                _ if run.length <= room => run.length,
                _ => room - room.checked_rem(unit).unwrap_or(0),
            };
            (self.region).store_words(self.run_at(count), &Run { length, ..run }.words());
            count += 1;
            if operation != Operation::CHECK {
                bytes += length;
            }
            *next = match run.length - length {
                0 => rest(),
                left => Some(Run {
                    address: run.address.wrapping_add(length as u64),
                    length: left,
                }),
            };
        }
        (self.region).store_words(self.start + OPERATION, &[operation.0, count as u32]);
        bytes
    }

    /// How many of its last bytes hold runs.
    pub fn tail(self) -> usize {
        let count = self.region.load(self.start + RUN_COUNT) as usize;
        (count.saturating_sub(1).saturating_mul(RUN)).min(self.size - DATA)
    }

    /// What a peer asks for. Read it once: the peer can change it at any time.
    #[inline]
    pub fn operation(self) -> Operation {
        Operation(self.region.load(self.start + OPERATION))
    }

    /// Gives `each` a private copy of every run, and the position of the run's part of the data.
    /// That part, of [`Operation::data_length`] bytes, is checked to end within `room`.
    #[inline]
    pub fn for_each_run(
        self,
        operation: Operation,
        room: usize,
        mut each: impl FnMut(Run, usize) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let count = self.region.load(self.start + RUN_COUNT) as usize;
        if count > self.size / RUN {
            return Err(Refusal::NotUnderstood);
        }
        let mut position = 0;
        for index in 0..count {
            let mut words = [0; 3];
            self.region.load_words(self.run_at(index), &mut words);
            let address = u64::from(words[2]) << 32 | u64::from(words[1]);
            let length = words[0] as usize;
            if operation.data_length(length) > room - position {
                return Err(Refusal::NotUnderstood);
            }
            each(Run { address, length }, position)?;
            position += operation.data_length(length);
        }
        Ok(())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use core::ptr::NonNull;
    use std::{boxed::Box, vec::Vec};

    use super::*;

    #[allow(unsafe_code)]
    fn request(size: usize) -> Request<'static> {
        #[repr(align(64))]
        struct Memory(#[expect(dead_code)] [u8; 128]);
        let memory = NonNull::from_mut(Box::leak(Box::new(Memory([0; 128]))));
        // SAFETY: the memory is never freed, and no reference to it is left.
        let region = unsafe { Region::new(memory.cast(), size) };
        Request {
            region,
            start: 0,
            size,
        }
    }

    /// The address, length and position of each run that the owner finds.
    fn read(request: Request<'_>) -> Result<Vec<(u64, usize, usize)>, Refusal> {
        let mut runs = Vec::new();
        request.for_each_run(request.operation(), request.size - DATA, |run, position| {
            runs.push((run.address, run.length, position));
            Ok(())
        })?;
        Ok(runs)
    }

    #[test]
    fn runs_that_do_not_fit_are_cut_between_elements() {
        let (request, far) = (request(128), 1 << 40);
        let mut runs = [(8, 16), (far, 96)]
            .map(|(address, length)| Run { address, length })
            .into_iter();
        let mut next = runs.next();
        assert_eq!(
            request.write(Operation::PUT, 8, &mut next, || runs.next()),
            88
        );
        assert_eq!(read(request).unwrap(), [(8, 16, 0), (far, 72, 16)]);
        assert_eq!(
            request.write(Operation::PUT, 8, &mut next, || runs.next()),
            24
        );
        assert_eq!(read(request).unwrap(), [(far + 72, 24, 0)]);
        assert_eq!(next, None);
    }

    #[test]
    fn data_and_runs_beyond_the_request_are_refused() {
        let (request, swap) = (
            request(64),
            Operation::atomic(AtomicKind::CompareAndSwap, 0, 0),
        );
        for (operation, most) in [(Operation::GET, 40), (swap, 20)] {
            for length in [most, most + 1] {
                request.write_one(operation, Run { address: 0, length });
                assert_eq!(read(request).is_ok(), length == most);
            }
        }
        request.write_one(
            Operation::CHECK,
            Run {
                address: 0,
                length: 1 << 30,
            },
        );
        assert!(read(request).is_ok());
        request.region.store(RUN_COUNT, 6);
        assert_eq!(read(request), Err(Refusal::NotUnderstood));
    }
}
