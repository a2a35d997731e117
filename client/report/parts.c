/* Counts each task once, sorts the reports into jobs and launches, and leaves out stale ones. */
#include "client/report/parts.h"

#include "base/parse.h"
#include "client/report/absent.h"
#include "client/report/merge.h"

#include <string.h>
#include <sys/param.h>

#define CLOCK_SLACK_NS MINUTE_NS /* between the hosts of a job */

struct part {
	struct summary *summary;
	const char *origin;
	bool left_out;
};

/* The parts of one job or launch, in the order of their starts. */
struct group {
	struct part **parts;
	size_t n;
	struct strset ranks;
};

struct sorting {
	struct saved *saved;
	struct part *parts; /* in the order of reading */
	struct part **sorted;
	size_t n;
	struct group *groups;
	size_t n_groups;
};

static void leave_out(struct strset *notes, struct part *part, const char *cause)
{
	part->left_out = true;
	saved_complain(notes, part->origin, cause);
}

static size_t count_among(const struct strset *names, const struct strset *others)
{
	size_t n = 0;

	for (size_t i = 0; i < names->n; i++)
		n += strset_has(others, names->list[i]);
	return n;
}

/* The first release did not list what it had merged. */
static bool is_unlisted_merge(const struct summary *summary)
{
	return summary->keys.n == 1 && summary->rank.number < 0 &&
	       (strcmp(summary->record->id, MERGED_ID) == 0 || summary->hosts.n > 1 ||
		(summary->record->kind == JOB_RUN ? summary->mpi && summary->tasks == 1
						  : summary->tasks > 1));
}

static bool encloses(const struct summary *whole, const struct summary *part)
{
	const struct job_record *outer = whole->record, *inner = part->record;

	return (strcmp(outer->id, inner->id) == 0 ||
		(strcmp(outer->id, MERGED_ID) == 0 && (part->mpi || !whole->mpi))) &&
	       inner->start_ns >= outer->start_ns &&
	       (!outer->stop_ns || (inner->stop_ns && inner->stop_ns <= outer->stop_ns)) &&
	       count_among(&part->hosts, &whole->hosts) == part->hosts.n;
}

