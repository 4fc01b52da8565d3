//! The part of a file that a rank sees (MPI 5.0, section 14.3).
//!
//! An *offset* counts etypes. A *position* counts the bytes that the view shows, and an
//! *address* those of the whole file.

use core::ops::Range;

use ht_core::Store;

use super::Representation;
use crate::datatype::Datatype;
use crate::{Error, ErrorClass, Result};

/// What `MPI_File_set_view` was given.
#[derive(Clone)]
pub struct View {
    /// The address at which the first filetype lies.
    pub displacement: u64,
    /// The unit of offsets.
    pub etype: Datatype,
    /// Repeats through the file; its data is what the rank sees.
    pub filetype: Datatype,
    /// How data is written.
    pub representation: Representation,
    /// The size of an etype in the file.
    unit: usize,
    /// The filetype in the file's representation.
    tile: Datatype,
}

const TOO_FAR: Error = Error::new(
    ErrorClass::Arg,
    "the offset lies beyond what a view can reach",
);

impl View {
    pub(crate) fn bytes() -> Self {
        Self {
            displacement: 0,
            etype: Datatype::BYTE.clone(),
            filetype: Datatype::BYTE.clone(),
            representation: Representation::STANDARD[0],
            unit: 1,
            tile: Datatype::BYTE.clone(),
        }
    }

    pub(crate) fn new(
        displacement: u64,
        etype: &Datatype,
        filetype: &Datatype,
        representation: Representation,
        store: Store,
    ) -> Result<Self> {
        etype.bytes(1)?;
        filetype.bytes(1)?;
        let unit = representation.in_file(etype, store)?.size();
        let tile = representation.in_file(filetype, store)?;
        tile.commit();
        let fault = if unit == 0 {
            "etype holds no data"
        } else if !tile.size().is_multiple_of(unit) {
            "filetype is not made of whole etypes"
        } else if tile.size() != 0 && (tile.true_lower_bound() < 0 || tile.extent() <= 0) {
            "filetype needs a positive extent, and no negative displacement"
        } else {
            return Ok(Self {
                displacement,
                etype: etype.clone(),
                filetype: filetype.clone(),
                representation,
                unit,
                tile,
            });
        };
        Err(Error::new(ErrorClass::Type, fault))
    }

    pub(crate) fn unit(&self) -> usize {
        self.unit
    }

    /// How many etypes these bytes of the file are.
    pub(crate) fn etypes_in(&self, bytes: usize) -> Result<u64> {
        match bytes.is_multiple_of(self.unit) {
            true => Ok((bytes / self.unit) as u64),
            false => Err(Error::argument(
                ErrorClass::Type,
                "the data is not a whole number of etypes: bytes",
                bytes,
            )),
        }
    }

    /// The positions of `len` bytes, not zero, from `offset`; and addresses that enclose them.
    pub(crate) fn locate(&self, offset: u64, len: usize) -> Result<(Range<usize>, Range<u64>)> {
        if self.tile.size() == 0 {
            return Err(Error::new(
                ErrorClass::Type,
                "the view's filetype holds no data",
            ));
        }
        let start = usize::try_from(offset)
            .ok()
            .and_then(|offset| offset.checked_mul(self.unit))
            .ok_or(TOO_FAR)?;
        let end = start.checked_add(len).ok_or(TOO_FAR)?;
        let tiles = end.div_ceil(self.tile.size());
        self.tile.bytes(tiles).map_err(|_| TOO_FAR)?;
        let (first, span) = self.tile.span(tiles);
        let base = self.displacement + first as u64;
        let top = base
            .checked_add(span as u64)
            .filter(|&top| top <= i64::MAX as u64)
            .ok_or(TOO_FAR)?;
        let skipped = (start / self.tile.size()) as u64 * self.tile.extent() as u64;
        Ok((start..end, base + skipped..top))
    }

    /// The addresses of positions that [`locate`](Self::locate) gave.
    pub(crate) fn runs(&self, positions: Range<usize>) -> impl Iterator<Item = Range<u64>> {
        self.tile.runs(positions).map(|(at, len)| {
            let start = self.displacement + at as u64;
            start..start + len as u64
        })
    }

    /// The address of an offset (`MPI_File_get_byte_offset`).
    pub fn address(&self, offset: u64) -> Result<u64> {
        if self.tile.size() == 0 {
            return Ok(self.displacement);
        }
        Ok(self
            .runs(self.locate(offset, 1)?.0)
            .next()
            .ok_or(TOO_FAR)?
            .start)
    }

    /// The offset of the first etype that starts at or after the end of a file of `len` bytes.
    pub(crate) fn end(&self, len: u64) -> Result<u64> {
        if self.tile.size() == 0 {
            return Ok(0);
        }
        let (mut low, mut high) = (0, i64::MAX as u64);
        while low < high {
            let middle = low.midpoint(high);
            match self.address(middle) {
                Ok(address) if address < len => low = middle + 1,
                _ => high = middle,
            }
        }
        // On a 32-bit core, a file can be longer than a view reaches.
        self.address(low).map(|_| low)
    }
}
