libcommon_a_SOURCES += \
	common/base/alloc.c common/base/alloc.h \
	common/base/byte_reader.h \
	common/base/command.c common/base/command.h \
	common/base/driver_thread.c common/base/driver_thread.h \
	common/base/embedded.h \
	common/base/error.c common/base/error.h \
	common/base/host.c common/base/host.h \
	common/base/host_linux.c \
	common/base/idset.c common/base/idset.h \
	common/base/ini_text.c common/base/ini_text.h \
	common/base/json_reader.c common/base/json_reader.h \
	common/base/json_writer.c common/base/json_writer.h \
	common/base/lazy_library.c common/base/lazy_library.h \
	common/base/log.c common/base/log.h \
	common/base/mountinfo.c common/base/mountinfo.h \
	common/base/parse.c common/base/parse.h \
	common/base/paths.c common/base/paths.h \
	common/base/process.c common/base/process.h \
	common/base/strset.c common/base/strset.h \
	common/base/suggest.c common/base/suggest.h \
	common/base/text.c common/base/text.h \
	common/base/timestamp.c common/base/timestamp.h \
	common/base/token.c common/base/token.h
