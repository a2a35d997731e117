AM_CPPFLAGS += $(ARCHIVE_CFLAGS) $(ZLIB_CFLAGS)
CLIENT_LIBS += $(ZLIB_LIBS)
libclient_a_SOURCES += \
	client/mkl/groups.c client/mkl/groups.h \
	client/mkl/input.c client/mkl/input.h \
	client/mkl/log_record.c client/mkl/log_record.h \
	client/mkl/log_scan.c client/mkl/log_scan.h \
	client/mkl/mkl.c \
	client/mkl/mkl_json.c client/mkl/mkl_json.h \
	client/mkl/mkl_tables.c client/mkl/mkl_tables.h \
	client/mkl/overhead.c client/mkl/overhead.h \
	client/mkl/routines.c client/mkl/routines.h \
	client/mkl/signature.c client/mkl/signature.h \
	client/mkl/tally.c client/mkl/tally.h
man_pages += man/hwtally-mkl.1

unit_tests += tests/unit/mkl_test
tests_unit_mkl_test_LDADD = $(CLIENT_LIBS) $(LDADD)
unit_tests += tests/unit/mkl_overhead_test
tests_unit_mkl_overhead_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/mkl_fuzz
tests_fuzz_mkl_fuzz_LDADD = $(CLIENT_LIBS)
