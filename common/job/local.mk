libcommon_a_SOURCES += \
	common/job/filter.c common/job/filter.h \
	common/job/gpus.c common/job/gpus.h \
	common/job/record.c common/job/record.h \
	common/job/report_reader.c common/job/report_reader.h
