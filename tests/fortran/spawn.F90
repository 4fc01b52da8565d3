#include "styles.h"
program spawn
  use checks
  USE_STYLE
#include "implicit.h"
  HANDLE(MPI_Comm) :: other
  call start
  call MPI_Comm_get_parent(other, ierror)
  if (other == MPI_COMM_NULL) then
    call parent
  else
    call child
  end if
  call finish
contains
  ! Each child answers with the lengths of its arguments, as the digits of a number.
  subroutine child
    integer :: at, length, digits
    digits = 0
    do at = 1, command_argument_count()
      call get_command_argument(at, length=length)
      digits = 10 * digits + length
    end do
    call MPI_Send(digits, 1, MPI_INTEGER, 0, 0, other, ierror)
    call MPI_Comm_disconnect(other, ierror)
  end subroutine

  subroutine expect(answers)
    integer, intent(in) :: answers(:)
    integer :: at, digits
    do at = 1, merge(size(answers), 0, rank == 0)
      call MPI_Recv(digits, 1, MPI_INTEGER, at - 1, 0, other, MPI_STATUS_IGNORE, ierror)
      call check(digits == answers(at), 'arguments lose the blanks around them')
    end do
    call MPI_Comm_disconnect(other, ierror)
  end subroutine

  subroutine parent
    character(len=20) :: commands(2), lists(2, 3)
    character(len=MPI_MAX_PORT_NAME) :: port
    HANDLE(MPI_Info) :: infos(2)
    integer :: codes(3)
    commands = ' ./a.out'
    infos = MPI_INFO_NULL
    lists(1, :) = [character(len=20) :: ' one', 'two words', ' ']
    lists(2, :) = [character(len=20) :: 'a', ' ', 'unread']
    call MPI_Comm_spawn(commands(1), lists(1, :), 1, infos(1), 0, MPI_COMM_WORLD, other, MPI_ERRCODES_IGNORE, ierror)
    call expect([39])
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 2, infos(1), 0, MPI_COMM_WORLD, other, codes, ierror)
    call expect([0, 0])
    codes = -1
    call MPI_Comm_spawn_multiple(2, commands, lists, [1, 2], infos, 0, MPI_COMM_WORLD, other, codes, ierror)
    call check(all(codes == MPI_SUCCESS), 'a code for each rank')
    call expect([39, 1, 1])
    call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], infos, 0, MPI_COMM_WORLD, other, codes, ierror)
    call expect([0, 0])
    call MPI_Open_port(MPI_INFO_NULL, port, ierror)
    call MPI_Close_port(port, ierror)
    call check(ierror == MPI_SUCCESS, 'a port is known by its padded name')
  end subroutine
end program
