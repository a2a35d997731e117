libdaemon_a_SOURCES += \
	daemon/live/live_eval.c daemon/live/live_eval.h \
	daemon/live/live_jobs.c daemon/live/live_jobs.h \
	daemon/live/prom_counters.c daemon/live/prom_counters.h \
	daemon/live/shm.c daemon/live/shm.h \
	daemon/live/shm_plan.c daemon/live/shm_plan.h
