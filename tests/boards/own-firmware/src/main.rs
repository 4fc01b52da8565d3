//! Two harts ask and answer a question, each as a task of the firmware's own executor.

#![no_std]
#![no_main]

mod executor;
mod hart;
mod platform;

use core::time::Duration;

use ht_core::{Arena, Features};
use ht_mpi::{Comm, Mpi, Result};
use platform::{Hart, SETTINGS};
use semihosting::println;

static ARENAS: [Arena<8192>; 2] = [const { Arena::new() }; 2];
static mut INBOXES: [[u32; 2]; 2] = [[0; 2]; 2];

/// A task may be dropped at any `await`, so the requests that it awaits own their buffers.
type Inbox = &'static mut [u32; 2];

#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    if let Err(error) = be_rank() {
        panic!("{error}");
    }
    if hart::id() == 0 {
        semihosting::process::exit(0);
    }
    loop {
        hart::wait_for_interrupt();
    }
}

fn be_rank() -> Result<()> {
    // SAFETY: only the ranks write the region.
    let start = |features| unsafe { Mpi::new(Hart(features), &SETTINGS, &ARENAS[hart::id()]) };
    for special in [Features::NON_COHERENT, Features::ALIGNED_ONLY] {
        let cause = start(special).err().map(|error| error.cause());
        assert!(cause == Some("this platform needs the feature `special-memory`"));
    }
    let mpi = start(Features::SHARED_ATOMICS)?;
    let world = mpi.world();
    // SAFETY: each hart takes its own, once.
    let inbox = unsafe { &mut INBOXES[hart::id()] };
    if world.rank() == 0 {
        let (answer, polls) = executor::block_on(ask(&world, inbox));
        println!("the answer is {}, after {polls} polls", answer?);
        assert!(polls < 20, "the doorbell should wake the task, not polling");
    } else {
        executor::block_on(answer(&world, inbox)).0?;
    }
    world.barrier()?;
    mpi.finalize()
}

async fn ask(world: &Comm<'_>, inbox: Inbox) -> Result<u32> {
    world.start_send(1, 0, &[6_u32, 7])?.await?;
    let (_, [answer, _]) = world.start_receive(1, 0, inbox)?.await?;
    Ok(*answer)
}

async fn answer(world: &Comm<'_>, inbox: Inbox) -> Result<()> {
    let (_, [a, b]) = world.start_receive(0, 0, inbox)?.await?;
    // The other hart has time to go to sleep.
    let ready = hart::now() + Duration::from_millis(100);
    while hart::now() < ready {}
    world.send(0, 0, &[*a * *b])
}
