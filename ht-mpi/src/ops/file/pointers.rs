//! Where in a file's view an access starts: each rank's own pointer, and the shared one.

use super::File;
use crate::file::{SharedPointer, View, agree, on_first, same};
use crate::{Error, ErrorClass, Result};

/// Where in the view an access starts.
#[derive(Clone, Copy)]
pub enum FilePosition {
    /// At this offset, in etypes.
    At(u64),
    /// At this rank's pointer, which moves on.
    Own,
    /// At the shared pointer, which moves on.
    Shared,
    /// At the shared pointer, after the lower ranks' data. Collective.
    Ordered,
}

/// What a seek counts from.
#[derive(Clone, Copy)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// The pointer.
    Current,
    /// The end of the file.
    End,
}

fn moved(offset: u64, by: i64) -> Result<u64> {
    let moved = offset
        .checked_add_signed(by)
        .filter(|&moved| moved <= i64::MAX as u64);
    moved.ok_or(Error::argument(
        ErrorClass::Arg,
        "the file pointer would leave the view: offset",
        by,
    ))
}

impl File<'_> {
    /// This rank's pointer, in etypes.
    pub fn position(&self) -> Result<u64> {
        self.mode.require_seeking().map(|()| self.state().pointer)
    }

    /// The shared pointer, in etypes.
    pub fn shared_position(&self) -> Result<u64> {
        self.move_shared(|_, old| Ok(old))
    }

    fn shared(&self) -> Result<&SharedPointer> {
        self.shared.as_ref().map_err(|error| *error)
    }

    pub(super) fn move_shared(
        &self,
        change: impl FnOnce(&View, u64) -> Result<u64>,
    ) -> Result<u64> {
        let state = self.state();
        self.shared()?.update(|old| change(&state.view, old))
    }

    fn sought(&self, view: &View, current: u64, by: i64, whence: Whence) -> Result<u64> {
        self.mode.require_seeking()?;
        match whence {
            Whence::Start => moved(0, by),
            Whence::Current => moved(current, by),
            Whence::End => moved(view.end(self.size()?)?, by),
        }
    }

    /// Moves this rank's pointer.
    pub fn seek(&self, by: i64, whence: Whence) -> Result<()> {
        let mut state = self.state();
        state.pointer = self.sought(&state.view, state.pointer, by, whence)?;
        Ok(())
    }

    /// Collective. Moves the shared pointer.
    pub fn seek_shared(&self, by: i64, whence: Result<Whence>) -> Result<()> {
        let words = whence.map(|whence| [by as u64, whence as u64, 0]);
        same(&self.peers, "offset or whence", words)?;
        let whence = whence?;
        on_first(&self.peers, || {
            self.move_shared(|view, old| self.sought(view, old, by, whence))
        })
        .map(drop)
    }

    /// The offset of an access of so many etypes. Moves the pointer past it.
    pub(super) fn claim(&self, position: FilePosition, etypes: Result<u64>) -> Result<u64> {
        let past = |offset: u64, etypes: u64| moved(offset, etypes.try_into().unwrap_or(i64::MAX));
        match position {
            FilePosition::At(offset) => self.mode.require_seeking().and(etypes).map(|_| offset),
            FilePosition::Own => {
                self.mode.require_seeking()?;
                let pointer = &mut self.state().pointer;
                Ok(core::mem::replace(pointer, past(*pointer, etypes?)?))
            }
            FilePosition::Shared => self.move_shared(|_, old| past(old, etypes?)),
            FilePosition::Ordered => {
                let all = agree(&self.peers, etypes.map(|etypes| [etypes, 0, 0]))?;
                let sum = |ranks: &[[u64; 3]]| {
                    ranks
                        .iter()
                        .fold(0, |sum, words| words[0].saturating_add(sum))
                };
                let start = on_first(&self.peers, || {
                    self.move_shared(|_, old| past(old, sum(&all)))
                })?;
                past(start, sum(&all[..self.peers.rank()]))
            }
        }
    }
}
