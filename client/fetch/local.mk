libclient_a_SOURCES += \
	client/fetch/api.c client/fetch/api.h \
	client/fetch/endpoint.c client/fetch/endpoint.h \
	client/fetch/http.h \
	client/fetch/http_curl.c client/fetch/http_curl.h \
	client/fetch/http_direct.c client/fetch/http_direct.h \
	client/fetch/http_parser.c client/fetch/http_parser.h \
	client/fetch/job_reader.c client/fetch/job_reader.h \
	client/fetch/process_reply.c client/fetch/process_reply.h \
	client/fetch/recording.c client/fetch/recording.h \
	client/fetch/reply.c client/fetch/reply.h \
	client/fetch/sse.c client/fetch/sse.h \
	client/fetch/url.c client/fetch/url.h

unit_tests += tests/unit/client_derive_test tests/unit/client_hostlist_test
tests_unit_client_derive_test_LDADD = $(CLIENT_LIBS) $(LDADD)
tests_unit_client_hostlist_test_LDADD = $(CLIENT_LIBS) $(LDADD)
unit_tests += tests/unit/client_job_reader_test
tests_unit_client_job_reader_test_LDADD = $(CLIENT_LIBS) $(LDADD)
unit_tests += tests/unit/client_http_parser_test
tests_unit_client_http_parser_test_LDADD = $(CLIENT_LIBS) $(LDADD)

fuzz_targets += tests/fuzz/http_parser_fuzz
tests_fuzz_http_parser_fuzz_LDADD = $(CLIENT_LIBS)
fuzz_targets += tests/fuzz/fleet_reply_fuzz tests/fuzz/hostlist_fuzz tests/fuzz/job_list_fuzz
tests_fuzz_job_list_fuzz_LDADD = $(CLIENT_LIBS)
tests_fuzz_fleet_reply_fuzz_LDADD = $(CLIENT_LIBS)
tests_fuzz_hostlist_fuzz_LDADD = $(CLIENT_LIBS)

include client/fetch/cluster/local.mk
include client/fetch/hosts/local.mk
