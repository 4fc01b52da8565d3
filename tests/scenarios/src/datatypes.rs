//! Derived datatypes in messages and reductions.

use core::array::from_fn;

use ht_mpi::{Complex, Element, Layout, Located, MaxLoc, Mpi, Order, Result, Sum, UserOp};

scenarios! {
    padded_structs_round_a_ring: 1,
    a_box_arrives_transposed: 1,
    reductions_on_compound_elements: 1,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Sample {
    channel: u8,
    readings: [Located<i16>; 2],
    time: u64,
}

fn sample(seed: usize) -> Sample {
    Sample {
        channel: seed as u8,
        readings: [1, -1].map(|sign| Located {
            value: sign * seed as i16,
            index: 70_000 + seed as i32,
        }),
        time: (seed as u64) << 33,
    }
}

fn padded_structs_round_a_ring(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let outgoing: [_; 50] = from_fn(|index| sample(rank + index));
    let mut incoming = [Sample::default(); 50];
    let status = world.send_receive((right, 0, &outgoing), (left, 0, &mut incoming))?;
    assert_eq!(status.bytes(), 50 * (1 + 2 * 6 + 8));
    assert!(incoming.into_iter().eq((left..left + 50).map(sample)));
    Ok(())
}

fn a_box_arrives_transposed(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let one = Layout::<u16>::element(mpi);
    let part = one.subarray([20, 30], [2..18, 5..29], Order::RowMajor)?;
    let columns = one.vector(24, 1, 16)?.resized(1)?.contiguous(16)?;
    let grid: [u16; 600] = from_fn(|index| (rank + index) as u16);
    let mut turned = [0; 24 * 16];
    world.send_receive(
        (right, 0, &part.of(&grid)?),
        (left, 0, &mut columns.of_mut(&mut turned)?),
    )?;
    let expected = |index: usize| (left + (2 + index % 16) * 30 + 5 + index / 16) as u16;
    assert!(turned.into_iter().eq((0..24 * 16).map(expected)));
    Ok(())
}

fn reductions_on_compound_elements(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let total = world.all_reduce_one([Complex { re: 1f32, im: -2.0 }; 3], Sum)?;
    assert!(
        total
            == [Complex {
                re: size as f32,
                im: -2.0 * size as f32
            }; 3]
    );

    let best = world.all_reduce_one(
        Located {
            value: rank.min(1) as u8,
            index: rank as i32,
        },
        MaxLoc,
    )?;
    assert_eq!(best.index, i32::from(size > 1));

    let first_and_last = UserOp::ordered(|a: Sample, b| Sample { time: b.time, ..a });
    let span = world.all_reduce_one(sample(rank + 1), first_and_last)?;
    assert!(
        span == Sample {
            time: sample(size).time,
            ..sample(1)
        }
    );
    Ok(())
}
