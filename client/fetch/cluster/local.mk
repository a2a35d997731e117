libclient_a_SOURCES += \
	client/fetch/cluster/cluster.c client/fetch/cluster/cluster.h \
	client/fetch/cluster/cluster_jobs.c \
	client/fetch/cluster/derive.c client/fetch/cluster/derive.h \
	client/fetch/cluster/prom_api.c client/fetch/cluster/prom_api.h \
	client/fetch/cluster/prom_discover.c client/fetch/cluster/prom_discover.h \
	client/fetch/cluster/prom_jobs.c client/fetch/cluster/prom_jobs.h \
	client/fetch/cluster/prom_series.c client/fetch/cluster/prom_series.h
