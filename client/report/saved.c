/* Reads saved reports, sorts out those that do not belong together, and merges the rest. */
#include "client/report/saved.h"

#include "base/host.h"
#include "base/parse.h"
#include "client/report/merge.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX ".json"
#define CLOCK_SLACK_NS MINUTE_NS /* between the hosts of a job */

void saved_add(struct saved *saved, struct summary *summary, const char *origin)
{
	size_t n = saved->n;

	*ARRAY_PUSH(saved->origins, n) = xstrdup(origin);
	*ARRAY_PUSH(saved->parts, saved->n) = summary;
}

static void complain(struct names *list, const char *origin, const char *cause)
{
	names_printf(list, "%s is left out: %s", origin, cause);
}

static int load(const char *path, struct summary **out, struct error *err)
{
	struct text text = { 0 };
	struct stat file;

	if (stat(path, &file) < 0)
		return error_set(err, -errno, "it cannot be read");
	if (file.st_size > SUMMARY_MAX_SIZE)
		return error_say(err, -EFBIG, "it is too large to be a report: over %d MiB",
				 SUMMARY_MAX_SIZE >> 20);
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0 && !text.length)
		status = error_say(err, -ENODATA,
				   "it is empty, so its run was killed or has not ended yet");
	else if (status == 0 && text.data[0] == '#')
		status = error_say(err, -EPROTO, "it is a banner; save runs with --format json");
	else if (status == 0)
		status = summary_parse(text.data, out, err);
	text_free(&text);
	return status;
}

/* With an id, reports of other jobs are passed over: 7.n1.json may be of job 7 or of job 7.n1. */
static void read_file(struct saved *saved, const char *path, const char *id)
{
	struct summary *summary = NULL;
	struct error err;

	if (load(path, &summary, &err) != 0)
		complain(&saved->damage, path, err.text);
	else if (id && strcmp(id, summary->record->id) != 0)
		summary_free(summary);
	else
		saved_add(saved, summary, path);
}

static bool is_wanted(const char *name, const char *id)
{
	const char *suffix = strrchr(name, '.'), *rest = id ? string_after(name, id) : ".";

	return *name != '.' && suffix && strcasecmp(suffix, SUFFIX) == 0 && rest && *rest == '.';
}

/* Returns the number of files that it tried. */
static size_t read_folder(struct saved *saved, const char *folder, const char *id)
{
	char **names = NULL;
	int n = host_list(host_linux(), folder, &names);
	size_t tried = 0;
	struct stat file;

	if (n < 0) {
		complain(&saved->damage, folder, strerror(-n));
		return 1;
	}
	for (int i = 0; i < n; i++) {
		if (!is_wanted(names[i], id))
			continue;
		char *path = xasprintf("%s%s%s", folder,
				       folder[strlen(folder) - 1] == '/' ? "" : "/", names[i]);

		/* Reading a FIFO would wait for ever. */
		if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
			complain(&saved->damage, path, "it is not a plain file");
		else
			read_file(saved, path, id);
		tried++;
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
		complain(&saved->damage, path, "it holds no file *" SUFFIX);
}

void saved_read_job(struct saved *saved, const char *folder, const char *id)
{
	read_folder(saved, folder, id);
}

/* What two parts have in common if one repeats the other. For free(). */
static char *identity(const struct summary *part)
{
	const struct job_record *record = part->record;

	if (part->rank.number >= 0)
		return xasprintf("rank %d", part->rank.number);
	return xasprintf("job %s %" PRId64 " %s", record->id, record->start_ns / US_NS,
			 record->host);
}

/* Two hosts may serve a job at different times. The one with its batch script sees both. */
static bool are_bridged(const struct saved *saved, const struct summary *part,
			const struct summary *latest)
{
	for (size_t i = 0; i < saved->n; i++)
		if (strcmp(saved->parts[i]->record->id, part->record->id) == 0 &&
		    summaries_overlap(saved->parts[i], part, CLOCK_SLACK_NS) &&
		    summaries_overlap(saved->parts[i], latest, CLOCK_SLACK_NS))
			return true;
	return false;
}

/* Folders are used again, and so are the ids of jobs. The latest launch or job is the one meant. */
static const char *find_misfit(const struct saved *saved, const struct summary *part,
			       const struct summary *latest)
{
	bool together = summaries_overlap(part, latest, CLOCK_SLACK_NS);

	/* Hydra gives a launch no name, so there only the size and the time can tell. */
	if (part->rank.number >= 0 && (part->rank.size != latest->rank.size ||
				       strcmp(part->rank.launch, latest->rank.launch) != 0 ||
				       (!*part->rank.launch && !together)))
		return "it is a rank of an earlier launch";
	if (part->record->kind != JOB_RUN && !together && !are_bridged(saved, part, latest))
		return "it is of an earlier job with the same id";
	return NULL;
}

/* All ranks are one kin, and so are the parts with one id. No id has a space. */
static size_t kin_of(struct names *kins, const struct summary *part)
{
	return names_add(kins, part->rank.number >= 0 ? "any rank" : part->record->id);
}

/* The part of each kin that started last, for free(). */
static const struct summary **find_latest(const struct saved *saved, struct names *kins)
{
	const struct summary **latest = xcalloc(saved->n, sizeof(struct summary *));

	for (size_t i = 0; i < saved->n; i++) {
		const struct summary *part = saved->parts[i], **slot = &latest[kin_of(kins, part)];

		if (!*slot || part->record->start_ns > (*slot)->record->start_ns)
			*slot = part;
	}
	return latest;
}

/* Fills chosen, which has room for all, and returns their number. */
static size_t choose(struct saved *saved, struct summary **chosen)
{
	struct names seen = { 0 }, kins = { 0 };
	const struct summary **latest = find_latest(saved, &kins);
	size_t n = 0;

	for (size_t i = 0; i < saved->n; i++) {
		struct summary *part = saved->parts[i];
		bool is_rank = part->rank.number >= 0;
		const char *misfit = find_misfit(saved, part, latest[kin_of(&kins, part)]);
		char *key = identity(part);

		if (misfit)
			complain(&saved->left_out, saved->origins[i], misfit);
		else if (names_add_new(&seen, key))
			chosen[n++] = part;
		else if (is_rank)
			complain(&saved->left_out, saved->origins[i], "its rank was read already");
		free(key);
	}
	names_free(&seen);
	names_free(&kins);
	free(latest);
	return n;
}

int saved_merge(struct saved *saved, struct summary **out, struct error *err)
{
	struct summary **chosen = xcalloc(saved->n + 1, sizeof(struct summary *));
	size_t n = choose(saved, chosen);

	if (!n) {
		free(chosen);
		return error_say(err, -ENOENT, "there is no report to show%s%s",
				 saved->damage.n ? "; " : "",
				 saved->damage.n ? saved->damage.list[0] : "");
	}
	struct summary *whole = summary_merge(chosen, n);

	whole->incomplete |= saved->damage.n > 0;
	names_add_all(&whole->notes, &saved->damage);
	summary_note_absent_ranks(whole, chosen, n, "there is no usable rank-N" SUFFIX);
	names_add_all(&whole->notes, &saved->left_out);
	free(chosen);
	*out = whole;
	return 0;
}

void saved_free(struct saved *saved)
{
	for (size_t i = 0; i < saved->n; i++)
		summary_free(saved->parts[i]);
	free(saved->parts);
	strings_free(saved->origins, saved->n);
	names_free(&saved->damage);
	names_free(&saved->left_out);
	*saved = (struct saved){ 0 };
}
