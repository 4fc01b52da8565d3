//! Boot order, resets, halts, full tables and peers that do not fit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use ht_core::Arena;
use ht_core::{Contents, Error, Features, Fixed, Layout, Settings, Transport};
use ht_mpi::{ErrorClass, Mpi, Result};

use crate::simulated::{Chip, Reset};
use crate::{run, start};

#[test]
fn ranks_boot_in_any_order_over_garbage_and_over_an_earlier_run() {
    let chip = Chip::new(3, Settings::SMALL, Features::NON_COHERENT, 1);
    for (round, delays) in [[0, 1100, 2200], [60, 0, 30], [30, 60, 0], [0, 0, 0]]
        .into_iter()
        .enumerate()
    {
        thread::scope(|threads| {
            for (rank, delay) in delays.into_iter().enumerate() {
                let chip = &chip;
                threads.spawn(move || {
                    thread::sleep(Duration::from_millis(delay));
                    let mpi = start(chip, chip.core(rank)).unwrap();
                    let (world, mut value) = (mpi.world(), round as u32);
                    world
                        .send_receive_replace(((rank + 1) % 3, 0), ((rank + 2) % 3, 0), &mut value)
                        .unwrap();
                    assert_eq!(value, round as u32);
                    world.barrier().unwrap();
                    // Left in the ring, for the next run to ignore.
                    world.send((rank + 1) % 3, 0, &99u32).unwrap();
                });
            }
        });
    }
}

#[test]
fn start_up_names_the_missing_rank() {
    let mut settings = Settings::SMALL;
    settings.start_timeout = 1;
    let chip = Chip::new(2, settings, Features::BASE, 2);
    run(&chip, 2, |mpi| mpi.world().barrier());
    let error = start(&chip, chip.core(0)).err().unwrap();
    assert_eq!(
        (error.cause(), error.peer()),
        ("it did not start in time", Some(1))
    );
}

/// A message says whose life and which of its messages it is, in every word.
fn exchange(mpi: &Mpi, life: u32, number: u32) -> Result<(u32, u32)> {
    let length = |number: u32| [1, 12, 30, 100, 700][number as usize % 5];
    let (world, mut incoming) = (mpi.world(), [0u32; 700]);
    let (other, outgoing) = (1 - world.rank(), vec![life << 16 | number; length(number)]);
    let count = world
        .send_receive((other, 0, &outgoing), (other, 0, &mut incoming))?
        .count::<u32>()
        .unwrap();
    let (life, number) = (incoming[0] >> 16, incoming[0] & 0xffff);
    assert!(
        count == length(number) && incoming[..count].iter().all(|&word| word == incoming[0]),
        "a partial message"
    );
    Ok((life, number))
}

#[test]
fn a_hundred_resets_lose_nothing_silently() {
    // The chips mostly stand still, so many can run at once.
    thread::scope(|threads| {
        (0..12).for_each(|seed| _ = threads.spawn(move || hundred_resets(seed)))
    });
}

fn hundred_resets(stall_seed: u64) {
    const RESETS: u32 = 100;
    const LAST_MESSAGES: u32 = 20;
    let chip = Chip::new(2, Settings::SMALL, Features::NON_COHERENT, 3);
    thread::scope(|threads| {
        threads.spawn(|| {
            let mut random = fastrand::Rng::with_seed(4);
            for life in 0..=RESETS {
                let (fuse, messages) = if life < RESETS {
                    (random.usize(..4000), u32::MAX)
                } else {
                    (usize::MAX, LAST_MESSAGES)
                };
                let ending = catch_unwind(AssertUnwindSafe(|| {
                    let mpi = start(&chip, chip.core(1).reset_after(fuse)).unwrap();
                    (0..messages).for_each(|number| {
                        assert_eq!(
                            exchange(&mpi, life, number).unwrap().1,
                            number,
                            "an old message"
                        )
                    });
                }));
                assert_eq!(
                    ending.err().map(|cause| cause.is::<Reset>()),
                    (life < RESETS).then_some(true)
                );
            }
        });
        let mpi = start(&chip, chip.core(0).stalling(stall_seed)).unwrap();
        let (mut last_life, mut number, mut errors) = (None, 0, 0);
        while (last_life, number) != (Some(RESETS), LAST_MESSAGES) {
            match exchange(&mpi, 0, number) {
                Ok((life, theirs)) => {
                    assert_eq!(theirs, number, "a message was lost silently");
                    assert!(
                        if number == 0 {
                            Some(life) > last_life
                        } else {
                            Some(life) == last_life
                        },
                        "an old message"
                    );
                    (last_life, number) = (Some(life), number + 1);
                }
                Err(error) => {
                    assert_eq!((error.cause(), error.peer()), ("it was reset", Some(1)));
                    (number, errors) = (0, errors + 1);
                }
            }
        }
        assert!(
            (RESETS / 2..=RESETS).contains(&errors),
            "{errors} resets were reported"
        );
    });
}

