//! `run_type` where nothing checks datatypes.

#[derive(Clone, Copy)]
pub struct RunType;

impl RunType {
    pub const BYTES: Self = Self;

    #[inline(always)]
    pub fn of(_: &crate::datatype::Datatype) -> Option<Self> {
        Some(Self)
    }
}
