//! Collectives within the world.

use ht_mpi::{
    Element, ErrorClass, InPlace, Layout, Located, Max, MinLoc, Mpi, Partition, Result, Sum, UserOp,
};

scenarios! {
    barrier_and_broadcast: 1,
    gather_and_scatter: 1,
    unequal_blocks: 1,
    all_to_all: 1,
    columns: 1,
    reductions: 1,
    reductions_in_pieces: 1,
    reductions_keep_rank_order: 1,
    bad_arguments: 1,
}

/// The buffers here have room for this many ranks.
const MOST: usize = 16;

/// Enough rounds for processes to change from messages to slots in the region, and go round those.
const ROUNDS: usize = 30;

fn barrier_and_broadcast(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    for round in 0..ROUNDS {
        let root = round % world.size();
        let expected: [u16; 300] = core::array::from_fn(|index| (index * 7 + round) as u16);
        let mut data = if world.rank() == root {
            expected
        } else {
            [0; 300]
        };
        world.broadcast(root, &mut data[..round * 10])?;
        assert!(data[..round * 10] == expected[..round * 10]);
        world.barrier()?;
    }
    Ok(())
}

fn gather_and_scatter(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u32, world.size());
    let expected: [u32; 2 * MOST] = core::array::from_fn(|index| index as u32);
    let mine = [2 * rank, 2 * rank + 1];
    for root in 0..size {
        let (mut all, mut back) = ([0u32; 2 * MOST], [0u32; 2]);
        let all = &mut all[..if root == world.rank() { 2 * size } else { 0 }];
        world.gather(root, &mine, all)?;
        assert!(*all == expected[..all.len()]);
        world.scatter(root, all, &mut back)?;
        assert!(back == mine);
    }
    let mut all = [0u32; 2 * MOST];
    world.all_gather(&mine, &mut all[..2 * size])?;
    assert!(all[..2 * size] == expected[..2 * size]);
    let mut ranks = [rank; MOST];
    world.all_gather_in_place(&mut ranks[..size])?;
    assert!(ranks[..size] == expected[..size]);
    Ok(())
}

fn unequal_blocks(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let counts: [usize; MOST] = core::array::from_fn(|rank| rank % 3);
    let by_counts = Partition::Counts(&counts[..size]);
    let mut all = [u8::MAX; 2 * MOST];
    world.all_gather(
        &[rank as u8; 2][..counts[rank]],
        &mut by_counts.of_mut(&mut all),
    )?;
    let expected = (0..size).flat_map(|rank| core::iter::repeat_n(rank as u8, counts[rank]));
    assert!(
        expected
            .chain([u8::MAX])
            .zip(all)
            .all(|(expected, got)| expected == got)
    );

    let mut sums = [0u8; 2];
    world.reduce_scatter(&by_counts.of(&all), &mut sums[..counts[rank]], Sum)?;
    assert!(
        sums[..counts[rank]]
            .iter()
            .all(|&sum| sum == (rank * size) as u8)
    );

    let backwards: [_; MOST] = core::array::from_fn(|rank| MOST - 1 - rank..MOST - rank);
    let places: [u8; MOST] = core::array::from_fn(|index| index as u8);
    let mut place = 0u8;
    world.scatter(
        0,
        &Partition::Ranges(&backwards[..size]).of(&places),
        &mut place,
    )?;
    assert!(usize::from(place) == MOST - 1 - rank);
    Ok(())
}

fn all_to_all(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u8, world.size());
    let sent: [[u8; 2]; MOST] = core::array::from_fn(|to| [rank, to as u8]);
    let mut got = [[0u8; 2]; MOST];
    world.all_to_all(&sent[..size], &mut got[..size])?;
    assert!((0..size).all(|from| got[from] == [from as u8, rank]));
    world.all_to_all_in_place(&mut got[..size])?;
    assert!(got[..size] == sent[..size]);
    Ok(())
}

