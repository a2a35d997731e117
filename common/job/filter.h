/* Who may see a job, and how jobs are filtered and sorted. */
#pragma once

#include "job/record.h"

#define JOB_LIST_DEFAULT 100
#define JOB_LIST_MAX 10000

struct job_viewer {
	bool all;
	int64_t uid; /* otherwise only this user's; if it is negative, none */
};

static inline bool job_viewer_sees(struct job_viewer viewer, int64_t owner)
{
	return viewer.all || (owner >= 0 && owner == viewer.uid);
}

/* Fails with -ENOENT. The message does not reveal whether another user has such a job. */
int job_unknown(const char *id, struct error *err);

/* The parameters of a list of jobs, as the user typed them. Each may be NULL. */
struct job_words {
	const char *state, *kind, *user, *from, *to, *sort, *limit;
};

struct job_filter {
	struct job_viewer viewer;
	char id[JOB_ID_SIZE];	/* or "" */
	bool running, finished; /* only those */
	int kind;		/* or -1 */
	char user[64];		/* a name, a uid or "" */
	int64_t from_ns, to_ns;
	char sort[80];
	bool descending;
	size_t limit;
};

/* Sets all but the viewer and the id, which it clears. */
MUST_CHECK int job_filter_parse(struct job_filter *filter, const struct job_words *words,
				int64_t now_ns, struct error *err);
bool job_filter_passes(const struct job_filter *filter, const struct job_record *record);

/* All zero is empty. */
struct job_list {
	struct job_record **records; /* in the filter's order */
	size_t n;
	int64_t *known; /* keys that need not be looked up in the database */
	size_t n_known;
};

/* Takes over the record, and keeps no more than the filter's limit. */
void job_list_add(struct job_list *list, const struct job_filter *filter,
		  struct job_record *record);
void job_list_free(struct job_list *list);
