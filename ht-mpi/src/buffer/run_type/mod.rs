//! What a contiguous buffer keeps of its datatype, for `--check`.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Buffer;
use super::raw::Form;
use crate::datatype::{Datatype, Shape};

/// Buffers are made without an engine. For a rank that is not checked this changes only the speed.
static KEEPS_DATATYPES: AtomicBool = AtomicBool::new(false);

/// A constant shape, which costs nothing to keep.
#[derive(Clone, Copy)]
pub struct RunType(Option<&'static Shape>);

impl RunType {
    pub const BYTES: Self = Self(None);

    /// `None` if the buffer must keep the datatype itself.
    #[inline(always)]
    pub fn of(datatype: &Datatype) -> Option<Self> {
        match datatype.constant_shape() {
            None if KEEPS_DATATYPES.load(Relaxed) => None,
            shape => Some(Self(shape)),
        }
    }
}

/// From now on every buffer of this process knows its [datatype](Buffer::datatype).
pub fn keep_datatypes() {
    KEEPS_DATATYPES.store(true, Relaxed);
}

impl Buffer<'_> {
    /// The type of its elements, unless it was made of bytes.
    pub(crate) fn datatype(&self) -> Option<Datatype> {
        match &self.0.form {
            Form::Run(RunType(shape)) => shape.map(Datatype::fixed),
            Form::Scattered(datatype) => Some(datatype.clone()),
        }
    }
}
