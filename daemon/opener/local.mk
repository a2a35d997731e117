# It is resident on every node, so it links only what it calls, and no library but the C one.
pkglibexec_PROGRAMS += hwtally-opener
hwtally_opener_SOURCES = daemon/opener/main.c
hwtally_opener_LDADD = libdaemon.a libcommon.a

libdaemon_a_SOURCES += \
	daemon/opener/protocol.c daemon/opener/protocol.h \
	daemon/opener/remote.c daemon/opener/remote.h \
	daemon/opener/serve.c daemon/opener/serve.h

unit_tests += tests/unit/opener_test
fuzz_targets += tests/fuzz/opener_fuzz
