//! The shared scenarios, and the checks that concern nodes alone, for emulated boards and Linux.
//!
//! They are one program, so that each board is linked once. A word of the command line chooses.

use core::time::Duration;

use ht_mpi::{LockKind, Mpi, Result, Sum};

#[cfg(target_os = "none")]
use ht_board::emulated::any_word;

#[cfg(not(target_os = "none"))]
fn any_word(mut test: impl FnMut(&str) -> bool) -> bool {
    std::env::args().skip(1).any(|word| test(&word))
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}

type Check = fn(&Mpi) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("scenarios", scenarios),
    ("large", large),
    ("idle", idle),
    ("whole-puts", whole_puts),
    ("abort", |mpi| fail_on_rank_1(mpi, || mpi.abort(42))),
    ("panic", |mpi| {
        fail_on_rank_1(mpi, || panic!("rank 1 panics, as it was told to"))
    }),
    ("error", |mpi| {
        fail_on_rank_1(mpi, || mpi.world().send(99, 0, &[0_u8]))
    }),
    ("survivor", survivor),
    ("first-life", first_life),
    ("second-life", |_| Ok(())),
    ("with-c-firmware", with_c_firmware),
];

pub fn run(mpi: &Mpi) -> Result<()> {
    let chosen = CHECKS
        .iter()
        .find(|(name, _)| any_word(|word| word == *name));
    chosen.expect("the command line names a check").1(mpi)
}

/// Words such as `only=ring` keep to the scenarios with that in their names.
fn scenarios(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let all = !any_word(|word| word.starts_with("only="));
    for scenario in ht_scenarios::all(world.size()) {
        let names_it = |word: &str| {
            word.strip_prefix("only=")
                .is_some_and(|part| scenario.name.contains(part))
        };
        if all || any_word(names_it) {
            (scenario.run)(mpi)?;
            // A wildcard of this scenario must not match a message of the next.
            world.barrier()?;
            if world.rank() == 0 {
                println!("passed: {}", scenario.name);
            }
        }
    }
    Ok(())
}

/// Rank 1 sends back the complement of what rank 0 sends it.
fn large(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let byte = |index: usize| (index % 251) as u8;
    let mut bytes = [0; 64 << 10];
    if world.rank() == 0 {
        (0..)
            .zip(&mut bytes)
            .for_each(|(index, place)| *place = byte(index));
        world.send(1, 0, &bytes)?;
        let status = world.receive(1, 0, &mut bytes)?;
        assert!(
            (0..)
                .zip(&bytes)
                .all(|(index, &found)| found == !byte(index))
        );
        println!("{} bytes came back", status.bytes());
    } else if world.rank() == 1 {
        world.receive(0, 0, &mut bytes)?;
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
        world.send(0, 0, &bytes)?;
    }
    Ok(())
}

/// Cores of a chip may run one program, so their conflicting accesses must take turns.
fn whole_puts(mpi: &Mpi) -> Result<()> {
    const WORDS: usize = 32;
    let world = mpi.world();
    world.with_window(&mut [0_u32; WORDS], |window| {
        window.lock(0, LockKind::Shared, |target| {
            let mut seen = [0; WORDS];
            (0..5000).try_for_each(|turn| {
                target.put(&[turn << 8 | world.rank() as u32; WORDS], 0)?;
                target.read(&mut seen, 0)?;
                assert!(seen == [seen[0]; WORDS], "a put was seen half done");
                Ok(())
            })
        })
    })
}

/// Every rank waits for a message that does not come, and its deadline holds.
fn idle(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (start, timeout) = (mpi.now(), Duration::from_secs(5));
    mpi.set_timeout(Some(timeout));
    let outcome = world.receive((world.rank() + 1) % world.size(), 0, &mut [0_u8]);
    assert!(outcome.is_err() && mpi.now() - start >= timeout);
    Ok(())
}

/// The other ranks wait for rank 1 for ever.
fn fail_on_rank_1(mpi: &Mpi, fail: impl FnOnce() -> Result<()>) -> Result<()> {
    if mpi.world().rank() == 1 {
        return fail();
    }
    mpi.world().receive(1, 0, &mut [0_u8]).map(drop)
}

/// Stops without a word to its peer, as a chip does that is reset.
fn first_life(mpi: &Mpi) -> Result<()> {
    mpi.world().send_synchronous(0, 0, &[1_u8])?;
    mpi.abort(0)
}

fn survivor(mpi: &Mpi) -> Result<()> {
    mpi.world().receive(1, 0, &mut [0_u8])?;
    let error = mpi
        .world()
        .receive(1, 0, &mut [0_u8])
        .expect_err("rank 1 sends once");
    println!("{}", error);
    Ok(())
}

/// The other side is `c-firmware/mpi.c`.
fn with_c_firmware(mpi: &Mpi) -> Result<()> {
    const TAG: u32 = 7;
    let world = mpi.world();
    let mut numbers: [i32; 4096] = core::array::from_fn(|index| index as i32);
    world.send(1, TAG, &numbers)?;
    world.receive(1, TAG, &mut numbers)?;
    assert!(
        (0..)
            .zip(numbers)
            .all(|(index, number)| number == -3 * index)
    );
    assert_eq!(world.all_reduce_one(40_i32, Sum)?, 42);
    Ok(())
}
