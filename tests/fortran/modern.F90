! Keywords, an omitted ierror, large counts, and conversions to and from the older styles.
program modern
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer(kind=MPI_COUNT_KIND), parameter :: two = 2
  integer(kind=MPI_COUNT_KIND) :: count
  integer :: into(2), old_status(MPI_STATUS_SIZE), bytes
  type(MPI_Status) :: status, converted
  type(MPI_Datatype) :: huge_type
  type(c_ptr) :: base
  real, pointer :: memory(:)
  call start
  call MPI_Sendrecv([rank, 1], two, MPI_INTEGER, dest=next, sendtag=4, recvbuf=into, recvcount=two, &
                    recvtype=MPI_INTEGER, source=previous, recvtag=4, status=status, comm=MPI_COMM_WORLD)
  call MPI_Get_count(status, MPI_INTEGER, count)
  call check(all(into == [previous, 1]) .and. count == 2, 'large-count forms')

  call MPI_Type_contiguous(two**33, MPI_BYTE, huge_type)
  call MPI_Type_size(huge_type, count)
  call check(count == two**33 .and. huge_type /= MPI_BYTE, 'a type of 8 GiB')

  call MPI_Status_f082f(status, old_status)
  call MPI_Status_f2f08(old_status, converted)
  call check(old_status(MPI_TAG) == 4 .and. converted%MPI_SOURCE == previous, 'status conversions')
  call check(size_in_old_style(MPI_COMM_WORLD%MPI_VAL) == ranks, 'a handle''s value')

  call MPI_Alloc_mem(40_MPI_ADDRESS_KIND, MPI_INFO_NULL, base)
  call c_f_pointer(base, memory, [10])
  memory = 1
  call MPI_Sizeof(memory, bytes)
  call MPI_Free_mem(memory, ierror)
  call check(bytes == 4 .and. ierror == MPI_SUCCESS, 'allocated memory')
  call finish
contains
  integer function size_in_old_style(comm)
    use mpi, only: old_comm_size => PMPI_Comm_size
    integer, intent(in) :: comm
    call old_comm_size(comm, size_in_old_style, ierror)
  end function
end program
