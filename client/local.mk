bin_PROGRAMS += hwtally
hwtally_SOURCES = client/main.c
hwtally_LDADD = $(CLIENT_LIBS)
CLIENT_LIBS = libclient.a $(COMMON_LIBS) $(CURL_LIBS)

# All but main(), so that tests can link to it.
noinst_LIBRARIES += libclient.a
libclient_a_SOURCES = \
	client/args.c client/args.h \
	client/help.c client/help.h \
	client/human.c client/human.h \
	client/output.c client/output.h \
	client/table.c client/table.h \
	client/verb.h client/verbs.c

unit_tests += tests/unit/client_args_test tests/unit/client_table_test
tests_unit_client_args_test_LDADD = libclient.a $(LDADD)
tests_unit_client_table_test_LDADD = libclient.a $(LDADD)
