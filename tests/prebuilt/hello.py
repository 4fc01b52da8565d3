"""Prints the library's name and a sum over all ranks."""

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    print(MPI.Get_library_version().split()[0], world.size, total)
