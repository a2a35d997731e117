libdaemon_a_SOURCES += \
	daemon/http/routes/catalog.c \
	daemon/http/routes/history.c \
	daemon/http/routes/jobs.c \
	daemon/http/routes/pauses.c \
	daemon/http/routes/processes.c \
	daemon/http/routes/prometheus.c daemon/http/routes/prometheus.h \
	daemon/http/routes/snapshot.c \
	daemon/http/routes/status.c \
	daemon/http/routes/stream.c \
	daemon/http/routes/table.c daemon/http/routes/table.h \
	daemon/http/routes/topology.c \
	daemon/http/routes/totals.c \
	daemon/http/routes/web.c
