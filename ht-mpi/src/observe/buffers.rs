//! What the checks know of a program's buffers: where they lie, their bytes, and what fills them.

use core::ops::Range;
use std::format;
use std::string::String;

use rangemap::RangeMap;

use super::{Finding, Observed, TypeSignature, current_call, lock};
use crate::buffer::{Buffer, Bytes, BytesMut, Scratch};
use crate::datatype::Datatype;
use crate::engine::Awaited;
use crate::{Error, ErrorClass, Result};

/// Where some data lies, and what its types are. It gives no access to the data.
#[derive(Clone)]
pub(crate) struct Footprint {
    /// The first byte if it is contiguous, or else the base that the datatype is laid over.
    pub(super) start: usize,
    is_contiguous: bool,
    /// The packed size.
    pub(super) len: usize,
    pub(super) datatype: Option<Datatype>,
}

impl Footprint {
    /// `count` elements of `datatype`, laid over an address or an offset.
    pub fn new(base: usize, count: usize, datatype: &Datatype) -> Result<Self> {
        let first = datatype.contiguous(count);
        Ok(Self {
            start: base.wrapping_add_signed(first.unwrap_or(0)),
            is_contiguous: first.is_some(),
            len: datatype.bytes(count)?,
            datatype: Some(datatype.clone()),
        })
    }

    pub(super) fn of(buffer: &Buffer<'_>) -> Self {
        let raw = buffer.raw();
        Self {
            start: raw.start.addr(),
            is_contiguous: raw.scattered().is_none(),
            len: raw.length,
            datatype: buffer.datatype(),
        }
    }

    /// Its first `len` packed bytes.
    pub(super) fn prefix(self, len: usize) -> Self {
        let len = len.min(self.len);
        Self { len, ..self }
    }

    /// The addresses of its bytes.
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let scattered = self.datatype.as_ref().filter(|_| !self.is_contiguous);
        let runs = scattered.map(|datatype| datatype.runs(0..self.len));
        let whole = (runs.is_none() && self.len != 0).then_some((0, self.len));
        runs.into_iter().flatten().chain(whole).map(|(at, len)| {
            let start = self.start.wrapping_add_signed(at);
            start..start.saturating_add(len)
        })
    }
}

/// A buffer, and a copy of its packed bytes.
pub(crate) struct Snapshot {
    pub(super) buffer: Buffer<'static>,
    pub(super) copy: Scratch,
}

/// Describes the first packed byte of `buffer` that is not as in `expected`, which is no longer.
pub(super) fn first_change(buffer: &Buffer<'_>, expected: Bytes<'_>) -> Option<String> {
    const PIECE: usize = 4096;
    let (mut now, mut before) = ([0u8; PIECE], [0u8; PIECE]);
    let byte = (0..expected.len()).step_by(PIECE).find_map(|position| {
        let len = PIECE.min(expected.len() - position);
        let (now, before) = (&mut now[..len], &mut before[..len]);
        buffer.pack(position, BytesMut::of(now));
        BytesMut::of(before).copy_from(expected.part(position, len));
        let differs = || now.iter().zip(&*before).position(|(a, b)| a != b);
        Some(position + (now != before).then(differs)??)
    })?;
    let data = Footprint::of(buffer).prefix(expected.len());
    let types = TypeSignature::of_first(data.len, &data).description;
    Some(format!("byte {byte} of {types} at {:#x}", data.start))
}

/// An operation that has a buffer: its call, and its peer, tag and communicator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Operation {
    pub call: &'static str,
    pub what: Awaited,
}

impl Operation {
    pub fn current(what: Awaited) -> Self {
        let call = current_call();
        Self { call, what }
    }
}

/// The addresses that pending receives and gets are to fill.
pub(super) type ToFill = RangeMap<usize, Operation>;

impl Observed<'_> {
    /// Memory whose pages are touched only as they are used.
    pub(super) fn allocate(self, bytes: usize) -> Result<Scratch> {
        let cause = "--check has no room for a copy of the buffer: bytes";
        Scratch::new(self.engine.store(), bytes)
            .map_err(|_| Error::argument(ErrorClass::NoMem, cause, bytes))
    }

    /// Copies `buffer`, to tell later whether it has changed.
    pub fn snapshot(self, buffer: Buffer<'static>) -> Result<Snapshot> {
        let copy = self.allocate(buffer.len())?;
        buffer.pack(0, copy.bytes());
        Ok(Snapshot { buffer, copy })
    }

    pub(super) fn name(self, operation: Operation) -> String {
        let on = if let Awaited::Member(None, _) = operation.what {
            "on "
        } else {
            ""
        };
        format!(
            "{} {on}{}",
            operation.call,
            self.engine.describe(operation.what)
        )
    }

    /// Reports if a pending operation is to fill `buffer`. If `fills`, notes that this one is.
    pub(super) fn use_buffer(self, buffer: &Footprint, operation: Operation, fills: bool) {
        let mut to_fill = lock(&self.state.to_fill);
        if !to_fill.is_empty() {
            for range in buffer.ranges() {
                if let Some((taken, &earlier)) = to_fill.overlapping(&range).next() {
                    let address = taken.start.max(range.start);
                    self.report(
                        Finding::Buffers,
                        format!("the buffer of {} overlaps that of a pending {}", operation.call, earlier.call),
                        &[
                            format!("{} is to fill the byte at {address:#x}", self.name(earlier)),
                            format!("{} {} it", self.name(operation), if fills { "fills" } else { "reads" }),
                            "complete the first before the second starts, or give each its own buffer".into(),
                        ],
                    );
                    break;
                }
            }
        }
        if fills {
            to_fill.extend(buffer.ranges().map(|range| (range, operation)));
        }
    }

    /// The operation that was to fill `buffer` has ended.
    pub(super) fn filled(self, buffer: &Footprint) {
        let mut to_fill = lock(&self.state.to_fill);
        buffer.ranges().for_each(|range| to_fill.remove(range));
    }

    /// Reports if a buffer that an operation was to read no longer equals its `copy`.
    pub(super) fn check_unchanged(
        self,
        buffer: &Buffer<'_>,
        copy: Bytes<'_>,
        operation: Operation,
    ) {
        if let Some(change) = first_change(buffer, copy) {
            let finding = format!("the send buffer of {} was changed", operation.call);
            let fix = "leave the buffer alone until then, or send a copy";
            self.report_change(operation, &finding, &change, fix);
        }
    }

    pub(super) fn report_change(self, by: Operation, finding: &str, change: &str, fix: &str) {
        let change = format!("{change} differs in {}", current_call());
        let details = [self.name(by), change, fix.into()];
        self.report(
            Finding::Buffers,
            format!("{finding} before it completed"),
            &details,
        )
    }
}
