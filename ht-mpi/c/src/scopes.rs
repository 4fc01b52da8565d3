//! Which of the world model and the sessions are open.
//!
//! The engine's [`Sessions`] also ends freed requests and send buffers. Firmware that uses none of
//! the three keeps only the state of the world model, and links nothing else.

use ht_mpi::internal::ops::{self, Sessions, WorldModel};
use ht_mpi::internal::raw::Engine;
use ht_mpi::{Error, ErrorClass, Result};

use crate::system::{LINKS_ON_USE, Locked, Optional, STORE};

/// What every program needs of them.
pub trait Scopes: Sync {
    fn world(&self) -> WorldModel;
    fn is_any_open(&self) -> bool;
    /// Whether the rank has left its job.
    fn has_left(&self) -> bool;
    fn open_world(&self) -> Result<()>;
    fn finalize(&self, engine: &Engine) -> Result<()>;
}

static SESSIONS: Sessions = Sessions::new(STORE);
/// `None` once [`SESSIONS`] has taken over.
static WORLD_ALONE: Locked<Option<WorldModel>> = Locked::new(Some(WorldModel::NotStarted));
static SCOPES: Optional<&dyn Scopes> = Optional::new(&WorldAlone, &SESSIONS);

#[inline(always)]
pub fn scopes() -> &'static dyn Scopes {
    SCOPES.get()
}

#[inline]
pub fn sessions() -> &'static Sessions {
    if LINKS_ON_USE && let Some(world) = WORLD_ALONE.with(Option::take) {
        SESSIONS.take_over(world);
        SCOPES.link(&SESSIONS);
    }
    &SESSIONS
}

struct WorldAlone;

impl Scopes for WorldAlone {
    fn world(&self) -> WorldModel {
        WORLD_ALONE.with(|world| world.unwrap_or(WorldModel::Ended))
    }

    fn is_any_open(&self) -> bool {
        self.world() == WorldModel::Open
    }

    fn has_left(&self) -> bool {
        self.world() == WorldModel::Ended
    }

    fn open_world(&self) -> Result<()> {
        if self.world() != WorldModel::NotStarted {
            return Err(Error::new(ErrorClass::Other, "MPI_Init was called before"));
        }
        WORLD_ALONE.with(|world| *world = Some(WorldModel::Open));
        Ok(())
    }

    fn finalize(&self, engine: &Engine) -> Result<()> {
        WORLD_ALONE.with(|world| *world = Some(WorldModel::Ended));
        ops::finalize(engine, None)
    }
}
