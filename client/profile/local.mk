libclient_a_SOURCES += \
	client/profile/calls.c client/profile/calls.h \
	client/profile/cfi.c client/profile/cfi.h \
	client/profile/deep_stack.c client/profile/deep_stack.h \
	client/profile/demangle.c client/profile/demangle.h \
	client/profile/flame.c client/profile/flame.h \
	client/profile/hotspots.c client/profile/hotspots.h \
	client/profile/image.c client/profile/image.h \
	client/profile/lines.c client/profile/lines.h \
	client/profile/mpi_library.c client/profile/mpi_library.h \
	client/profile/perf_ring.c client/profile/perf_ring.h \
	client/profile/process_samples.c client/profile/process_samples.h \
	client/profile/profile.c client/profile/profile.h \
	client/profile/profile_json.c client/profile/profile_json.h \
	client/profile/profile_listing.c client/profile/profile_listing.h \
	client/profile/profiler.c client/profile/profiler.h \
	client/profile/ranges.c client/profile/ranges.h \
	client/profile/resolver.c client/profile/resolver.h \
	client/profile/source_files.c client/profile/source_files.h \
	client/profile/stack_sampler.c client/profile/stack_sampler.h \
	client/profile/symbolize.c client/profile/symbolize.h \
	client/profile/unwind.c client/profile/unwind.h \
	client/profile/worker_attribution.c client/profile/worker_attribution.h
AM_CPPFLAGS += $(DW_CFLAGS)
CLIENT_LIBS += $(DW_LIBS)

unit_tests += tests/unit/profile_test tests/unit/profile_report_test tests/unit/profile_workers_test
tests_unit_profile_workers_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_profile_report_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_profile_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/profile_ring_fuzz tests/fuzz/profile_stack_fuzz
tests_fuzz_profile_stack_fuzz_LDADD = $(CLIENT_LIBS)
tests_fuzz_profile_ring_fuzz_LDADD = $(CLIENT_LIBS)
