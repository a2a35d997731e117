noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES =

# The files under schema/ are built in. A folder is a prerequisite so that a new file is noticed.
nodist_libcommon_a_SOURCES = embedded_catalog.c embedded_metrics.c embedded_sql.c
CLEANFILES += $(nodist_libcommon_a_SOURCES)
EXTRA_DIST += schema/catalog.ini schema/catalog_figures.ini schema/metrics schema/openapi.yaml schema/sql

embedded_catalog.c: $(srcdir)/schema/catalog.ini $(srcdir)/schema/catalog_figures.ini
embedded_metrics.c: $(wildcard $(srcdir)/schema/metrics $(srcdir)/schema/metrics/*.ini)
embedded_sql.c: $(wildcard $(srcdir)/schema/sql $(srcdir)/schema/sql/*.sql)
$(nodist_libcommon_a_SOURCES): $(srcdir)/scripts/embed
	$(AM_V_GEN)$(srcdir)/scripts/embed $(@:.c=) $(sort $(filter %.ini %.sql,$^)) >$@.tmp && \
		mv $@.tmp $@

unit_tests += tests/unit/command_test
fuzz_targets += tests/fuzz/command_fuzz
fuzz_targets += tests/fuzz/json_reader_fuzz

include common/base/local.mk
include common/format/local.mk
include common/job/local.mk
include common/model/local.mk
include common/source/local.mk
include common/store/local.mk
