"""All ranks write one HDF5 file, alone and collectively, and each reads the whole of it back."""

import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
assert MPI.Get_library_version().startswith("HT") and world.size == 3
grid = numpy.arange(300.0 * 90).reshape(300, 90)
rows, columns = slice(100 * world.rank, 100 * world.rank + 100), slice(world.rank, None, 3)

with h5py.File("grid.h5", "w", driver="mpio", comm=world) as file:
    file.create_dataset("by_rows", grid.shape, "f8")[rows] = grid[rows]
    for name, options in [("by_columns", {}), ("packed", {"chunks": (50, 30), "compression": "gzip"})]:
        dataset = file.create_dataset(name, grid.shape, "f8", **options)
        with dataset.collective:
            dataset[:, columns] = grid[:, columns]

with h5py.File("grid.h5", "r") as file:
    for name in ["by_rows", "by_columns", "packed"]:
        assert numpy.array_equal(file[name][:], grid), name
if world.rank == 0:
    print("h5py: three datasets are right")
