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
PKG_CHECK_MODULES([DW], [libdw libelf])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([NCURSES], [ncursesw])

dnl HWTALLY_LAZY_MODULE(PREFIX, MODULE, FUNCTION), for a library of client/lazy: defines
dnl PREFIX_SONAME as the file that a program which links to the library would load.
AC_DEFUN([HWTALLY_LAZY_MODULE], [
	PKG_CHECK_MODULES([$1], [$2])
	AC_MSG_CHECKING([for the soname of $2])
	soname= saved_libs=$LIBS LIBS="$$1_LIBS $LIBS"
	AC_LINK_IFELSE([AC_LANG_CALL([], [$3])],
		[soname=`$OBJDUMP -p conftest$EXEEXT | $SED -n 's/^ *NEEDED *\(.*$2.*\)/\1/p'`])
	LIBS=$saved_libs
	AC_MSG_RESULT([$soname])
	AS_IF([test -z "$soname"], [AC_MSG_ERROR([$2 is needed as a shared library])])
	AC_DEFINE_UNQUOTED([$1_SONAME], ["$soname"], [The file that holds $2.])])
HWTALLY_LAZY_MODULE([ARCHIVE], [libarchive], [archive_read_new])
HWTALLY_LAZY_MODULE([CURL], [libcurl], [curl_multi_poll])
HWTALLY_LAZY_MODULE([SNAPPY], [snappy], [snappy_compress])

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
