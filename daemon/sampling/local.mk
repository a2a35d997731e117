libdaemon_a_SOURCES += \
	daemon/sampling/frame_pack.c daemon/sampling/frame_pack.h \
	daemon/sampling/pauses.c daemon/sampling/pauses.h \
	daemon/sampling/reconcile.c daemon/sampling/reconcile.h \
	daemon/sampling/recorder.c daemon/sampling/recorder.h \
	daemon/sampling/ring.c daemon/sampling/ring.h \
	daemon/sampling/sampler.c daemon/sampling/sampler.h

unit_tests += tests/unit/ring_test
