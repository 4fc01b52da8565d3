//! One read or write: a typed buffer on one side, a range of a view on the other.

use core::ops::Range;
use core::slice;
use std::vec::Vec;

use super::disk::{Disk, Lock};
use super::representation::Amount;
use super::view::View;
use crate::datatype::Datatype;
use crate::{Error, ErrorClass, Result};

/// A typed buffer.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    /// Null for absolute addresses.
    pub base: *mut u8,
    /// How many elements.
    pub count: usize,
    /// Their type.
    pub datatype: &'a Datatype,
}

/// Which way data moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// A buffer with gaps is packed this much at a time.
const CHUNK: usize = 1 << 20;

/// A checked access that lacks only its offset.
pub(super) struct Access<'a> {
    view: &'a View,
    data: Data<'a>,
    direction: Direction,
    amount: Amount,
    /// How far it moves a file pointer.
    pub etypes: u64,
}

fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (bytes.try_reserve_exact(len))
        .map_err(|_| Error::argument(ErrorClass::NoMem, "a buffer for file data: bytes", len))?;
    bytes.resize(len, 0);
    Ok(bytes)
}

impl<'a> Access<'a> {
    pub fn new(view: &'a View, data: Data<'a>, direction: Direction) -> Result<Self> {
        let bytes = data.datatype.bytes(data.count)?;
        let amount = match view.representation.conversion {
            Some(conversion) => Amount::of(data.datatype, data.count, conversion, usize::MAX)?,
            None => Amount {
                scalars: 0,
                memory_bytes: bytes,
                file_bytes: bytes,
            },
        };
        Ok(Self {
            view,
            data,
            direction,
            etypes: view.etypes_in(amount.file_bytes)?,
            amount,
        })
    }

    /// Does it, as one step for other ranks if `atomic`. Gives the packed bytes of memory moved,
    /// which are fewer than asked only when a read meets the end of the file.
    ///
    /// # Safety
    /// The buffer is valid for the direction.
    pub unsafe fn run(&self, disk: &Disk, offset: u64, atomic: bool) -> Result<usize> {
        let Self {
            view,
            data,
            direction,
            ref amount,
            ..
        } = *self;
        if amount.file_bytes == 0 {
            return Ok(0);
        }
        let (positions, addresses) = view.locate(offset, amount.file_bytes)?;
        let _lock: Option<Lock> = atomic
            .then(|| disk.lock(addresses, direction == Direction::Write))
            .transpose()?;
        let runs = |part: Range<usize>| {
            view.runs(positions.start + part.start..positions.start + part.end)
        };
        let (
            Data {
                base,
                count,
                datatype,
            },
            len,
        ) = (data, amount.file_bytes);

        // SAFETY: the caller's promise. A contiguous buffer is `len` bytes from its first.
        unsafe {
            match (
                view.representation.conversion,
                datatype.contiguous(count),
                direction,
            ) {
                (None, Some(first), Direction::Read) => disk.read(
                    runs(0..len),
                    slice::from_raw_parts_mut(base.wrapping_offset(first), len),
                ),
                (None, Some(first), Direction::Write) => disk
                    .write(
                        runs(0..len),
                        slice::from_raw_parts(base.wrapping_offset(first), len),
                        atomic,
                    )
                    .map(|()| len),
                (None, None, _) => {
                    let mut stage = zeroed(len.min(CHUNK))?;
                    for done in (0..len).step_by(CHUNK) {
                        let stage = &mut stage[..CHUNK.min(len - done)];
                        let runs = runs(done..done + stage.len());
                        if direction == Direction::Write {
                            datatype.pack(base, count, done, stage.as_mut_ptr(), stage.len());
                            disk.write(runs, stage, atomic)?;
                            continue;
                        }
                        let got = disk.read(runs, stage)?;
                        datatype.unpack(base, count, done, stage.as_ptr(), got);
                        if got < stage.len() {
                            return Ok(done + got);
                        }
                    }
                    Ok(len)
                }
                (Some(conversion), _, Direction::Read) => {
                    let mut converted = zeroed(len)?;
                    let got = disk.read(runs(0..len), &mut converted)?;
                    let whole = Amount::of(datatype, count, conversion, got)?;
                    conversion.read(data, whole.scalars, &mut converted[..whole.file_bytes])?;
                    Ok(whole.memory_bytes)
                }
                (Some(conversion), _, Direction::Write) => {
                    let mut converted = zeroed(len)?;
                    conversion.write(data, amount.scalars, &mut converted)?;
                    disk.write(runs(0..len), &converted, atomic)
                        .map(|()| amount.memory_bytes)
                }
            }
        }
    }
}
