//! Counts each collective's transfers through the region, which few cores cannot show by timing.
//!
//! A transfer is a post or a message that one rank writes and another reads. A rank does one write
//! or read at a time, and a read comes after its write. The longest chain is the critical path.

use std::collections::{HashMap, VecDeque};
use std::vec::Vec;
use std::{format, println, vec};

use crate::shm::transfers::{EVENTS, Event};
use crate::{Comm, Result, Sum};

/// The transfers in all, and the critical path, of what each rank did.
fn replay(ranks: &[&[Event]]) -> (usize, usize) {
    let (mut clocks, mut left) = (vec![0; ranks.len()], ranks.to_vec());
    let mut posts = HashMap::new();
    let mut messages = HashMap::<_, VecDeque<_>>::new();
    let mut transfers = 0;
    while left.iter().any(|events| !events.is_empty()) {
        let mut moved = false;
        for (rank, (clock, events)) in clocks.iter_mut().zip(&mut left).enumerate() {
            while let Some((&event, later)) = events.split_first() {
                let written = match event {
                    Event::Read { step, from } => posts.get(&(from, step)).copied(),
                    Event::Receive { from } => {
                        messages.entry((from, rank)).or_default().pop_front()
                    }
                    _ => Some(0),
                };
                let Some(written) = written else { break };
                (*clock, *events, moved) = (written.max(*clock) + 1, later, true);
                match event {
                    Event::Post { step } => drop(posts.insert((rank, step), *clock)),
                    Event::Send { to } => messages.entry((rank, to)).or_default().push_back(*clock),
                    _ => transfers += 1,
                }
            }
        }
        assert!(moved, "something was read that nobody wrote");
    }
    (transfers, clocks.into_iter().max().unwrap())
}

/// One `u64` a rank, out of and into arrays that have one for each rank.
type Run = fn(&Comm<'_>, &[u64], &mut [u64]) -> Result<()>;

/// With whether the critical path must grow as the logarithm of the ranks.
const COLLECTIVES: [(&str, bool, Run); 10] = [
    ("barrier", true, |world, _, _| world.barrier()),
    ("bcast", true, |world, _, to| world.broadcast(0, &mut to[0])),
    ("reduce", true, |world, from, to| {
        world.reduce(0, &from[0], &mut to[0], Sum)
    }),
    ("allreduce", true, |world, from, to| {
        world.all_reduce(&from[0], &mut to[0], Sum)
    }),
    ("scan", true, |world, from, to| {
        world.scan(&from[0], &mut to[0], Sum)
    }),
    ("allgather", true, |world, from, to| {
        world.all_gather(&from[0], to)
    }),
    ("reduce_scatter", true, |world, from, to| {
        world.reduce_scatter(from, &mut to[0], Sum)
    }),
    ("gather", false, |world, from, to| {
        world.gather(0, &from[0], to)
    }),
    ("scatter", false, |world, from, to| {
        world.scatter(0, from, &mut to[0])
    }),
    ("alltoall", false, |world, from, to| {
        world.all_to_all(from, to)
    }),
];

#[test]
fn critical_paths_grow_as_the_logarithm_of_the_ranks() {
    let mut lines = COLLECTIVES.map(|(name, ..)| format!("| {name} |"));
    // In a 32-bit address space, more ranks have too little window memory for their stages.
    let most = if usize::BITS == 32 { 6 } else { 8 };
    for doublings in 1..=most {
        let size = 1 << doublings;
        let ranks = crate::run_threads(size, move |mpi| {
            let (world, from, mut to) = (mpi.world(), vec![1; size], vec![0; size]);
            // A communicator gets its slots once it has been used for a while.
            (0..8).try_for_each(|_| world.barrier())?;
            let record = |(_, _, run): &(_, _, Run)| {
                // The first run may have to claim room in the region.
                run(&world, &from, &mut to)?;
                EVENTS.take();
                run(&world, &from, &mut to).map(|()| EVENTS.take())
            };
            COLLECTIVES.iter().map(record).collect::<Result<Vec<_>>>()
        })
        .unwrap();
        for (index, (name, is_logarithmic, _)) in COLLECTIVES.into_iter().enumerate() {
            let events: Vec<_> = ranks.iter().map(|rank| &rank[index][..]).collect();
            let (transfers, path) = replay(&events);
            assert!(transfers >= size - 1, "{name} left out one of {size} ranks");
            assert!(
                !is_logarithmic || path <= 4 * doublings,
                "{name} of {size} ranks takes {path} steps"
            );
            lines[index] += &format!(" {path} ({transfers}) |");
        }
    }
    println!("{}", lines.join("\n"));
}

#[test]
fn nonblocking_and_persistent_collectives_come_to_send_no_messages() {
    let ranks = crate::run_threads(3, |mpi| {
        let (world, from, mut to) = (mpi.world(), [1u64; 3], [0u64; 3]);
        let persistent = world.persistent();
        for _ in 0..10 {
            EVENTS.take();
            world.scope(|scope| {
                world
                    .nonblocking(scope)
                    .gather(0, &from[0], &mut to)?
                    .wait()
            })?;
            world.scope(|scope| {
                persistent
                    .start(scope)
                    .all_reduce(&from, &mut to, &Sum)?
                    .wait()
            })?;
            assert_eq!(to, [3; 3]);
        }
        Ok(EVENTS.take())
    });
    for events in ranks.unwrap() {
        let is_through_slots =
            |event: &Event| matches!(event, Event::Post { .. } | Event::Read { .. });
        assert!(!events.is_empty() && events.iter().all(is_through_slots));
    }
}

#[test]
fn a_nonblocking_collective_that_is_given_up_fails_the_later_ones_on_every_rank() {
    use crate::{Error, ErrorClass};
    let classes = crate::run_threads(2, |mpi| {
        let world = mpi.world();
        let barrier = || world.scope(|scope| world.nonblocking(scope).barrier()?.wait());
        (0..10).try_for_each(|_| barrier())?;
        if world.rank() == 0 {
            let given_up = world.scope(|scope| {
                let _pending = [
                    world.nonblocking(scope).barrier()?,
                    world.nonblocking(scope).barrier()?,
                ];
                Result::<()>::Err(Error::new(ErrorClass::Arg, "the scope fails"))
            });
            assert_eq!(given_up.unwrap_err().class(), ErrorClass::Arg);
        }
        // The blocking ones are not affected.
        world.barrier()?;
        let first_failure = (0..2).find_map(|_| barrier().err());
        Ok([first_failure, barrier().err()].map(|error| error.map(|error| error.class())))
    });
    let [other, aborted] = [ErrorClass::Other, ErrorClass::ProcAborted].map(Some);
    assert_eq!(classes.unwrap(), [[other, other], [aborted, other]]);
}
