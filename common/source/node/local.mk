libcommon_a_SOURCES += \
	common/source/node/linux.c \
	common/source/node/net.c \
	common/source/node/procfs.c common/source/node/procfs.h
