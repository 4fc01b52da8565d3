//! Communicators and topologies.

use ht_mpi::{Any, Attribute, Comm, Comparison, Dimension, Edge, ErrorClass, Mpi, Result};

scenarios! {
    duplicates_keep_messages_apart: 1,
    subsets_have_their_members: 1,
    two_groups_face_each_other: 2,
    notes_stay_with_their_communicator: 1,
    grids_and_graphs_know_their_neighbours: 1,
    freed_communicators_give_their_memory_back: 1,
}

/// Checks that the group is `members`, and that messages go to those ranks.
fn expect(mpi: &Mpi, comm: &Comm<'_>, members: impl Iterator<Item = usize> + Clone) -> Result<()> {
    assert!(comm.group().world_ranks().eq(members.clone()));
    let (rank, size) = (comm.rank(), comm.size());
    let mut heard = [0u32];
    let status = comm.send_receive(
        ((rank + 1) % size, 0, &[mpi.world().rank() as u32]),
        (Any, Any, &mut heard),
    )?;
    assert_eq!(status.source(), Some((rank + size - 1) % size));
    assert_eq!(
        Some(heard[0] as usize),
        members.clone().nth((rank + size - 1) % size)
    );
    Ok(())
}

fn duplicates_keep_messages_apart(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let pending = world.start_duplicate()?;
    let first = world.duplicate()?;
    let second = pending.wait()?;
    assert_eq!(first.compare(&second), Comparison::Congruent);
    assert_eq!(first.compare(&first.clone()), Comparison::Identical);

    first.send_buffered(first.rank(), 0, &[u32::MAX])?;
    expect(mpi, &second, 0..world.size())?;
    let mut heard = [0];
    first.receive(Any, Any, &mut heard)?;
    assert_eq!(heard, [u32::MAX]);
    Ok(())
}

fn subsets_have_their_members(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let alike = (rank % 2..size).step_by(2);
    let backwards = world.split(Some(rank as u32 % 2), -(rank as i32))?.unwrap();
    expect(mpi, &backwards, alike.clone().rev())?;
    assert_eq!(
        world.split((rank != 0).then_some(9), 0)?.is_some(),
        rank != 0
    );
    let machine = world.split_shared(0)?;
    expect(
        mpi,
        &machine,
        (0..size).filter(|&it| machine.group().rank_of(it).is_some()),
    )?;
    assert!(machine.size() == size || world.allocate_shared_window::<u8>(1).is_err());

    let group = world.group().include(alike.clone())?;
    expect(mpi, &world.create(&group)?.unwrap(), alike.clone())?;
    expect(mpi, &mpi.comm_from_group(&group, "alike")?, alike.clone())?;
    if rank % 2 == 0 {
        expect(mpi, &world.create_among(&group, 1)?.unwrap(), alike)?;
    }
    if size > 1 {
        let refused = backwards.create(world.group()).err().unwrap();
        assert_eq!(refused.class(), ErrorClass::Group);
    }
    Ok(())
}

fn two_groups_face_each_other(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (is_first, size) = (world.rank() == 0, world.size());
    let side = world.split(Some(is_first.into()), 0)?.unwrap();
    let across = side.create_intercomm(0, &world, is_first.into(), 4)?;
    assert_eq!(across.remote_size(), size - across.size());
    let again = mpi.intercomm_from_groups(across.group(), across.remote_group(), "sides")?;
    assert_eq!(again.compare(&across), Comparison::Congruent);

    let copy = again.duplicate()?;
    if is_first {
        for _ in 1..size {
            let mut heard = [0u32];
            let status = copy.receive(Any, 2, &mut heard)?;
            assert_eq!(status.source(), Some(heard[0] as usize - 1));
        }
    } else {
        copy.send(0, 2, &[world.rank() as u32])?;
    }
    expect(mpi, &across.merge(is_first)?, (1..size).chain([0]))
}

fn notes_stay_with_their_communicator(mpi: &Mpi) -> Result<()> {
    #[derive(Clone, Debug, PartialEq)]
    struct Generation(u8);
    impl Attribute for Generation {
        fn duplicate(&self) -> Option<Self> {
            Some(Self(self.0 + 1))
        }
    }

    assert_eq!(&*mpi.world().name(), "MPI_COMM_WORLD");
    let parent = mpi.self_comm()?;
    parent.set_name("parent")?;
    parent.set_info("mpi_assert_no_any_tag", "false")?;
    parent.set_info("mpi_assert_no_any_tag", "true")?;
    parent.set_info("mpi_assert_no_any_source", "perhaps")?;
    parent.set_info("colour", "blue")?;
    parent.set_attribute(Generation(1))?;
    assert_eq!(&*parent.name(), "parent");
    assert!(
        parent
            .info()
            .map(|(key, value)| (&*key, &*value) == ("mpi_assert_no_any_tag", "true"))
            .eq([true])
    );
    assert_eq!(
        parent.set_info("", "").unwrap_err().class(),
        ErrorClass::InfoKey
    );

    let child = parent.duplicate()?;
    assert_eq!(child.attribute(), Some(Generation(2)));
    assert!(child.name().is_empty() && child.info().next().is_none());
    Ok(())
}

fn grids_and_graphs_know_their_neighbours(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = (Some((rank + size - 1) % size), Some((rank + 1) % size));
    {
        let grid = world
            .with_grid(&[Dimension::bounded(1), Dimension::periodic(size)])?
            .unwrap();
        assert!(
            grid.topology()
                .unwrap()
                .incoming()
                .eq([None, None, left, right])
        );
        let ring = grid.sub_grid(&[false, true])?;
        assert_eq!(ring.grid()?.shift(rank, 0, 1)?, (left, right));
        expect(mpi, &grid.sub_grid(&[true, false])?, rank..rank + 1)?;
    }
    let alone = world.with_graph(&[[0, 0]])?;
    assert_eq!(
        alone.map(|graph| graph.topology().unwrap().outgoing().len()),
        (rank == 0).then_some(2)
    );

    // The last rank describes the whole ring.
    let edges = (0..size).map(|from| Edge {
        from,
        to: (from + 1) % size,
        weight: from as u32,
    });
    let ring = world.with_edges(edges.filter(|_| rank == size - 1))?;
    let topology = ring.topology().unwrap();
    assert!(topology.incoming().eq([left]) && topology.outgoing().eq([right]));
    assert_eq!(
        topology.weights(),
        Some((&[left.unwrap() as u32][..], &[rank as u32][..]))
    );
    assert_eq!(
        world.with_neighbors(&[size], &[]).err().unwrap().class(),
        ErrorClass::Rank
    );
    Ok(())
}

/// Together they are far more than a board's storage holds.
fn freed_communicators_give_their_memory_back(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    for _ in 0..200 {
        let reversed = world.split(Some(0), -(world.rank() as i32))?.unwrap();
        reversed.set_name("short-lived")?;
        assert_eq!(reversed.rank(), world.size() - 1 - world.rank());
    }
    Ok(())
}
