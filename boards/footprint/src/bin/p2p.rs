//! MPI's send and receive alone. It must link nothing of the standard's other chapters.

#![no_std]
#![no_main]

use core::hint::black_box;

use ht_board::{Arena, emulated};
use ht_core::Platform;
use ht_footprint::{Core, SETTINGS};
use ht_mpi::Mpi;
use mps2_an521::An521;

emulated::set_critical_section!(emulated::CoreLock<An521>);
ht_mpi::fix_platform!(Core);

static ARENAS: [Arena<1280>; 2] = [const { Arena::new() }; 2];

ht_footprint::entry!(echo);

fn echo(core: Core) -> Option<()> {
    let (rank, peer) = (core.rank(), 1 - core.rank());
    // SAFETY: only the ranks write the region.
    let mpi = unsafe { Mpi::new(core, &SETTINGS, &ARENAS[rank]) }.ok()?;
    let world = mpi.world();
    let mut numbers = [0u32; 100];
    let numbers = black_box(&mut numbers[..]);

    for sender in 0..2 {
        if rank == sender {
            *numbers.last_mut()? += 7;
            world.send(peer, 0, numbers).ok()?;
        } else {
            world.receive(peer, 0, numbers).ok()?;
        }
    }
    (*numbers.last()? == 14).then_some(())
}