/* Such a report is taken to hold the others that lie within its time and its hosts. */
static void infer_keys(const struct sorting *sorting, struct summary *whole)
{
	struct strset keys = { 0 };
	size_t tasks = 0;

	for (size_t i = 0; i < sorting->n; i++) {
		const struct summary *part = sorting->parts[i].summary;

		if (is_unlisted_merge(part) || part->tasks > whole->tasks || !encloses(whole, part))
			continue;
		tasks += part->tasks * (part->keys.n - count_among(&part->keys, &keys)) /
			 part->keys.n;
		strset_add_all(&keys, &part->keys);
	}
	if (tasks < whole->tasks)
		strset_printf(&keys, "%s and others", whole->keys.list[0]);
	strset_free(&whole->keys);
	whole->keys = keys;
	if (strcmp(whole->record->id, MERGED_ID) == 0 && !whole->mpi)
		whole->runs = whole->tasks;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Of two reports of one task, the one that was taken later has more. */
static int by_fullest(const void *left, const void *right)
{
	const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
	const struct job_record *first = a->summary->record, *second = b->summary->record;

	return COMPARE(b->summary->keys.n, a->summary->keys.n) ?:
	       COMPARE(!first->stop_ns, !second->stop_ns) ?:
	       COMPARE(second->wallclock, first->wallclock) ?: COMPARE(a, b);
}

static int by_start(const void *left, const void *right)
{
	const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;

	return COMPARE(a->summary->record->start_ns, b->summary->record->start_ns) ?: COMPARE(a, b);
}

/* The tasks' own reports are preferred, since those still tell which tasks shared a host. */
static void leave_out_repeats(struct sorting *sorting)
{
	struct strset singles = { 0 }, counted = { 0 };
	struct part **end = sorting->sorted + sorting->n;

	qsort(sorting->sorted, sorting->n, sizeof(struct part *), by_fullest);
	for (struct part **part = sorting->sorted; part < end; part++)
		if ((*part)->summary->keys.n == 1)
			strset_add_all(&singles, &(*part)->summary->keys);
	for (struct part **part = sorting->sorted; part < end; part++) {
		const struct strset *keys = &(*part)->summary->keys;

		(*part)->left_out = count_among(keys, &counted) ||
				    (keys->n > 1 && count_among(keys, &singles) == keys->n);
		if (!(*part)->left_out)
			strset_add_all(&counted, keys);
	}
	for (struct part **part = sorting->sorted; part < end; part++) {
		const struct strset *keys = &(*part)->summary->keys;

		if ((*part)->left_out && count_among(keys, &counted) < keys->n)
			leave_out(&sorting->saved->damage, *part,
				  "another merged report has some of its tasks, but not all");
		else if ((*part)->left_out && keys->n > 1)
			leave_out(&sorting->saved->left_out, *part,
				  "it was merged from reports that are counted already");
	}
	strset_free(&singles);
	strset_free(&counted);
}

static bool is_of_launch(const struct summary *summary)
{
	return summary->rank.number >= 0 || summary->rank.size;
}

static bool is_of_job(const struct summary *summary)
{
	return summary->record->kind != JOB_RUN && summary->runs == 1 && !is_of_launch(summary);
}

static struct summary *latest_of(const struct group *group)
{
	return group->parts[group->n - 1]->summary;
}

/* Hydra gives a launch no name, so there only the size and the time can tell. */
static bool belongs(const struct group *group, const struct summary *part,
		    const struct strset *ranks)
{
	const struct summary *other = latest_of(group);

	if (is_of_job(part))
		return is_of_job(other) && strcmp(part->record->id, other->record->id) == 0;
	return is_of_launch(other) && part->rank.size == other->rank.size &&
	       strcmp(part->rank.launch, other->rank.launch) == 0 &&
	       (*part->rank.launch || summaries_overlap(part, other, CLOCK_SLACK_NS)) &&
	       !count_among(ranks, &group->ranks);
}

static void add_to_group(struct sorting *sorting, struct part *part)
{
	const struct summary *summary = part->summary;
	size_t place = is_of_job(summary) || is_of_launch(summary) ? sorting->n_groups : 0;
	struct strset ranks = { 0 };

	for (size_t i = 0; is_of_launch(summary) && i < summary->keys.n; i++)
		strset_printf(&ranks, "%d", summary_rank_of_key(summary->keys.list[i]));
	while (place && !belongs(&sorting->groups[place - 1], summary, &ranks))
		place--;
	struct group *group = place ? &sorting->groups[place - 1]
				    : ARRAY_PUSH(sorting->groups, sorting->n_groups);

	*ARRAY_PUSH(group->parts, group->n) = part;
	strset_add_all(&group->ranks, &ranks);
	strset_free(&ranks);
}

/* Two hosts may serve a job at different times. The one with its batch script sees both. */
static bool is_of_latest_job(const struct group *group, const struct summary *part)
{
	for (size_t i = group->n; i-- > 0;)
		if (summaries_overlap(group->parts[i]->summary, part, CLOCK_SLACK_NS) &&
		    summaries_overlap(group->parts[i]->summary, latest_of(group), CLOCK_SLACK_NS))
			return true;
	return part == latest_of(group);
}

static bool share_folder(const char *a, const char *b)
{
	size_t length = (size_t)(basename(a) - a);

	return (size_t)(basename(b) - b) == length && strncmp(a, b, length) == 0;
}

/* What is left of a launch after a later one has replaced some of its files. */
static bool is_remnant(const struct sorting *sorting, const struct group *group)
{
	if (group->ranks.n >= (size_t)latest_of(group)->rank.size)
		return false;
	for (const struct group *later = group + 1; later < sorting->groups + sorting->n_groups;
	     later++)
		if (is_of_launch(latest_of(later)) &&
		    share_folder(later->parts[0]->origin, group->parts[0]->origin))
			return true;
	return false;
}

/* Folders are used again, and so are the ids of jobs. */
static void leave_out_stale(struct sorting *sorting, const struct group *group)
{
	struct strset *notes = &sorting->saved->left_out;
	bool remnant = is_remnant(sorting, group);

	for (struct part **part = group->parts; part < group->parts + group->n; part++)
		if (remnant)
			leave_out(notes, *part, "it is a rank of an earlier launch");
		else if (is_of_job((*part)->summary) && !is_of_latest_job(group, (*part)->summary))
			leave_out(notes, *part, "it is of an earlier job with the same id");
}

/* Fills chosen, and returns their number. */
static size_t choose(struct part *const *parts, size_t n, struct summary **chosen)
{
	size_t n_chosen = 0;

	for (size_t i = 0; i < n; i++)
		if (!parts[i]->left_out)
			chosen[n_chosen++] = parts[i]->summary;
	return n_chosen;
}

/* Counts the group among the whole's runs, and notes what the group lacks. */
static void account_for(struct summary *whole, struct summary *const *parts, size_t n)
{
	whole->runs += parts[0]->runs;
	if (is_of_launch(parts[0])) {
		summary_note_absent_ranks(whole, parts, n, "no usable report was found");
		whole->rank = parts[0]->rank;
	} else if (is_of_job(parts[0])) {
		summary_note_absent_hosts(whole, parts, n);
	}
}

static struct summary *merge_chosen(struct sorting *sorting)
{
	struct summary **chosen = xcalloc(sorting->n, sizeof(struct summary *));

	for (size_t i = 0; i < sorting->n; i++)
		sorting->sorted[i] = &sorting->parts[i];
	struct summary *whole = summary_merge(chosen, choose(sorting->sorted, sorting->n, chosen));

	whole->incomplete |= sorting->saved->damage.n > 0;
	strset_add_all(&whole->notes, &sorting->saved->damage);

	size_t n_notes = whole->notes.n;
	bool damaged = whole->incomplete;

	whole->runs = 0;
	for (size_t i = 0; i < sorting->n_groups; i++) {
		size_t n = choose(sorting->groups[i].parts, sorting->groups[i].n, chosen);

		if (n)
			account_for(whole, chosen, n);
	}
	while (!damaged && whole->runs == 1 && n_notes < whole->notes.n)
		strset_add(&whole->absences, whole->notes.list[n_notes++]);
	strset_add_all(&whole->notes, &sorting->saved->left_out);
	free(chosen);
	return whole;
}

/* What holds for one job or launch may not hold for the whole. */
static void settle_head(struct summary *whole)
{
	struct job_record *record = whole->record;

	if (whole->keys.n > 1)
		whole->rank.number = -1;
	/* A rank without a report may well have been killed. A scheduler speaks for all hosts. */
	if (whole->incomplete && record->kind == JOB_RUN)
		record->outcome = MAX(record->outcome, OUTCOME_UNKNOWN);
	if (whole->runs == 1) {
		strset_free(&whole->commands);
		return;
	}
	whole->rank = (struct rank){ -1 };
	string_replace(&record->allocated_hosts, NULL);
	if (whole->commands.n > 1)
		string_replace(&record->command, NULL);
	summary_note(whole, "these are separate runs or jobs, whose figures are added up; "
			    "<avg>, min and max say nothing about balance");
}

struct summary *parts_merge(struct saved *saved)
{
	struct sorting sorting = { .saved = saved,
				   .parts = xcalloc(saved->n, sizeof(struct part)),
				   .sorted = xcalloc(saved->n, sizeof(struct part *)),
				   .n = saved->n };

	for (size_t i = 0; i < saved->n; i++) {
		sorting.parts[i] = (struct part){ saved->parts[i], saved->origins[i] };
		sorting.sorted[i] = &sorting.parts[i];
	}
	for (size_t i = 0; i < saved->n; i++)
		if (is_unlisted_merge(saved->parts[i]))
			infer_keys(&sorting, saved->parts[i]);
	leave_out_repeats(&sorting);
	qsort(sorting.sorted, sorting.n, sizeof(struct part *), by_start);
	for (size_t i = 0; i < sorting.n; i++)
		if (!sorting.sorted[i]->left_out)
			add_to_group(&sorting, sorting.sorted[i]);
	for (size_t i = 0; i < sorting.n_groups; i++)
		leave_out_stale(&sorting, &sorting.groups[i]);

	struct summary *whole = merge_chosen(&sorting);

	settle_head(whole);
	for (size_t i = 0; i < sorting.n_groups; i++) {
		free(sorting.groups[i].parts);
		strset_free(&sorting.groups[i].ranks);
	}
	free(sorting.groups);
	free(sorting.sorted);
	free(sorting.parts);
	return whole;
}
