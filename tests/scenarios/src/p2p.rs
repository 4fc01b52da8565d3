//! Point-to-point communication.

use core::time::Duration;

use ht_mpi::{Any, Comm, ErrorClass, Mpi, NoRank, Result, SendMode};

scenarios! {
    every_size_round_a_ring: 1,
    every_mode_persistently: 1,
    messages_do_not_overtake: 2,
    wildcards_name_the_sender: 2,
    the_null_rank_moves_nothing: 1,
    replace_shifts_a_ring: 1,
    probes_describe_and_take: 1,
    truncation_leaves_the_communicator_usable: 1,
    bad_arguments_are_named: 1,
    cancelled_operations_move_nothing: 1,
    every_wait_and_test_form: 1,
    values_travel_through_postcard: 2,
    waits_keep_their_deadlines: 1,
    requests_can_be_awaited: 1,
}

fn neighbours(world: &Comm<'_>) -> (usize, usize) {
    let (rank, size) = (world.rank(), world.size());
    ((rank + size - 1) % size, (rank + 1) % size)
}

fn pattern(seed: usize) -> impl Iterator<Item = u8> {
    (seed..).map(|index| (index * 7 + index / 251) as u8)
}

fn fill(bytes: &mut [u8], seed: usize) {
    bytes
        .iter_mut()
        .zip(pattern(seed))
        .for_each(|(byte, value)| *byte = value);
}

fn holds(bytes: &[u8], seed: usize) -> bool {
    bytes.iter().copied().eq(pattern(seed).take(bytes.len()))
}

fn every_size_round_a_ring(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let (mut outgoing, mut incoming) = ([0; 2100], [0; 2101]);
    for length in (0..70).chain([127, 128, 129, 255, 256, 257, 1023, 1025, 2100]) {
        fill(&mut outgoing[..length], length + world.rank());
        incoming[length] = 0xa5;
        let status = world.send_receive(
            (right, 1, &outgoing[..length]),
            (left, 1, &mut incoming[..]),
        )?;
        assert_eq!(
            (status.source(), status.tag(), status.bytes()),
            (Some(left), 1, length)
        );
        assert!(holds(&incoming[..length], length + left) && incoming[length] == 0xa5);
    }
    Ok(())
}

/// Returns once every rank has come here, using only point-to-point messages.
fn line_up(world: &Comm<'_>) -> Result<()> {
    let (left, right) = neighbours(world);
    (0..world.size()).try_for_each(|_| {
        world
            .send_receive_replace((right, 99), (left, 99), &mut 0u8)
            .map(drop)
    })
}

fn every_mode_persistently(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    for mode in [
        SendMode::Standard,
        SendMode::Synchronous,
        SendMode::Buffered,
        SendMode::Ready,
    ] {
        let (mut outgoing, mut incoming) = ([0; 200], [0; 200]);
        fill(&mut outgoing, world.rank());
        world.scope(|scope| {
            let mut receive = scope.prepare_receive(left, 2, &mut incoming[..])?;
            let mut send = scope.prepare_send(right, 2, &outgoing, mode)?;
            for _ in 0..3 {
                receive.buffer_mut().unwrap().fill(0);
                receive.start()?;
                assert!(receive.buffer().is_none());
                assert_eq!(receive.start().unwrap_err().class(), ErrorClass::Request);
                line_up(&world)?;
                send.start()?;
                send.wait()?;
                assert_eq!(receive.wait()?.bytes(), 200);
                assert!(holds(receive.buffer().unwrap(), left));
            }
            Ok(())
        })?;
    }
    line_up(&world)
}

fn messages_do_not_overtake(mpi: &Mpi) -> Result<()> {
    const LENGTHS: [usize; 6] = [1500, 1, 100, 0, 700, 48];
    let world = mpi.world();
    let mut bytes = [0; 1500];
    if world.rank() == 0 {
        fill(&mut bytes, 3);
        world.scope(|scope| {
            LENGTHS
                .iter()
                .try_for_each(|&length| scope.start_send(1, 3, &bytes[..length]).map(drop))
        })?;
    } else if world.rank() == 1 {
        for length in LENGTHS {
            assert_eq!(world.receive(0, 3, &mut bytes)?.bytes(), length);
            assert!(holds(&bytes[..length], 3));
        }
    }
    line_up(&world)
}

