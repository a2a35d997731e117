reader_sources = client/lib/api.c client/lib/segment.c client/lib/segment.h

lib_LTLIBRARIES += libhwtally.la
libhwtally_la_SOURCES = $(reader_sources) schema/shm.h schema/shm_map.c schema/shm_map.h
# Flags of its own keep its objects apart from those that the daemon and the tests link.
libhwtally_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
# nodelete: its handler for SIGBUS must outlast a dlclose().
libhwtally_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/client/lib/libhwtally.map
EXTRA_libhwtally_la_DEPENDENCIES = client/lib/libhwtally.map
include_HEADERS = client/lib/hwtally.h
man_pages += man/libhwtally.3

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = client/lib/hwtally.pc
client/lib/hwtally.pc: $(srcdir)/client/lib/hwtally.pc.in Makefile
	$(SUBSTITUTE)
CLEANFILES += $(pkgconfig_DATA)
EXTRA_DIST += client/lib/hwtally.pc.in client/lib/libhwtally.map

# For tests: the library, and a daemon for it to read.
check_LIBRARIES += libreader.a
libreader_a_SOURCES = $(reader_sources) tests/support/fake_daemon.c tests/support/fake_daemon.h

unit_tests += tests/unit/fast_test tests/unit/shm_test
tests_unit_fast_test_LDADD = libreader.a $(LDADD)
tests_unit_shm_test_LDADD = libreader.a $(LDADD)
fuzz_targets += tests/fuzz/shm_fuzz
tests_fuzz_shm_fuzz_LDADD = libreader.a libdaemon.a

EXTRA_DIST += examples tests/tools/shm_reader.c
