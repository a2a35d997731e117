/* Which processes used the node in a period, from the database. */
#pragma once

#include "job/process_report.h"

/* As the user typed them. Each may be NULL. */
struct process_words {
	const char *from, *to, *sort, *limit;
};

struct process_request {
	int64_t from_ns, to_ns; /* a stretch counts whole if it overlaps this period */
	struct process_order order;
	struct job_viewer viewer;

	/* Stretches that the database may not have yet, oldest first. The request owns them. */
	struct process_list *recent;
	size_t n_recent;

	bool (*cancelled)(void *context); /* may be NULL */
	void *context;
};

/* The period is that of a history with the same words. The viewer may see all. */
MUST_CHECK int process_request_parse(struct process_request *request,
				     const struct process_words *words, int64_t now_ns,
				     struct error *err);
void process_request_free(struct process_request *request);

/* Free the report even after a failure. Any thread may call it. */
MUST_CHECK int process_history_answer(const char *path, const struct process_request *request,
				      struct process_report *report, struct error *err);
