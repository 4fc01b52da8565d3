#include "styles.h"
program point_to_point
  use checks
  USE_STYLE
#include "implicit.h"
  call start
  call several_types
  call blocking_sections
  call many_requests
  call indices_start_at_one
  call persistent_and_probed
  call absolute_addresses
  call buffered
  call check(MPI_Wtime() >= 0, 'wtime')
  call check(MPI_Wtick() > 0, 'wtick')
  call finish
contains
  subroutine several_types
    STATUS(status)
    integer :: number, count
    double precision :: reals(3)
    complex :: z
    logical :: truth
    character(len=8) :: word
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, next, 7, number, 1, MPI_INTEGER, MPI_ANY_SOURCE, 7, &
                      MPI_COMM_WORLD, status, ierror)
    call check(ierror == MPI_SUCCESS .and. number == previous, 'an integer')
    call check(FIELD(status, MPI_SOURCE) == previous .and. FIELD(status, MPI_TAG) == 7, 'status')
    reals = -1
    call MPI_Sendrecv([0.5d0, dble(rank)], 2, MPI_DOUBLE_PRECISION, next, 0, reals, 3, &
                      MPI_DOUBLE_PRECISION, previous, MPI_ANY_TAG, MPI_COMM_WORLD, status, ierror)
    call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count, ierror)
    call check(count == 2 .and. all(reals == [0.5d0, dble(previous), -1d0]), 'a short message')
    call MPI_Sendrecv('fortran', 7, MPI_CHARACTER, next, 0, word, 8, MPI_CHARACTER, previous, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    call check(word(1:7) == 'fortran', 'characters')
    call check(FIELD(MPI_STATUS_IGNORE, MPI_SOURCE) == 0, 'the ignored status is not written')
    z = cmplx(rank, 2)
    truth = rank == 0
    call MPI_Sendrecv_replace(z, 1, MPI_COMPLEX, next, 0, previous, 0, MPI_COMM_WORLD, status, ierror)
    call MPI_Sendrecv_replace(truth, 1, MPI_LOGICAL, next, 0, previous, 0, MPI_COMM_WORLD, status, ierror)
    call check(z == cmplx(previous, 2) .and. (truth .eqv. previous == 0), 'complex and logical')
  end subroutine

  subroutine blocking_sections
    integer :: from(10), into(3, 5), i
    from = [(i + 100 * rank, i = 1, 10)]
    into = 0
    call MPI_Sendrecv(from(10:1:-2), 5, MPI_INTEGER, next, 0, into(2, :), 5, MPI_INTEGER, previous, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    call check(all(into(2, :) == [10, 8, 6, 4, 2] + 100 * previous), 'a row')
    call check(all(into(1:3:2, :) == 0), 'the other rows')
  end subroutine

  subroutine many_requests
    integer, parameter :: n = 300
    HANDLE(MPI_Request) :: requests(2 * n)
    STATUSES(statuses, 2 * n)
    integer, asynchronous :: from(n), into(n)
    integer :: i
    from = [(i + rank, i = 1, n)]
    do i = 1, n
      call MPI_Irecv(into(i), 1, MPI_INTEGER, previous, i, MPI_COMM_WORLD, requests(i), ierror)
      call MPI_Isend(from(i), 1, MPI_INTEGER, next, i, MPI_COMM_WORLD, requests(n + i), ierror)
    end do
    call MPI_Waitall(2 * n, requests, statuses, ierror)
    call check(all(into == from - rank + previous), 'many messages')
    call check(all(requests == MPI_REQUEST_NULL), 'requests become null')
    call check(FIELD_AT(statuses, n, MPI_TAG) == n, 'an array of statuses')
  end subroutine

  subroutine indices_start_at_one
    HANDLE(MPI_Request) :: requests(3)
    STATUS(status)
    integer, asynchronous :: number
    integer :: which, count, indices(3)
    logical :: flag
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(number, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(3), ierror)
    call MPI_Testany(3, requests, which, flag, status, ierror)
    call check(.not. flag .and. which == MPI_UNDEFINED, 'nothing has arrived')
    call MPI_Send(5, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, ierror)
    call MPI_Waitany(3, requests, which, status, ierror)
    call check(which == 3 .and. number == 5, 'waitany')
    call MPI_Irecv(number, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), ierror)
    call MPI_Cancel(requests(1), ierror)
    call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE, ierror)
    call check(count == 1 .and. indices(1) == 1, 'waitsome')
    call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE, ierror)
    call check(count == MPI_UNDEFINED, 'waitsome with nothing active')
  end subroutine

  subroutine persistent_and_probed
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Message) :: message
    integer, asynchronous :: from
    integer :: round, into
    call MPI_Send_init(from, 1, MPI_INTEGER, next, 1, MPI_COMM_WORLD, request, ierror)
    do round = 1, 3
      from = round
      call MPI_Start(request, ierror)
      call MPI_Mprobe(previous, 1, MPI_COMM_WORLD, message, MPI_STATUS_IGNORE, ierror)
      call MPI_Mrecv(into, 1, MPI_INTEGER, message, MPI_STATUS_IGNORE, ierror)
      call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
      call check(into == round .and. message == MPI_MESSAGE_NULL, 'a persistent send')
    end do
    call MPI_Request_free(request, ierror)
    call check(request == MPI_REQUEST_NULL, 'a freed request')
  end subroutine

  subroutine absolute_addresses
    integer, volatile :: number
    double precision, volatile :: reals(2)
    integer(kind=MPI_ADDRESS_KIND) :: addresses(2), second
    HANDLE(MPI_Datatype) :: both
    number = rank
    reals = [rank, -rank]
    call MPI_Get_address(number, addresses(1), ierror)
    call MPI_Get_address(reals, addresses(2), ierror)
    call MPI_Get_address(reals(2), second, ierror)
    call check(MPI_Aint_diff(second, addresses(2)) == 8, 'addresses')
    call MPI_Type_create_struct(2, [1, 2], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, ierror)
    call MPI_Type_commit(both, ierror)
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, next, 0, previous, 0, MPI_COMM_WORLD, &
                              MPI_STATUS_IGNORE, ierror)
    call check(number == previous .and. reals(2) == -previous, 'MPI_BOTTOM')
    call MPI_Type_free(both, ierror)
  end subroutine

  subroutine buffered
    use, intrinsic :: iso_c_binding
    character, target :: space(MPI_BSEND_OVERHEAD + 4)
    type(c_ptr) :: address
    integer :: bytes, number
    call MPI_Buffer_attach(space, size(space), ierror)
    call MPI_Bsend(rank, 1, MPI_INTEGER, next, 0, MPI_COMM_WORLD, ierror)
    call MPI_Recv(number, 1, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    address = c_null_ptr
    call MPI_Buffer_detach(address, bytes, ierror)
    call check(number == previous .and. bytes == size(space), 'a buffered send')
#ifdef USE_MPI_F08
    call check(c_associated(address, c_loc(space)), 'the detached address')
#else
    call check(.not. c_associated(address), 'the first argument of detach is left alone')
#endif
  end subroutine
end program
