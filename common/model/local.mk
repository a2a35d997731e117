libcommon_a_SOURCES += \
	common/model/builtin.c common/model/builtin.h \
	common/model/catalog.c common/model/catalog.h \
	common/model/fold.c common/model/fold.h \
	common/model/formula.c common/model/formula.h \
	common/model/frame.c common/model/frame.h \
	common/model/layout.c common/model/layout.h \
	common/model/plan.c common/model/plan.h \
	common/model/query.c common/model/query.h \
	common/model/reason.c common/model/reason.h \
	common/model/series_set.c common/model/series_set.h \
	common/model/shape.c common/model/shape.h \
	common/model/topology.c common/model/topology.h

unit_tests += tests/unit/device_test
