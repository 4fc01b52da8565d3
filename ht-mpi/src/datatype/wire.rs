//! A datatype as bytes that another rank can read, for operations that the target carries out.
//!
//! The form is a list of little-endian 64-bit words:
//!
//! ```text
//! VERSION primitive extent table* ROOT loop
//! table = RUNS n (offset length){n} | PARTS n loop{n}
//! loop  = offset count stride body     body > 0: a run of that length; else table number -body
//! ```
//!
//! A loop names only earlier tables. The reader rebuilds the type with the constructors' own
//! checked arithmetic, so no size or bound is taken on trust.

use ht_core::internal::{List, Store};

use super::builder::{Builder, Piece};
use super::plan::{Body, Plan};
use super::primitive::{Category, Primitive};
use super::{Datatype, MAX_NESTING};
use crate::{Error, ErrorClass, Result};

const VERSION: isize = 1;
const ROOT: isize = 0;
const RUNS: isize = 1;
const PARTS: isize = 2;

/// A constructor adds one table to a path, and any more each double the size.
const MAX_TABLE_DEPTH: usize = MAX_NESTING + 2 * usize::BITS as usize;

const MALFORMED: Error = Error::new(
    ErrorClass::Type,
    "a peer's description of a datatype is malformed",
);

impl Datatype {
    /// The bytes for [`deserialize`](Self::deserialize). Their number follows the type's
    /// description, not its size.
    pub fn serialize(&self, store: Store) -> Result<List<u8>> {
        let mut writer = Writer {
            bytes: List::new(store),
            written: List::new(store),
        };
        let primitive = self
            .primitive()
            .map_or(0, |primitive| portable(primitive).code());
        writer.words(&[VERSION, primitive.into(), self.extent()])?;
        let plan = &self.shape().plan;
        writer.tables(plan)?;
        writer.words(&[ROOT])?;
        writer.one_loop(plan)?;
        Ok(writer.bytes)
    }

    /// Rebuilds a committed type with the same runs, extent and [`primitive`](Self::primitive)
    /// (`MPI_BYTE` if there was none). Any bytes at all give an error or a consistent type.
    pub fn deserialize(store: Store, bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader {
            bytes,
            builder: Builder::new(store),
            tables: List::new(store),
        };
        if reader.word()? != VERSION {
            return Err(Error::new(
                ErrorClass::Type,
                "a peer's description of a datatype has an unknown version",
            ));
        }
        let primitive = match reader.word()? {
            0 => Primitive::Byte,
            code => u8::try_from(code)
                .ok()
                .and_then(Primitive::from_code)
                .ok_or(MALFORMED)?,
        };
        let extent = reader.word()?;
        loop {
            match reader.word()? {
                ROOT => break,
                kind => reader.table(kind)?,
            }
        }
        let piece = reader.one_loop()?.0.resized(0, extent)?;
        if !reader.bytes.is_empty() || piece.size() % primitive.size() != 0 {
            return Err(MALFORMED);
        }
        let signature = primitive.datatype().shape().signature;
        let datatype = reader.builder.finish(piece, signature, None, MAX_NESTING)?;
        datatype.commit();
        Ok(datatype)
    }
}

/// A primitive that means the same on a target with another size of `long`.
fn portable(primitive: Primitive) -> Primitive {
    match (primitive.category(), primitive.size()) {
        (Category::Signed, 4) => Primitive::Int32,
        (Category::Signed, 8) => Primitive::Int64,
        (Category::Unsigned, 4) => Primitive::Uint32,
        (Category::Unsigned, 8) => Primitive::Uint64,
        _ => primitive,
    }
}

struct Writer {
    bytes: List<u8>,
    /// Address and number of each table written, sorted, so that a shared one is written once.
    written: List<(usize, isize)>,
}

impl Writer {
    fn words(&mut self, words: &[isize]) -> Result<()> {
        Ok(self
            .bytes
            .extend(words.iter().flat_map(|&word| (word as i64).to_le_bytes()))?)
    }

    /// The loop's `body` word, or else its table's address and place in `written`.
    fn body(&self, plan: &Plan) -> Result<isize, (usize, usize)> {
        let address = match plan.body {
            Body::Run => return Ok(plan.unit.max(1) as isize),
            Body::Runs(runs) => runs.as_ptr().addr(),
            Body::Parts(parts) => parts.as_ptr().addr(),
        };
        match self.written.binary_search_by_key(&address, |entry| entry.0) {
            Ok(place) => Ok(-self.written[place].1),
            Err(place) => Err((address, place)),
        }
    }

    /// Writes the tables that `plan` needs, innermost first.
    fn tables(&mut self, plan: &Plan) -> Result<()> {
        match plan.body {
            _ if self.body(plan).is_ok() => {}
            Body::Run => {}
            Body::Runs(runs) => {
                self.words(&[RUNS, runs.len() as isize])?;
                let mut start = 0;
                for run in runs {
                    self.words(&[run.offset, (run.end - start) as isize])?;
                    start = run.end;
                }
            }
            Body::Parts(parts) => {
                parts.iter().try_for_each(|part| self.tables(&part.plan))?;
                self.words(&[PARTS, parts.len() as isize])?;
                parts
                    .iter()
                    .try_for_each(|part| self.one_loop(&part.plan))?;
            }
        }
        if let Err((address, place)) = self.body(plan) {
            self.written
                .insert(place, (address, self.written.len() as isize))?;
        }
        Ok(())
    }

    fn one_loop(&mut self, plan: &Plan) -> Result<()> {
        let body = self.body(plan).map_err(|_| MALFORMED)?;
        let count = if plan.unit == 0 {
            0
        } else {
            plan.count as isize
        };
        self.words(&[plan.offset, count, plan.stride, body])
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    builder: Builder,
    /// Each with the depth of tables below it.
    tables: List<(Piece, usize)>,
}

impl Reader<'_> {
    fn word(&mut self) -> Result<isize> {
        let (word, rest) = self.bytes.split_first_chunk().ok_or(MALFORMED)?;
        self.bytes = rest;
        isize::try_from(i64::from_le_bytes(*word)).map_err(|_| MALFORMED)
    }

    fn length(&mut self) -> Result<usize> {
        usize::try_from(self.word()?).map_err(|_| MALFORMED)
    }

    fn one_loop(&mut self) -> Result<(Piece, usize)> {
        let (offset, count, stride) = (self.word()?, self.length()?, self.word()?);
        let (body, depth) = match self.word()? {
            len @ 1.. => (Piece::bytes(len as usize), 0),
            table => *self.tables.get(table.unsigned_abs()).ok_or(MALFORMED)?,
        };
        Ok((
            self.builder.repeat(body, count, stride)?.shifted(offset)?,
            depth,
        ))
    }

    fn table(&mut self, kind: isize) -> Result<()> {
        let (mut entries, mut deepest) = (self.builder.sequence(), 0);
        for _ in 0..self.length()? {
            let (piece, depth) = match kind {
                RUNS => {
                    let offset = self.word()?;
                    (Piece::bytes(self.length()?).shifted(offset)?, 0)
                }
                PARTS => self.one_loop()?,
                _ => return Err(MALFORMED),
            };
            entries.push(piece)?;
            deepest = deepest.max(depth);
        }
        if deepest >= MAX_TABLE_DEPTH {
            return Err(MALFORMED);
        }
        let piece = self.builder.close(entries)?;
        Ok(self.tables.push((piece, deepest + 1))?)
    }
}
