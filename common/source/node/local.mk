libcommon_a_SOURCES += \
	common/source/node/disk.c \
	common/source/node/fabric.c \
	common/source/node/files.c common/source/node/files.h \
	common/source/node/finder.c common/source/node/finder.h \
	common/source/node/heat.c \
	common/source/node/linux.c \
	common/source/node/memory.c \
	common/source/node/net.c \
	common/source/node/node.c \
	common/source/node/power.c \
	common/source/node/table_reader.c common/source/node/table_reader.h \
	common/source/node/reading.c common/source/node/reading.h \
	common/source/node/scheduler.c \
	common/source/node/shared_fs.c \
	common/source/node/space.c \
	common/source/node/node_table.c common/source/node/node_table.h \
	common/source/node/totals.c common/source/node/totals.h

unit_tests += tests/unit/node_sources_test tests/unit/node_thread_test
fuzz_targets += tests/fuzz/node_fuzz
