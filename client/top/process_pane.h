/* The top processes of now: the last reply about them, and their table. */
#pragma once

#include "client/top/listing.h"
#include "client/top/worker.h"
#include "job/process_report.h"

#define PROCESS_PANE_PACE_NS (2 * SECOND_NS) /* between two requests */

/* All zero is empty. */
struct process_pane {
	struct process_report report;
	int64_t at_ns; /* when the reply came, or 0 */
	char *problem; /* or NULL */
};

void process_pane_take(struct process_pane *pane, const struct message *message);
void process_pane_free(struct process_pane *pane);

/* It has no rows if the reply is too old to pass for now. It borrows from the pane. */
struct listing process_pane_list(const struct process_pane *pane, bool connected, int64_t now_ns);
