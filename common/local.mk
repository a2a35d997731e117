noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/base/alloc.c common/base/alloc.h \
	common/base/command.c common/base/command.h \
	common/base/embedded.h \
	common/base/error.c common/base/error.h \
	common/base/host.c common/base/host.h common/base/host_linux.c \
	common/base/idset.c common/base/idset.h \
	common/base/ini_text.c common/base/ini_text.h \
	common/base/log.c common/base/log.h \
	common/base/member.c common/base/member.h \
	common/base/parse.c common/base/parse.h \
	common/base/paths.c common/base/paths.h \
	common/base/process.c common/base/process.h \
	common/base/suggest.c common/base/suggest.h \
	common/base/text.c common/base/text.h \
	common/base/timestamp.c common/base/timestamp.h \
	common/base/token.c common/base/token.h \
	common/model/catalog.c common/model/catalog.h \
	common/model/csv.c common/model/csv.h \
	common/model/exposition.c common/model/exposition.h \
	common/model/fold.c common/model/fold.h \
	common/model/formula.c common/model/formula.h \
	common/model/frame.c common/model/frame.h \
	common/model/job.c common/model/job.h common/model/job_json.c \
	common/model/job_gpus.c common/model/job_gpus.h \
	common/model/job_query.c common/model/job_query.h \
	common/model/layout.c common/model/layout.h common/model/layout_json.c \
	common/model/plan.c common/model/plan.h \
	common/model/query.c common/model/query.h \
	common/model/reason.c common/model/reason.h \
	common/model/shape.c common/model/shape.h \
	common/model/topology.c common/model/topology.h

# The files under schema/ are built in. A folder is a prerequisite so that a new file is noticed.
nodist_libcommon_a_SOURCES = embedded_catalog.c embedded_metrics.c embedded_sql.c
CLEANFILES += $(nodist_libcommon_a_SOURCES)
EXTRA_DIST += schema/catalog.ini schema/metrics schema/openapi.yaml schema/sql

embedded_catalog.c: $(srcdir)/schema/catalog.ini
embedded_metrics.c: $(wildcard $(srcdir)/schema/metrics $(srcdir)/schema/metrics/*.ini)
embedded_sql.c: $(wildcard $(srcdir)/schema/sql $(srcdir)/schema/sql/*.sql)
$(nodist_libcommon_a_SOURCES): $(srcdir)/scripts/embed
	$(AM_V_GEN)$(srcdir)/scripts/embed $(@:.c=) $(sort $(filter %.ini %.sql,$^)) >$@.tmp && \
		mv $@.tmp $@

unit_tests += tests/unit/command_test
fuzz_targets += tests/fuzz/command_fuzz

include common/source/local.mk
include common/store/local.mk
