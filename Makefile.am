# One make for the whole tree. Each folder lists its own files in a local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/common -I$(srcdir) -DSYSCONFDIR='"$(sysconfdir)"' \
	-DLIBEXECDIR='"$(pkglibexecdir)"' -DDATADIR='"$(pkgdatadir)"' \
	$(BASE_CFLAGS) $(SQLITE_CFLAGS) $(MHD_CFLAGS) $(CURL_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers
AM_LDFLAGS = -pthread -Wl,--as-needed
if WERROR
AM_CFLAGS += -Werror
endif

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
lib_LTLIBRARIES =
noinst_LIBRARIES =
check_LIBRARIES =
check_PROGRAMS =
CLEANFILES =
EXTRA_DIST = LICENSE debian hwtally.spec scripts .clang-format .clang-tidy

# A folder adds its pages to man_pages, and their sources are man/NAME.scd.
man_pages =
# These become programs under "make check": tests/unit/NAME_test and tests/fuzz/NAME_fuzz.
unit_tests =
fuzz_targets =

COMMON_LIBS = libcommon.a $(BASE_LIBS) $(SQLITE_LIBS) -ldl -lm

include common/local.mk
include daemon/local.mk
include client/local.mk
include docs/local.mk
include systemd/local.mk
include tests/local.mk
include bench/local.mk

# Never a folder that the build writes to as well: "make dist" would take its output along.
EXTRA_DIST += $(man_pages:=.scd)
CLEANFILES += $(man_pages)
if HAVE_SCDOC
man_MANS = $(man_pages)
endif
man1_MANS =
man3_MANS =
man5_MANS =
man7_MANS =
man8_MANS =

$(man_pages): %: %.scd
	$(AM_V_GEN)$(MKDIR_P) man && $(SCDOC) <$< >$@.tmp && mv $@.tmp $@

# Fills in the folders that configure chose.
SUBSTITUTE = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|g' \
	-e 's|@sbindir[@]|$(sbindir)|g' -e 's|@libdir[@]|$(libdir)|g' \
	-e 's|@includedir[@]|$(includedir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' \
	-e 's|@VERSION[@]|$(VERSION)|g' $< >$@
