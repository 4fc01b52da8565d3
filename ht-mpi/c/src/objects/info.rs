//! The keys and values of an info object.

use ht_core::internal::Map;

use super::*;
use crate::system::{self};

/// Keys and values, in the order in which the keys were first set.
pub struct Info(pub Locked<Map<List<u8>, List<u8>>>);

/// `MPI_INFO_ENV`, which is filled when MPI starts.
pub static ENVIRONMENT: Info = Info::new();

handle!(MPI_Info => Info, Kind::Info, MPI_INFO_NULL, ErrorClass::Info, |handle| {
    (handle == MPI_INFO_ENV).then_some(&ENVIRONMENT)
});

impl Info {
    pub const fn new() -> Self {
        Self(Locked::new(Map::new(STORE)))
    }

    /// What `read` makes of the key's value, if it has one.
    pub fn get<R>(&self, key: impl AsRef<[u8]>, read: impl FnOnce(&[u8]) -> R) -> Option<R> {
        self.0
            .with(|entries| Some(read(entries.get(key.as_ref())?)))
    }

    pub fn set(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        self.set_bytes(key.as_ref(), value.as_ref())
    }

    pub fn set_number(&self, key: &str, value: usize) -> Result<()> {
        self.set(key, itoa::Buffer::new().format(value))
    }

    fn set_bytes(&self, key: &[u8], value: &[u8]) -> Result<()> {
        let value = List::collect(STORE, value.iter().copied())?;
        let key = List::collect(STORE, key.iter().copied())?;
        Ok(self.0.with(|entries| entries.insert(key, value))?)
    }

    /// Sets each key of `other`, which is not `self`.
    pub fn merge(&self, other: &Self) -> Result<()> {
        (other.0).with(|entries| entries.iter().try_for_each(|(k, v)| self.set_bytes(k, v)))
    }

    /// Sets the keys of `MPI_INFO_ENV` that do not depend on the job.
    pub fn describe_program(&self) -> Result<()> {
        system::describe_program(|key, value| match value.len() {
            0 => Ok(()),
            len => self.set(key, &value[..len.min(MPI_MAX_INFO_VAL as usize - 1)]),
        })
    }

    /// Gives the program a new object, which `fill` has filled.
    pub fn hand_out(place: Out<MPI_Info>, fill: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let info = Self::new();
        fill(&info)?;
        MPI_Info::create(info).map(|handle| place.set(handle))
    }
}
