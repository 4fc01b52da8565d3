//! What the checks know of a program's buffers: their types, their bytes, and who is filling them.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use ht_core::internal::Buffer as _;
use rangemap::RangeMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Observed, current_call, lock};
use crate::buffer::RawBuffer;
use crate::buffer::{Form, KEEPS_DATATYPES};
use crate::datatype::Datatype;
use crate::engine::Awaited;
use crate::{Error, ErrorClass, Result};

pub(super) fn keep_datatypes() {
    KEEPS_DATATYPES.store(true, Relaxed);
}

pub(crate) const SHEET: usize = 320;

/// A small value as ranks tell it to each other, in a fixed number of bytes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Sheet(pub [u8; SHEET]);

impl Sheet {
    pub const BLANK: Self = Self([0; SHEET]);

    pub fn of(value: &impl Serialize) -> Self {
        let mut sheet = Self::BLANK;
        postcard::to_slice(value, &mut sheet.0).expect("its texts are short");
        sheet
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.0).ok()
    }
}

/// The type signature of some data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub bytes: usize,
    /// `None` matches any type.
    hash: Option<u32>,
    pub words: String,
}

impl Contents {
    pub fn of(buffer: &RawBuffer) -> Self {
        Self::of_first(buffer.len(), buffer)
    }

    /// The signature that `buffer` gives to a message of `bytes`, with words for all of `buffer`.
    pub(super) fn of_first(bytes: usize, buffer: &RawBuffer) -> Self {
        let datatype = buffer.datatype().filter(|_| buffer.len() != 0);
        Self {
            bytes,
            hash: datatype.as_ref().and_then(|it| it.signature_hash(bytes)),
            words: match &datatype {
                Some(datatype) => describe(datatype, buffer.len() / datatype.size()),
                None => format!("{} bytes", buffer.len()),
            },
        }
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.hash.zip(other.hash).is_none_or(|(a, b)| a == b)
    }
}

/// `4 MPI_INT`, or `2 of {1 MPI_INT, 3 MPI_DOUBLE}`.
fn describe(datatype: &Datatype, count: usize) -> String {
    const SHOWN: usize = 3;
    if let Some(primitive) = datatype.primitive() {
        let scalars = count * datatype.size() / primitive.size();
        return format!("{scalars} {}", primitive.name());
    }
    let mut runs = Vec::new();
    _ = datatype.for_each_scalar(1, |primitive, scalars| {
        runs.push(match runs.len() {
            SHOWN => "...".to_string(),
            _ => format!("{scalars} {}", primitive.name()),
        });
        Ok(runs.len() <= SHOWN)
    });
    format!("{count} of {{{}}}", runs.join(", "))
}

impl RawBuffer {
    fn datatype(&self) -> Option<Datatype> {
        match &self.form {
            Form::Run(shape) => shape.map(Datatype::fixed),
            Form::Scattered(datatype) => Some(datatype.clone()),
        }
    }

    /// The addresses of its bytes.
    fn places(&self) -> impl Iterator<Item = Range<usize>> {
        self.places_of_first(self.len())
    }

    pub(super) fn places_of_first(&self, bytes: usize) -> impl Iterator<Item = Range<usize>> {
        let runs = self.scattered().map(|datatype| datatype.runs(0..bytes));
        let whole = (runs.is_none() && bytes != 0).then_some((0, bytes));
        runs.into_iter().flatten().chain(whole).map(|(at, len)| {
            let start = self.start.addr().wrapping_add_signed(at);
            start..start.saturating_add(len)
        })
    }

    /// Its first `bytes`, less an element that they end in the middle of.
    pub(super) fn prefix(self, bytes: usize) -> Self {
        let length = bytes - bytes % self.scattered().map_or(1, Datatype::size);
        Self { length, ..self }
    }

    /// Whether both begin at one address, as the buffers of an operation in place do.
    pub(crate) fn starts_like(&self, other: &Self) -> bool {
        self.start == other.start
    }
}

/// An empty vector with room for `bytes`, whose pages are touched only as they are used.
pub(super) fn room_for(bytes: usize) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    let cause = "--check has no room for a copy of the buffer: bytes";
    (room.try_reserve_exact(bytes))
        .map_err(|_| Error::argument(ErrorClass::NoMem, cause, bytes))?;
    Ok(room)
}

/// A buffer, and a copy of its packed bytes after some that are not its own.
pub(crate) struct Snapshot {
    buffer: RawBuffer,
    pub(super) copy: Vec<u8>,
}

