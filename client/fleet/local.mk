libclient_a_SOURCES += \
	client/fleet/cluster.c client/fleet/cluster.h client/fleet/cluster_jobs.c \
	client/fleet/combine.c client/fleet/combine.h \
	client/fleet/derive.c client/fleet/derive.h \
	client/fleet/engine.c client/fleet/engine.h \
	client/fleet/fleet.c client/fleet/fleet.h \
	client/fleet/gather.c client/fleet/gather.h \
	client/fleet/hostlist.c client/fleet/hostlist.h \
	client/fleet/sightings.c client/fleet/sightings.h \
	client/fleet/survey.c client/fleet/survey.h \
	client/fleet/traces.c client/fleet/traces.h

unit_tests += tests/unit/client_derive_test tests/unit/client_hostlist_test
tests_unit_client_derive_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_client_hostlist_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/fleet_reply_fuzz tests/fuzz/hostlist_fuzz
tests_fuzz_fleet_reply_fuzz_LDADD = $(CLIENT_LIBS)
tests_fuzz_hostlist_fuzz_LDADD = $(CLIENT_LIBS)
