"""A pool of spawned workers, as a script that is started with plain python."""
import os

from mpi4py.futures import MPIPoolExecutor


def square(number):
    return os.getpid(), number * number


if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=3) as pool:
        workers, squares = zip(*pool.map(square, range(100)))
    assert list(squares) == [number * number for number in range(100)]
    assert os.getpid() not in workers
