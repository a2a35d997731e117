bin_PROGRAMS += hwtally
hwtally_SOURCES = client/main.c
hwtally_LDADD = $(CLIENT_LIBS)
CLIENT_LIBS = libclient.a $(COMMON_LIBS)
man_pages += man/hwtally.1

# All but main(), so that tests can link to it.
noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/args.c client/args.h \
	client/child.c client/child.h \
	client/gate.c client/gate.h \
	client/output.c client/output.h \
	client/to_json.c client/to_json.h \
	client/verb.h \
	client/verbs.c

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
include client/fetch/local.mk
include client/lazy/local.mk
include client/lib/local.mk
include client/mkl/local.mk
include client/profile/local.mk
include client/push/local.mk
include client/render/local.mk
include client/report/local.mk
include client/run/local.mk
include client/top/local.mk
include client/verbs/local.mk
include client/web/local.mk
