libcommon_a_SOURCES += \
	common/format/csv.c common/format/csv.h \
	common/format/formats.c common/format/formats.h \
	common/format/json.c common/format/json.h \
	common/format/prometheus.c common/format/prometheus.h