fn wildcards_name_the_sender(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    if world.rank() == 0 {
        let mut seen = 0u64;
        for _ in 1..world.size() {
            let mut rank = 0u32;
            let status = world.receive(Any, Any, &mut rank)?;
            assert_eq!(
                (status.source(), status.tag()),
                (Some(rank as usize), 100 + rank)
            );
            seen |= 1 << rank;
        }
        assert_eq!(seen.count_ones() as usize, world.size() - 1);
        (1..world.size()).try_for_each(|rank| world.send(rank, 0, &0u8))
    } else {
        world.send_synchronous(0, 100 + world.rank() as u32, &(world.rank() as u32))?;
        world.receive(0, 0, &mut 0u8).map(drop)
    }
}

fn the_null_rank_moves_nothing(mpi: &Mpi) -> Result<()> {
    let (world, mut value) = (mpi.world(), 7u32);
    world.send_synchronous(NoRank, 0, &value)?;
    let status = world.receive(None, Any, &mut value)?;
    assert_eq!((status.source(), status.bytes(), value), (None, 0, 7));
    assert_eq!(
        world.try_probe(NoRank, 0)?.map(|status| status.source()),
        Some(None)
    );
    assert_eq!(
        world
            .matched_probe(NoRank, 0)?
            .receive(&mut value)?
            .source(),
        None
    );
    Ok(())
}

fn replace_shifts_a_ring(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let mut bytes = [0; 300];
    fill(&mut bytes, world.rank());
    world.send_receive_replace((right, 4), (left, 4), &mut bytes)?;
    assert!(holds(&bytes, left));
    Ok(())
}

fn probes_describe_and_take(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let (long, short, mut incoming) = ([5u32; 300], [6u32; 2], [0u32; 300]);
    world.scope(|scope| {
        let _ = (
            scope.start_send(right, 5, &long)?,
            scope.start_send(right, 5, &short)?,
        );
        assert_eq!(world.probe(left, 5)?.count::<u32>(), Some(300));
        assert_eq!(world.try_probe(left, 6)?, None);
        let first = world.matched_probe(left, 5)?;
        assert_eq!(
            world.receive(left, 5, &mut incoming)?.count::<u32>(),
            Some(2)
        );
        assert_eq!(first.receive(&mut incoming)?.count::<u32>(), Some(300));
        Ok(())
    })?;
    assert_eq!(incoming, long);
    line_up(&world)
}

fn truncation_leaves_the_communicator_usable(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let mut outgoing = [0; 2000];
    fill(&mut outgoing, 8);
    for length in [11, 100, 2000] {
        let mut incoming = [0; 12];
        let error = world
            .send_receive(
                (right, 6, &outgoing[..length]),
                (left, 6, &mut incoming[..10]),
            )
            .unwrap_err();
        assert_eq!(
            (error.class(), error.value()),
            (ErrorClass::Truncate, Some(length as isize))
        );
        assert!(holds(&incoming[..10], 8) && incoming[10..] == [0, 0]);
    }
    replace_shifts_a_ring(mpi)
}

fn bad_arguments_are_named(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let error = world.send(world.size(), 0, &0u8).unwrap_err();
    assert_eq!(
        (error.class(), error.call()),
        (ErrorClass::Rank, Some("MPI_Send"))
    );
    assert_eq!(error.value(), Some(world.size() as isize));
    assert_eq!(
        world
            .receive(0, ht_mpi::MAX_TAG + 1, &mut 0u8)
            .unwrap_err()
            .class(),
        ErrorClass::Tag
    );
    Ok(())
}