/// Each rank sends a plain pair, which lands as a column.
fn columns(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u8, world.size());
    let column = Layout::<u8>::element(mpi).vector(2, 1, MOST)?;
    let layouts: [_; MOST] = core::array::from_fn(|rank| (rank, &column));
    let mut matrix = [0u8; 2 * MOST];
    let mut columns = Partition::Layouts(&layouts[..size]).of_mut(&mut matrix);
    world.all_gather(&[rank + 1, rank + 101], &mut columns)?;
    for (index, value) in matrix.into_iter().enumerate() {
        let (row, owner) = (index / MOST, index % MOST);
        assert!(
            usize::from(value)
                == if owner < size {
                    owner + 1 + 100 * row
                } else {
                    0
                }
        );
    }
    Ok(())
}

fn reductions(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u32, world.size() as u32);
    for round in 0..ROUNDS as u32 {
        let total = world.all_reduce_one(rank + round, Sum)?;
        assert!(total == size * (size - 1) / 2 + size * round);
        let root = round % size;
        let mut greatest = u32::MAX;
        world.reduce(root as usize, &(rank + round), &mut greatest, Max)?;
        assert!(
            greatest
                == if rank == root {
                    size - 1 + round
                } else {
                    u32::MAX
                }
        );
    }
    let (value, index) = ((rank as i32 - 1).abs(), rank as i32);
    let least = world.all_reduce_one(Located { value, index }, MinLoc)?;
    assert!(least.index == i32::from(size > 1));
    Ok(())
}

/// More than a board reduces in one round.
fn reductions_in_pieces(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u32, world.size() as u32);
    let mut data: [u32; 150] = core::array::from_fn(|index| index as u32 + rank);
    world.all_reduce(&InPlace, &mut data, Sum)?;
    let total = |index| index as u32 * size + size * (size - 1) / 2;
    assert!(data == core::array::from_fn(total));
    world.scan(&InPlace, &mut data, Sum)?;
    assert!(data == core::array::from_fn(|index| total(index) * (rank + 1)));
    Ok(())
}

/// The ranks from `first` to `last`, if `joined` in order. It has padding.
#[derive(Clone, Copy, PartialEq, Element)]
struct Run {
    first: u32,
    last: u32,
    joined: u8,
}

fn reductions_keep_rank_order(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u32, world.size() as u32);
    let run = |first, last| Run {
        first,
        last,
        joined: 1,
    };
    let join = UserOp::ordered(|a: Run, b: Run| Run {
        joined: a.joined & b.joined & u8::from(a.last + 1 == b.first),
        ..run(a.first, b.last)
    });
    let mine = run(rank, rank);
    for round in 0..ROUNDS {
        assert!(world.all_reduce_one(mine, join)? == run(0, size - 1));
        let (root, mut result) = (round % world.size(), mine);
        world.reduce(root, &InPlace, &mut result, join)?;
        assert!(
            result
                == if root == world.rank() {
                    run(0, size - 1)
                } else {
                    mine
                }
        );
    }
    let mut result = mine;
    world.exclusive_scan(&mine, &mut result, join)?;
    assert!(result == run(0, rank.saturating_sub(1)));
    Ok(())
}

fn bad_arguments(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let size = world.size();
    let class = |result: Result<()>| result.err().map(|error| error.class());
    let (sent, mut got) = ([0u8; MOST + 1], [0u8; MOST + 1]);
    assert!(class(world.broadcast(size, &mut got)) == Some(ErrorClass::Root));
    let too_short = world.all_reduce(&sent[..2], &mut got[..1], Sum);
    assert!(class(too_short) == Some(ErrorClass::Count));
    let too_few = world.all_gather(&0u8, &mut Partition::Counts(&[]).of_mut(&mut got));
    assert!(class(too_few) == Some(ErrorClass::Count));
    let mut past_the_end =
        Partition::Counts(&[2; MOST][..size]).of_mut(&mut got[..2 * size.min(8) - 1]);
    assert!(class(world.all_gather(&[0u8; 2], &mut past_the_end)) == Some(ErrorClass::Buffer));
    if size > 1 {
        let uneven = world.all_to_all(&sent[..=size], &mut got[..=size]);
        assert!(class(uneven) == Some(ErrorClass::Count));
    }
    let no_topology = world.neighbor_all_gather(&0u8, &mut got);
    assert!(class(no_topology) == Some(ErrorClass::Topology));
    world.barrier()
}
