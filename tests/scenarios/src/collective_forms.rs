//! Collectives that are nonblocking, persistent, between groups or between neighbours.

use ht_mpi::{Dimension, InPlace, Max, Mpi, Result, Root, Sum, UserOp};

scenarios! {
    nonblocking: 1,
    persistent_in_any_order: 1,
    between_groups: 2,
    neighbors_on_a_ring: 1,
}

/// The buffers here have room for this many ranks.
const MOST: usize = 16;

fn nonblocking(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u32, world.size() as u32);
    let (mut word, mut total, mut ranks) = (rank + 7, 0, [0u32; MOST]);
    let modulus = size + 2;
    let add = UserOp::commutative(|a: u32, b| (a + b) % modulus);
    world.scope(|scope| {
        let start = world.nonblocking(scope);
        let mut spread = start.broadcast(0, &mut word)?;
        let sum = start.all_reduce(&1, &mut total, &add)?;
        // This one is left to the scope.
        start.all_gather(&rank, &mut ranks[..size as usize])?;
        world.barrier()?;
        sum.wait()?;
        while !spread.test()? {}
        Ok(())
    })?;
    assert!(word == 7 && total == size);
    assert!((0..size).all(|rank| ranks[rank as usize] == rank));
    Ok(())
}

fn persistent_in_any_order(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let places = [world.persistent(), world.persistent()];
    for round in 0..4 {
        let mut values = [round as u32, 100];
        let [first, second] = &mut values;
        let mut starts = [(&places[0], first), (&places[1], second)];
        starts.rotate_left((world.rank() + round) % 2);
        world.scope(|scope| {
            for (place, value) in starts {
                place.start(scope).all_reduce(&InPlace, value, &Sum)?;
            }
            Ok(())
        })?;
        assert!(values == [round as u32, 100].map(|value| value * world.size() as u32));
    }
    Ok(())
}

/// Even ranks face odd ones.
fn between_groups(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (me, side) = (world.rank() as u32, world.rank() % 2);
    let Some(half) = world.split(Some(side as u32), 0)? else {
        panic!("every rank has a colour")
    };
    let across = half.create_intercomm(0, &world, 1 - side, 0)?;
    let others = (1 - side as u32..world.size() as u32).step_by(2);
    let count = others.len();

    let mut all = [0u32; MOST];
    across.all_gather(&me, &mut all[..count])?;
    assert!(others.clone().eq(all[..count].iter().copied()));
    let mut total = 0;
    across.all_reduce(&me, &mut total, Sum)?;
    assert!(total == others.clone().sum::<u32>());

    let root = match me {
        0 => Root::Here,
        _ if side == 0 => Root::Local,
        _ => Root::Remote(0),
    };
    let (mut word, mut greatest) = (me + 40, 0);
    across.broadcast(root, &mut word)?;
    assert!(word == if side == 0 { me + 40 } else { 40 });
    world.scope(|scope| {
        (across
            .nonblocking(scope)
            .reduce(root, &me, &mut greatest, &Max))?
        .wait()
    })?;
    assert!(Some(greatest) == if me == 0 { others.max() } else { Some(0) });
    across.barrier()
}

fn neighbors_on_a_ring(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank() as u8, world.size() as u8);
    let Some(ring) = world.with_grid(&[Dimension::periodic(world.size())])? else {
        panic!("every rank is on the ring")
    };
    let (below, above) = ((rank + size - 1) % size, (rank + 1) % size);
    let mut got = [0u8; 2];
    ring.neighbor_all_gather(&rank, &mut got)?;
    assert!(got == [below, above]);
    ring.neighbor_all_to_all(&[rank, rank + 100], &mut got)?;
    assert!(got == [below + 100, above]);
    Ok(())
}
