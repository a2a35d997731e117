libdaemon_a_SOURCES += \
	daemon/jobs/attribution.c \
	daemon/jobs/cgroup.c daemon/jobs/cgroup.h \
	daemon/jobs/cgroup_meter.c daemon/jobs/cgroup_meter.h \
	daemon/jobs/cgroup_path.c daemon/jobs/cgroup_path.h \
	daemon/jobs/cgroup_scan.c daemon/jobs/cgroup_scan.h \
	daemon/jobs/job.c daemon/jobs/job.h \
	daemon/jobs/job_commands.c daemon/jobs/job_commands.h \
	daemon/jobs/job_gpus.c daemon/jobs/job_gpus.h \
	daemon/jobs/jobs.c daemon/jobs/jobs.h \
	daemon/jobs/persist.c \
	daemon/jobs/registry.c daemon/jobs/registry.h \
	daemon/jobs/user_name.c daemon/jobs/user_name.h

unit_tests += tests/unit/jobs_path_test tests/unit/jobs_run_test tests/unit/jobs_test \
	tests/unit/jobs_usage_test tests/unit/jobs_frames_test
jobs_check = tests/unit/jobs_check.c tests/unit/jobs_check.h tests/unit/jobs_world.c tests/unit/jobs_world.h
tests_unit_jobs_frames_test_SOURCES = tests/unit/jobs_frames_test.c $(jobs_check)
tests_unit_jobs_run_test_SOURCES = tests/unit/jobs_run_test.c $(jobs_check)
tests_unit_jobs_test_SOURCES = tests/unit/jobs_test.c $(jobs_check)
tests_unit_jobs_usage_test_SOURCES = tests/unit/jobs_usage_test.c $(jobs_check)
fuzz_targets += tests/fuzz/jobs_fuzz

unit_tests += tests/unit/host_fault_test
tests_unit_host_fault_test_SOURCES = tests/unit/host_fault_test.c tests/unit/jobs_world.c \
	tests/support/fake_gpu.c tests/support/fake_gpu_oa.c \
	tests/support/faulty_host.c tests/support/faulty_host.h tests/support/soak.h
