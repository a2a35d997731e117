libcommon_a_SOURCES += \
	common/source/perf/tracing.h \
	common/source/perf/diagnose.c common/source/perf/diagnose.h \
	common/source/perf/group.c common/source/perf/group.h \
	common/source/perf/pmu.c common/source/perf/pmu.h \
	common/source/perf/source.c common/source/perf/source.h \
	common/source/perf/spec.c common/source/perf/spec.h
