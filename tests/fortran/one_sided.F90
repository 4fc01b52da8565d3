#include "styles.h"
program one_sided
  use, intrinsic :: iso_c_binding
  use checks
  USE_STYLE
#include "implicit.h"
  integer(kind=MPI_ADDRESS_KIND), parameter :: bytes = 16, first = 0, second = 1, third = 2
  integer, asynchronous, target :: own(4)
  integer, asynchronous, pointer :: cells(:)
  type(c_ptr) :: base
  HANDLE(MPI_Win) :: window
  call start
  call MPI_Win_create(own, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, ierror)
  cells => own
  call exercise(MPI_WIN_FLAVOR_CREATE)
  call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, ierror)
  call c_f_pointer(base, cells, [4])
  call exercise(MPI_WIN_FLAVOR_ALLOCATE)
  call finish
contains
  subroutine exercise(flavor)
    integer, intent(in) :: flavor
    call check(attribute(MPI_WIN_CREATE_FLAVOR) == flavor, 'the flavor')
    call check(attribute(MPI_WIN_SIZE) == bytes, 'the size')
    call check(attribute(MPI_WIN_BASE) == transfer(c_loc(cells), bytes), 'the base')
    cells = 0
    call fence
    call post_start_complete_wait
    call lock
    call MPI_Win_free(window, ierror)
    call check(window == MPI_WIN_NULL, 'a freed window')
  end subroutine

  integer(kind=MPI_ADDRESS_KIND) function attribute(key)
    integer, intent(in) :: key
    logical :: found
    call MPI_Win_get_attr(window, key, attribute, found, ierror)
    call check(found, 'a predefined attribute')
  end function

  subroutine fence
    integer, asynchronous :: mine, seen
    mine = rank + 10
    call MPI_Win_fence(0, window, ierror)
    call MPI_Put(mine, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, window, ierror)
    call MPI_Win_fence(0, window, ierror)
    call check(cells(1) == previous + 10, 'put and fence')
    call MPI_Get(seen, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, window, ierror)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, ierror)
    call check(seen == mine, 'get and fence')
  end subroutine

  subroutine post_start_complete_wait
    HANDLE(MPI_Group) :: world, origin, destination
    integer, asynchronous :: term
    term = rank + 1
    call MPI_Comm_group(MPI_COMM_WORLD, world, ierror)
    call MPI_Group_incl(world, 1, [previous], origin, ierror)
    call MPI_Group_incl(world, 1, [next], destination, ierror)
    call MPI_Win_post(origin, 0, window, ierror)
    call MPI_Win_start(destination, 0, window, ierror)
    call MPI_Accumulate(term, 1, MPI_INTEGER, next, second, 1, MPI_INTEGER, MPI_SUM, window, ierror)
    call MPI_Accumulate(term, 1, MPI_INTEGER, next, second, 1, MPI_INTEGER, MPI_SUM, window, ierror)
    call MPI_Win_complete(window, ierror)
    call MPI_Win_wait(window, ierror)
    call check(cells(2) == 2 * (previous + 1), 'accumulate between post and wait')
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
  end subroutine

  subroutine lock
    integer, asynchronous :: one, ticket, total
    one = 1
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window, ierror)
    call MPI_Fetch_and_op(one, ticket, MPI_INTEGER, 0, third, MPI_SUM, window, ierror)
    call MPI_Win_unlock(0, window, ierror)
    call MPI_Allreduce(2**ticket, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(total == 2**ranks - 1, 'each rank draws its own ticket')
    call MPI_Win_lock_all(0, window, ierror)
    call MPI_Get(total, 1, MPI_INTEGER, 0, third, 1, MPI_INTEGER, window, ierror)
    call MPI_Win_flush(0, window, ierror)
    call MPI_F_sync_reg(total)
    call check(total == ranks, 'get and flush')
    call MPI_Win_unlock_all(window, ierror)
  end subroutine
end program
