libcommon_a_SOURCES += \
	common/format/csv.c common/format/csv.h \
	common/format/prometheus.c common/format/prometheus.h
