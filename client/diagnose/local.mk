libclient_a_SOURCES += \
	client/diagnose/checks.c client/diagnose/checks.h \
	client/diagnose/doctor.c \
	client/diagnose/encode.c \
	client/diagnose/events.c \
	client/diagnose/findings.c client/diagnose/findings.h \
	client/diagnose/machine.c client/diagnose/machine.h \
	client/diagnose/observation.c client/diagnose/observation.h \
	client/diagnose/probe.c client/diagnose/probe.h \
	client/diagnose/probe_daemon.c \
	client/diagnose/probe_local.c \
	client/diagnose/remedy.c client/diagnose/remedy.h \
	client/diagnose/report.c client/diagnose/report.h \
	client/diagnose/selftest.c \
	client/diagnose/selftest_gpu.c client/diagnose/selftest_gpu.h \
	client/diagnose/trial.c client/diagnose/trial.h \
	client/diagnose/work.c client/diagnose/work.h \
	client/diagnose/work_loops.c client/diagnose/work_loops.h

man_pages += man/hwtally-doctor.1

unit_tests += tests/unit/diagnose_doctor_test tests/unit/diagnose_selftest_test
tests_unit_diagnose_doctor_test_LDADD = libclient.a $(LDADD) $(CURL_LIBS)
tests_unit_diagnose_selftest_test_LDADD = libclient.a $(LDADD) $(CURL_LIBS)
