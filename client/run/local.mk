libclient_a_SOURCES += \
	client/run/counting.h \
	client/run/counting_alone.c \
	client/run/counting_daemon.c \
	client/run/event_options.c client/run/event_options.h \
	client/run/mkl_capture.c client/run/mkl_capture.h \
	client/run/outputs.c client/run/outputs.h \
	client/run/peak_memory.c client/run/peak_memory.h \
	client/run/process_tree.c client/run/process_tree.h \
	client/run/ranks.c client/run/ranks.h \
	client/run/run.c \
	client/run/run_gpus.c client/run/run_gpus.h \
	client/run/run_report.c client/run/run_report.h \
	client/run/tree_meter.c client/run/tree_meter.h

# It is to be small, so it links no library but the C one.
pkglibexec_PROGRAMS += hwtally-starter
hwtally_starter_SOURCES = client/run/starter.c
hwtally_starter_LDADD = libclient.a

man_pages += man/hwtally-run.1

check_PROGRAMS += tests/tools/forbid_perf
tests_tools_forbid_perf_LDADD =

fuzz_targets += tests/fuzz/run_usage_fuzz
tests_fuzz_run_usage_fuzz_LDADD = $(CLIENT_LIBS) $(LDADD)
