//! Point-to-point checks that need processes, memory or time. The argument names one.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ht_mpi::{Comm, Result, SendMode};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments[0] == "own_processes" {
        return ht_mpi::run_processes(3, |mpi| {
            let sum = mpi.world().all_reduce_one(1u32, ht_mpi::Sum)?;
            println!("rank {} of {sum}", mpi.world().rank());
            Ok(())
        });
    }
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    match arguments[0].as_str() {
        "slow_receiver" => slow_receiver(&world),
        "outstanding" => outstanding(&world),
        "head_on" => head_on(&world),
        "old_message" => old_message(&world, arguments[1].as_ref()),
        "lonely_cancel" => lonely_cancel(&world, arguments[1].as_ref()),
        "cancel_races_match" => cancel_races_match(&world),
        "sizes" => sizes(&world),
        "above_4_gib" => above_4_gib(&world),
        other => panic!("no check is called {other}"),
    }
}

fn peak_memory_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmHWM:"))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn slow_receiver(world: &Comm<'_>) -> Result<()> {
    for sent in 0..10_000_000u64 {
        if world.rank() == 0 {
            world.send(1, 0, &sent)?;
            continue;
        }
        if sent % 1_000_000 == 0 {
            // Drains the ring without receiving, for as long as the sender can go on.
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(100) {
                assert!(world.try_probe(0, 1)?.is_none());
            }
        }
        let mut got = 0u64;
        world.receive(0, 0, &mut got)?;
        assert_eq!(got, sent);
    }
    assert!(peak_memory_kib() < 24 << 10, "{} KiB", peak_memory_kib());
    Ok(())
}

fn words(count: usize) -> Vec<u32> {
    (0..count as u32)
        .map(|index| index.wrapping_mul(2_654_435_761))
        .collect()
}

fn outstanding(world: &Comm<'_>) -> Result<()> {
    const SENDS: usize = 200_000;
    let length = |index: usize| {
        if index % 1000 == 7 {
            40_000
        } else {
            [1, 12, 13, 0, 70, 300, 1100][index % 7]
        }
    };
    let data = words(SENDS + 40_000);
    let part = |index: usize| &data[index..index + length(index)];
    if world.rank() == 0 {
        return world.scope(|scope| {
            (0..SENDS).try_for_each(|index| scope.start_send(1, 0, part(index)).map(drop))?;
            world.send(1, 1, &0u8)
        });
    }
    // This comes last, so all the others are outstanding or held.
    world.receive(0, 1, &mut 0u8)?;
    let mut incoming = vec![0u32; 40_000];
    for index in 0..SENDS {
        let count = world.receive(0, 0, &mut incoming)?.count::<u32>().unwrap();
        assert!(incoming[..count] == *part(index), "message {index}");
    }
    Ok(())
}

fn head_on(world: &Comm<'_>) -> Result<()> {
    let (other, data) = (1 - world.rank(), words(300_000));
    for (length, messages) in [(2, 20_000), (5000, 2000), (300_000, 40)] {
        let mut receives = (0..messages)
            .map(|_| world.start_receive(other, 0, vec![0u32; length]))
            .collect::<Result<Vec<_>>>()?;
        (0..messages).try_for_each(|_| world.send(other, 0, &data[..length]))?;
        ht_mpi::wait_all(&mut receives)?;
        assert!(
            receives
                .into_iter()
                .all(|receive| receive.into_buffer() == data[..length])
        );
    }
    Ok(())
}

/// Waits for a file without any MPI call.
fn await_file(path: &std::path::Path) {
    while !path.exists() {
        sleep(Duration::from_millis(5));
    }
    std::fs::remove_file(path).unwrap();
}

fn old_message(world: &Comm<'_>, flag: &std::path::Path) -> Result<()> {
    if world.rank() == 0 {
        return world.scope(|scope| {
            (0..20).try_for_each(|tag| scope.start_send(1, tag, &[0u8; 100]).map(drop))?;
            std::fs::write(flag, "").unwrap();
            Ok(())
        });
    }
    await_file(flag);
    assert_eq!(
        world
            .try_probe(ht_mpi::Any, 19)?
            .map(|status| status.bytes()),
        Some(100)
    );
    (0..20).try_for_each(|tag| world.receive(0, tag, &mut [0u8; 100]).map(drop))
}

