//! Not measured: a platform of another type than `fix_platform!` names is refused.

#![no_std]
#![no_main]

use ht_board::{Arena, Node, emulated};
use ht_footprint::{Core, SETTINGS};
use ht_mpi::{ErrorClass, Mpi};
use mps2_an521::An521;

emulated::set_critical_section!(emulated::CoreLock<An521>);
ht_mpi::fix_platform!(Node<An521>);

static ARENA: Arena<4096> = Arena::new();

ht_footprint::entry!(be_refused);

fn be_refused(core: Core) -> Option<()> {
    // SAFETY: only the ranks write the region.
    let error = unsafe { Mpi::new(core, &SETTINGS, &ARENA) }.err()?;
    (error.class() == ErrorClass::Arg && error.cause().ends_with("fix_platform! names"))
        .then_some(())
}
