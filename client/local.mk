bin_PROGRAMS += hwtally
hwtally_SOURCES = client/main.c
hwtally_LDADD = $(CLIENT_LIBS)
CLIENT_LIBS = libclient.a $(COMMON_LIBS) $(CURL_LIBS)
man_pages += man/hwtally.1

# All but main(), so that tests can link to it.
noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/api.c client/api.h client/api_open.c client/api_target.h \
	client/args.c client/args.h \
	client/child.c client/child.h \
	client/endpoint.c client/endpoint.h \
	client/help.c client/help.h \
	client/human.c client/human.h \
	client/names.c client/names.h \
	client/output.c client/output.h \
	client/reply.c client/reply.h \
	client/snapshot.c client/snapshot.h \
	client/sse.c client/sse.h \
	client/table.c client/table.h \
	client/to_json.c client/to_json.h \
	client/url.c client/url.h \
	client/verb.h client/verbs.c \
	client/verbs/history.c \
	client/verbs/metrics.c \
	client/verbs/pause.c \
	client/verbs/snapshot.c \
	client/verbs/status.c \
	client/verbs/watch.c \
	client/view/footnotes.c client/view/footnotes.h \
	client/view/grid.c client/view/grid.h \
	client/view/past.c client/view/past.h \
	client/view/records.c client/view/records.h \
	client/view/sheet.c client/view/sheet.h \
	client/view/ticker.c client/view/ticker.h

# bash-completion loads the file that has the command's name.
bashcompletiondir = $(datadir)/bash-completion/completions
bashcompletion_DATA = completion/hwtally completion/hwtallyd
EXTRA_DIST += completion/hwtally.bash
CLEANFILES += $(bashcompletion_DATA)
$(bashcompletion_DATA): $(srcdir)/completion/hwtally.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

unit_tests += tests/unit/client_args_test tests/unit/client_table_test \
	tests/unit/client_transport_test tests/unit/client_view_test
tests_unit_client_args_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_client_table_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_client_transport_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_client_view_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/client_stream_fuzz
tests_fuzz_client_stream_fuzz_LDADD = $(CLIENT_LIBS)
fuzz_targets += tests/fuzz/words_fuzz
tests_fuzz_words_fuzz_LDADD = libdaemon.a $(CLIENT_LIBS)

include client/diagnose/local.mk
include client/fleet/local.mk
include client/gpu/local.mk
include client/lib/local.mk
include client/mkl/local.mk
include client/profile/local.mk
include client/push/local.mk
include client/report/local.mk
include client/run/local.mk
include client/top/local.mk
include client/web/local.mk
