libcommon_a_SOURCES += \
	common/store/export/totals.c common/store/export/totals.h \
	common/store/export/totals_request.h \
	common/store/export/totals_walk.c common/store/export/totals_walk.h
