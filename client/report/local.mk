libclient_a_SOURCES += \
	client/report/banner.c client/report/banner.h \
	client/report/csv.c client/report/csv.h \
	client/report/flamegraph_files.c client/report/flamegraph_files.h \
	client/report/list.c \
	client/report/lookup.c client/report/lookup.h \
	client/report/merge.c client/report/merge.h \
	client/report/output_file.c client/report/output_file.h \
	client/report/replace.c client/report/replace.h \
	client/report/saved.c client/report/saved.h \
	client/report/show.c \
	client/report/summary.c client/report/summary.h

fuzz_targets += tests/fuzz/report_fuzz
tests_fuzz_report_fuzz_LDADD = $(CLIENT_LIBS)
