libcommon_a_SOURCES += \
	common/source/task/own_thread.c common/source/task/own_thread.h \
	common/source/task/recipe.c common/source/task/recipe.h \
	common/source/task/tally.c common/source/task/tally.h \
	common/source/task/run_usage.c common/source/task/run_usage.h
