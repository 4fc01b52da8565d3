//! MPI: send, receive, barrier, broadcast, allreduce, put, get and fence.

#![no_std]
#![no_main]

use core::hint::black_box;

use ht_board::{Arena, emulated};
use ht_core::Platform;
use ht_footprint::{Core, SETTINGS};
use ht_mpi::{Mpi, Sum};
use mps2_an521::An521;

emulated::set_critical_section!(emulated::CoreLock<An521>);
ht_mpi::fix_platform!(Core);

static ARENAS: [Arena<1984>; 2] = [const { Arena::new() }; 2];

ht_footprint::entry!(use_everything);

fn use_everything(core: Core) -> Option<()> {
    let (rank, peer) = (core.rank(), 1 - core.rank());
    // SAFETY: only the ranks write the region.
    let mpi = unsafe { Mpi::new(core, &SETTINGS, &ARENAS[rank]) }.ok()?;
    let world = mpi.world();
    let mut numbers = [rank as u32; 100];
    let numbers = black_box(&mut numbers[..]);

    if rank == 0 {
        *numbers.last_mut()? = 7;
        world.send(peer, 0, numbers).ok()?;
    } else {
        world.receive(peer, 0, numbers).ok()?;
    }
    world.barrier().ok()?;
    *numbers.first_mut()? = 5 * rank as u32;
    world.broadcast(1, numbers).ok()?;
    let sum = world
        .all_reduce_one(numbers.first()? + numbers.last()?, Sum)
        .ok()?;

    let window = world.allocate_window::<u32>(4).ok()?;
    let mut seen = [0];
    window
        .fence(|epoch| epoch.at(peer).put(&[sum + rank as u32], 1))
        .ok()?;
    window
        .fence(|epoch| epoch.at(peer).get(&mut seen, 1))
        .ok()?;
    (seen[0] == 24 + rank as u32).then_some(())
}
