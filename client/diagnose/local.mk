libclient_a_SOURCES += \
	client/diagnose/checks.c client/diagnose/checks.h \
	client/diagnose/diagnosis.c client/diagnose/diagnosis.h \
	client/diagnose/doctor.c \
	client/diagnose/encode.c \
	client/diagnose/events.c \
	client/diagnose/machine.c client/diagnose/machine.h \
	client/diagnose/printout.c client/diagnose/printout.h \
	client/diagnose/probe.c client/diagnose/probe.h \
	client/diagnose/probe_daemon.c \
	client/diagnose/probe_local.c \
	client/diagnose/selftest.c \
	client/diagnose/workload.c client/diagnose/workload.h \
	client/diagnose/workload_loops.c client/diagnose/workload_loops.h \
	client/diagnose/workload_runner.c client/diagnose/workload_runner.h

man_pages += man/hwtally-doctor.1

unit_tests += tests/unit/diagnose_doctor_test tests/unit/diagnose_selftest_test
tests_unit_diagnose_doctor_test_LDADD = libclient.a $(LDADD)
tests_unit_diagnose_selftest_test_LDADD = libclient.a $(LDADD)
