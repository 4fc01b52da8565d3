//! Windows, small enough for a board. Most run on allocated memory and then on the stack.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Release};

use ht_mpi::LockKind::{Exclusive, Shared};
use ht_mpi::{
    Complex, Element, ErrorClass, Layout, Located, MaxLoc, Mpi, NoOp, Replace, Result, Sum, UserOp,
    Window,
};

const ROUNDS: u32 = 60;

/// This rank, the one before it, the one after it, and how many there are.
fn ring(mpi: &Mpi) -> (usize, usize, usize, usize) {
    let (rank, size) = (mpi.world().rank(), mpi.world().size());
    (rank, (rank + size - 1) % size, (rank + 1) % size, size)
}

/// Runs `test` on windows of `N` zeroed elements: allocated, lent, and lent from the region by
/// every other rank.
fn on_each_kind<T: Element + Default, const N: usize>(
    mpi: &Mpi,
    test: &dyn Fn(&Window<'_, T>) -> Result<()>,
) -> Result<()> {
    let world = mpi.world();
    let allocated = world.allocate_window(N)?;
    test(&allocated)?;
    allocated.free()?;
    world.with_window(&mut [T::default(); N], test)?;
    match world.rank() % 2 {
        0 => world.with_window(&mut mpi.allocate(N)?, test),
        _ => world.with_window(&mut [T::default(); N], test),
    }
}

fn class_of<T>(outcome: Result<T>) -> Option<ErrorClass> {
    outcome.err().map(|error| error.class())
}

fn put_and_get_of_every_length(mpi: &Mpi) -> Result<()> {
    const LEN: usize = 250;
    let (rank, left, right, _) = ring(mpi);
    on_each_kind::<u8, LEN>(mpi, &|window| {
        for len in [0, 1, 7, 40, 41, 104, 105, LEN - 4] {
            let data =
                |rank: usize| core::array::from_fn::<_, LEN, _>(|at| (rank + len + 3 * at) as u8);
            let mut back = [0; LEN];
            window.fence(|epoch| epoch.at(right).put(&data(rank)[..len], 3))?;
            window.fence(|epoch| epoch.at(right).get(&mut back[..len], 3))?;
            assert!(back[..len] == data(rank)[..len]);
            assert!(window.local(|mine| mine[3..3 + len] == data(left)[..len]
                && mine[2] == 0
                && mine[3 + len] == 0)?);
        }
        Ok(())
    })
}

/// All of them share cache lines, which a write-back must not undo.
fn puts_to_adjacent_bytes(mpi: &Mpi) -> Result<()> {
    const LEN: usize = 72;
    let (rank, _, _, size) = ring(mpi);
    on_each_kind::<u8, LEN>(mpi, &|window| {
        for round in 1..4 {
            window.fence(|epoch| {
                (rank..LEN)
                    .step_by(size)
                    .try_for_each(|at| epoch.at(0).put(&[round + at as u8], at))
            })?;
            if rank == 0 {
                assert!(window.local(|mine| mine.iter().copied().eq(round..round + LEN as u8))?);
            }
        }
        Ok(())
    })
}

fn layouts_on_both_sides(mpi: &Mpi) -> Result<()> {
    let (rank, left, right, _) = ring(mpi);
    let here = Layout::<u32>::element(mpi).vector(12, 1, 2)?;
    let there = Layout::element(mpi).vector(6, 2, 3)?;
    let data: [u32; 24] = core::array::from_fn(|at| (100 * rank + at) as u32);
    on_each_kind::<u32, 19>(mpi, &|window| {
        let mut back = [1; 24];
        window.fence(|epoch| epoch.at(right).put_view(here.of(&data)?, 1, &there))?;
        window.fence(|epoch| {
            epoch
                .at(right)
                .accumulate_view(here.of(&data)?, 1, &there, Sum)
        })?;
        let buffer = here.of_mut(&mut back)?;
        window.fence(|epoch| epoch.at(right).get_view(buffer, 1, &there))?;
        assert!((0..24).all(|at| back[at] == if at % 2 == 0 { 2 * data[at] } else { 1 }));
        let expected = |at: usize| match at % 3 {
            0 => 0,
            within => 2 * (100 * left + 2 * (at / 3 * 2 + within - 1)) as u32,
        };
        assert!(window.local(|mine| mine.iter().copied().eq((0..19).map(expected)))?);
        Ok(())
    })
}

fn structs_with_padding(mpi: &Mpi) -> Result<()> {
    #[derive(Clone, Copy, Default, Element, PartialEq)]
    #[repr(C)]
    struct Sample {
        channel: u8,
        level: u32,
    }
    let (rank, left, right, _) = ring(mpi);
    let sample = |rank: usize| Sample {
        channel: rank as u8,
        level: 70_000,
    };
    on_each_kind::<Sample, 3>(mpi, &|window| {
        window.fence(|epoch| epoch.at(right).put(&[sample(rank); 2], 1))?;
        assert!(window.local(|mine| mine == [Sample::default(), sample(left), sample(left)])?);
        Ok(())
    })
}

/// The owner changes its word between epochs, so an access that comes early or late shows.
fn only_neighbors_synchronise(mpi: &Mpi) -> Result<()> {
    let (_, left, right, _) = ring(mpi);
    on_each_kind::<u32, 2>(mpi, &|window| {
        for round in 1..=ROUNDS {
            let mut seen = [0];
            window.local(|mine| mine[0] = round)?;
            window.neighbors(&[left], &[right], |epoch| {
                epoch.at(right).get(&mut seen, 0)?;
                epoch.at(right).put(&[round], 1)
            })?;
            assert!(seen == [round] && window.local(|mine| mine[1])? == round);
        }
        Ok(())
    })
}

fn sums_are_exact_under_contention(mpi: &Mpi) -> Result<()> {
    const LEN: usize = 33;
    /// Every addition carries from the low word to the high one.
    const STEP: u64 = u32::MAX as u64;
    let (rank, _, _, size) = ring(mpi);
    on_each_kind::<u64, LEN>(mpi, &|window| {
        window.lock_all(|epoch| {
            for _ in 0..ROUNDS {
                epoch.at(0).accumulate(&[STEP; LEN], 0, Sum)?;
                assert!(epoch.at(0).fetch_and_op(STEP, 1, Sum)?.is_multiple_of(STEP));
                let mut expected = 0;
                while let found =
                    epoch
                        .at(0)
                        .compare_and_swap(expected, expected + STEP, LEN - 1)?
                    && found != expected
                {
                    expected = found;
                }
            }
            Ok(())
        })?;
        mpi.world().barrier()?;
        let once = STEP * u64::from(ROUNDS) * size as u64;
        let expected = (0..LEN).map(|at| {
            if at == 1 || at == LEN - 1 {
                2 * once
            } else {
                once
            }
        });
        assert!(rank != 0 || window.local(|sums| sums.iter().copied().eq(expected))?);
        Ok(())
    })
}

fn replace_never_tears_an_element(mpi: &Mpi) -> Result<()> {
    const LEN: usize = 9;
    let (rank, _, _, size) = ring(mpi);
    on_each_kind::<Complex<f64>, LEN>(mpi, &|window| {
        window.lock(0, Shared, |target| {
            for round in 0..ROUNDS {
                let number = f64::from(round * size as u32 + rank as u32);
                let mut seen = [Complex {
                    re: number,
                    im: number,
                }; LEN];
                target.accumulate(&seen, 0, Replace)?;
                seen.fill(Complex { re: 0.0, im: 1.0 });
                target.get_accumulate(&[], &mut seen, 0, NoOp)?;
                assert!(
                    seen.iter()
                        .all(|value| value.re.to_bits() == value.im.to_bits())
                );
            }
            Ok(())
        })
    })
}

fn pairs_accumulate_whole(mpi: &Mpi) -> Result<()> {
    let (rank, _, _, size) = ring(mpi);
    let pair = |rank: usize| Located {
        value: 1 + rank as i16,
        index: -(rank as i32),
    };
    on_each_kind::<Located<i16>, 3>(mpi, &|window| {
        window.fence(|epoch| epoch.at(0).accumulate(&[pair(rank); 3], 0, MaxLoc))?;
        assert!(
            window.fence(|epoch| epoch.at(0).fetch_and_op(pair(0), 2, NoOp))? == pair(size - 1)
        );
        Ok(())
    })
}

/// Writers raise two words one after the other; readers must always find them equal.
fn locks_exclude(mpi: &Mpi) -> Result<()> {
    let (rank, _, _, size) = ring(mpi);
    on_each_kind::<u32, 2>(mpi, &|window| {
        let mut pair = [0; 2];
        for _ in 0..ROUNDS {
            window.lock(0, Shared, |target| target.get(&mut pair, 0))?;
            assert!(pair[0] == pair[1]);
            if rank == 0 {
                window.local(|mine| mine.iter_mut().for_each(|word| *word += 1))?;
                continue;
            }
            window.lock(0, Exclusive, |target| {
                target.read(&mut pair, 0)?;
                target.put(&[pair[0] + 1], 0)?;
                target.flush()?;
                target.put(&[pair[1] + 1], 1)
            })?;
        }
        mpi.world().barrier()?;
        assert!(rank != 0 || window.local(|mine| mine == [ROUNDS * size as u32; 2])?);
        Ok(())
    })
}

/// All but the last rank read until it has written.
fn readers_do_not_starve_a_writer(mpi: &Mpi) -> Result<()> {
    let (rank, _, _, size) = ring(mpi);
    on_each_kind::<u32, 1>(mpi, &|window| {
        if rank == size - 1 {
            return (1..=ROUNDS)
                .try_for_each(|round| window.lock(0, Exclusive, |target| target.put(&[round], 0)));
        }
        let mut seen = [0];
        while seen != [ROUNDS] {
            window.lock(0, Shared, |target| target.get(&mut seen, 0))?;
        }
        Ok(())
    })
}

/// Rank 0 makes no MPI call until every other rank has been through a whole epoch there.
fn an_absent_owner_holds_nobody_up(mpi: &Mpi) -> Result<()> {
    let (rank, _, _, size) = ring(mpi);
    let window = mpi.world().allocate_window::<u32>(2 + size)?;
    let memory = window.memory_of(0)?;
    let out_of_reach = mpi
        .world()
        .all_reduce_one(u32::from(memory.is_none()), Sum)?;
    // Accumulates are atomic only against each other, so the owner polls words of their own.
    let word = memory.filter(|_| out_of_reach == 0).map(|memory| {
        // SAFETY: the window is open and has the word. The first is read only after every epoch.
        move |index: usize| unsafe { AtomicU32::from_ptr(memory.cast::<u32>().add(index).as_ptr()) }
    });
    if rank != 0 {
        window.lock(0, Exclusive, |target| {
            target.put(&[7], 1)?;
            target.flush()?;
            assert!(target.fetch_and_op(1, 1, Sum)? == 7);
            target.accumulate(&[1], 0, Sum)
        })?;
    }
    match word {
        Some(word) if rank != 0 => word(2 + rank).store(1, Release),
        Some(word) => {
            while (1..size).any(|peer| word(2 + peer).load(Acquire) == 0) {}
            assert!(word(0).load(Acquire) == size as u32 - 1);
        }
        None => {}
    }
    Ok(())
}

fn dynamic_memory_is_open_while_attached(mpi: &Mpi) -> Result<()> {
    let (world, (rank, _, _, size)) = (mpi.world(), ring(mpi));
    let window = world.dynamic_window::<u32>()?;
    let (mut memory, mut address) = ([0u32; 40], [0u64]);
    let reachable = window.attach(&mut memory, |start| {
        address = [start as u64];
        world.broadcast(size - 1, &mut address)?;
        // In a mixed job a small core cannot name every address of a large one.
        let start = usize::try_from(address[0]).ok();
        window.fence(|epoch| {
            let Some(start) = start else { return Ok(0u32) };
            let target = epoch.at(size - 1);
            assert!(class_of(target.put(&[9; 41], start)) == Some(ErrorClass::RmaRange));
            target.accumulate(&[1; 39], start + 4, Sum).map(|()| 1)
        })
    })?;
    let adders = world.all_reduce_one(reachable, Sum)?;
    assert!(rank != size - 1 || memory[0] == 0 && memory[1..] == [adders; 39]);
    let late = window.fence(|epoch| epoch.at(size - 1).put(&[1], address[0] as usize));
    assert!(class_of(late) == Some(ErrorClass::RmaRange));
    Ok(())
}

fn shared_memory_is_contiguous_or_refused(mpi: &Mpi) -> Result<()> {
    let (rank, _, right, _) = ring(mpi);
    let window = match mpi.world().allocate_shared_window::<u16>(1 + rank) {
        Err(error) if error.class() == ErrorClass::RmaShared => return Ok(()),
        made => made?,
    };
    let start = |rank| {
        Ok::<_, ht_mpi::Error>(
            window
                .memory_of(rank)?
                .map_or(0, |memory| memory.addr().get()),
        )
    };
    assert!(start(right)? - start(0)? == right * (right + 1) && window.len_of(right)? == 1 + right);
    window.fence(|epoch| epoch.at(right).put(&[7], right))?;
    assert!(window.local(|mine| mine[rank] == 7 && mine.iter().sum::<u16>() == 7)?);
    Ok(())
}

fn mistakes_are_named_and_write_nothing(mpi: &Mpi) -> Result<()> {
    use ErrorClass::{NoMem, Op, Rank, RmaRange, RmaSync};
    let (rank, _, right, size) = ring(mpi);
    let too_much = if rank == size - 1 { usize::MAX / 16 } else { 1 };
    for _ in 0..20 {
        assert!(class_of(mpi.world().allocate_window::<u64>(too_much)) == Some(NoMem));
    }
    on_each_kind::<u32, 4>(mpi, &|window| {
        window.fence(|epoch| {
            let target = epoch.at(right);
            assert!(class_of(target.put(&[1, 1], 3)) == Some(RmaRange));
            assert!(class_of(target.fetch_and_op(1, usize::MAX, Sum)) == Some(RmaRange));
            assert!(
                class_of(target.accumulate(&[1], 0, UserOp::commutative(u32::max))) == Some(Op)
            );
            assert!(class_of(epoch.at(size).put(&[1], 0)) == Some(Rank));
            assert!(class_of(window.local(|_| ())) == Some(RmaSync));
            assert!(class_of(window.fence(|_| Ok(()))) == Some(RmaSync));
            Ok(())
        })?;
        assert!(
            class_of(window.neighbors(&[], &[], |epoch| epoch.at(right).put(&[1], 0)))
                == Some(RmaSync)
        );
        assert!(class_of(window.lock_all(|_| window.local(|_| ()))) == Some(RmaSync));
        assert!(class_of(window.local(|_| window.fence(|_| Ok(())))?) == Some(RmaSync));
        assert!(window.local(|mine| mine == [0; 4])?);
        Ok(())
    })
}

scenarios! {
    put_and_get_of_every_length: 1,
    puts_to_adjacent_bytes: 1,
    layouts_on_both_sides: 1,
    structs_with_padding: 1,
    only_neighbors_synchronise: 1,
    sums_are_exact_under_contention: 1,
    replace_never_tears_an_element: 1,
    pairs_accumulate_whole: 1,
    locks_exclude: 1,
    readers_do_not_starve_a_writer: 1,
    an_absent_owner_holds_nobody_up: 2,
    dynamic_memory_is_open_while_attached: 1,
    shared_memory_is_contiguous_or_refused: 1,
    mistakes_are_named_and_write_nothing: 1,
}
