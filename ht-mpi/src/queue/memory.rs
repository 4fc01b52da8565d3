//! The window that holds the devices' memory, and the host's copies to and from it.

use super::lend::mapped;
use crate::buffer::{Bytes, BytesMut};
use crate::datatype::Datatype;
use crate::engine::{Capability, Engine};
use crate::ops::window::{self as ops, Attempt::Entered, Backing, Window};
use crate::{Comm, Error, ErrorClass, Result, Sum};

/// The bytes that go at a time where this rank's loads and stores do not reach a device.
const STAGE: usize = 1024;

/// What each rank has once a context is made.
pub struct Setup<'m> {
    /// A duplicate, for submissions and replies.
    pub comm: Comm<'m>,
    pub host: usize,
    pub window: Window,
}

/// A private duplicate. Where ranks give notice, a barrier tells all of them if one lacks it.
fn duplicate<'m>(parent: &Comm<'m>) -> Result<Comm<'m>> {
    let engine = parent.engine();
    let comm = parent.raw().step_guard(engine).end(parent.duplicate())?;
    comm.raw().make_private();
    if engine.allows(Capability::Notices) {
        comm.raw().step_guard(engine).end(parent.barrier())?;
    }
    Ok(comm)
}

/// Makes a context; collective. A device offers its memory's size, or why it cannot serve.
pub fn set_up<'m>(comm: &Comm<'m>, offer: Option<Result<usize>>) -> Result<Setup<'m>> {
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
    Ok(Setup {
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
pub enum Transfer<'a> {
    Write(Bytes<'a>, Place),
    Read(Place, BytesMut<'a>),
    /// So many bytes from one device to another.
    Between(Place, Place, usize),
    Zero(Place, usize),
}

impl Transfer<'_> {
    /// The devices at its two ends, which may be one.
    pub fn devices(&self) -> [usize; 2] {
        match *self {
            Self::Write(_, place) | Self::Read(place, _) | Self::Zero(place, _) => {
                [place.device; 2]
            }
            Self::Between(from, to, _) => [from.device, to.device],
        }
    }

    /// Makes the copy. Once it returns, even with an error, no peer has the host's addresses.
    pub fn run(self, engine: &Engine, window: &Window) -> Result<()> {
        let at = |place: Place, skip, count| ops::Place {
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
                at(to, skip, data.len()),
            )?;
            flush(to)
        };
        let get = |data: BytesMut<'_>, from, skip| {
            ops::get(
                engine,
                Entered,
                window,
                data.into(),
                at(from, skip, data.len()),
            )?;
            flush(from)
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
            Self::Write(data, to) => put(data, to, 0),
            Self::Read(from, data) => get(data, from, 0),
            Self::Between(from, to, len) => match mapped(window, from.device) {
                Some(memory) => put(*memory.part(from.offset, len), to, 0),
                None => in_stages(Some(from), to, len),
            },
            Self::Zero(place, len) => match mapped(window, place.device) {
                Some(memory) => {
                    memory.part(place.offset, len).fill(0);
                    Ok(())
                }
                None => in_stages(None, place, len),
            },
        }
    }
}
