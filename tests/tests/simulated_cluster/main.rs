//! Jobs on simulated machines: the real engine, links and regions, over a wire in memory.

mod cluster;
mod scaling;

use cluster::{Cluster, KEY};
use ht_core::internal::{Header, Packer, Record, Signal};
use ht_mpi::{InPlace, Mpi, Result, Sum};

#[test]
fn the_scenarios_pass_whatever_the_size_and_the_order_of_packets() {
    for (machine_of, packet_size) in [
        (&[0, 0, 1][..], Packer::SMALLEST),
        (&[0, 1, 2, 1], 33 << 10),
    ] {
        Cluster::new(machine_of, packet_size)
            .run(|mpi| ht_scenarios::all(machine_of.len()).try_for_each(|it| (it.run)(mpi)));
    }
}

/// The sum of these operands, bracketed as the manual promises.
fn promised_sum(operands: &[f32]) -> f32 {
    match operands.split_at(operands.len().next_power_of_two() / 2) {
        ([], only) => only[0],
        (left, right) => promised_sum(left) + promised_sum(right),
    }
}

fn check_collectives(mpi: &Mpi, count: usize) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let operand = |rank: usize, at: usize| {
        (((rank * 7919 + at * 31) % 1009) as f32).powi(rank as i32 % 3 + 1) / 7.0
    };
    let own: Vec<_> = (0..count * size).map(|at| operand(rank, at)).collect();
    let sum = |at| promised_sum(&Vec::from_iter((0..size).map(|rank| operand(rank, at))));
    let expected: Vec<_> = (0..own.len()).map(sum).collect();

    let mut result = own.clone();
    world.all_reduce(&InPlace, &mut result, Sum)?;
    assert!(result == expected);
    let (root, mut result) = (size / 2, vec![0.0; own.len()]);
    world.reduce(root, &own, &mut result, Sum)?;
    world.broadcast(root, &mut result)?;
    assert!(result == expected);
    let mut part = vec![0f32; count];
    world.reduce_scatter(&own, &mut part, Sum)?;
    result.fill(0.0);
    world.all_gather(&part, &mut result)?;
    assert!(result == expected);

    let mut counts = vec![rank as u32; count];
    world.all_reduce(&InPlace, &mut counts, Sum)?;
    assert!(
        counts
            .iter()
            .all(|&it| it as usize == size * (size - 1) / 2)
    );
    Ok(())
}

#[test]
fn reductions_keep_their_order_wherever_the_ranks_are() {
    for seed in 0..12 {
        let (mut random, mut machine_of) = (fastrand::Rng::with_seed(seed), vec![0, 1]);
        for _ in 0..random.usize(..10) {
            machine_of.push(random.u16(..=machine_of.iter().max().unwrap() + 1));
        }
        if seed % 2 == 0 {
            machine_of.sort_unstable();
        }
        println!("{machine_of:?}");
        Cluster::new(&machine_of, 33 << 10).run(|mpi| {
            [1, 50_000 / machine_of.len()]
                .into_iter()
                .try_for_each(|it| check_collectives(mpi, it))
        });
    }
}

#[test]
fn data_crosses_the_network_once_for_each_machine() {
    const BYTES: usize = 1 << 20;
    type Call = fn(&Mpi, &mut [u32]) -> Result<()>;
    let calls: [(Call, usize); 3] = [
        (|mpi, data| mpi.world().broadcast(1, data), BYTES),
        (
            |mpi, data| mpi.world().all_reduce(&InPlace, data, Sum),
            2 * BYTES,
        ),
        (|mpi, data| mpi.world().all_gather_in_place(data), BYTES),
    ];
    for (call, least) in calls {
        let cluster = Cluster::new(&[0, 1, 0, 1, 0, 1, 0, 0], 33 << 10);
        cluster.run(|mpi| call(mpi, &mut vec![1; BYTES / 4]));
        let bytes = cluster.switch.lock().unwrap().bytes;
        assert!((least..least + least / 50).contains(&bytes), "{bytes}");
    }
}

#[test]
fn a_packet_without_the_key_or_from_no_peer_is_dropped() {
    let cluster = Cluster::new(&[0, 0, 1], 33 << 10);
    for (key, source) in [(!KEY, 2), (KEY, 1), (KEY, 3)] {
        let mut packet = vec![0; 100];
        let mut packer = Packer::new(&mut packet);
        packer.push(Record::Signal(Signal::Failed(1)));
        let (sequence, credit) = (0, [7; 3]);
        let length = packer.finish(&Header {
            key,
            source,
            sequence,
            credit,
        });
        let mut switch = cluster.switch.lock().unwrap();
        switch
            .held
            .extend([(0, packet[..length].into()), (0, packet[..5].into())]);
    }
    cluster.run(|mpi| check_collectives(mpi, 1));
    assert_eq!(cluster.networks[0].link_count(), 1);
}
