libclient_a_SOURCES += \
	client/run/counting.h \
	client/run/counting_alone.c \
	client/run/counting_daemon.c \
	client/run/event_options.c client/run/event_options.h \
	client/run/launcher.c client/run/launcher.h \
	client/run/mkl_capture.c client/run/mkl_capture.h \
	client/run/mpi_time.c client/run/mpi_time.h \
	client/run/outcome.c client/run/outcome.h \
	client/run/outputs.c client/run/outputs.h \
	client/run/profiling.c client/run/profiling.h \
	client/run/ranks.c client/run/ranks.h \
	client/run/run.c
man_pages += man/hwtally-run.1

check_PROGRAMS += tests/tools/forbid_perf
tests_tools_forbid_perf_LDADD =
