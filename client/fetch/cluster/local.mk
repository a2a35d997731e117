libclient_a_SOURCES += \
	client/fetch/cluster/cluster.c client/fetch/cluster/cluster.h \
	client/fetch/cluster/cluster_jobs.c \
	client/fetch/cluster/derive.c client/fetch/cluster/derive.h \
	client/fetch/cluster/prom_api.c client/fetch/cluster/prom_api.h \
	client/fetch/cluster/prom_discover.c client/fetch/cluster/prom_discover.h \
	client/fetch/cluster/prom_jobs.c client/fetch/cluster/prom_jobs.h \
	client/fetch/cluster/prom_reply.c client/fetch/cluster/prom_reply.h \
	client/fetch/cluster/prom_series.c client/fetch/cluster/prom_series.h

unit_tests += tests/unit/client_prom_reply_test
tests_unit_client_prom_reply_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/prom_reply_fuzz
tests_fuzz_prom_reply_fuzz_LDADD = $(CLIENT_LIBS)
