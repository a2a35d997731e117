/* Compares the hosts that a scheduler gave to a job with those that have a report. */
#include "client/report/absent.h"

#include "client/fetch/hosts/hostlist.h"

#include <ctype.h>
#include <string.h>

/* Without its domain or port, and in lower case. An IPv4 address keeps its dots. For free(). */
static char *short_name(const char *host)
{
	bool address = !host[strspn(host, "0123456789.:")];
	char *name = xstrndup(host, strcspn(host, address ? ":" : ".:"));

	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return name;
}

static void add_short_names(struct strset *names, const struct strset *hosts)
{
	for (size_t i = 0; i < hosts->n; i++) {
		char *name = short_name(hosts->list[i]);

		strset_add(names, name);
		free(name);
	}
}

static void note_absent(struct summary *whole, const char *id, const struct strset *allocated,
			const struct strset *known, size_t n_present)
{
	struct strset absent = { 0 };
	struct text list = { 0 };
	size_t n_absent = allocated->n - n_present;

	for (size_t i = 0; i < allocated->n; i++) {
		char *name = short_name(allocated->list[i]);

		if (!strset_has(known, name))
			strset_add(&absent, allocated->list[i]);
		free(name);
	}
	/* A scheduler may call a node something other than its host name. */
	hostlist_fold(absent.n >= n_absent ? &absent : allocated, &list);
	if (absent.n == n_absent)
		summary_note(whole, "job %s has %zu hosts, and there is no report from %s", id,
			     allocated->n, list.data);
	else
		summary_note(whole, "job %s has %zu hosts, and there is no report from %zu of %s",
			     id, allocated->n, n_absent, list.data);
	whole->incomplete = true;
	text_free(&list);
	strset_free(&absent);
}

void summary_note_absent_hosts(struct summary *whole, struct summary *const *parts, size_t n)
{
	struct strset lists = { 0 }, allocated = { 0 }, present = { 0 }, known = { 0 };
	const char *id = parts[0]->record->id;
	struct error err;

	for (size_t i = 0; i < n; i++) {
		const char *list = parts[i]->record->allocated_hosts;

		if (list && strset_add_new(&lists, list) &&
		    hostlist_expand(&allocated, list, &err) < 0)
			summary_note(whole,
				     "it is unknown whether all hosts of job %s are here: %s", id,
				     err.text);
		strset_add_all(&present, &parts[i]->hosts);
		add_short_names(&known, &parts[i]->hosts);
		add_short_names(&known, &parts[i]->host_aliases);
	}
	if (present.n < allocated.n)
		note_absent(whole, id, &allocated, &known, present.n);
	strset_free(&lists);
	strset_free(&allocated);
	strset_free(&present);
	strset_free(&known);
}
