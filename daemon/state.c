/* What the daemon's threads share. */
#include "daemon/state.h"

#include "base/log.h"
#include "daemon/thread.h"

#include <string.h>
#include <unistd.h>

void daemon_state_init(struct daemon_state *state)
{
	*state = (struct daemon_state){ .main_wakeup = wakeup_new(), .http_wakeup = wakeup_new() };
	identity_init(&state->identity);
	pthread_mutex_init(&state->lock, NULL);
}

void daemon_state_free(struct daemon_state *state)
{
	close(state->main_wakeup);
	close(state->http_wakeup);
	strings_free(state->notes, state->n_notes);
	free(state->shm_note);
	free(state->db_path);
}

void daemon_state_wake_http(struct daemon_state *state)
{
	if (state->n_waiting)
		wakeup_ring(state->http_wakeup);
}

/* Replaces the notes with copies of the set's, and logs those that are new. */
static void on_scanned(void *context, const struct source_set *set)
{
	struct daemon_state *state = context;
	char *const *notes = set->notes;
	size_t n = set->n_notes;
	char **copies = xcalloc(n, sizeof(*copies));

	/* Only this thread changes them, so it may read them unlocked. */
	for (size_t i = 0; i < n; i++) {
		size_t old = 0;

		while (old < state->n_notes && strcmp(state->notes[old], notes[i]) != 0)
			old++;
		if (old == state->n_notes)
			log_warning("%s", notes[i]);
		copies[i] = xstrdup(notes[i]);
	}
	pthread_mutex_lock(&state->lock);
	strings_free(state->notes, state->n_notes);
	state->notes = copies;
	state->n_notes = n;
	pthread_mutex_unlock(&state->lock);
}

static void on_apply_pauses(void *context, bool node_wide, struct idset *cpus)
{
	struct daemon_state *state = context;

	if (state->jobs)
		jobs_apply_pauses(state->jobs, state->pauses, node_wide, cpus);
}

static void on_settled(void *context)
{
	daemon_state_wake_http(context);
}

struct reconciler *daemon_state_new_reconciler(struct daemon_state *state, struct host *host,
					       struct scanner *scanner,
					       const struct settings *settings,
					       const struct sampler_hooks *sampler_hooks)
{
	const struct reconciler_hooks hooks = { .context = state,
						.scanned = on_scanned,
						.apply_pauses = on_apply_pauses,
						.settled = on_settled };
	struct reconciler *reconciler =
		reconciler_new(host, scanner, state->pauses, settings, &hooks, sampler_hooks);

	state->sampler = reconciler_sampler(reconciler);
	return reconciler;
}

void daemon_state_set_shm_note(struct daemon_state *state, const char *note)
{
	if (note && !state->shm_note)
		log_warning("%s", note);
	pthread_mutex_lock(&state->lock);
	string_replace(&state->shm_note, xstrdup(note));
	pthread_mutex_unlock(&state->lock);
}

void daemon_state_add_notes(struct daemon_state *state, struct text *out)
{
	text_add(out, "[");
	pthread_mutex_lock(&state->lock);
	for (size_t i = 0; i < state->n_notes; i++) {
		text_add(out, i ? "," : "");
		text_add_json(out, state->notes[i]);
	}
	if (state->shm_note) {
		text_add(out, state->n_notes ? "," : "");
		text_add_json(out, state->shm_note);
	}
	if (!sampler_is_advancing(state->sampler))
		text_printf(out, "%s\"sampling has stalled, so there are no live values\"",
			    state->n_notes || state->shm_note ? "," : "");
	pthread_mutex_unlock(&state->lock);
	text_add(out, "]");
}