impl Snapshot {
    /// # Safety
    /// The buffer is readable, now and whenever it is [compared](Self::first_change).
    pub unsafe fn take(header: &[u8], buffer: RawBuffer) -> Result<Self> {
        let mut copy = room_for(header.len() + buffer.len())?;
        copy.extend_from_slice(header);
        // SAFETY: the caller's promise, and the copy has the room that is filled here.
        unsafe {
            buffer.pack_into(copy.as_mut_ptr().add(header.len()));
            copy.set_len(header.len() + buffer.len());
        }
        Ok(Self { buffer, copy })
    }

    pub(super) fn data(&self) -> &[u8] {
        &self.copy[self.copy.len() - self.buffer.len()..]
    }

    /// Replaces the buffer's bytes with as many others.
    ///
    /// # Safety
    /// The buffer is writable.
    pub(super) unsafe fn overwrite(&self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.buffer.len());
        // SAFETY: the caller's promise, and the length is the buffer's.
        unsafe { self.buffer.unpack(0, bytes.as_ptr(), bytes.len()) }
    }

    /// Words for the first byte of the buffer that is not as in `expected`, which is as long.
    pub(super) fn first_change(&self, expected: &[u8]) -> Option<String> {
        let mut stage = [0; 4096];
        let mut pieces = (0..).step_by(stage.len()).zip(expected.chunks(stage.len()));
        let byte = pieces.find_map(|(position, expected)| {
            let found = &mut stage[..expected.len()];
            // SAFETY: `take` was promised the buffer, and the piece lies within it.
            unsafe { self.buffer.pack(position, found.as_mut_ptr(), found.len()) };
            let differs = || found.iter().zip(expected).position(|(a, b)| a != b);
            Some(position + (found != expected).then(differs)??)
        })?;
        let (words, start) = (Contents::of(&self.buffer).words, self.buffer.start);
        Some(format!("byte {byte} of {words} at {start:p}"))
    }

    pub(super) fn buffer(&self) -> &RawBuffer {
        &self.buffer
    }
}

/// An operation that has a buffer: its call, and its peer, tag and communicator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct User {
    pub call: &'static str,
    pub what: Awaited,
}

impl User {
    pub fn current(what: Awaited) -> Self {
        let call = current_call();
        Self { call, what }
    }
}

/// The addresses that pending receives and gets are to fill.
pub(super) type Filling = RangeMap<usize, User>;

impl Observed<'_> {
    pub(super) fn name(self, user: User) -> String {
        let on = if let Awaited::Member(None, _) = user.what {
            "on "
        } else {
            ""
        };
        format!("{} {on}{}", user.call, self.words(user.what))
    }

    /// Reports if `buffer` is to be filled by a pending operation. With `fills` it is from now on.
    pub(super) fn use_buffer(self, buffer: &RawBuffer, user: User, fills: bool) {
        let mut filling = lock(&self.observer.filling);
        if !filling.is_empty() {
            for place in buffer.places() {
                if let Some((taken, &earlier)) = filling.overlapping(&place).next() {
                    let address = taken.start.max(place.start);
                    self.report(
                        format!("the buffer of {} overlaps that of a pending {}", user.call, earlier.call),
                        &[
                            format!("{} is to fill the byte at {address:#x}", self.name(earlier)),
                            format!("{} {} it", self.name(user), if fills { "fills" } else { "reads" }),
                            "complete the first before the second starts, or give each its own buffer".into(),
                        ],
                    );
                }
            }
        }
        if fills {
            filling.extend(buffer.places().map(|place| (place, user)));
        }
    }

    /// The operation that was to fill `buffer` has ended.
    pub(super) fn filled(self, buffer: &RawBuffer) {
        let mut filling = lock(&self.observer.filling);
        buffer.places().for_each(|place| filling.remove(place));
    }

    /// Reports if a buffer that an operation was to read has changed since it started.
    pub(super) fn check_unchanged(self, snapshot: &Snapshot, user: User) {
        if let Some(change) = snapshot.first_change(snapshot.data()) {
            self.report(
                format!(
                    "the send buffer of {} was changed before it completed",
                    user.call
                ),
                &[
                    self.name(user),
                    format!("{change} differs in {}", current_call()),
                    "leave the buffer alone until then, or send a copy".into(),
                ],
            );
        }
    }
}
