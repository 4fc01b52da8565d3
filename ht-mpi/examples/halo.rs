//! A cellular automaton on a ring, of which each rank has a stretch. Before each step, ranks put
//! their end cells into their neighbours' halos: first under fences, and then under post, start,
//! complete and wait, for which only neighbours wait for each other.

use ht_mpi::{Epoch, Mpi, Result};

const CELLS: usize = 16;
const STEPS: u32 = 12;

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let neighbors = [(rank + size - 1) % size, (rank + 1) % size];
    // A halo cell, this rank's cells, and another halo cell.
    let window = world.allocate_window::<u32>(CELLS + 2)?;

    for (name, fenced) in [("fence", true), ("post and start", false)] {
        let mut ends = window.local(|cells| {
            for (cell, index) in cells[1..=CELLS].iter_mut().zip(rank * CELLS..) {
                *cell = seed(index);
            }
            [cells[1], cells[CELLS]]
        })?;
        for _ in 0..STEPS {
            let exchange = |epoch: Epoch<'_, '_, u32>| {
                epoch.at(neighbors[0]).put(&ends[..1], CELLS + 1)?;
                epoch.at(neighbors[1]).put(&ends[1..], 0)
            };
            match fenced {
                true => window.fence(exchange)?,
                false => window.neighbors(&neighbors, &neighbors, exchange)?,
            }
            ends = window.local(step)?;
        }
        let expected = (rank * CELLS..).map(|cell| closed_form(cell, size * CELLS));
        assert!(window.local(|cells| cells[1..=CELLS].iter().copied().eq(expected.take(CELLS)))?);
        if rank == 0 {
            println!(
                "{}: {} cells are right after {} steps",
                name,
                size * CELLS,
                STEPS
            );
        }
    }
    window.free()
}

fn seed(cell: usize) -> u32 {
    (cell * cell % 101) as u32
}

/// Each cell becomes the sum of its neighbours. Returns the new end cells.
fn step(cells: &mut [u32]) -> [u32; 2] {
    let mut left = cells[0];
    for index in 1..=CELLS {
        let sum = left + cells[index + 1];
        left = core::mem::replace(&mut cells[index], sum);
    }
    [cells[1], cells[CELLS]]
}

/// What the steps make of a cell: seeds weighted by a row of Pascal's triangle.
fn closed_form(cell: usize, ring: usize) -> u32 {
    let (mut sum, mut weight) = (0, 1);
    for rightward in 0..=STEPS {
        sum += weight * seed((cell + ring + 2 * rightward as usize - STEPS as usize) % ring);
        weight = weight * (STEPS - rightward) / (rightward + 1);
    }
    sum
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
