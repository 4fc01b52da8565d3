//! The source of `version-1-node.elf`, an image for `qemu-riscv32`. Neither file changes: the Linux
//! ranks of each release run this program in one job with that image.

use core::array::from_fn;

use ht_mpi::LockKind::{Exclusive, Shared};
use ht_mpi::queue::{self, Access, Arguments, Context, Kernel};
use ht_mpi::{
    Comm, Dimension, Edge, InPlace, Max, Mpi, Partition, Result, Root, Sum, UserOp, Window,
};

const RANKS: usize = 4;
/// Words in a block: from one that fits in a slot to one that is offered and comes in pieces.
const COUNTS: [usize; 4] = [1, 13, 300, LONGEST];
const LONGEST: usize = 9000;

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    assert!(world.size() == RANKS);
    for count in COUNTS {
        messages(&world, count)?;
        movements(&world, count)?;
        reductions(&world, count)?;
    }
    unblocked(&world)?;
    communicators(mpi)?;
    windows(&world.allocate_window(300)?, world.rank())?;
    world.with_window(&mut [0; 300], |window| windows(window, world.rank()))?;
    queues(&world)?;
    println!("rank {} agrees", world.rank());
    Ok(())
}

fn word(rank: usize, at: usize) -> u32 {
    (rank * 1_000_003 + at * 7) as u32
}

fn words<const N: usize>(rank: usize) -> [u32; N] {
    from_fn(|at| word(rank, at))
}

#[track_caller]
fn expect(found: &[u32], wanted: impl Fn(usize) -> u32) {
    assert!(found.iter().copied().eq((0..found.len()).map(wanted)));
}

fn around(rank: usize) -> (usize, usize) {
    ((rank + RANKS - 1) % RANKS, (rank + 1) % RANKS)
}

fn messages(world: &Comm<'_>, count: usize) -> Result<()> {
    let (left, right) = around(world.rank());
    let data = &mut words::<LONGEST>(world.rank())[..count];
    world.send_receive_replace((right, 1), (left, 1), data)?;
    expect(data, |at| word(left, at));
    Ok(())
}

fn movements(world: &Comm<'_>, count: usize) -> Result<()> {
    let rank = world.rank();
    let mine = &words::<{ RANKS * LONGEST }>(rank)[..RANKS * count];
    let all = &mut [0; RANKS * LONGEST][..RANKS * count];
    for root in 0..RANKS {
        all.copy_from_slice(mine);
        world.broadcast(root, &mut all[..count])?;
        expect(&all[..count], |at| word(root, at));
        world.scatter(root, mine, &mut all[..count])?;
        expect(&all[..count], |at| word(root, rank * count + at));
        world.gather(root, &mine[..count], all)?;
        if rank == root {
            expect(all, |at| word(at / count, at % count));
        }
    }
    all.fill(0);
    world.all_gather(&mine[..count], all)?;
    expect(all, |at| word(at / count, at % count));
    world.all_to_all(mine, all)?;
    expect(all, |at| word(at / count, rank * count + at % count));
    world.all_to_all_in_place(all)?;
    assert!(all == mine);
    world.barrier()
}

fn reductions(world: &Comm<'_>, count: usize) -> Result<()> {
    let rank = world.rank();
    let sum = |ranks, at| (0..ranks).map(|rank| word(rank, at)).sum();
    let mine = &words::<LONGEST>(rank)[..count];
    let result = &mut [0; LONGEST][..count];
    world.all_reduce(mine, result, Sum)?;
    expect(result, |at| sum(RANKS, at));
    world.scan(mine, result, Sum)?;
    expect(result, |at| sum(rank + 1, at));
    world.exclusive_scan(mine, result, Sum)?;
    if rank != 0 {
        expect(result, |at| sum(rank, at));
    }
    for root in 0..RANKS {
        world.reduce(root, mine, result, UserOp::ordered(|_: u32, later| later))?;
        if rank == root {
            expect(result, |at| word(RANKS - 1, at));
        }
    }
    let counts = [count / RANKS; RANKS];
    let part = &mut result[..counts[0]];
    world.reduce_scatter(&Partition::Counts(&counts).of(mine), part, Sum)?;
    expect(part, |at| sum(RANKS, rank * counts[0] + at));
    Ok(())
}

