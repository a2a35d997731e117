/* Reads saved reports, groups them into jobs and launches, and merges each task once. */
#include "client/report/saved.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/report/replace.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".json"
#define CLOCK_SLACK_NS MINUTE_NS /* between the hosts of a job */

struct saved_part {
	struct summary *summary;
	char *origin; /* a path or a host, for messages */
	bool left_out;

	/* Its profile and MKL tally were freed, and can be read again from the file at origin. */
	bool unloaded;
	struct stat file; /* if unloaded, the file before the first reading */
};

void saved_add(struct saved *saved, struct summary *summary, const char *origin)
{
	*ARRAY_PUSH(saved->parts, saved->n) =
		(struct saved_part){ .summary = summary, .origin = xstrdup(origin) };
	profile_sum_add(&saved->profiles, summary);
}

static bool has_profile_or_mkl(const struct saved_part *part)
{
	return part->summary->profile || part->summary->mkl || part->unloaded;
}

/* Keeps memory from growing with the profiles of thousands of ranks. A pipe is read only once. */
static void unload(struct saved_part *part, const struct stat *file)
{
	if (!S_ISREG(file->st_mode) || !has_profile_or_mkl(part))
		return;
	summary_drop_profiles(part->summary);
	part->unloaded = true;
	part->file = *file;
}

static void note_left_out(struct strset *list, const char *origin, const char *cause)
{
	strset_printf(list, "%s is left out: %s", origin, cause);
}

static int load_file(const char *path, struct stat *file, struct summary **out, struct error *err)
{
	struct text text = { 0 };

	if (stat(path, file) < 0)
		return error_set(err, -errno, "it cannot be read");
	if (file->st_size > SUMMARY_MAX_SIZE)
		return error_say(err, -EFBIG, "it is too large to be a report: over %d MiB",
				 SUMMARY_MAX_SIZE >> 20);
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0 && !text.length)
		status = error_say(err, -ENODATA,
				   "it is empty, so its run was killed, could not save it or has "
				   "not ended yet");
	else if (status == 0 && text.data[0] == '#')
		status = error_say(err, -EPROTO, "it is a banner; save runs with --format json");
	else if (status == 0)
		status = summary_parse(text.data, out, err);
	text_free(&text);
	return status;
}

int saved_load(const char *path, struct summary **out, struct error *err)
{
	struct stat file;

	return load_file(path, &file, out, err);
}

char *saved_marker_path(const char *path)
{
	const char *name = basename(path);

	return xasprintf("%.*s.%s.rerun", (int)(name - path), path, name);
}

/* With an id, reports of other jobs are passed over: 7.n1.json may be of job 7 or of job 7.n1. */
static void read_file(struct saved *saved, const char *path, const char *id)
{
	char *marker = saved_marker_path(path);
	struct summary *summary = NULL;
	struct stat file;
	struct error err;
	int status = load_file(path, &file, &summary, &err);

	if (status == 0 && access(marker, F_OK) == 0)
		status = error_say(&err, -ESTALE,
				   "a later run was killed, could not replace it or has not ended "
				   "yet; to read it anyway, remove %s",
				   marker);
	if (status < 0) {
		note_left_out(&saved->damage, path, err.text);
	} else if (!id || strcmp(id, summary->record->id) == 0) {
		saved_add(saved, summary, path);
		unload(&saved->parts[saved->n - 1], &file);
		summary = NULL;
	}
	summary_free(summary);
	free(marker);
}

static bool is_wanted(const char *name, const char *id)
{
	const char *suffix = strrchr(name, '.'), *rest = id ? string_after(name, id) : ".";

	return *name != '.' && suffix && strcasecmp(suffix, SUFFIX) == 0 && rest && *rest == '.';
}

/* Returns the number of files tried. */
static size_t read_folder(struct saved *saved, const char *folder, const char *id)
{
	char **names = NULL;
	int n = host_list(host_linux(), folder, &names);
	size_t tried = 0;
	struct stat file;

	if (n < 0) {
		note_left_out(&saved->damage, folder, strerror(-n));
		return 1;
	}
	for (int i = 0; i < n; i++) {
		if (!is_wanted(names[i], id))
			continue;
		char *path = xasprintf("%s%s%s", folder,
				       folder[strlen(folder) - 1] == '/' ? "" : "/", names[i]);

		bool exists = stat(path, &file) == 0;
		/* As in "report DIR >DIR/all.json". */
		bool is_own_output = exists && file_is_open_as(&file, STDOUT_FILENO);

		if (exists && !S_ISREG(file.st_mode)) /* reading a FIFO would wait for ever */
			note_left_out(&saved->damage, path, "it is not a plain file");
		else if (!is_own_output)
			read_file(saved, path, id);
		tried += !is_own_output;
		free(path);
	}
	strings_free(names, (size_t)n);
	return tried;
}

