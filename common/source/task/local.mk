libcommon_a_SOURCES += \
	common/source/task/run_usage.c common/source/task/run_usage.h \
	common/source/task/task_counters.c common/source/task/task_counters.h \
	common/source/task/task_events.c common/source/task/task_events.h
