libclient_a_SOURCES += client/gpu/decode.c client/gpu/replay.c client/gpu/replay.h
man_pages += man/hwtally-gpu.1
EXTRA_DIST += tests/tools/oa_record.py

fuzz_targets += tests/fuzz/gpu_recording_fuzz
tests_fuzz_gpu_recording_fuzz_LDADD = $(CLIENT_LIBS)
