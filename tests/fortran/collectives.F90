#include "styles.h"
program collectives
  use checks
  USE_STYLE
#include "implicit.h"
  call start
  call reductions
  call gathers
  call arrays_of_datatypes
  call communicators
  call topologies
  call finish
contains
  subroutine reductions
    integer, asynchronous :: total
    integer :: best(2)
    real :: values(2)
    logical :: anywhere
    HANDLE(MPI_Request) :: request
    values = rank + 1
    call MPI_Bcast(values(2), 1, MPI_REAL, ranks - 1, MPI_COMM_WORLD, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(all(values == [ranks * (ranks + 1) / 2, ranks**2]), 'bcast, then a sum in place')
    call MPI_Reduce([-rank, rank], best, 1, MPI_2INTEGER, MPI_MINLOC, 0, MPI_COMM_WORLD, ierror)
    if (rank == 0) call check(all(best == [1 - ranks, ranks - 1]), 'minloc')
    call MPI_Scan(rank == 1, anywhere, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, ierror)
    call check(anywhere .eqv. rank >= 1, 'a scan of logicals')
    total = 2
    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_PROD, MPI_COMM_WORLD, request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call check(total == 2**ranks, 'a nonblocking product in place')
  end subroutine

  subroutine gathers
    integer :: everyone(ranks), order(ranks), ones(ranks), mine, i
    order = [(ranks - i, i = 1, ranks)]
    ones = 1
    call MPI_Allgatherv(rank, 1, MPI_INTEGER, everyone, ones, order, MPI_INTEGER, MPI_COMM_WORLD, ierror)
    call check(all(everyone == order), 'allgatherv')
    call MPI_Scatter(order, 1, MPI_INTEGER, mine, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
    call check(mine == ranks - 1 - rank, 'scatter')
  end subroutine

  subroutine arrays_of_datatypes
    HANDLE(MPI_Datatype) :: types(ranks), vector, members(1)
    HANDLE(MPI_Request) :: request
    integer, asynchronous :: from(ranks), into(ranks)
    integer :: ones(ranks), offsets(ranks), i, integers(3)
    integer(kind=MPI_ADDRESS_KIND) :: addresses(1)
    types = MPI_INTEGER
    ones = 1
    offsets = [(4 * i, i = 0, ranks - 1)]
    from = offsets + rank
    call MPI_Ialltoallw(from, ones, offsets, types, into, ones, offsets, types, MPI_COMM_WORLD, &
                        request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call check(all(into == 4 * rank + offsets / 4), 'ialltoallw')
    call MPI_Alltoallw(MPI_IN_PLACE, ones, offsets, types, into, ones, offsets, types, &
                       MPI_COMM_WORLD, ierror)
    call check(all(into == from), 'alltoallw in place')
    call MPI_Type_vector(2, 3, 4, MPI_REAL, vector, ierror)
    call MPI_Type_get_contents(vector, 3, 0, 1, integers, addresses, members, ierror)
    call check(all(integers == [2, 3, 4]) .and. members(1) == MPI_REAL, 'the contents of a type')
    call MPI_Type_free(vector, ierror)
  end subroutine

  subroutine communicators
    HANDLE(MPI_Comm) :: copy, half
    HANDLE(MPI_Group) :: world, evens
    HANDLE(MPI_Request) :: request
    integer :: members, expected, ranges(3, 1)
    call MPI_Comm_idup(MPI_COMM_WORLD, copy, request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call MPI_Comm_split(copy, modulo(rank, 2), 0, half, ierror)
    call MPI_Comm_size(half, expected, ierror)
    call MPI_Comm_group(copy, world, ierror)
    ranges(:, 1) = [0, ranks - 1, 2]
    call MPI_Group_range_incl(world, 1, ranges, evens, ierror)
    call MPI_Group_size(evens, members, ierror)
    call check(members == (ranks + 1) / 2, 'a range of ranks')
    if (rank == 0) call check(members == expected, 'split')
    call MPI_Comm_free(half, ierror)
    call check(half == MPI_COMM_NULL, 'a freed communicator')
  end subroutine

  subroutine topologies
    HANDLE(MPI_Comm) :: grid, ring
    integer :: extents(2), coordinates(2), sources, destinations, heard(1)
    integer(kind=MPI_ADDRESS_KIND), parameter :: zero(1) = 0
    logical :: periodic(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., grid, ierror)
    call MPI_Cart_get(grid, 2, extents, periodic, coordinates, ierror)
    call check(periodic(1) .and. .not. periodic(2) .and. coordinates(1) == rank, 'a grid')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [previous], MPI_UNWEIGHTED, 1, [next], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, ierror)
    call MPI_Dist_graph_neighbors_count(ring, sources, destinations, weighted, ierror)
    call check(sources == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw(rank, [1], zero, [MPI_INTEGER], heard, [1], zero, [MPI_INTEGER], &
                                ring, ierror)
    call check(heard(1) == previous, 'neighbours')
  end subroutine
end program