void saved_read(struct saved *saved, const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISDIR(file.st_mode))
		read_file(saved, path, NULL);
	else if (!read_folder(saved, path, NULL))
		note_left_out(&saved->damage, path, "it holds no file *" SUFFIX);
}

void saved_read_job(struct saved *saved, const char *folder, const char *id)
{
	read_folder(saved, folder, id);
}

/* The parts of one job or launch, in the order of their starts. */
struct part_group {
	struct saved_part **parts;
	size_t n;
	struct strset ranks;
};

struct part_selection {
	struct saved *saved;
	struct saved_part *parts; /* in the order of reading */
	struct saved_part **sorted;
	size_t n;
	struct part_group *groups;
	size_t n_groups;
};

static void leave_out(struct strset *notes, struct saved_part *part, const char *cause)
{
	part->left_out = true;
	note_left_out(notes, part->origin, cause);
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
		(summary->record->kind == JOB_RUN ? summary->mpi && summary->record->tasks == 1
						  : summary->record->tasks > 1));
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

/* An unlisted merge is taken to hold the other reports that lie within its time and hosts. */
static void infer_keys(const struct part_selection *selection, struct summary *whole)
{
	struct strset keys = { 0 };
	size_t tasks = 0;

	for (size_t i = 0; i < selection->n; i++) {
		const struct summary *part = selection->parts[i].summary;

		if (is_unlisted_merge(part) || part->record->tasks > whole->record->tasks ||
		    !encloses(whole, part))
			continue;
		tasks += part->record->tasks * (part->keys.n - count_among(&part->keys, &keys)) /
			 part->keys.n;
		strset_add_all(&keys, &part->keys);
	}
	if (tasks < whole->record->tasks)
		strset_printf(&keys, "%s and others", whole->keys.list[0]);
	strset_free(&whole->keys);
	whole->keys = keys;
	if (strcmp(whole->record->id, MERGED_ID) == 0 && !whole->mpi)
		whole->record->runs = whole->record->tasks;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Of two reports of one task, the one that was taken later has more. */
static int by_fullest(const void *left, const void *right)
{
	const struct saved_part *a = *(struct saved_part *const *)left,
				*b = *(struct saved_part *const *)right;
	const struct job_record *first = a->summary->record, *second = b->summary->record;

	return COMPARE(b->summary->keys.n, a->summary->keys.n) ?:
	       COMPARE(!first->stop_ns, !second->stop_ns) ?:
	       COMPARE(second->wallclock, first->wallclock) ?: COMPARE(a, b);
}

static int by_start(const void *left, const void *right)
{
	const struct saved_part *a = *(struct saved_part *const *)left,
				*b = *(struct saved_part *const *)right;

	return COMPARE(a->summary->record->start_ns, b->summary->record->start_ns) ?: COMPARE(a, b);
}

/* The tasks' own reports are preferred, since those still tell which tasks shared a host. */
static void leave_out_repeats(struct part_selection *selection)
{
	struct strset singles = { 0 }, counted = { 0 };
	struct saved_part **end = selection->sorted + selection->n;

	qsort(selection->sorted, selection->n, sizeof(struct saved_part *), by_fullest);
	for (struct saved_part **part = selection->sorted; part < end; part++)
		if ((*part)->summary->keys.n == 1)
			strset_add_all(&singles, &(*part)->summary->keys);
	for (struct saved_part **part = selection->sorted; part < end; part++) {
		const struct strset *keys = &(*part)->summary->keys;

		(*part)->left_out = count_among(keys, &counted) ||
				    (keys->n > 1 && count_among(keys, &singles) == keys->n);
		if (!(*part)->left_out)
			strset_add_all(&counted, keys);
	}
	for (struct saved_part **part = selection->sorted; part < end; part++) {
		const struct strset *keys = &(*part)->summary->keys;

		if ((*part)->left_out && count_among(keys, &counted) < keys->n)
			leave_out(&selection->saved->damage, *part,
				  "another merged report has some of its tasks, but not all");
		else if ((*part)->left_out && keys->n > 1)
			leave_out(&selection->saved->left_out, *part,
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
	return summary->record->kind != JOB_RUN && summary->record->runs == 1 &&
	       !is_of_launch(summary);
}

static struct summary *latest_of(const struct part_group *group)
{
	return group->parts[group->n - 1]->summary;
}

/* Hydra gives a launch no name, so there only the size and the time can tell. */
static bool belongs(const struct part_group *group, const struct summary *part,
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

static void add_to_group(struct part_selection *selection, struct saved_part *part)
{
	const struct summary *summary = part->summary;
	size_t index = is_of_job(summary) || is_of_launch(summary) ? selection->n_groups : 0;
	struct strset ranks = { 0 };

	for (size_t i = 0; is_of_launch(summary) && i < summary->keys.n; i++)
		strset_printf(&ranks, "%d", summary_rank_of_key(summary->keys.list[i]));
	while (index && !belongs(&selection->groups[index - 1], summary, &ranks))
		index--;
	struct part_group *group = index ? &selection->groups[index - 1]
					 : ARRAY_PUSH(selection->groups, selection->n_groups);

	*ARRAY_PUSH(group->parts, group->n) = part;
	strset_add_all(&group->ranks, &ranks);
	strset_free(&ranks);
}

/* Two hosts may serve a job at different times. The host with the batch script overlaps both. */
static bool is_of_latest_job(const struct part_group *group, const struct summary *part)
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
static bool is_remnant(const struct part_selection *selection, const struct part_group *group)
{
	if (group->ranks.n >= (size_t)latest_of(group)->rank.size)
		return false;
	for (const struct part_group *later = group + 1;
	     later < selection->groups + selection->n_groups; later++)
		if (is_of_launch(latest_of(later)) &&
		    share_folder(later->parts[0]->origin, group->parts[0]->origin))
			return true;
	return false;
}

/* Folders are used again, and so are the ids of jobs. */
static void leave_out_stale(struct part_selection *selection, const struct part_group *group)
{
	struct strset *notes = &selection->saved->left_out;
	bool remnant = is_remnant(selection, group);

	ARRAY_FOR_EACH(part, group->parts, group->n)
		if (remnant)
			leave_out(notes, *part, "it is a rank of an earlier launch");
		else if (is_of_job((*part)->summary) && !is_of_latest_job(group, (*part)->summary))
			leave_out(notes, *part, "it is of an earlier job with the same id");
}

/* Fills chosen, and returns their number. */
static size_t choose(struct saved_part *const *parts, size_t n, struct summary **chosen)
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
	whole->record->runs += parts[0]->record->runs;
	if (is_of_launch(parts[0])) {
		summary_note_absent_ranks(whole, parts, n, "no usable report was found");
		whole->rank = parts[0]->rank;
	} else if (is_of_job(parts[0])) {
		summary_note_absent_hosts(whole, parts, n);
	}
}

static int add_from_file(struct profile_sum *sum, const struct saved_part *part, struct error *err)
{
	struct summary *summary = NULL;
	struct stat now;
	int status = saved_load(part->origin, &summary, err);

	if (stat(part->origin, &now) < 0 || file_has_changed(&part->file, &now))
		status = error_say(err, -ESTALE,
				   "it changed while the reports were being merged; try again");
	if (status == 0)
		profile_sum_add(sum, summary);
	else
		error_prefix(err, "%s", part->origin);
	summary_free(summary);
	return status;
}

/*
 * Which parts are left out is known only after all have been read, and a profile cannot be taken
 * out of a sum. So if the sum has too much, it is made again from the parts that count.
 */
static int correct_profiles(struct saved *saved, struct error *err)
{
	const struct saved_part *end = saved->parts + saved->n;
	bool too_much = false;
	int status = 0;

	for (const struct saved_part *part = saved->parts; part < end; part++)
		too_much |= part->left_out && has_profile_or_mkl(part);
	if (!too_much)
		return 0;
	profile_sum_free(&saved->profiles);
	for (const struct saved_part *part = saved->parts; part < end && status == 0; part++) {
		if (part->left_out)
			continue;
		if (part->unloaded)
			status = add_from_file(&saved->profiles, part, err);
		else
			profile_sum_add(&saved->profiles, part->summary);
	}
	return status;
}

static struct summary *merge_chosen(struct part_selection *selection)
{
	struct summary **chosen = xcalloc(selection->n, sizeof(struct summary *));

	for (size_t i = 0; i < selection->n; i++)
		selection->sorted[i] = &selection->parts[i];
	struct summary *whole =
		summary_merge(chosen, choose(selection->sorted, selection->n, chosen));

	profile_sum_finish(&selection->saved->profiles, whole);
	whole->record->incomplete |= selection->saved->damage.n > 0;
	strset_add_all(&whole->record->notes, &selection->saved->damage);

	size_t n_notes = whole->record->notes.n;
	bool damaged = whole->record->incomplete;

	whole->record->runs = 0;
	for (size_t i = 0; i < selection->n_groups; i++) {
		size_t n = choose(selection->groups[i].parts, selection->groups[i].n, chosen);

		if (n)
			account_for(whole, chosen, n);
	}
	while (!damaged && whole->record->runs == 1 && n_notes < whole->record->notes.n)
		strset_add(&whole->absences, whole->record->notes.list[n_notes++]);
	strset_add_all(&whole->record->notes, &selection->saved->left_out);
	free(chosen);
	return whole;
}

/* What holds for one job or launch may not hold for the whole. */
static void finish_header(struct summary *whole)
{
	struct job_record *record = whole->record;

	if (whole->keys.n > 1)
		whole->rank.number = -1;
	/* A rank without a report may well have been killed. A scheduler speaks for all hosts. */
	if (whole->record->incomplete && record->kind == JOB_RUN)
		record->outcome = MAX(record->outcome, OUTCOME_UNKNOWN);
	if (whole->record->runs == 1) {
		strset_free(&whole->commands);
		return;
	}
	whole->rank = NO_RANK;
	string_replace(&record->allocated_hosts, NULL);
	if (whole->commands.n > 1)
		string_replace(&record->command, NULL);
	job_record_note(whole->record,
			"these are separate runs or jobs, whose figures are added up; "
			"<avg>, min and max say nothing about balance");
}

static int select_and_merge(struct saved *saved, struct summary **out, struct error *err)
{
	struct part_selection selection = { .saved = saved,
					    .parts = saved->parts,
					    .sorted =
						    xcalloc(saved->n, sizeof(struct saved_part *)),
					    .n = saved->n };

	for (size_t i = 0; i < saved->n; i++)
		selection.sorted[i] = &saved->parts[i];
	for (size_t i = 0; i < saved->n; i++)
		if (is_unlisted_merge(saved->parts[i].summary))
			infer_keys(&selection, saved->parts[i].summary);
	leave_out_repeats(&selection);
	qsort(selection.sorted, selection.n, sizeof(struct saved_part *), by_start);
	for (size_t i = 0; i < selection.n; i++)
		if (!selection.sorted[i]->left_out)
			add_to_group(&selection, selection.sorted[i]);
	for (size_t i = 0; i < selection.n_groups; i++)
		leave_out_stale(&selection, &selection.groups[i]);

	int status = correct_profiles(saved, err);

	if (status == 0) {
		*out = merge_chosen(&selection);
		finish_header(*out);
	}
	for (size_t i = 0; i < selection.n_groups; i++) {
		free(selection.groups[i].parts);
		strset_free(&selection.groups[i].ranks);
	}
	free(selection.groups);
	free(selection.sorted);
	return status;
}

int saved_merge(struct saved *saved, struct summary **out, struct error *err)
{
	if (!saved->n)
		return error_say(err, -ENOENT, "there is no report to show%s%s",
				 saved->damage.n ? "; " : "",
				 saved->damage.n ? saved->damage.list[0] : "");
	return select_and_merge(saved, out, err);
}

void saved_free(struct saved *saved)
{
	for (size_t i = 0; i < saved->n; i++) {
		summary_free(saved->parts[i].summary);
		free(saved->parts[i].origin);
	}
	free(saved->parts);
	profile_sum_free(&saved->profiles);
	strset_free(&saved->damage);
	strset_free(&saved->left_out);
	*saved = (struct saved){ 0 };
}
