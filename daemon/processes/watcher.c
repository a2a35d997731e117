/* When to look, and how looks become stretches. A stretch is the looks of at least one interval. */
#include "daemon/processes/watcher.h"

#include "daemon/processes/census.h"
#include "daemon/sampling/recorder.h"
#include "daemon/thread.h"

#include <string.h>
#include <sys/param.h>

/* The pause after a look is at least so many times the CPU time that looks take. */
#define PAUSE_PER_COST 500	 /* 0.2 % of a CPU */
#define ASKED_PAUSE_PER_COST 100 /* 1 %, while callers keep asking */
#define COST_SMOOTHING 8	 /* so that one burst of new processes leaves no long gap */

#define FRESH_NS SECOND_NS
#define MAX_ENDED (RECORDER_MAX_FLUSH_NS / WATCHER_MIN_INTERVAL_NS)

struct watcher {
	struct host *host;
	struct jobs *jobs;
	struct watcher_hooks hooks;
	bool storing, is_running;
	pthread_t thread;
	struct census *census; /* the thread's alone; NULL while it is off */

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t wake;
	struct watcher_settings settings;
	bool stopping, asked;
	int64_t looked_ns, cost_ns; /* when the last look began, or 0; what one takes */
	struct process_list latest, open;
	struct process_list *ended; /* oldest first */
	size_t n_ended, n_saved;    /* the first n_saved went to the last flush */
};

static int64_t earliest_ns(const struct watcher *watcher)
{
	return watcher->looked_ns + MAX(MIN(FRESH_NS, watcher->settings.interval_ns),
					watcher->cost_ns * ASKED_PAUSE_PER_COST);
}

static int64_t due_ns(const struct watcher *watcher)
{
	if (!watcher->looked_ns)
		return 0;
	if (watcher->asked)
		return earliest_ns(watcher);
	return watcher->looked_ns +
	       MAX(watcher->settings.interval_ns, watcher->cost_ns * PAUSE_PER_COST);
}

static void drop_ended(struct watcher *watcher, size_t n)
{
	for (size_t i = 0; i < n; i++)
		process_list_free(&watcher->ended[i]);
	watcher->n_ended -= n;
	watcher->n_saved -= MIN(n, watcher->n_saved);
	if (n)
		memmove(watcher->ended, watcher->ended + n,
			watcher->n_ended * sizeof(*watcher->ended));
}

static void end_stretch(struct watcher *watcher)
{
	if (!(watcher->open.seconds > 0))
		return;
	process_list_trim(&watcher->open, (size_t)watcher->settings.top ?: WATCHER_MAX_TOP);
	drop_ended(watcher, watcher->n_ended == MAX_ENDED);
	*ARRAY_PUSH(watcher->ended, watcher->n_ended) = watcher->open;
	watcher->open = (struct process_list){ 0 };
}

static void take_list(struct watcher *watcher, struct process_list list, int64_t cost_ns)
{
	watcher->cost_ns += (cost_ns - watcher->cost_ns) / COST_SMOOTHING;
	watcher->asked = false;
	process_list_free(&watcher->latest);
	watcher->latest = list;
	if (watcher->storing)
		process_list_add(&watcher->open, &list, VIEWER_OF_ALL);
	/* A look measures from a moment after its start, so it may fall a little short. */
	if (watcher->open.seconds * SECOND_NS >= 0.95 * (double)watcher->settings.interval_ns)
		end_stretch(watcher);
}

/* Called and left with the lock held. */
static void look(struct watcher *watcher)
{
	size_t top = (size_t)watcher->settings.top;
	struct process_list list = { 0 };
	int64_t began_ns = thread_now();

	pthread_mutex_unlock(&watcher->lock);
	if (!watcher->census)
		watcher->census = census_new(watcher->host, watcher->jobs);
	int64_t cost_ns = -census_cpu_ns(watcher->census);
	bool has_list = census_look(watcher->census, top, &list);

	cost_ns += census_cpu_ns(watcher->census);
	pthread_mutex_lock(&watcher->lock);
	if (has_list)
		take_list(watcher, list, cost_ns);
	else if (watcher->looked_ns)
		watcher->asked = false;
	watcher->looked_ns = began_ns;
	watcher->hooks.looked(watcher->hooks.context);
}