fn cancelled_operations_move_nothing(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let mut value = 1u8;
    world.scope(|scope| {
        let mut receive = scope.start_receive(left, 7, &mut value)?;
        let mut send = scope.prepare_send(right, 8, &2u8, SendMode::Synchronous)?;
        send.start()?;
        line_up(&world)?;
        receive.cancel();
        send.cancel();
        assert!(receive.wait()?.is_cancelled() && send.wait()?.is_cancelled());
        Ok(())
    })?;
    line_up(&world)?;
    assert_eq!((value, world.try_probe(left, 8)?), (1, None));
    line_up(&world)
}

fn every_wait_and_test_form(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let me = world.rank();
    let mut values = [0u32; 5];
    world.scope(|scope| {
        let mut tag = 9;
        let mut requests = values.each_mut().map(|value| {
            tag += 1;
            scope.start_receive(me, tag, value).unwrap()
        });
        let send = |index: u32| world.send_synchronous(me, 10 + index, &(index + 1));
        assert!(!ht_mpi::test_all(&mut requests)? && requests[0].test()?.is_none());
        assert_eq!(ht_mpi::test_any(&mut requests)?, None);
        send(3)?;
        assert_eq!(
            ht_mpi::wait_any(&mut requests)?.map(|(index, status)| (index, status.tag())),
            Some((3, 13))
        );
        send(1)?;
        assert_eq!(
            ht_mpi::wait_some(&mut requests, |index, _| assert_eq!(index, 1))?,
            1
        );
        send(4)?;
        while ht_mpi::test_some(&mut requests, |index, _| assert_eq!(index, 4))? == 0 {}
        send(2)?;
        while ht_mpi::test_any(&mut requests)?.is_none() {}
        send(0)?;
        ht_mpi::wait_all(&mut requests)?;
        assert_eq!(requests[0].status().map(|status| status.tag()), Some(10));
        assert!(ht_mpi::test_all(&mut requests)? && ht_mpi::wait_any(&mut requests)?.is_none());
        Ok(())
    })?;
    assert_eq!(values, [1, 2, 3, 4, 5]);
    Ok(())
}

fn values_travel_through_postcard(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let send = || {
        world.send_value(right, 20, &(world.rank(), Some(-1.5f32)))?;
        world.send_value(right, 20, &7u8)
    };
    if world.rank() == 0 {
        send()?;
    }
    assert_eq!(
        world.receive_value::<(usize, Option<f32>)>(left, 20)?.0,
        (left, Some(-1.5))
    );
    assert_eq!(
        world.receive_value::<bool>(left, 20).unwrap_err().class(),
        ErrorClass::Type
    );
    if world.rank() == 0 { Ok(()) } else { send() }
}

fn waits_keep_their_deadlines(mpi: &Mpi) -> Result<()> {
    const LIMIT: Duration = Duration::from_millis(20);
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let (start, mut value) = (mpi.now(), 0u8);
    mpi.set_timeout(Some(LIMIT));
    let late = world.receive(left, 21, &mut value);
    mpi.set_timeout(None);
    assert_eq!(late.unwrap_err().class(), ErrorClass::Pending);
    world.scope(|scope| {
        let mut receive = scope.start_receive(left, 21, &mut value)?;
        assert!(receive.wait_timeout(LIMIT)?.is_none() && mpi.now() - start >= 2 * LIMIT);
        line_up(&world)?;
        world.send(right, 21, &9u8)
    })?;
    assert_eq!(value, 9);
    Ok(())
}

fn requests_can_be_awaited(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (left, right) = neighbours(&world);
    let mut incoming = [0u16; 400];
    world.scope(|scope| {
        let receive = scope.start_receive(left, 22, &mut incoming)?;
        let send = world.start_send(right, 22, &[3u16; 400])?;
        let mut both = core::pin::pin!(async {
            send.await?;
            receive
                .await
                .map(|(status, incoming)| assert_eq!((status.bytes(), incoming[399]), (800, 3)))
        });
        loop {
            let mut context = core::task::Context::from_waker(core::task::Waker::noop());
            if let core::task::Poll::Ready(outcome) = both.as_mut().poll(&mut context) {
                return outcome;
            }
        }
    })
}
