libcommon_a_SOURCES += common/source/cpu/cpu.c
