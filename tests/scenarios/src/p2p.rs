//! Point-to-point communication.

use ht_mpi::{Comm, Mpi, Result};

scenarios! {
    every_size_round_a_ring: 1,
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
