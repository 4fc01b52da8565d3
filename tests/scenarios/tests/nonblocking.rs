//! The nonblocking form of each collective and constructor, in the safe API.

use ht_mpi::{Comparison, Dimension, Mpi, Result, Sum};

#[ht_mpi::test(ranks = 3)]
fn collectives_that_are_all_under_way_keep_their_results_apart(mpi: &Mpi) -> Result<()> {
    let ring = mpi.world().with_grid(&[Dimension::periodic(3)])?.unwrap();
    let me = ring.rank() as u32;
    let (below, above) = ((me + 2) % 3, (me + 1) % 3);
    let (mine, row, pair) = (me + 1, [0, 1, 2].map(|to| 10 * me + to), [me, 100 + me]);

    let [mut gathered, mut column] = [[0; 3]; 2];
    let (mut everyone, mut swapped) = ([mine; 3], row);
    let [mut scattered, mut total, mut share, mut up_to, mut before] = [99; 5];
    let [mut neighbors, mut facing] = [[0; 2]; 2];
    ring.scope(|scope| {
        let start = ring.nonblocking(scope);
        let all = [
            start.barrier()?,
            start.gather(1, &mine, &mut gathered)?,
            start.scatter(2, &row, &mut scattered)?,
            start.all_gather_in_place(&mut everyone)?,
            start.all_to_all(&row, &mut column)?,
            start.all_to_all_in_place(&mut swapped)?,
            start.reduce(0, &mine, &mut total, &Sum)?,
            start.reduce_scatter(&row, &mut share, &Sum)?,
            start.scan(&mine, &mut up_to, &Sum)?,
            start.exclusive_scan(&mine, &mut before, &Sum)?,
            start.neighbor_all_gather(&me, &mut neighbors)?,
            start.neighbor_all_to_all(&pair, &mut facing)?,
        ];
        all.into_iter().rev().try_for_each(|one| one.wait())
    })?;

    assert_eq!(gathered, if me == 1 { [1, 2, 3] } else { [0; 3] });
    assert_eq!((scattered, everyone), (20 + me, [1, 2, 3]));
    assert_eq!([column, swapped], [[me, 10 + me, 20 + me]; 2]);
    assert_eq!((total, share), (if me == 0 { 6 } else { 99 }, 30 + 3 * me));
    assert_eq!((up_to, before), [(1, 99), (3, 1), (6, 3)][ring.rank()]);
    assert_eq!((neighbors, facing), ([below, above], [100 + below, above]));
    Ok(())
}

#[ht_mpi::test(ranks = 3)]
fn a_duplicate_can_be_polled_and_one_that_is_dropped_holds_no_peer_up(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let polled = world.start_duplicate()?;
    while !polled.test() {}
    let copy = polled.wait()?;

    let pending = world.start_duplicate()?;
    if world.rank() == 0 {
        drop(pending);
    } else {
        assert_eq!(pending.wait()?.compare(&copy), Comparison::Congruent);
    }
    assert_eq!(copy.duplicate()?.all_reduce_one(1u32, Sum)?, 3);
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn matched_and_persistent_receives_fill_their_buffers(mpi: &Mpi) -> Result<()> {
    const LARGE: usize = 1 << 18;
    let world = mpi.world();
    if world.rank() == 0 {
        return (1..=4).try_for_each(|value| world.send(1, 0, &vec![value as u8; LARGE]));
    }
    let mut owned = world.start_receive_matched(world.matched_probe(0, 0)?, vec![0u8; LARGE])?;
    assert_eq!(owned.wait()?.bytes(), LARGE);
    assert!(owned.into_buffer() == [1; LARGE]);

    let mut lent = vec![0u8; LARGE];
    world.scope(|scope| {
        let message = world.matched_probe(0, 0)?;
        scope.start_receive_matched(message, &mut lent)?.wait()
    })?;
    assert!(lent == [2; LARGE]);

    let mut persistent = world.prepare_receive(0, 0, lent)?;
    for value in [3, 4] {
        assert!(!persistent.is_active());
        persistent.start()?;
        persistent.wait()?;
        assert!(persistent.buffer().unwrap()[..] == [value; LARGE]);
    }
    Ok(())
}
