/* /v1/status and /healthz: how the daemon itself is doing. */
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"
#include "daemon/thread.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static double resident_bytes(void)
{
	char *pages = host_read_string(host_linux(), "/proc/self/statm");
	const char *second = pages ? strchr(pages, ' ') : NULL;
	double bytes = second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : NAN;

	free(pages);
	return bytes;
}

static void add_topology(struct text *out, const struct topology *topology)
{
	json_add_number(out, "cpus", (double)topology->n_cpus);
	text_add(out, ",\"gpus\":[");
	for (size_t i = 0; i < topology->gpus.n; i++) {
		text_printf(out, "%s{\"scope\":\"gpu%zu\"", i ? "," : "", i);
		json_add_string(out, "address", topology->gpus.list[i]);
		text_add(out, "}");
	}
	text_add(out, "]");
}

static void add_store(struct text *out, struct daemon_state *daemon)
{
	if (!daemon->recorder) {
		text_add(out, "null");
		return;
	}

	struct recorder_status status = recorder_status(daemon->recorder);
	const char *damage = status.stats.set_aside.text;

	text_add(out, "{\"path\":");
	text_add_json(out, daemon->db_path);
	json_add_number(out, "size", (double)status.stats.size);
	json_add_number(out, "max_size", (double)status.max_size);
	json_add_number(out, "stored", (double)status.stats.stored);
	json_add_number(out, "dropped", (double)status.stats.dropped);
	json_add_number(out, "dropped_jobs",
			(double)(status.stats.dropped_jobs + jobs_stats(daemon->jobs).dropped));
	json_add_time(out, "raw_from", status.stats.raw_from_ns);
	json_add_time(out, "minutes_from", status.stats.minutes_from_ns);
	json_add_string(out, "error", *status.error.text ? status.error.text : NULL);
	json_add_string(out, "damage", *damage ? damage : NULL);
	text_add(out, "}");
}

int route_status(struct request *request, struct error *err)
{
	struct daemon_state *daemon = request->server->daemon;
	struct sampler_stats sampler = sampler_stats(daemon->sampler);
	struct layout *layout = ring_layout(sampler_ring(daemon->sampler));
	struct text body = { 0 };

	reply_start_object(&body, daemon);
	json_add_string(&body, "version", PACKAGE_VERSION);
	json_add_number(&body, "pid", getpid());
	json_add_time(&body, "started", daemon->identity.started_wall_ns);
	json_add_number(&body, "uptime",
			(double)(thread_now() - daemon->identity.started_mono_ns) / 1e9);
	json_add_number(&body, "interval", (double)sampler.interval_ns / 1e9);
	json_add_number(&body, "seq", (double)ring_seq(sampler_ring(daemon->sampler)));
	json_add_number(&body, "late_ticks", (double)sampler.late_ticks);
	json_add_number(&body, "cpu_seconds",
			(double)host_now(host_linux(), CLOCK_PROCESS_CPUTIME_ID) / 1e9);
	json_add_number(&body, "resident_bytes", resident_bytes());
	add_topology(&body, &layout->topology);
	json_add_number(&body, "streams", (double)request->server->n_streams);
	json_add_number(&body, "fast_samplers", (double)sampler.n_fast);
	json_add_number(&body, "jobs", (double)jobs_stats(daemon->jobs).running);
	json_add_number(&body, "untracked_jobs", (double)jobs_stats(daemon->jobs).untracked);
	json_add_bool(&body, "may_see_jobs",
		      request_viewer(request).all || request_viewer(request).uid >= 0);
	text_add(&body, ",\"notes\":");
	daemon_state_add_notes(daemon, &body);
	text_add(&body, ",\"pauses\":");
	route_add_pauses_json(&body, request);
	text_add(&body, ",\"store\":");
	add_store(&body, daemon);
	text_add(&body, "}");
	layout_unref(layout);
	return reply_json(request, MHD_HTTP_OK, &body);
}

int route_health(struct request *request, struct error *err)
{
	struct daemon_state *daemon = request->server->daemon;
	struct text body = { 0 };

	if (ring_seq(sampler_ring(daemon->sampler)) == 0)
		return ERROR_FILL(err, "warming_up", -EAGAIN, 0, "%s",
				  reason_detail(REASON_WARMING_UP));
	if (!sampler_is_advancing(daemon->sampler))
		return ERROR_FILL(err, "stalled", -EAGAIN, 0, "sampling has stalled");
	text_add(&body, "ok\n");
	return reply_send(request, MHD_HTTP_OK, reply_prepare(TYPE_TEXT, &body));
}
