/* The pane of the top processes. */
#include "client/top/process_pane.h"

#include "client/fetch/process_reply.h"

#include <math.h>
#include <stdio.h>

void process_pane_take(struct process_pane *pane, const struct message *message)
{
	json_t *json = NULL;
	struct error err;

	process_pane_free(pane);
	pane->at_ns = message->at_ns;
	if (message->status < 0)
		pane->problem = xstrdup(message->body.data);
	else if (reply_parse(&message->body, &json, &err) < 0 ||
		 process_reply_add(&pane->report, json, NULL, &err) < 0)
		pane->problem = xstrdup(err.text);
	json_decref(json);
}

void process_pane_free(struct process_pane *pane)
{
	process_report_free(&pane->report);
	free(pane->problem);
	*pane = (struct process_pane){ 0 };
}

static void put_process(struct listing *listing, const struct process_row *process)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", process->pid);
	struct listing_row *row = listing_row(listing, pid);
	size_t uid = strset_printf(&listing->notes, "%u", process->uid);

	row->tail = process->command;
	listing_put_text(listing, row, "user", process->user ?: listing->notes.list[uid]);
	if (process->job)
		listing_put_text(listing, row, "job", process->job);
	/* Between two looks, the peak is the same as the mean. */
	for (int i = 0; i < N_PROCESS_METRICS; i++) {
		struct result result = process->results[i];

		result.value = round(result.value * 1000) / 1000; /* no exponents for idle ones */
		if (i != PROCESS_PEAK && !result.reason)
			listing_put(listing, row,
				    &(struct series){ .metric = process_metrics[i].name,
						      .unit = process_metrics[i].unit,
						      .results = &result });
	}
}

struct listing process_pane_list(const struct process_pane *pane, bool connected, int64_t now_ns)
{
	struct listing listing;

	listing_init(&listing, "process", true);
	listing.tail = "command";
	listing.empty = pane->problem;
	if (!connected || pane->problem || !pane->at_ns ||
	    now_ns - pane->at_ns > 3 * PROCESS_PANE_PACE_NS)
		return listing;
	listing.empty = "none of the top few is one that you may see";
	ARRAY_FOR_EACH(process, pane->report.rows, pane->report.n_rows)
		put_process(&listing, process);
	return listing;
}