#[test]
fn the_deadline_holds_when_a_peer_halts() {
    run(
        &Chip::new(2, Settings::SMALL, Features::NON_COHERENT, 5),
        2,
        |mpi| {
            let world = mpi.world();
            if world.rank() == 0 {
                mpi.set_timeout(Some(Duration::from_millis(50)));
                for error in [
                    world.send(1, 0, &[0u8; 5000]).unwrap_err(),
                    world.receive(1, 0, &mut 0u8).unwrap_err(),
                ] {
                    assert_eq!(
                        (error.cause(), error.peer()),
                        ("the deadline passed", Some(1))
                    );
                }
                assert_eq!(world.barrier().unwrap_err().cause(), "the deadline passed");
            }
            Ok(())
        },
    );
}

#[test]
fn full_storage_is_named_and_loses_nothing() {
    static ARENA: Arena<6000> = Arena::new();
    let mut settings = Settings::SMALL;
    settings.eager_budget = 1 << 20;
    let chip = Chip::new(1, settings, Features::BASE, 6);
    // SAFETY: only the ranks write the region.
    let mpi = unsafe { Mpi::new(chip.core(0), &settings, &ARENA) }.unwrap();
    let world = mpi.world();
    let (sent, error) = (0u32..)
        .find_map(|number| Some((number, world.send(0, 0, &number).err()?)))
        .unwrap();
    assert!(
        error.class() == ErrorClass::NoMem && error.cause().contains("Arena"),
        "{error}"
    );
    assert!(sent > 4);
    for number in 0..sent {
        let mut got = 0u32;
        world.receive(0, 0, &mut got).unwrap();
        assert_eq!(got, number);
    }
}

#[test]
fn tables_that_are_too_small_say_what_to_raise() {
    let chip = Chip::new(3, Settings::SMALL, Features::BASE, 7);
    let few_ranks = Transport::new(chip.core(0), &chip.settings, Fixed::<2, 2>::default())
        .err()
        .unwrap();
    assert!(few_ranks.to_string().contains("raise RANKS"));
    let few_fragments = Transport::new(chip.core(0), &chip.settings, Fixed::<3, 1>::default())
        .err()
        .unwrap();
    assert!(few_fragments.to_string().contains("raise FRAGMENTS"));
}

/// What rank 0 makes of a rank 1 that has this layout and speaks these versions.
fn meet(layout: Option<Layout>, oldest: u32, newest: u32) -> ht_core::Result<()> {
    const VERSIONS_OF_RANK_1: usize = 64 + 8;
    let chip = Chip::new(2, Settings::SMALL, Features::BASE, 8);
    let mut stranger = chip.core(1);
    stranger.layout = layout.unwrap_or(stranger.layout);
    let [mut ours, mut theirs] = [chip.core(0), stranger]
        .map(|core| Transport::new(core, &chip.settings, Fixed::<2, 2>::default()).unwrap());
    chip.memory()
        .store(VERSIONS_OF_RANK_1, oldest | newest << 16);
    theirs.add(0).unwrap();
    let _ = theirs.peek(0);
    ours.connect(Duration::from_secs(60))
}

#[test]
fn peers_agree_on_a_version_or_are_refused_by_name() {
    assert_eq!(meet(None, 1, 7), Ok(()));
    let error = meet(None, 2, 7).unwrap_err();
    assert_eq!(
        error.to_string(),
        "rank 1 speaks format versions 2 to 7, and this rank only 1"
    );
    let mut other = Settings::SMALL;
    other.window_size = 0;
    assert_eq!(
        meet(Layout::new(2, &other, Contents::Unknown).ok(), 1, 1),
        Err(Error::LayoutMismatch { peer: 1 })
    );
}
