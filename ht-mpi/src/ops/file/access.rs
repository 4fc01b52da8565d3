//! Reading and writing (MPI 5.0, section 14.4).
//!
//! Every form does its work in the call that starts it, and gives the packed bytes that it moved.
//! Only a read that meets the end of the file moves fewer than it was asked to.

use super::{File, FilePosition};
use crate::file::{Access, Data, agree};
use crate::ops::{Origin, Request, Status};
use crate::{Error, ErrorClass, Result};

impl File<'_> {
    /// Reads or writes.
    pub fn access(&self, position: FilePosition, data: Result<Data<'_>>) -> Result<usize> {
        let view = self.view();
        let access = data.and_then(|data| {
            match data {
                Data::Read(_) => self.mode.require_reading()?,
                Data::Write(_) => self.mode.require_writing()?,
            }
            Access::new(&view, data)
        });
        let etypes = access.as_ref().map(|it| it.etypes).map_err(|error| *error);
        let offset = self.claim(position, etypes)?;
        let mut state = self.state();
        state.unsynced |= matches!(data, Ok(Data::Write(_)));
        access?.run(&self.disk, offset, state.atomic)
    }

    /// Collective. The access comes after all that any rank did before this call, which returns
    /// when every rank has made its own.
    pub fn access_all(&self, position: FilePosition, data: Result<Data<'_>>) -> Result<usize> {
        agree(&self.peers, Ok([0; 3]))?;
        let moved = self.access(position, data);
        agree(&self.peers, moved.map(|_| [0; 3]))?;
        moved
    }

    /// Collective, and waits for nobody. The request ends when every rank has made its access, and
    /// fails if any has failed.
    pub fn start_access_all(
        &self,
        position: FilePosition,
        data: Result<Data<'_>>,
    ) -> Result<Request> {
        let (engine, moved) = (self.peers.0, self.access(position, data));
        let others = self.peers.start_agreeing(moved.map(drop))?;
        let bytes = match moved {
            Ok(bytes) => bytes as u64,
            Err(error) => {
                // The others still hear of this rank's failure.
                engine.detach(others);
                return Err(error);
            }
        };
        let status = Status {
            bytes,
            ..Status::EMPTY
        };
        Request::planned(engine, Origin::NONE, status, || Ok(others))
    }

    /// Collective. Begins a split access, which the call named `end` is to end.
    pub fn begin_split(
        &self,
        end: &'static str,
        position: FilePosition,
        data: Result<Data<'_>>,
    ) -> Result<()> {
        if self.state().split.is_some() {
            let reason = "the file's last split collective has not been ended";
            return Err(Error::new(ErrorClass::Io, reason));
        }
        let bytes = self.access_all(position, data)?;
        self.state().split = Some((end, bytes));
        Ok(())
    }

    /// Ends a split access, as the call named `end`.
    pub fn end_split(&self, end: &'static str) -> Result<usize> {
        let split = self.state().split.take_if(|split| split.0 == end);
        let reason = "no matching split collective has been begun";
        Ok(split.ok_or(Error::new(ErrorClass::Io, reason))?.1)
    }
}
