libcommon_a_SOURCES += \
	common/source/event/definitions.c common/source/event/definitions.h \
	common/source/event/event.c common/source/event/event.h \
	common/source/event/modifiers.c common/source/event/modifiers.h \
	common/source/event/perf_names.c common/source/event/perf_names.h \
	common/source/event/pfm.c common/source/event/pfm.h \
	common/source/event/pfm_faults.c common/source/event/pfm_faults.h \
	common/source/event/syntax.c common/source/event/syntax.h \
	common/source/event/user_events.c
