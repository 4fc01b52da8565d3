//! Three tasks on core 0 each ask their twin on core 1 to square some numbers. A tag keeps each pair's
//! messages apart.

use core::future::poll_fn;
use core::pin::pin;

use embassy_executor::Spawner;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use ht_board::{Chip, emulated};
use ht_mpi::{Comm, Mpi, Result};
use static_cell::{ConstStaticCell, StaticCell};

use crate::{ARENAS, Board, JOB, TICKS};

const TASKS: usize = 3;
/// How many numbers each pair's messages hold. The last are longer than the region's slots.
const LENGTHS: [usize; TASKS] = [1, 20, 1000];
const ROUNDS: u32 = 10;

/// A task's word to its core's first task that it has finished.
static DONE: [Channel<CriticalSectionRawMutex, (), TASKS>; 2] = [const { Channel::new() }; 2];

/// Joins the job, and starts this core's other tasks.
#[embassy_executor::task(pool_size = 2)]
pub async fn rank(spawner: Spawner) {
    static RANKS: [StaticCell<Mpi>; 2] = [const { StaticCell::new() }; 2];
    // A request owns its buffer, so that must be static.
    static BUFFERS: [ConstStaticCell<[[u32; 1000]; TASKS]>; 2] =
        [const { ConstStaticCell::new([[0; _]; _]) }; 2];

    let core = Board::core();
    let mpi = &*RANKS[core].init(defmt::unwrap!(JOB.join_async(&ARENAS[core]).await));
    if core == 0 {
        // Core 1's tasks have nothing to do for these ticks, and are not polled.
        for _ in 0..30 {
            TICKS[0].wait().await;
        }
    }
    for (tag, buffer) in BUFFERS[core].take().iter_mut().enumerate() {
        let numbers = &mut buffer[..LENGTHS[tag]];
        spawner.spawn(worker(mpi.world(), tag as u32, numbers).unwrap());
    }
    for _ in 0..TASKS {
        DONE[core].receive().await;
    }
    let world = mpi.world();
    defmt::unwrap!(world.barrier_async().await);
    if core == 0 {
        emulated::exit(0);
    }
}

#[embassy_executor::task(pool_size = 2 * TASKS)]
async fn worker(world: Comm<'static>, tag: u32, numbers: &'static mut [u32]) {
    let (sum, polls) = match world.rank() {
        0 => counting_polls(ask(&world, tag, numbers)).await,
        _ => counting_polls(answer(&world, tag, numbers)).await,
    };
    let sum = defmt::unwrap!(sum);
    defmt::println!("task {} received a sum of {} in {} polls", tag, sum, polls);
    DONE[world.rank()].send(()).await;
}

/// Gives the sum of all the squares.
async fn ask(world: &Comm<'_>, tag: u32, mut numbers: &'static mut [u32]) -> Result<u64> {
    let mut sum = 0;
    for round in 0..ROUNDS {
        for (number, value) in numbers.iter_mut().zip(round + tag..) {
            *number = value;
        }
        (_, numbers) = world.start_send(1, tag, numbers)?.await?;
        (_, numbers) = world.start_receive(1, tag, numbers)?.await?;
        sum += sum_of(numbers);
    }
    Ok(sum)
}

/// Gives the sum of all the numbers that it was asked for.
async fn answer(world: &Comm<'_>, tag: u32, mut numbers: &'static mut [u32]) -> Result<u64> {
    let mut sum = 0;
    for _ in 0..ROUNDS {
        (_, numbers) = world.start_receive(0, tag, numbers)?.await?;
        sum += sum_of(numbers);
        numbers.iter_mut().for_each(|number| *number *= *number);
        (_, numbers) = world.start_send(0, tag, numbers)?.await?;
    }
    Ok(sum)
}

fn sum_of(numbers: &[u32]) -> u64 {
    numbers.iter().copied().map(u64::from).sum()
}

/// Runs `future`, and says how often it was polled.
async fn counting_polls<T>(future: impl Future<Output = T>) -> (T, u32) {
    let (mut future, mut polls) = (pin!(future), 0);
    let output = poll_fn(|context| {
        polls += 1;
        future.as_mut().poll(context)
    })
    .await;
    (output, polls)
}
