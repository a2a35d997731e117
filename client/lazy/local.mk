libclient_a_SOURCES += \
	client/lazy/archive.h \
	client/lazy/curl.h \
	client/lazy/libraries.c \
	client/lazy/snappy.h
