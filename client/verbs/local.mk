libclient_a_SOURCES += \
	client/verbs/gpu.c \
	client/verbs/history.c \
	client/verbs/metrics.c \
	client/verbs/pause.c \
	client/verbs/processes.c \
	client/verbs/snapshot.c \
	client/verbs/status.c \
	client/verbs/watch.c
man_pages += man/hwtally-gpu.1
EXTRA_DIST += tests/tools/oa_record.py

fuzz_targets += tests/fuzz/gpu_recording_fuzz
tests_fuzz_gpu_recording_fuzz_LDADD = $(CLIENT_LIBS)
