libcommon_a_SOURCES += \
	common/source/event/event.c common/source/event/event.h \
	common/source/event/pfm.c common/source/event/pfm.h \
	common/source/event/pfm_faults.c common/source/event/pfm_faults.h \
	common/source/event/user_events.c
