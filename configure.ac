AC_INIT([hwtally], [0.1.0])
AC_CONFIG_SRCDIR([daemon/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])

AC_CHECK_HEADER([perfmon/pfmlib.h], [], [AC_MSG_ERROR([libpfm4's headers are missing])])
PKG_CHECK_MODULES([BASE], [inih jansson >= 2.13])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.34])
PKG_CHECK_MODULES([MHD], [libmicrohttpd >= 0.9.72])
PKG_CHECK_MODULES([CURL], [libcurl])
PKG_CHECK_MODULES([DW], [libdw libelf])
PKG_CHECK_MODULES([ARCHIVE], [libarchive zlib])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([SNAPPY], [snappy])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_PATH_PROG([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_WARN([scdoc is missing, so there will be no man pages])])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])
AC_ARG_ENABLE([fuzz], [AS_HELP_STRING([--enable-fuzz], [build the fuzz targets (needs clang)])])
AM_CONDITIONAL([FUZZ], [test "$enable_fuzz" = yes])
AC_ARG_WITH([systemd-dir],
	[AS_HELP_STRING([--with-systemd-dir=DIR], [where units go @<:@PREFIX/lib/systemd/system@:>@])],
	[], [with_systemd_dir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdunitdir], [$with_systemd_dir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
