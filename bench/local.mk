# bench/run makes these. They are no part of "make" or "make check".
bench_programs = bench/http_floor bench/jobs_tick bench/noisy_node bench/read_floor bench/scale bench/spin \
	bench/tick_calls bench/value_cost
EXTRA_PROGRAMS = $(bench_programs)
CLEANFILES += $(bench_programs)
EXTRA_DIST += bench/packages bench/run $(wildcard $(srcdir)/bench/*.py)
noinst_HEADERS = bench/bench.h

bench_http_floor_LDADD = libcommon.a $(MHD_LIBS) -lm
bench_jobs_tick_SOURCES = bench/jobs_tick.c tests/support/fake_host.c tests/unit/jobs_world.c
bench_jobs_tick_LDADD = libdaemon.a $(COMMON_LIBS)
bench_noisy_node_LDADD = $(COMMON_LIBS)
bench_read_floor_LDADD = libcommon.a -lm
bench_scale_SOURCES = bench/scale.c tests/support/fake_host.c
bench_scale_LDADD = libdaemon.a $(COMMON_LIBS)
bench_spin_LDADD = libcommon.a -lm
bench_tick_calls_SOURCES = bench/tick_calls.c tests/support/fake_host.c
bench_tick_calls_LDADD = libdaemon.a $(COMMON_LIBS)
bench_value_cost_LDADD = libhwtally.la libcommon.a -lm

bench-programs: all-am $(bench_programs)
.PHONY: bench-programs