static void turn_off(struct watcher *watcher)
{
	end_stretch(watcher);
	process_list_free(&watcher->latest);
	census_free(watcher->census);
	watcher->census = NULL;
	watcher->looked_ns = watcher->cost_ns = 0;
	watcher->asked = false;
}

static void *run(void *argument)
{
	struct watcher *watcher = argument;

	pthread_mutex_lock(&watcher->lock);
	while (!watcher->stopping) {
		if (!watcher->settings.top) {
			turn_off(watcher);
			pthread_cond_wait(&watcher->wake, &watcher->lock);
		} else if (thread_now() >= due_ns(watcher)) {
			look(watcher);
		} else {
			thread_wait(&watcher->wake, &watcher->lock, due_ns(watcher));
		}
	}
	if (watcher->storing && watcher->settings.top && watcher->census &&
	    thread_now() >= earliest_ns(watcher))
		look(watcher);
	turn_off(watcher);
	pthread_mutex_unlock(&watcher->lock);
	return NULL;
}

struct watcher *watcher_start(struct host *host, struct jobs *jobs, bool storing,
			      const struct watcher_settings *settings,
			      const struct watcher_hooks *hooks)
{
	struct watcher *watcher = xzalloc(sizeof(*watcher));

	*watcher = (struct watcher){ .host = host,
				     .jobs = jobs,
				     .hooks = *hooks,
				     .storing = storing,
				     .is_running = true,
				     .settings = *settings };
	pthread_mutex_init(&watcher->lock, NULL);
	pthread_cond_init(&watcher->wake, NULL);
	watcher->thread = thread_start("processes", run, watcher);
	return watcher;
}

void watcher_stop(struct watcher *watcher)
{
	if (!watcher || !watcher->is_running)
		return;
	pthread_mutex_lock(&watcher->lock);
	watcher->stopping = true;
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->lock);
	pthread_join(watcher->thread, NULL);
	watcher->is_running = false;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	watcher_stop(watcher);
	drop_ended(watcher, watcher->n_ended);
	free(watcher->ended);
	free(watcher);
}

void watcher_configure(struct watcher *watcher, const struct watcher_settings *settings)
{
	pthread_mutex_lock(&watcher->lock);
	watcher->settings = *settings;
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->lock);
}

bool watcher_is_on(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	bool on = watcher->settings.top;

	pthread_mutex_unlock(&watcher->lock);
	return on;
}

void watcher_ask(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	if (watcher->settings.top &&
	    (!(watcher->latest.seconds > 0) || thread_now() >= earliest_ns(watcher))) {
		watcher->asked = true;
		pthread_cond_signal(&watcher->wake);
	}
	pthread_mutex_unlock(&watcher->lock);
}

bool watcher_is_asked(struct watcher *watcher)
{
	pthread_mutex_lock(&watcher->lock);
	bool asked = watcher->asked;

	pthread_mutex_unlock(&watcher->lock);
	return asked;
}

void watcher_add_latest(struct watcher *watcher, struct job_viewer viewer,
			struct process_list *list)
{
	pthread_mutex_lock(&watcher->lock);
	process_list_add(list, &watcher->latest, viewer);
	pthread_mutex_unlock(&watcher->lock);
}

void watcher_add_recent(struct watcher *watcher, struct process_request *request)
{
	pthread_mutex_lock(&watcher->lock);
	for (size_t i = 0; i <= watcher->n_ended; i++)
		process_list_add(ARRAY_PUSH(request->recent, request->n_recent),
				 i < watcher->n_ended ? &watcher->ended[i] : &watcher->open,
				 request->viewer);
	pthread_mutex_unlock(&watcher->lock);
}

void watcher_save(struct watcher *watcher, struct store *store)
{
	pthread_mutex_lock(&watcher->lock);
	drop_ended(watcher, watcher->n_saved);
	for (; watcher->n_saved < watcher->n_ended; watcher->n_saved++)
		store_add_processes(store, &watcher->ended[watcher->n_saved]);
	pthread_mutex_unlock(&watcher->lock);
}
