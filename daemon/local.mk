sbin_PROGRAMS += hwtallyd
hwtallyd_SOURCES = daemon/main.c
hwtallyd_LDADD = libdaemon.a $(COMMON_LIBS) $(MHD_LIBS)
man_pages += man/hwtallyd.8 man/hwtally.conf.5

noinst_LIBRARIES += libdaemon.a
libdaemon_a_SOURCES = \
	daemon/address.c daemon/address.h \
	daemon/capabilities.c daemon/capabilities.h \
	daemon/config.c daemon/config.h \
	daemon/http/access.c daemon/http/access.h \
	daemon/http/admission.c daemon/http/admission.h \
	daemon/http/asking.c daemon/http/asking.h \
	daemon/http/cache.c daemon/http/cache.h \
	daemon/http/feed.c daemon/http/feed.h \
	daemon/http/librarian.c daemon/http/librarian.h \
	daemon/http/listener.c daemon/http/listener.h \
	daemon/http/odometer.c daemon/http/odometer.h \
	daemon/http/reply.c daemon/http/reply.h \
	daemon/http/request.c daemon/http/request.h \
	daemon/http/route_catalog.c \
	daemon/http/route_history.c \
	daemon/http/route_pauses.c \
	daemon/http/route_prometheus.c \
	daemon/http/route_snapshot.c \
	daemon/http/route_status.c \
	daemon/http/route_stream.c \
	daemon/http/route_totals.c \
	daemon/http/routes.c daemon/http/routes.h \
	daemon/http/server.c daemon/http/server.h \
	daemon/http/spares.c daemon/http/spares.h \
	daemon/hub.c daemon/hub.h \
	daemon/identity.c daemon/identity.h \
	daemon/notify.c daemon/notify.h \
	daemon/options.c daemon/options.h \
	daemon/pauses.c daemon/pauses.h \
	daemon/privilege.c daemon/privilege.h \
	daemon/reconcile.c daemon/reconcile.h \
	daemon/recorder.c daemon/recorder.h \
	daemon/run_dir.c daemon/run_dir.h \
	daemon/sampler.c daemon/sampler.h \
	daemon/shm.c daemon/shm.h daemon/shm_plan.c daemon/shm_plan.h \
	schema/shm.h schema/shm_map.c schema/shm_map.h \
	daemon/thread.c daemon/thread.h \
	daemon/ring.c daemon/ring.h \
	daemon/track.c daemon/track.h \
	daemon/view.c daemon/view.h \
	daemon/http/prometheus.h daemon/http/site.h

unit_tests += tests/unit/admission_test
tests_unit_admission_test_LDADD = $(LDADD) $(MHD_LIBS)

include daemon/opener/local.mk
include daemon/jobs/local.mk