fn lonely_cancel(world: &Comm<'_>, flag: &std::path::Path) -> Result<()> {
    if world.rank() == 0 {
        // More than the ring holds, so that some have gone and some have not.
        let mut sends = Vec::new();
        for index in 0..500 {
            sends.push(world.prepare_send(
                1,
                0,
                vec![0u8; [1, 100_000][index % 2]],
                SendMode::Synchronous,
            )?);
            sends[index].start()?;
        }
        for send in &mut sends {
            send.cancel();
            assert!(send.wait()?.is_cancelled());
        }
        std::fs::write(flag, "").unwrap();
        return world.send(1, 0, &7u8);
    }
    await_file(flag);
    let mut value = 0u8;
    world.receive(0, 0, &mut value)?;
    assert_eq!(value, 7);
    Ok(())
}

fn cancel_races_match(world: &Comm<'_>) -> Result<()> {
    const GAVE_UP: u32 = u32::MAX;
    let mut outcomes = [0; 2];
    for round in 0..4000u32 {
        world.barrier()?;
        let mut cancelled = 0u8;
        if world.rank() == 0 {
            let mut send = world.prepare_send(1, 0, Box::new(round), SendMode::Synchronous)?;
            send.start()?;
            match round % 100 {
                0 => sleep(Duration::from_millis(20)),
                spins => (0..spins * 3).for_each(|_| std::hint::spin_loop()),
            }
            send.cancel();
            cancelled = send.wait()?.is_cancelled().into();
            if cancelled == 1 {
                world.send(1, 0, &GAVE_UP)?;
            }
            world.send(1, 1, &cancelled)?;
        } else {
            if round % 100 == 50 {
                sleep(Duration::from_millis(20));
            }
            let mut got = 0u32;
            world.receive(0, 0, &mut got)?;
            world.receive(0, 1, &mut cancelled)?;
            assert_eq!(got, if cancelled == 1 { GAVE_UP } else { round });
        }
        outcomes[usize::from(cancelled)] += 1;
    }
    assert!(
        outcomes[0] > 0 && outcomes[1] > 0,
        "one side always won: {outcomes:?}"
    );
    Ok(())
}

/// Every size near a power of two, unaligned, expected and unexpected, and truncated.
fn sizes(world: &Comm<'_>) -> Result<()> {
    let (right, left) = (
        (world.rank() + 1) % world.size(),
        (world.rank() + world.size() - 1) % world.size(),
    );
    let data: Vec<u8> = words(600_000)
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect();
    for length in (4..=21).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]) {
        for (unexpected, room) in [(false, length), (true, length), (true, length - 3)] {
            let mut incoming = vec![0xa5u8; length + 2];
            let outcome = world.scope(|scope| {
                let mut send = scope.start_send(right, 0, &data[3..3 + length])?;
                if unexpected {
                    world.probe(left, 0)?;
                }
                let outcome = world.receive(left, 0, &mut incoming[1..1 + room]);
                send.wait().map(|_| outcome)
            })?;
            assert_eq!(
                outcome.is_ok(),
                room == length,
                "{length} bytes: {outcome:?}"
            );
            assert!(incoming[1..1 + room] == data[3..3 + room], "{length} bytes");
            assert_eq!((incoming[0], incoming[1 + room]), (0xa5, 0xa5));
        }
    }
    Ok(())
}

fn above_4_gib(world: &Comm<'_>) -> Result<()> {
    const COUNT: usize = (1 << 29) + 1001;
    const STEP: usize = 4099;
    let mut data = vec![0u64; COUNT];
    let marked = || (0..COUNT).step_by(STEP).chain([COUNT - 1]);
    if world.rank() == 0 {
        marked().for_each(|index| data[index] = index as u64 + 1);
        return world.send(1, 0, &data);
    }
    assert_eq!(world.receive(0, 0, &mut data)?.count::<u64>(), Some(COUNT));
    assert!(marked().all(|index| data[index] == index as u64 + 1));
    Ok(())
}
