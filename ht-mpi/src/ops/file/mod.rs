//! The operations on files (MPI 5.0, chapter 14).
//!
//! A collective call takes its arguments as a `Result`. A rank whose own are invalid still takes
//! part, since its next call would otherwise be matched with the others' present one.

mod access;
mod pointers;
#[cfg(test)]
mod tests;

use std::boxed::Box;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use pointers::{FilePosition, Whence};

use crate::comm::Communicator;
use crate::datatype::Datatype;
use crate::engine::Engine;
use crate::file::{Disk, Mode, Peers, Representation, SharedPointer, View, check_shared, failed};
use crate::group::Group;
use crate::{Error, ErrorClass, Result};

/// A file that a group of ranks has open.
pub struct File<'e> {
    peers: Peers<'e>,
    /// As the program gave it.
    name: Box<[u8]>,
    /// Absolute, since the program may change its directory.
    path: PathBuf,
    mode: Mode,
    disk: Disk,
    /// If it could not be made, only the calls that use it fail.
    shared: Result<SharedPointer<'e>>,
    /// File locks exclude other processes, and this excludes other threads.
    state: Mutex<State>,
}

struct State {
    view: View,
    pointer: u64,
    atomic: bool,
    unsynced: bool,
    /// The split collective that has begun: the name of the call that ends it, and its bytes.
    split: Option<(&'static str, usize)>,
}

/// The path in a file name, without a prefix that tells other MPIs its file system.
fn path_of(name: &[u8]) -> Result<PathBuf> {
    let name = [b"ufs:", b"nfs:"]
        .iter()
        .find_map(|prefix| name.strip_prefix(*prefix))
        .unwrap_or(name);
    if name.is_empty() {
        return Err(Error::new(ErrorClass::BadFile, "it is empty"));
    }
    path::absolute(OsStr::from_bytes(name)).map_err(failed)
}

impl<'e> File<'e> {
    /// Collective. `amode` has the standard ABI's `MPI_MODE_` bits.
    pub fn open(engine: &'e Engine, comm: &Communicator, name: &[u8], amode: i32) -> Result<Self> {
        if comm.is_inter() {
            return Err(Error::new(
                ErrorClass::Comm,
                "an intercommunicator cannot open a file",
            ));
        }
        let peers = Peers(engine, crate::construct::comm_dup(engine, comm)?);
        let arguments = Mode::new(amode).and_then(|mode| Ok((mode, path_of(name)?)));
        let (mode, path) = peers.same("amode", arguments, |_| [amode as u64, 0, 0])?;

        let mut created = None;
        let len = peers.on_first(|| created.insert(Disk::open(&path, mode, true)?).len())?;
        let disk = created.map_or_else(|| Disk::open(&path, mode, false), Ok);
        let disk = match peers.spans_machines() {
            true => check_shared(&peers, mode, disk)?,
            false => peers.same("filename", disk, |disk| disk.identity)?,
        };

        let pointer = if mode.has(Mode::APPEND) { len } else { 0 };
        Ok(Self {
            shared: SharedPointer::create(&peers, pointer),
            state: Mutex::new(State {
                view: View::bytes(),
                pointer,
                atomic: false,
                unsynced: false,
                split: None,
            }),
            disk,
            peers,
            name: name.into(),
            path,
            mode,
        })
    }

    /// Collective, and the last call before the drop. Flushes what was written, or deletes the
    /// file if its mode says so.
    pub fn close(&self) -> Result<()> {
        self.shared.iter().try_for_each(SharedPointer::close)?;
        if !self.mode.has(Mode::DELETE_ON_CLOSE) {
            return self.sync();
        }
        self.peers.join(Ok(()))?;
        let remove = || fs::remove_file(&self.path).map(|()| 0).map_err(failed);
        self.peers.on_first(remove).map(drop)
    }

