//! What checked ranks tell each other of their data's types.

use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Footprint;
use crate::buffer::Buffer;
use crate::datatype::Datatype;

/// A small value as ranks send it to each other, in a fixed number of bytes.
pub(crate) struct CheckHeader;

impl CheckHeader {
    pub const SIZE: usize = 320;

    pub fn encode(value: &impl Serialize) -> [u8; Self::SIZE] {
        let mut header = [0; Self::SIZE];
        postcard::to_slice(value, &mut header).expect("its texts are short");
        header
    }

    pub fn decode<T: DeserializeOwned>(header: &[u8; Self::SIZE]) -> Option<T> {
        postcard::from_bytes(header).ok()
    }
}

/// The type signature of some data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TypeSignature {
    pub bytes: usize,
    /// `None` matches any type.
    hash: Option<u32>,
    pub description: String,
}

impl TypeSignature {
    pub fn of(buffer: &Buffer<'_>) -> Self {
        Self::of_first(buffer.len(), &Footprint::of(buffer))
    }

    /// The signature that `data` gives to a message of `bytes`. It describes all of `data`.
    pub(super) fn of_first(bytes: usize, data: &Footprint) -> Self {
        let datatype = data.datatype.as_ref().filter(|_| data.len != 0);
        Self {
            bytes,
            hash: datatype.and_then(|it| it.signature_hash(bytes)),
            description: match datatype {
                Some(datatype) => describe(datatype, data.len / datatype.size()),
                None => format!("{} bytes", data.len),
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
