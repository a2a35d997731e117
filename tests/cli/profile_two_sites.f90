! Time goes to BLAS from two places: site 1 (in shallow, about 15%) and site 2 (in deep, about
! 45%). The rest goes to the loop in relax.
! The sites lie at different stack depths, so each leaves stale return addresses for the other.
! Prints the two sites' shares of CPU time, as the program's own clock sees them.
! It paces itself to the seconds of CPU time in its argument, whatever the speed of the BLAS.
program two_sites
  implicit none
  integer, parameter :: n = 700
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  real(8) :: t, site_a, site_b, own, total, seconds
  character(16) :: argument

  call get_command_argument(1, argument)
  read (argument, *) seconds
  allocate (a(n, n), b(n, n), c(n, n))
  call random_number(a)
  call random_number(b)
  site_a = 0
  site_b = 0
  own = 0
  total = 0
  t = 0
  do while (t < seconds)
    call shallow(a, b, c, n, site_a)
    call middle(a, b, c, n, site_b, total)
    do while (own < (site_a + site_b) / 1.5d0)
      call relax(c, n * n, own, total)
    end do
    call cpu_time(t)
  end do
  print '(f6.4)', site_a / t, site_b / t
  if (total < 0) print *, total
end program

subroutine shallow(a, b, c, n, spent)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(inout) :: c(n, n), spent
  real(8) :: t0, t1
  call cpu_time(t0)
  call dgemm('N', 'N', n, n, n, 1d0, a, n, b, n, 0d0, c, n) ! site 1
  call cpu_time(t1)
  spent = spent + t1 - t0
end subroutine

! Most of work is never written, so it keeps what the call from shallow left on the stack.
subroutine middle(a, b, c, n, spent, total)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(inout) :: c(n, n), spent, total
  real(8), volatile :: work(128)
  integer :: i
  do i = 1, 3
    call deep(a, b, c, n, spent)
    work(i) = c(i, i)
  end do
  total = total + work(1) + work(2) + work(3)
end subroutine

subroutine deep(a, b, c, n, spent)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(inout) :: c(n, n), spent
  real(8) :: t0, t1
  call cpu_time(t0)
  call dgemm('N', 'N', n, n, n, 1d0, b, n, a, n, 0d0, c, n) ! site 2
  call cpu_time(t1)
  spent = spent + t1 - t0
end subroutine

subroutine relax(v, m, spent, total)
  implicit none
  integer, intent(in) :: m
  real(8), intent(in) :: v(m)
  real(8), intent(inout) :: spent, total
  real(8) :: t0, t1
  integer :: i
  call cpu_time(t0)
  do i = 1, m
    total = sqrt(total + v(i)) / 1.5d0
  end do
  call cpu_time(t1)
  spent = spent + t1 - t0
end subroutine