fn unblocked(world: &Comm<'_>) -> Result<()> {
    let (mut first, mut second) = (world.rank() as u32, 1u32);
    let place = world.persistent();
    world.scope(|scope| {
        world.nonblocking(scope).broadcast(2, &mut first)?;
        place.start(scope).all_reduce(&InPlace, &mut second, &Sum)?;
        world.barrier()
    })?;
    assert!((first, second) == (2, RANKS as u32));
    Ok(())
}

fn communicators(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, side) = (world.rank(), world.rank() % 2);
    let has_members = |comm: Option<Comm<'_>>, members: &[u32]| {
        let found = &mut [0; RANKS][..members.len()];
        comm.unwrap().all_gather(&(rank as u32), found)?;
        assert!(found == members);
        Result::<()>::Ok(())
    };
    let (all, alike) = ([0, 1, 2, 3], [[0, 2], [1, 3]][side]);
    has_members(Some(world.duplicate()?), &all)?;
    has_members(Some(world.start_duplicate()?.wait()?), &all)?;
    has_members(world.split(Some(0), -(rank as i32))?, &[3, 2, 1, 0])?;
    let group = world.group().include([side, side + 2])?;
    has_members(world.create(&group)?, &alike)?;
    has_members(world.create_among(&group, 5)?, &alike)?;
    let half = mpi.comm_from_group(&group, "half")?;

    let across = half.create_intercomm(0, &world, 1 - side, 0)?.duplicate()?;
    let (mut greatest, mut value) = (0, rank as u32);
    across.all_reduce(&value, &mut greatest, Max)?;
    let root = [Root::Local, Root::Remote(1), Root::Here, Root::Remote(1)][rank];
    across.broadcast(root, &mut value)?;
    assert!((greatest, value) == ([3, 2][side], [0, 2, 2, 2][rank]));
    has_members(Some(across.merge(side == 0)?), &[1, 3, 0, 2])?;

    let ((left, right), mut heard) = (around(rank), [0; 2]);
    let grid = world.with_grid(&[Dimension::periodic(RANKS)])?.unwrap();
    grid.neighbor_all_gather(&(rank as u32), &mut heard)?;
    assert!(heard == [left as u32, right as u32]);
    let (from, to, weight) = (right, left, 1);
    let graph = world.with_edges([Edge { from, to, weight }])?;
    graph.neighbor_all_gather(&(rank as u32), &mut heard[..1])?;
    assert!(heard[0] as usize == (rank + 2) % RANKS);
    Ok(())
}

fn windows(window: &Window<'_, u32>, rank: usize) -> Result<()> {
    const ROUNDS: u32 = 20;
    let ((left, right), mut seen) = (around(rank), [0; 298]);
    window.fence(|epoch| epoch.at(right).put(&words::<298>(rank), 2))?;
    window.neighbors(&[right], &[left], |epoch| epoch.at(left).get(&mut seen, 2))?;
    expect(&seen, |at| word(around(left).0, at));

    // Counts are lost unless old and new ranks keep each other out.
    for owner in (0..ROUNDS).flat_map(|_| 0..2) {
        window.lock(owner, Shared, |target| target.fetch_and_op(1, 0, Sum))?;
        window.lock(owner, Exclusive, |target| {
            target.read(&mut seen[..1], 1)?;
            target.put(&[seen[0] + 1], 1)
        })?;
    }
    window.fence(|_| Ok(()))?;
    for owner in 0..2 {
        window.lock_all(|epoch| epoch.at(owner).get(&mut seen[..2], 0))?;
        expect(&seen[..2], |_| ROUNDS * RANKS as u32);
    }
    Ok(())
}

fn add(arguments: &mut Arguments<'_>) -> Result<()> {
    let term: u32 = arguments.value()?;
    for number in arguments.update::<u32>(0)? {
        *number += term;
    }
    Ok(())
}

fn queues(world: &Comm<'_>) -> Result<()> {
    if world.rank() != 0 {
        return queue::serve(world, 1024, &[Kernel::new("add", &add)]);
    }
    let context = Context::new(world)?;
    for device in context.devices() {
        let (queue, mut result) = (context.queue(device)?, [0; 6]);
        let buffer = context.buffer_from(device, Access::ReadWrite, &[1u32, 2, 3, 4, 5, 6])?;
        queue.fill(&buffer, 0..1, 50, &[])?;
        queue.copy((&buffer, 0..2), (&buffer, 4), &[])?;
        queue.run("add", &[&buffer], &1000u32, &[])?;
        queue.read(&buffer, 0, &mut result, &[])?;
        assert!(result == [1050, 1002, 1003, 1004, 1050, 1002]);
    }
    context.close()
}
