libclient_a_SOURCES += \
	client/fleet/fleet.c client/fleet/fleet.h \
	client/fleet/hostlist.c client/fleet/hostlist.h

unit_tests += tests/unit/client_hostlist_test
tests_unit_client_hostlist_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/hostlist_fuzz
tests_fuzz_hostlist_fuzz_LDADD = $(CLIENT_LIBS)