    /// `MPI_File_delete`.
    pub fn delete(name: &[u8]) -> Result<()> {
        fs::remove_file(path_of(name)?).map_err(failed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The name that it was opened with.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The ranks that opened it.
    pub fn group(&self) -> &Group {
        self.peers.1.group()
    }

    /// The mode that it was opened with.
    pub fn amode(&self) -> i32 {
        self.mode.0
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<u64> {
        self.disk.len()
    }

    /// Collective. Cuts or lengthens the file.
    pub fn set_size(&self, size: Result<u64>) -> Result<()> {
        self.resize(size, Disk::set_len)
    }

    /// Collective. Empties the file if all ranks want that, and fails if only some do.
    pub(crate) fn agree_to_empty(&self, empties: bool) -> Result<()> {
        (self.peers).same("amode", Ok(()), |()| [empties.into(), 0, 0])?;
        match empties {
            true => self.set_size(Ok(0)),
            false => Ok(()),
        }
    }

    /// Collective. Reserves disk space for the first `size` bytes.
    pub fn preallocate(&self, size: Result<u64>) -> Result<()> {
        self.resize(size, Disk::preallocate)
    }

    fn resize(&self, size: Result<u64>, change: fn(&Disk, u64) -> Result<()>) -> Result<()> {
        let allowed = self.mode.require_writing().and(self.mode.require_seeking());
        let size = (self.peers).same("size", allowed.and(size), |&size| [size, 0, 0])?;
        self.state().unsynced = true;
        self.peers
            .on_first(|| change(&self.disk, size).map(|()| 0))
            .map(drop)
    }

    /// Collective. Flushes what was written to the disk.
    pub fn sync(&self) -> Result<()> {
        let unsynced = core::mem::take(&mut self.state().unsynced);
        if self.peers.spans_machines() {
            self.peers
                .join(if unsynced { self.disk.sync() } else { Ok(()) })?;
            self.disk.revalidate();
            return Ok(());
        }
        let all = self.peers.agree(Ok([unsynced.into(), 0, 0]))?;
        if all.iter().all(|words| words[0] == 0) {
            return Ok(());
        }
        self.peers
            .on_first(|| self.disk.sync().map(|()| 0))
            .map(drop)
    }

    /// Whether each access is one step for the other ranks.
    pub fn is_atomic(&self) -> bool {
        self.state().atomic
    }

    /// Collective.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        (self.peers).same("flag", Ok(()), |()| [atomic.into(), 0, 0])?;
        self.state().atomic = atomic;
        Ok(())
    }

    /// This rank's view.
    pub fn view(&self) -> View {
        self.state().view.clone()
    }

    /// Collective. Takes the displacement, etype, filetype and representation, and sets both
    /// pointers to zero. With no displacement, the view starts where the shared pointer is.
    pub fn set_view(
        &self,
        arguments: Result<(Option<u64>, &Datatype, &Datatype, Representation)>,
    ) -> Result<()> {
        let sequential = self.mode.has(Mode::SEQUENTIAL);
        let view = arguments.and_then(|(displacement, etype, filetype, representation)| {
            if displacement.is_none() != sequential {
                return Err(Error::new(
                    ErrorClass::Arg,
                    "MPI_DISPLACEMENT_CURRENT and MPI_MODE_SEQUENTIAL need each other",
                ));
            }
            let (displacement, store) = (displacement.unwrap_or(0), self.peers.0.store());
            View::new(displacement, etype, filetype, representation, store)
        });
        let words = |view: &View| [view.unit() as u64, view.representation.digest(), 0];
        let mut view = (self.peers).same("datarep, or the size of etype", view, words)?;
        let current = self
            .peers
            .on_first(|| match self.move_shared(|_, _| Ok(0)) {
                old if sequential => self.state().view.address(old?),
                old if self.shared.is_ok() => old,
                _ => Ok(0),
            })?;
        if sequential {
            view.displacement = current;
        }
        let mut state = self.state();
        (state.view, state.pointer) = (view, 0);
        Ok(())
    }

    /// The extent that a type has in the file.
    pub fn extent_of(&self, datatype: &Datatype) -> Result<isize> {
        let (representation, store) = (self.view().representation, self.peers.0.store());
        Ok(representation.in_file(datatype, store)?.extent())
    }
}
