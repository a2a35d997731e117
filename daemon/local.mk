sbin_PROGRAMS += hwtallyd
hwtallyd_SOURCES = daemon/main.c
hwtallyd_LDADD = libdaemon.a $(COMMON_LIBS) $(MHD_LIBS)
man_pages += man/hwtallyd.8 man/hwtally.conf.5

noinst_LIBRARIES += libdaemon.a
libdaemon_a_SOURCES = \
	daemon/address.c daemon/address.h \
	daemon/capabilities.c daemon/capabilities.h \
	daemon/config.c daemon/config.h \
	daemon/identity.c daemon/identity.h \
	daemon/notify.c daemon/notify.h \
	daemon/options.c daemon/options.h \
	daemon/privilege.c daemon/privilege.h \
	daemon/resident.c daemon/resident.h \
	daemon/state.c daemon/state.h \
	daemon/thread.c daemon/thread.h \
	schema/shm.h schema/shm_map.c schema/shm_map.h

unit_tests += tests/unit/admission_test
tests_unit_admission_test_LDADD = $(LDADD) $(MHD_LIBS)

include daemon/http/local.mk
include daemon/jobs/local.mk
include daemon/live/local.mk
include daemon/opener/local.mk
include daemon/processes/local.mk
include daemon/sampling/local.mk
