libcommon_a_SOURCES += common/source/gpu/gpu.c
