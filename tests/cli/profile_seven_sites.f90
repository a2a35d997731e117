! Calls BLAS and LAPACK from seven sites, in ways that mislead an unwinder: at many depths, from a
! recursion, through a procedure pointer, below arrays of run-time size, and below unwritten arrays
! that still hold whole chains of return addresses from other sites. Build it with -fstack-arrays.
! Runs for the seconds of CPU time in its argument, and prints each site's share by its own clock.
! With a second argument it prints how many rounds it has done instead.
module sites
  implicit none
  integer, parameter :: n = 560
  real(8), allocatable :: a(:, :), b(:, :), c(:, :), work(:)
  real(8) :: spent(7) = 0, started, total = 0
  procedure(), pointer :: solver
contains
  subroutine start()
    call cpu_time(started)
  end subroutine

  subroutine charge(site)
    integer, intent(in) :: site
    real(8) :: now
    call cpu_time(now)
    spent(site) = spent(site) + now - started
  end subroutine

  recursive subroutine descend(levels)
    integer, intent(in) :: levels
    real(8), volatile :: unwritten(40 * levels + 1)
    if (levels > 0) then
      call descend(levels - 1)
    else
      call start()
      call dgemm('N', 'T', n, n, n, 1d0, a, n, b, n, 0d0, c, n) ! site 1
      call charge(1)
    end if
    unwritten(1) = c(1, 1)
  end subroutine

  subroutine factor()
    integer :: pivots(n), info
    c = a
    call start()
    call dgetrf(n, n, c, n, pivots, info) ! site 2
    call charge(2)
  end subroutine

  subroutine cholesky()
    real(8), volatile :: unwritten(900)
    integer :: info
    c = a
    call start()
    call dpotrf('L', n, c, n, info) ! site 3
    call charge(3)
    unwritten(1) = c(1, 1)
  end subroutine

  subroutine eigenvalues(m)
    integer, intent(in) :: m
    real(8) :: values(m)
    integer :: info
    c = a
    call start()
    call dsyev('N', 'L', m, c, n, values, work, size(work), info) ! site 4
    call charge(4)
  end subroutine

  subroutine solve()
    c = b
    call start()
    call solver('L', 'L', 'N', 'N', n, n, 1d0, a, n, c, n) ! site 5
    call charge(5)
  end subroutine

  subroutine small_products()
    integer :: i
    call start()
    do i = 1, 6000
      call dgemm('N', 'N', 20, 20, 20, 1d0, a, n, b, n, 0d0, c, n) ! site 6
    end do
    call charge(6)
  end subroutine

  subroutine orthogonalise()
    real(8) :: tau(n)
    integer :: info
    c = b
    call start()
    call dgeqrf(n, n, c, n, tau, work, size(work), info) ! site 7
    call charge(7)
  end subroutine
end module

program seven_sites
  use sites
  implicit none
  external :: dtrsm
  character(16) :: argument
  real(8) :: seconds, t
  integer :: i, round

  call get_command_argument(1, argument)
  read (argument, *) seconds
  allocate (a(n, n), b(n, n), c(n, n), work(64 * n))
  call random_number(a)
  call random_number(b)
  do i = 1, n
    a(i, i) = a(i, i) + n
  end do
  solver => dtrsm
  round = 0
  t = 0
  do while (t < seconds)
    round = round + 1
    call descend(mod(round, 9))
    call cholesky()
    call descend(mod(round, 4))
    call factor()
    call eigenvalues(n - 100 - mod(round, 50))
    call solve()
    call small_products()
    call orthogonalise()
    do i = 1, 1000000
      total = sqrt(total + i) / 1.5d0
    end do
    call cpu_time(t)
  end do
  if (command_argument_count() > 1) then
    print *, round
  else
    print '(f6.4)', spent / t
  end if
end program
