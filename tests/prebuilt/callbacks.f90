! What MPICH's Fortran library needs of the C library beyond the standard's functions.
program callbacks
    implicit none
    include 'mpif.h'
    external add, copy, count_deletion, note_error, query, free, cancel
    integer :: error, rank, ranks, op, key, copied, handler, request, total, turn, status(MPI_STATUS_SIZE)
    integer :: deletions, last_error
    integer(MPI_ADDRESS_KIND) :: value, state
    logical :: found
    common /seen/ deletions, last_error

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    if (ranks /= 3) error stop 'the size'

    ! More than there are places for at once.
    do turn = 1, 3000
        call MPI_Op_create(add, .true., op, error)
        total = rank + turn
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
        call MPI_Op_free(op, error)
        if (total /= 3 + 3 * turn) error stop 'the operation'
    end do

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, value, found, error)
    if (.not. found .or. value /= MPI_PROC_NULL) error stop 'MPI_HOST'
    deletions = 0
    state = 5
    call MPI_Comm_create_keyval(copy, count_deletion, key, state, error)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copied, error)
    call MPI_Comm_get_attr(copied, key, value, found, error)
    if (.not. found .or. value /= 2_MPI_ADDRESS_KIND**40 + 5) error stop 'the copied attribute'

    call MPI_Comm_create_errhandler(note_error, handler, error)
    call MPI_Comm_set_errhandler(copied, handler, error)
    call MPI_Bcast(total, 1, MPI_INTEGER, 99, copied, error)
    if (last_error /= MPI_ERR_ROOT) error stop 'the error handler'
    call MPI_Comm_free(copied, error)
    if (deletions /= 1) error stop 'the deletion'

    call MPI_Grequest_start(query, free, cancel, state, request, error)
    call MPI_Grequest_complete(request, error)
    call MPI_Wait(request, status, error)
    if (status(MPI_TAG) /= 5 .or. deletions /= 2) error stop 'the generalized request'
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, MPI_PROC_NULL, 0, total, 1, MPI_INTEGER, MPI_PROC_NULL, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Finalize(error)
end program

subroutine add(in, inout, length, datatype)
    implicit none
    include 'mpif.h'
    integer :: length, datatype, in(length), inout(length)
    if (datatype /= MPI_INTEGER) error stop 'the datatype'
    inout = inout + in
end subroutine

subroutine copy(comm, key, state, in, out, flag, error)
    implicit none
    include 'mpif.h'
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: state, in, out
    logical :: flag
    out = in + state
    flag = comm == MPI_COMM_WORLD
    error = MPI_SUCCESS
end subroutine

subroutine count_deletion(comm, key, value, state, error)
    implicit none
    integer :: comm, key, value, state, error, deletions, last_error
    common /seen/ deletions, last_error
    deletions = deletions + 1
    error = 0
end subroutine

subroutine note_error(comm, code)
    implicit none
    integer :: comm, code, deletions, last_error
    common /seen/ deletions, last_error
    last_error = code
end subroutine

subroutine query(state, status, error)
    implicit none
    include 'mpif.h'
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), error
    status(MPI_TAG) = int(state)
    error = MPI_SUCCESS
end subroutine

subroutine free(state, error)
    implicit none
    integer :: state, error
    call count_deletion(0, 0, 0, state, error)
end subroutine

subroutine cancel(state, complete, error)
    implicit none
    integer :: state, complete, error
    error = 0
end subroutine
