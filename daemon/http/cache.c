/* The live queries of recent requests, with the last answer of each. */
#include "daemon/http/cache.h"

#include "daemon/thread.h"

#include <string.h>
#include <sys/param.h>

#define MAX_IDLE_ENTRIES 16
#define KEEP_NS (90 * SECOND_NS) /* longer than the usual scrape intervals */
#define KEEP_FAST_NS (2 * SECOND_NS)

struct cache {
	struct cache_entry **entries;
	size_t n;
	struct text key;
};

struct cache *cache_new(void)
{
	return xzalloc(sizeof(struct cache));
}

static void forget_answer(struct cache_entry *entry)
{
	frame_unref(entry->from);
	frame_unref(entry->to);
	if (entry->response)
		MHD_destroy_response(entry->response);
	entry->from = entry->to = NULL;
	entry->response = NULL;
}

static void remove_entry(struct cache *cache, size_t index)
{
	struct cache_entry *entry = cache->entries[index];

	cache->entries[index] = cache->entries[--cache->n];
	forget_answer(entry);
	live_query_close(&entry->live);
	free(entry->key);
	free(entry);
}

void cache_free(struct cache *cache)
{
	while (cache->n)
		remove_entry(cache, 0);
	free(cache->entries);
	text_free(&cache->key);
	free(cache);
}

/* A fast entry is spared: dropping it would restart a sampler that a control loop is polling. */
static void make_room(struct cache *cache)
{
	size_t n_idle[2] = { 0 }, oldest[2] = { 0 };

	for (size_t i = 0; i < cache->n; i++) {
		const struct cache_entry *entry = cache->entries[i];
		bool fast = entry->live.fast;

		if (!entry->users &&
		    (!n_idle[fast]++ || entry->used_ns < cache->entries[oldest[fast]]->used_ns))
			oldest[fast] = i;
	}
	if (n_idle[false] >= MAX_IDLE_ENTRIES)
		remove_entry(cache, oldest[false]);
	else if (n_idle[true] >= MAX_IDLE_ENTRIES)
		remove_entry(cache, oldest[true]);
}

static const char *make_key(struct cache *cache, const struct request *request, const char *metrics)
{
	const char *parts[] = {
		request->route->path,
		request_may(request, RIGHT_FAST) ? "fine" : "floored",
		request_parameter(request, "by"),
		request_parameter(request, "scope"),
		request_parameter(request, "interval"),
		metrics,
	};

	/* As JSON strings, so that no value can pass for the start of the next. */
	text_clear(&cache->key);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		text_add_json(&cache->key, parts[i]);
	/* A reload of the daemon's interval changes whether this one needs a fast sampler. */
	if (request_parameter(request, "interval"))
		text_add_number(
			&cache->key,
			(double)sampler_stats(request->server->daemon->sampler).interval_ns);
	/* What is said of jobs depends on who asks, and a job's id may come to mean another. */
	if (strcasestr(cache->key.data, "job") || strcmp(request->route->path, "/metrics") == 0) {
		struct job_viewer viewer = request_viewer(request);

		text_printf(&cache->key, " %d %lld %d %llu", viewer.all, (long long)viewer.uid,
			    strstr(cache->key.data, ":self") ? request->connection->peer.pid : 0,
			    strchr(cache->key.data, ':')
				    ? (unsigned long long)jobs_stats(request->server->daemon->jobs)
					      .generation
				    : 0);
	}
	return cache->key.data;
}

int cache_acquire(struct cache *cache, struct request *request, const char *metrics,
		  struct cache_entry **out, struct error *err)
{
	const char *key = make_key(cache, request, metrics);
	size_t i = 0;

	while (i < cache->n && strcmp(cache->entries[i]->key, key) != 0)
		i++;
	if (i == cache->n) {
		struct cache_entry *entry = xzalloc(sizeof(*entry));

		make_room(cache);
		i = cache->n;
		*ARRAY_PUSH(cache->entries, cache->n) = entry;
		entry->key = xstrdup(key);
		int status = live_query_open(&entry->live, request, metrics, err);

		if (status < 0) {
			remove_entry(cache, i);
			return status;
		}
	}
	request->of_own_jobs = cache->entries[i]->live.eval.jobs;
	*out = cache->entries[i];
	(*out)->users++;
	return 0;
}

void cache_release(struct cache_entry *entry)
{
	if (!entry)
		return;
	entry->users--;
	entry->used_ns = thread_now();
}

int cache_measure(struct cache_entry *entry, struct frame *from, struct frame *to,
		  struct error *err)
{
	struct live_query *live = &entry->live;

	if (live_query_is_stalled(live))
		return live_query_refuse_stalled(err);
	int status = live_eval_plan(&live->eval, live->ring, err);

	if (status < 0 || (live->eval.measured && from == entry->from && to == entry->to))
		return status;
	forget_answer(entry);
	entry->from = from ? frame_ref(from) : NULL;
	entry->to = frame_ref(to);
	live_eval_measure(&live->eval, live->ring, from, to);
	return 0;
}

int64_t cache_expire(struct cache *cache)
{
	int64_t now_ns = thread_now(), next_ns = INT64_MAX;

	for (size_t i = cache->n; i-- > 0;) {
		const struct cache_entry *entry = cache->entries[i];
		const struct live_query *live = &entry->live;
		int64_t end_ns =
			entry->used_ns + (live->fast ? KEEP_FAST_NS + live->interval_ns : KEEP_NS);

		if (entry->users)
			continue;
		if (end_ns <= now_ns)
			remove_entry(cache, i);
		else
			next_ns = MIN(next_ns, end_ns);
	}
	return next_ns;
}
