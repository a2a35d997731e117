libdaemon_a_SOURCES += \
	daemon/http/route_jobs.c \
	daemon/jobs/cgroup.c daemon/jobs/cgroup.h \
	daemon/jobs/cgroup_path.c daemon/jobs/cgroup_path.h \
	daemon/jobs/finder.c daemon/jobs/finder.h \
	daemon/jobs/job.c daemon/jobs/job.h \
	daemon/jobs/job_view.c daemon/jobs/job_view.h \
	daemon/jobs/jobs.c daemon/jobs/jobs.h \
	daemon/jobs/orders.c daemon/jobs/orders.h \
	daemon/jobs/registry.c daemon/jobs/registry.h \
	daemon/jobs/saving.c \
	daemon/jobs/tracking.c
