//! The window that holds the devices' memory, and the host's copies to and from it.

use core::ptr::NonNull;

use crate::buffer::{Bytes, BytesMut};
use crate::datatype::Datatype;
use crate::engine::Engine;
use crate::ops::window::{self as ops, Attempt::Entered, Backing, Window};
use crate::{Comm, Error, ErrorClass, Result, Sum};

/// The bytes that go at a time where this rank's loads and stores do not reach a device.
const STAGE: usize = 1024;

/// What each rank has once a context is made.
pub struct Meeting<'m> {
    /// A duplicate, for orders and answers.
    pub comm: Comm<'m>,
    pub host: usize,
    pub window: Window,
}

/// A private duplicate. Between processes, no rank is left to wait there for one that lacks it.
fn duplicate<'m>(parent: &Comm<'m>) -> Result<Comm<'m>> {
    let engine = parent.engine();
    let comm = parent.raw().step_guard(engine).end(parent.duplicate())?;
    comm.raw().make_private();
    #[cfg(feature = "host")]
    if engine.fabric().layout().contents() == ht_core::Contents::Zeroed {
        comm.raw().step_guard(engine).end(parent.barrier())?;
    }
    Ok(comm)
}

/// Makes a context; collective. A device offers its memory's size, or why it cannot serve.
pub fn meet<'m>(comm: &Comm<'m>, offer: Option<Result<usize>>) -> Result<Meeting<'m>> {
    let (engine, comm) = (comm.engine(), duplicate(comm)?);
    let claim = offer.map_or([1, comm.rank() as u32], |_| [0; 2]);
    let [hosts, host] = (comm.raw().step_guard(engine)).end(comm.all_reduce_one(claim, Sum))?;
    if hosts != 1 {
        return Err(Error::argument(
            ErrorClass::NotSame,
            "one rank must make the context, and the others serve: hosts",
            hosts,
        ));
    }
    let backing = (offer.unwrap_or(Ok(0))).and_then(|bytes| Backing::allocate(engine, bytes, 1, 1));
    let window = Window::new(engine, comm.raw(), backing, None, None)?;
    if offer.is_none() {
        // No other rank locks, so there is nothing to check.
        ops::lock_all(engine, &window, false)?;
    }
    Ok(Meeting {
        comm,
        host: host as usize,
        window,
    })
}

/// A byte of a device's memory.
#[derive(Clone, Copy)]
pub struct Place {
    pub device: usize,
    pub offset: usize,
}

/// A copy that the host makes.
#[derive(Clone, Copy)]
pub enum Transfer {
    Write(NonNull<[u8]>, Place),
    Read(Place, NonNull<[u8]>),
    /// So many bytes from one device to another.
    Between(Place, Place, usize),
    Zero(Place, usize),
}

impl Transfer {
    /// The devices at its two ends, which may be one.
    pub fn devices(&self) -> [usize; 2] {
        match *self {
            Self::Write(_, place) | Self::Read(place, _) | Self::Zero(place, _) => {
                [place.device; 2]
            }
            Self::Between(from, to, _) => [from.device, to.device],
        }
    }

    /// Makes the copy. After it, well or not, nothing has the address of the host's memory.
    ///
    /// # Safety
    /// The host's memory is valid for it. The places are within buffers that no unanswered order
    /// uses.
    pub unsafe fn run(self, engine: &Engine, window: &Window) -> Result<()> {
        let bytes_at = |place: Place, skip, count| ops::Place {
            rank: place.device,
            displacement: place.offset + skip,
            count,
            datatype: Datatype::BYTE,
        };
        let flush = |place: Place| ops::flush(engine, Entered, window, Some(place.device), true);
        let put = |data: Bytes<'_>, to, skip| {
            ops::put(
                engine,
                Entered,
                window,
                data.into(),
                bytes_at(to, skip, data.len()),
            )?;
            flush(to)
        };
        let get = |data: BytesMut<'_>, from, skip| {
            ops::get(
                engine,
                Entered,
                window,
                data.into(),
                bytes_at(from, skip, data.len()),
            )?;
            flush(from)
        };
        // SAFETY: each use below is of the host's memory, or of a buffer that no order is using.
        let run = |start, len| unsafe { BytesMut::new(start, len) };
        let mapped = |place: Place| {
            let (memory, ..) = window.memory_of(place.device).ok()?;
            (!memory.is_null()).then(|| memory.wrapping_add(place.offset))
        };
        let in_stages = |from: Option<Place>, to, len: usize| {
            let mut stage = [0u8; STAGE];
            (0..len).step_by(STAGE).try_for_each(|done| {
                let piece = BytesMut::of(&mut stage).part(0, STAGE.min(len - done));
                from.map_or(Ok(()), |from| get(piece, from, done))?;
                put(*piece, to, done)
            })
        };
        match self {
            Self::Write(data, to) => put(*run(data.as_ptr().cast(), data.len()), to, 0),
            Self::Read(from, data) => get(run(data.as_ptr().cast(), data.len()), from, 0),
            Self::Between(from, to, len) => match mapped(from) {
                Some(source) => put(*run(source, len), to, 0),
                None => in_stages(Some(from), to, len),
            },
            Self::Zero(place, len) => match mapped(place) {
                Some(start) => {
                    // SAFETY: the caller's promise.
                    unsafe { start.write_bytes(0, len) };
                    Ok(())
                }
                None => in_stages(None, place, len),
            },
        }
    }
}
