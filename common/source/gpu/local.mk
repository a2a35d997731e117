libcommon_a_SOURCES += \
	common/source/gpu/amd.c \
	common/source/gpu/amd_kfd.c common/source/gpu/amd_kfd.h \
	common/source/gpu/amd_record.c common/source/gpu/amd_record.h \
	common/source/gpu/amd_sensors.c common/source/gpu/amd_sensors.h \
	common/source/gpu/drm_uapi.h \
	common/source/gpu/gpu.c common/source/gpu/gpu.h \
	common/source/gpu/gpu_driver.h \
	common/source/gpu/gpu_metrics.c common/source/gpu/gpu_metrics.h \
	common/source/gpu/gpu_survey.c common/source/gpu/gpu_survey.h \
	common/source/gpu/intel.c \
	common/source/gpu/intel_pmu.c common/source/gpu/intel_pmu.h \
	common/source/gpu/nvidia.c \
	common/source/gpu/nvidia_peaks.c common/source/gpu/nvidia_peaks.h \
	common/source/gpu/nvml_api.h \
	common/source/gpu/nvml_session.c common/source/gpu/nvml_session.h \
	common/source/gpu/oa_decode.c common/source/gpu/oa_decode.h \
	common/source/gpu/oa_device.c common/source/gpu/oa_device.h \
	common/source/gpu/oa_driver.c common/source/gpu/oa_driver.h \
	common/source/gpu/oa_open.c common/source/gpu/oa_open.h \
	common/source/gpu/oa_platform.c common/source/gpu/oa_platform.h \
	common/source/gpu/oa_recording.c common/source/gpu/oa_recording.h

unit_tests += tests/unit/gpu_test
tests_unit_gpu_test_SOURCES = tests/unit/gpu_test.c \
	tests/support/fake_gpu.c tests/support/fake_gpu.h \
	tests/support/fake_gpu_oa.c tests/support/fake_gpu_state.h

unit_tests += tests/unit/amd_test
tests_unit_amd_test_SOURCES = tests/unit/amd_test.c \
	tests/support/fake_gpu.c tests/support/fake_gpu_oa.c

# Built as programs, since libtool would hide a library's file in .libs and never shares a test's.
AS_NVML = $(AM_LDFLAGS) -Wc,-shared -Wl,-soname,libnvidia-ml.so.1
check_PROGRAMS += tests/nvml/libnvidia-ml.so.1 tests/nvml/old/libnvidia-ml.so.1
tests_nvml_libnvidia_ml_so_1_SOURCES = tests/support/fake_nvml.c
tests_nvml_libnvidia_ml_so_1_CFLAGS = $(AM_CFLAGS) -fPIC
tests_nvml_libnvidia_ml_so_1_LDFLAGS = $(AS_NVML)
tests_nvml_libnvidia_ml_so_1_LDADD =
tests_nvml_old_libnvidia_ml_so_1_SOURCES = tests/support/fake_nvml.c
tests_nvml_old_libnvidia_ml_so_1_CFLAGS = $(AM_CFLAGS) -fPIC -DBEFORE_GPM
tests_nvml_old_libnvidia_ml_so_1_LDFLAGS = $(AS_NVML)
tests_nvml_old_libnvidia_ml_so_1_LDADD =

unit_tests += tests/unit/nvidia_test
tests_unit_nvidia_test_SOURCES = tests/unit/nvidia_test.c \
	tests/support/fake_gpu.c tests/support/fake_gpu_oa.c

EXTRA_DIST += tests/hardware

fuzz_targets += tests/fuzz/amd_fuzz tests/fuzz/gpu_stream_fuzz
fuzz_targets += tests/fuzz/nvml_processes_fuzz
