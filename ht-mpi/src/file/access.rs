//! One read or write: a typed buffer on one side, a range of a view on the other.

use std::vec::Vec;

use super::disk::Disk;
use super::representation::Amount;
use super::view::View;
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::{Error, ErrorClass, Result};

/// The memory of an access, and which way its data moves.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    /// From the file.
    Read(ElementsMut<'a>),
    /// To the file.
    Write(Elements<'a>),
}

/// A buffer with gaps is packed this much at a time.
const CHUNK: usize = 1 << 20;

/// A checked access that lacks only its offset.
pub(crate) struct Access<'a> {
    view: &'a View,
    data: Data<'a>,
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
    pub fn new(view: &'a View, data: Data<'a>) -> Result<Self> {
        let (datatype, count) = match data {
            Data::Read(elements) => (elements.datatype(), elements.count()),
            Data::Write(elements) => (elements.datatype(), elements.count()),
        };
        let bytes = datatype.bytes(count)?;
        let amount = match view.representation.conversion {
            Some(conversion) => Amount::of(datatype, count, conversion, usize::MAX)?,
            None => Amount {
                scalars: 0,
                memory_bytes: bytes,
                file_bytes: bytes,
            },
        };
        Ok(Self {
            view,
            data,
            etypes: view.etypes_in(amount.file_bytes)?,
            amount,
        })
    }

    /// Does it, as one step for other ranks if `atomic`. Gives the packed bytes of memory moved,
    /// which are fewer than asked only when a read meets the end of the file.
    pub fn run(&self, disk: &Disk, offset: u64, atomic: bool) -> Result<usize> {
        let (view, len) = (self.view, self.amount.file_bytes);
        if len == 0 {
            return Ok(0);
        }
        let (positions, addresses) = view.locate(offset, len)?;
        let lock = || disk.lock(addresses, matches!(self.data, Data::Write(_)));
        let _lock = atomic.then(lock).transpose()?;
        let runs = |at, len| view.runs(positions.start + at..positions.start + at + len);
        let read = |at, to: BytesMut<'_>| disk.read(runs(at, to.len()), to);
        let write = |at, from: Bytes<'_>| disk.write(runs(at, from.len()), from, atomic);

        match (self.data, view.representation.conversion) {
            (Data::Read(elements), None) if let Some(bytes) = elements.contiguous() => {
                read(0, bytes)
            }
            (Data::Write(elements), None) if let Some(bytes) = elements.contiguous() => {
                write(0, bytes).map(|()| len)
            }
            (Data::Read(elements), None) => {
                let (buffer, mut chunk) = (elements.buffer()?, zeroed(len.min(CHUNK))?);
                for done in (0..len).step_by(CHUNK) {
                    let chunk = BytesMut::of(&mut chunk[..CHUNK.min(len - done)]);
                    let got = read(done, chunk)?;
                    buffer.unpack(done, *chunk.part(0, got));
                    if got < chunk.len() {
                        return Ok(done + got);
                    }
                }
                Ok(len)
            }
            (Data::Write(elements), None) => {
                let (buffer, mut chunk) = (elements.buffer()?, zeroed(len.min(CHUNK))?);
                for done in (0..len).step_by(CHUNK) {
                    let chunk = BytesMut::of(&mut chunk[..CHUNK.min(len - done)]);
                    buffer.pack(done, chunk);
                    write(done, *chunk)?;
                }
                Ok(len)
            }
            (Data::Read(elements), Some(conversion)) => {
                let mut converted = zeroed(len)?;
                let got = read(0, BytesMut::of(&mut converted))?;
                let whole = Amount::of(elements.datatype(), elements.count(), conversion, got)?;
                conversion.read(elements, whole.scalars, &mut converted[..whole.file_bytes])?;
                Ok(whole.memory_bytes)
            }
            (Data::Write(elements), Some(conversion)) => {
                let mut converted = zeroed(len)?;
                conversion.write(elements, self.amount.scalars, &mut converted)?;
                write(0, Bytes::of(&converted)).map(|()| self.amount.memory_bytes)
            }
        }
    }
}
