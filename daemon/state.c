/* What the daemon's threads share. */
#include "daemon/state.h"

#include "base/log.h"
#include "daemon/thread.h"

#include <string.h>
#include <unistd.h>

void daemon_state_init(struct daemon_state *hub)
{
	*hub = (struct daemon_state){ .main_wakeup = wakeup_new(), .http_wakeup = wakeup_new() };
	identity_init(&hub->identity);
	pthread_mutex_init(&hub->lock, NULL);
}

void daemon_state_free(struct daemon_state *hub)
{
	close(hub->main_wakeup);
	close(hub->http_wakeup);
	strings_free(hub->notes, hub->n_notes);
	free(hub->shm_note);
	free(hub->db_path);
}

void daemon_state_wake_http(struct daemon_state *hub)
{
	if (hub->n_waiting)
		wakeup_ring(hub->http_wakeup);
}

/* Replaces the notes with copies of the set's, and logs those that are new. */
static void on_scanned(void *context, const struct source_set *set)
{
	struct daemon_state *hub = context;
	char *const *notes = set->notes;
	size_t n = set->n_notes;
	char **copies = xcalloc(n, sizeof(*copies));

	/* Only this thread changes them, so it may read them unlocked. */
	for (size_t i = 0; i < n; i++) {
		size_t old = 0;

		while (old < hub->n_notes && strcmp(hub->notes[old], notes[i]) != 0)
			old++;
		if (old == hub->n_notes)
			log_warning("%s", notes[i]);
		copies[i] = xstrdup(notes[i]);
	}
	pthread_mutex_lock(&hub->lock);
	strings_free(hub->notes, hub->n_notes);
	hub->notes = copies;
	hub->n_notes = n;
	pthread_mutex_unlock(&hub->lock);
}

static void on_apply_pauses(void *context, bool node_wide, struct idset *cpus)
{
	struct daemon_state *hub = context;

	if (hub->jobs)
		jobs_apply_pauses(hub->jobs, hub->pauses, node_wide, cpus);
}

static void on_settled(void *context)
{
	daemon_state_wake_http(context);
}

struct reconciler *daemon_state_new_reconciler(struct daemon_state *hub, struct host *host,
					       struct scanner *scanner,
					       const struct settings *settings,
					       const struct sampler_hooks *sampler_hooks)
{
	const struct reconciler_hooks hooks = { .context = hub,
						.scanned = on_scanned,
						.apply_pauses = on_apply_pauses,
						.settled = on_settled };
	struct reconciler *reconciler =
		reconciler_new(host, scanner, hub->pauses, settings, &hooks, sampler_hooks);

	hub->sampler = reconciler_sampler(reconciler);
	return reconciler;
}

void daemon_state_set_shm_note(struct daemon_state *hub, const char *note)
{
	if (note && !hub->shm_note)
		log_warning("%s", note);
	pthread_mutex_lock(&hub->lock);
	string_replace(&hub->shm_note, xstrdup(note));
	pthread_mutex_unlock(&hub->lock);
}

void daemon_state_add_notes(struct daemon_state *hub, struct text *out)
{
	text_add(out, "[");
	pthread_mutex_lock(&hub->lock);
	for (size_t i = 0; i < hub->n_notes; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, hub->notes[i]);
	}
	if (hub->shm_note) {
		text_add(out, hub->n_notes ? "," : "");
		text_add_json(out, hub->shm_note);
	}
	if (!sampler_is_advancing(hub->sampler))
		text_printf(out, "%s\"sampling has stalled, so there are no live values\"",
			    hub->n_notes || hub->shm_note ? "," : "");
	pthread_mutex_unlock(&hub->lock);
	text_add(out, "]");
}
