//! How links, memory and crossings of the network grow with a job. One thread runs all ranks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::pin::Pin;
use std::task::{Context, Waker};

use ht_mpi::{Mpi, Sum};

use crate::cluster::Cluster;

thread_local!(static HEAP: Cell<isize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set(HEAP.get() + layout.size() as isize);
        // SAFETY: the caller's layout is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.set(HEAP.get() - layout.size() as isize);
        // SAFETY: the block came from `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The heap, and the pages of all regions that have been touched.
fn memory(cluster: &Cluster) -> isize {
    let file = |region: &ht_host::internal::Memory| {
        File::from(region.as_fd().try_clone_to_owned().unwrap())
    };
    let blocks: u64 = cluster
        .regions
        .iter()
        .map(|it| file(it).metadata().unwrap().blocks())
        .sum();
    HEAP.get() + 512 * blocks as isize
}

type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Runs a task for each rank. Packets move only when no rank can go on without them, so the result
/// is the most crossings of the network in a row.
fn crossings<'a>(cluster: &Cluster, ranks: &'a [Mpi], task: impl Fn(&'a Mpi) -> Task<'a>) -> usize {
    let (mut tasks, context) = (
        Vec::from_iter(ranks.iter().map(task)),
        &mut Context::from_waker(Waker::noop()),
    );
    for crossings in 0..100 {
        // More than enough for a tree within a machine.
        for _ in 0..16 {
            tasks.retain_mut(|task| task.as_mut().poll(context).is_pending());
        }
        if tasks.is_empty() {
            return crossings;
        }
        assert!(
            cluster.switch.lock().unwrap().release(),
            "the ranks are stuck"
        );
    }
    panic!("the tasks do not end");
}

fn check(machines: usize, each: usize) {
    let size = machines * each;
    let before = HEAP.get();
    let cluster = Cluster::new(
        &Vec::from_iter((0..size).map(|rank| (rank / each) as u16)),
        33 << 10,
    );
    cluster.switch.lock().unwrap().holds = true;
    let ranks = &*Vec::from_iter((0..size).map(|rank| cluster.join(rank))).leak();
    let links = || Vec::from_iter(cluster.networks.iter().map(|it| it.link_count()));
    let table = (memory(&cluster) - before) as usize / size;
    println!("{size} ranks: each starts with {table} bytes");
    assert!(links().iter().all(|&it| it == 0) && table < (64 << 10) + 400 * size);

    let rounds = machines.ilog2() as usize;
    let allreduce = || {
        crossings(&cluster, ranks, |mpi| {
            Box::pin(async move {
                let (_, total) = mpi
                    .world()
                    .all_reduce_async(vec![0.5], vec![0.0], Sum)
                    .await
                    .unwrap();
                assert_eq!(total, [size as f64 / 2.0]);
            })
        })
    };
    // A new link first has a hello answered.
    assert!(allreduce() <= 3 * rounds);
    let in_a_row = allreduce();
    let of_allreduce =
        Vec::from_iter((0..size).map(|rank| if rank % each == 0 { rounds } else { 0 }));
    assert!(in_a_row == rounds && links() == of_allreduce, "{in_a_row}");

    // Each machine's last rank talks to more and more of its like.
    let mut last = memory(&cluster);
    for reach in [2, 4, 6] {
        crossings(&cluster, ranks, |mpi| {
            Box::pin(async move {
                let (world, rank) = (mpi.world(), mpi.world().rank());
                for distance in (1..=reach)
                    .map(|it| it * each)
                    .filter(|_| rank % each == each - 1)
                {
                    world
                        .send((rank + distance) % size, 0, &[rank as u32])
                        .unwrap();
                    let source = (rank + size - distance) % size;
                    let (got, _) = world.receive_vec_async::<u32>(source, 0).await.unwrap();
                    assert_eq!(got, [source as u32]);
                }
            })
        });
        let expected = |rank| {
            if rank % each == each - 1 {
                2 * reach
            } else {
                of_allreduce[rank]
            }
        };
        assert!(links().into_iter().eq((0..size).map(expected)));
        let now = memory(&cluster);
        let per_link = (now - std::mem::replace(&mut last, now)) / (4 * machines) as isize;
        println!("{size} ranks: {per_link} bytes for each new link");
        assert!(per_link < 24 << 10);
    }
}

#[test]
fn links_and_memory_follow_the_peers_on_16_machines_of_4() {
    check(16, 4);
}

#[test]
#[ignore = "long"]
fn links_and_memory_follow_the_peers_on_64_machines_of_64() {
    check(64, 64);
}
