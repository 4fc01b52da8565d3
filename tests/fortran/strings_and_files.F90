#include "styles.h"
program strings_and_files
  use checks
  USE_STYLE
#include "implicit.h"
  call start
  call names
  call info_objects
  call packing
  call files
  call finish
contains
  subroutine names
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=MPI_MAX_ERROR_STRING) :: text
    character(len=4) :: short(2)
    integer :: length
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, name, ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(length == len(name) .and. verify(name, 'x') == 0, 'the longest name')
    call MPI_Comm_set_name(MPI_COMM_SELF, ' my own   ', ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(name == ' my own' .and. length == 7, 'a name loses only its trailing blanks')
    short = 'keep'
    call MPI_Comm_get_name(MPI_COMM_WORLD, short(1), length, ierror)
    call check(short(1) == 'MPI_' .and. short(2) == 'keep', 'a short variable is not overrun')
    call MPI_Error_string(MPI_ERR_TAG, text, length, ierror)
    call check(length > 0 .and. len_trim(text) == length, 'an error string')
  end subroutine

  subroutine info_objects
    HANDLE(MPI_Info) :: info
    character(len=10) :: value
    integer :: length
    logical :: found
    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, '  colour ', ' purple  ', ierror)
    call MPI_Info_get_nthkey(info, 0, value, ierror)
    call check(value == 'colour', 'a key loses its blanks')
    length = 0
    call MPI_Info_get_string(info, 'colour', length, value, found, ierror)
    call check(found .and. length == 6 .and. value == 'colour', 'asking for the length only')
    call MPI_Info_get_string(info, 'colour', length, value, found, ierror)
    call check(found .and. length == 6 .and. value == 'purple', 'a value that just fits')
    call MPI_Info_get(info, 'colour', 3, value, found, ierror)
    call check(found .and. value == 'pur', 'a value cut short')
    call MPI_Info_get_string(info, 'shape', length, value, found, ierror)
    call check(.not. found .and. length == 6 .and. value == 'pur', 'a missing key changes nothing')
    call MPI_Info_free(info, ierror)
  end subroutine

  subroutine packing
    character(len=4) :: packed
    integer(kind=MPI_ADDRESS_KIND) :: position
    position = 0
    call MPI_Pack_external('external32', int(z'41424344'), 1, MPI_INTEGER, packed, &
                           4_MPI_ADDRESS_KIND, position, ierror)
    call check(packed == 'ABCD' .and. position == 4, 'a string argument beside a character buffer')
  end subroutine

  subroutine files
    HANDLE(MPI_File) :: file
    character(len=40), parameter :: name = 'ranks.dat'
    integer(kind=MPI_OFFSET_KIND) :: offset
    integer :: seen
    call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, ierror)
    call check(ierror == MPI_SUCCESS, 'opening a file')
    offset = 4 * rank
    call MPI_File_write_at_all(file, offset, rank + ranks, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    call MPI_File_close(file, ierror)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
    open (10, file=name, access='stream', status='old', action='read')
    read (10, pos=4 * next + 1) seen
    close (10)
    call check(seen == next + ranks, 'what another rank wrote')
  end subroutine
end program
