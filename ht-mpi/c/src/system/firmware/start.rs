//! `HT_Set_platform`, and the engine that `MPI_Init` starts on it.

use core::mem::MaybeUninit;
use core::time::Duration;

use ht::{Code, Description, Node};
use ht_core::internal::{Boxed, LentArena, Store};
use ht_mpi::internal::raw::Engine;
use ht_mpi::{Error, ErrorClass, Result};

use super::message::report;
use crate::abi::*;
use crate::system::Locked;
use crate::system::starting::Starting;

static ARENA: LentArena = LentArena::empty();
static PLATFORM: Locked<Option<&Description>> = Locked::new(None);

ht_mpi::fix_platform!(Node);

pub const STORE: Store = &ARENA;

#[unsafe(no_mangle)]
unsafe extern "C" fn HT_Set_platform(platform: *const Description) -> i32 {
    // SAFETY: the firmware describes its machine truly.
    let Ok(description) = (unsafe { Description::at(platform) }) else {
        return MPI_ERR_ARG;
    };
    let error = match PLATFORM.with(|platform| *platform) {
        Some(_) => Error::new(ErrorClass::Arg, "called twice"),
        // SAFETY: no platform is set.
        None => match unsafe { set(description) } {
            Ok(()) => return MPI_SUCCESS,
            Err(code) => fault(code),
        },
    };
    if description.can_abort() {
        report(&error.in_call("HT_Set_platform"));
    }
    MPI_ERR_ARG
}

/// # Safety
/// No platform is set.
unsafe fn set(description: &Description) -> Result<(), Code> {
    static mut COPY: MaybeUninit<Description> = MaybeUninit::uninit();
    // SAFETY: only `PLATFORM` keeps a reference to it.
    let copy = unsafe { (&raw mut COPY).as_mut_unchecked() }.write(*description);
    node(copy)?;
    // SAFETY: the firmware gives this memory for good, and no earlier call has taken any.
    let is_lent = ARENA.lend(unsafe { copy.storage() }?);
    is_lent.then_some(()).ok_or(Code::Storage)?;
    PLATFORM.with(|platform| *platform = Some(copy));
    Ok(())
}

fn fault(code: Code) -> Error {
    Error::argument(ErrorClass::Arg, "HT_ERR code", code as i32)
}

#[inline(never)]
fn node(description: &'static Description) -> Result<Node, Code> {
    Node::new(description, || description)
}

/// The engine, and `MPI_APPNUM`.
#[inline(always)]
pub fn start() -> Result<(Boxed<Engine>, i32)> {
    let unset = Error::new(ErrorClass::Other, "HT_Set_platform has not been called");
    let description = PLATFORM.with(|platform| *platform).ok_or(unset)?;
    let node = node(description).map_err(fault)?;
    description.with_settings(|settings| {
        let engine = Starting::new(Engine::unstarted(node, settings, STORE)?);
        engine.start(settings)?;
        engine.connect()?;
        Ok((engine.finish(), 0))
    })
}

pub fn now() -> Duration {
    (PLATFORM.with(|platform| *platform)).map_or(Duration::ZERO, Description::now)
}
