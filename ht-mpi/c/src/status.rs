//! The status of a completed operation (MPI 5.0, sections 3.2.5 and 13.3).

use ht_mpi::internal::ops::Status;

use crate::prelude::*;

impl MPI_Status {
    /// What the standard calls an empty status.
    pub const EMPTY: Self = Self::new(MPI_ANY_SOURCE, MPI_ANY_TAG, 0);

    #[inline]
    pub const fn new(source: i32, tag: i32, bytes: u64) -> Self {
        Self {
            source,
            tag,
            error: MPI_SUCCESS,
            internal: [bytes as u32, (bytes >> 32) as u32, 0, 0, 0],
        }
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.internal[0]) | (u64::from(self.internal[1]) << 32)
    }

    pub fn with_bytes(mut self, bytes: u64) -> Self {
        self.internal[..2].copy_from_slice(&Self::new(0, 0, bytes).internal[..2]);
        self
    }

    #[inline]
    pub fn with_cancelled(mut self, cancelled: bool) -> Self {
        self.internal[2] = cancelled.into();
        self
    }

    /// Gives it to the program. The error field is left alone, as the standard asks.
    #[inline]
    pub fn report(self, place: StatusOut) {
        if let Some(place) = place {
            place.update(|old| Self {
                error: old.error,
                ..self
            });
        }
    }
}

impl From<Status> for MPI_Status {
    #[inline(always)]
    fn from(status: Status) -> Self {
        Self::new(status.source, status.tag, status.bytes).with_cancelled(status.cancelled)
    }
}

impl From<MPI_Status> for Status {
    fn from(status: MPI_Status) -> Self {
        Self {
            source: status.source,
            tag: status.tag,
            bytes: status.bytes(),
            cancelled: status.internal[2] != 0,
        }
    }
}

pub fn MPI_Get_count(status: &MPI_Status, datatype: &Datatype, count: OutCount) {
    match (status.bytes(), datatype.size() as u64) {
        (0, _) => count.set(0),
        (bytes, size) if bytes.is_multiple_of(size) => count.set(bytes / size),
        _ => count.set(MPI_UNDEFINED),
    }
}

pub fn MPI_Test_cancelled(status: &MPI_Status, flag: Out<i32>) {
    flag.set(Status::from(*status).cancelled.into());
}

pub fn MPI_Status_set_cancelled(status: Out<MPI_Status>, flag: bool) {
    status.update(|status| status.with_cancelled(flag));
}

macro_rules! fields {
    ($($field:ident: fn $get:ident, fn $set:ident;)*) => {$(
        pub fn $get(status: &MPI_Status, $field: Out<i32>) -> Result<()> {
            $field.set(status.$field);
            Ok(())
        }

        pub fn $set(status: Out<MPI_Status>, $field: i32) -> Result<()> {
            status.update(|old| MPI_Status { $field, ..old });
            Ok(())
        }
    )*};
}

fields! {
    source: fn MPI_Status_get_source, fn MPI_Status_set_source;
    tag: fn MPI_Status_get_tag, fn MPI_Status_set_tag;
    error: fn MPI_Status_get_error, fn MPI_Status_set_error;
}

pub fn MPI_Get_elements(status: &MPI_Status, datatype: &Datatype, count: OutCount) {
    let bytes = usize::try_from(status.bytes()).ok();
    match bytes.and_then(|bytes| datatype.scalars_in(bytes)) {
        Some(scalars) => count.set(scalars),
        None => count.set(MPI_UNDEFINED),
    }
}

pub fn MPI_Status_set_elements(
    status: Out<MPI_Status>,
    datatype: &Datatype,
    count: usize,
) -> Result<()> {
    let bytes = datatype.bytes_of_scalars(count);
    let bytes = bytes.ok_or(Error::argument(ErrorClass::Count, "count", count))?;
    status.update(|status| status.with_bytes(bytes as u64));
    Ok(())
}
