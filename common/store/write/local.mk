libcommon_a_SOURCES += \
	common/store/write/open_writer.c common/store/write/open_writer.h \
	common/store/write/retention.c common/store/write/retention.h \
	common/store/write/rollup.c common/store/write/rollup.h \
	common/store/write/span_writer.c common/store/write/span_writer.h \
	common/store/write/store.c common/store/write/store.h \
	common/store/write/tiers.c common/store/write/tiers.h \
	common/store/write/verify.c common/store/write/verify.h
