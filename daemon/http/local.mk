libdaemon_a_SOURCES += \
	daemon/http/access.c daemon/http/access.h \
	daemon/http/admission.c daemon/http/admission.h \
	daemon/http/cache.c daemon/http/cache.h \
	daemon/http/db_request.c daemon/http/db_request.h \
	daemon/http/db_worker.c daemon/http/db_worker.h \
	daemon/http/listener.c daemon/http/listener.h \
	daemon/http/live_query.c daemon/http/live_query.h \
	daemon/http/reply.c daemon/http/reply.h \
	daemon/http/request.c daemon/http/request.h \
	daemon/http/server.c daemon/http/server.h

include daemon/http/routes/local.mk
