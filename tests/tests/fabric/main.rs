//! The faults that chips have, on a simulated fabric, and `ht-core` by itself.

mod faults;
mod padding;
mod queues;
mod settings;
mod simulated;
mod small_messenger;
mod streams;
mod transport;

use std::sync::Arc;

use ht_core::{Features, Settings};
use ht_mpi::{Mpi, Result};
use simulated::{Chip, Core};

fn start(chip: &Chip, core: Core) -> Result<Mpi> {
    // SAFETY: the tests that spoil the region hold no references into it, and no core reaches another.
    unsafe { Mpi::new(core, &chip.settings, ht_host::STORE) }
}

fn run(chip: &Arc<Chip>, ranks: usize, body: impl Fn(&Mpi) -> Result<()> + Sync) {
    std::thread::scope(|threads| {
        for rank in 0..ranks {
            let body = &body;
            threads.spawn(move || body(&start(chip, chip.core(rank)).unwrap()).unwrap());
        }
    });
}

fn all_scenarios(features: Features) {
    for (seed, ranks) in [2, 3, 4].into_iter().enumerate() {
        let mut settings = Settings::SMALL;
        settings.window_size = 32 << 10;
        run(
            &Chip::new(ranks, settings, features, seed as u64),
            ranks,
            |mpi| {
                ht_scenarios::all(ranks).try_for_each(|scenario| {
                    println!("rank {} of {ranks}: {}", mpi.world().rank(), scenario.name);
                    (scenario.run)(mpi)?;
                    mpi.world().barrier()
                })
            },
        );
    }
}

#[test]
fn scenarios_pass_with_coherent_memory() {
    all_scenarios(Features::BASE);
}

#[test]
fn scenarios_pass_with_non_coherent_caches() {
    all_scenarios(Features::NON_COHERENT);
}

#[test]
fn scenarios_pass_with_aligned_accesses_only() {
    all_scenarios(Features::ALIGNED_ONLY);
}

#[test]
fn messages_of_64_kib_cross_a_region_of_4_kib() {
    let chip = Chip::new(2, Settings::SMALL, Features::NON_COHERENT, 7);
    assert!(chip.memory().size() <= 4096);
    run(&chip, 2, |mpi| {
        let (world, data) = (mpi.world(), |rank: usize| {
            (0..1 << 14)
                .map(|word| word * 3 + rank as u32)
                .collect::<Vec<_>>()
        });
        let (other, mut both) = (1 - world.rank(), data(world.rank()));
        world.send_receive_replace((other, 0), (other, 0), &mut both)?;
        assert!(both == data(other));
        Ok(())
    });
}
