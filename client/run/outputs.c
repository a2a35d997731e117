/* Opens and writes the files of "run". */
#include "client/run/outputs.h"

#include "base/log.h"
#include "base/paths.h"
#include "client/report/banner.h"
#include "client/report/saved.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

const struct option_spec option_output = { .name = "output",
					   .argument = "FILE",
					   .help = "write the report there, not to stderr",
					   .letter = 'o' };
const struct option_spec option_output_dir = {
	.name = "output-dir",
	.argument = "DIR",
	.help = "save it there as JSON, in a file for each MPI rank"
};
const struct option_spec option_timeline = { .name = "timeline",
					     .argument = "FILE",
					     .help = "write each interval's values there, as CSV" };

struct outputs {
	const struct args *args;
	struct rank rank;
	struct output_file report, timeline;
	struct flamegraph_files flamegraphs;
	enum format format;
	bool started;
	char *marker; /* see saved_marker_path(); NULL unless the report is for merging */
};

static enum format choose_format(const struct args *args)
{
	const char *path = args_value(args, &option_output);
	const char *suffix = path && strrchr(path, '.') ? strrchr(path, '.') : "";

	if (args_value(args, &option_format))
		return args->format;
	if (args_value(args, &option_output_dir) || strcasecmp(suffix, ".json") == 0)
		return FORMAT_JSON;
	return strcasecmp(suffix, ".csv") == 0 ? FORMAT_CSV : FORMAT_TABLE;
}

static const char *scheduler_job(void)
{
	static const char *const variables[] = { "SLURM_JOB_ID", "PBS_JOBID" };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *id = getenv(variables[i]);

		if (id && job_id_is_valid(id))
			return id;
	}
	return "none";
}

/* Fills in %r, %h, %j and %%. Any other % stands for itself. Returns whether there was a %r. */
static bool expand(struct text *path, const char *pattern, const struct rank *rank)
{
	struct utsname system;
	bool has_rank = false;

	uname(&system);
	text_clear(path);
	for (const char *c = pattern; *c; c++) {
		if (*c != '%' || !c[1] || !strchr("rhj%", c[1])) {
			text_add_bytes(path, c, 1);
		} else if (*++c == 'r') {
			text_printf(path, "%d", rank->number < 0 ? 0 : rank->number);
			has_rank = true;
		} else {
			text_add(path, *c == 'h'   ? system.nodename
				       : *c == 'j' ? scheduler_job()
						   : "%");
		}
	}
	return has_rank;
}

char *outputs_path_with_rank(const char *path, int rank)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	const char *suffix = dot && dot != name ? dot : name + strlen(name);

	return xasprintf("%.*s.%d%s", (int)(suffix - path), path, rank, suffix);
}

static int open_option(struct outputs *outputs, const struct option_spec *option,
		       struct output_file *file, enum output_kind kind, struct error *err)
{
	const char *pattern = args_value(outputs->args, option);
	struct text expanded = { 0 };

	if (!pattern)
		return 0;
	bool has_rank = expand(&expanded, pattern, &outputs->rank);
	char *path = text_take(&expanded);

	if (!has_rank && outputs->rank.size > 1 && *basename(path) && !output_file_is_stream(path))
		string_replace(&path, outputs_path_with_rank(path, outputs->rank.number));
	int status = output_file_open(file, path, kind, outputs->args, err);

	free(path);
	return status;
}

static int open_in_folder(struct outputs *outputs, const char *pattern, struct error *err)
{
	struct text path = { 0 };
	struct utsname system;

	expand(&path, pattern, &outputs->rank);
	int status = paths_make_dir(path.data, 0777, err);

	uname(&system);
	if (outputs->rank.number >= 0)
		text_printf(&path, "/rank-%d.json", outputs->rank.number);
	else
		text_printf(&path, "/run-%d-%lld.%s.json", getpid(), (long long)time(NULL),
			    system.nodename);
	if (status == 0)
		status = output_file_open(&outputs->report, path.data, OUTPUT_REPORT, outputs->args,
					  err);
	text_free(&path);
	return status;
}

static int check_files(const struct outputs *outputs, struct error *err)
{
	const struct output_file *files[] = { &outputs->report, &outputs->timeline,
					      &outputs->flamegraphs.folded,
					      &outputs->flamegraphs.flamegraph };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		for (size_t j = 0; j < i; j++)
			if (output_files_collide(files[i], files[j]))
				return error_mistake(err, "usage",
						     "two options name the same file, %s",
						     files[i]->path);
	return 0;
}

static int open_files(struct outputs *outputs, struct error *err)
{
	const char *folder = args_value(outputs->args, &option_output_dir);
	struct output_file *report = &outputs->report;
	struct flamegraph_files *flamegraphs = &outputs->flamegraphs;
	int status = folder ? open_in_folder(outputs, folder, err)
			    : open_option(outputs, &option_output, report, OUTPUT_REPORT, err);

	if (status == 0)
		status = open_option(outputs, &option_folded, &flamegraphs->folded, OUTPUT_PROFILE,
				     err);
	if (status == 0)
		status = open_option(outputs, &option_flamegraph, &flamegraphs->flamegraph,
				     OUTPUT_PROFILE, err);
	if (status == 0)
		status = open_option(outputs, &option_timeline, &outputs->timeline, OUTPUT_TIMELINE,
				     err);
	if (report->path && !report->stream && outputs->format == FORMAT_JSON &&
	    (folder || outputs->rank.size > 1))
		outputs->marker = saved_marker_path(report->path);
	return status < 0 ? status : check_files(outputs, err);
}

int outputs_open(const struct args *args, const struct rank *rank, struct outputs **out,
		 struct error *err)
{
	struct outputs *outputs = *out = xzalloc(sizeof(*outputs));

	*outputs = (struct outputs){ .args = args, .rank = *rank, .format = choose_format(args) };
	if (args_value(args, &option_output_dir) && args_value(args, &option_output))
		return error_mistake(err, "usage", "give either --output or --output-dir");
	if (args_value(args, &option_output_dir) && outputs->format != FORMAT_JSON)
		return error_mistake(err, "usage",
				     "--output-dir saves JSON; give --format to 'hwtally report'");
	return open_files(outputs, err);
}

struct output_file *outputs_timeline(struct outputs *outputs)
{
	return outputs->timeline.path ? &outputs->timeline : NULL;
}

static bool create_empty(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	return fd >= 0 && close(fd) == 0;
}

/* If this run is killed, "report" finds an empty file, or a marker beside the earlier report. */
void outputs_begin(struct outputs *outputs)
{
	if (outputs->marker && !create_empty(outputs->report.path))
		create_empty(outputs->marker);
}

void outputs_note_start(struct outputs *outputs)
{
	outputs->started = true;
	outputs->timeline.started = true;
}

static bool would_replace(const struct outputs *outputs)
{
	return outputs->report.before.st_size > 0 && !outputs->report.stream && !outputs->marker;
}

static bool save_report(struct outputs *outputs, const struct text *text)
{
	struct error err;

	if (output_file_save(&outputs->report, text, &err) < 0) {
		log_error("%s; the report follows", err.text);
		return false;
	}
	if (outputs->marker)
		unlink(outputs->marker);
	return true;
}

void outputs_write(struct outputs *outputs, const struct summary *summary)
{
	struct text out = { 0 };

	if (!outputs->started && would_replace(outputs))
		return;
	banner_add(&out, summary, outputs->format);
	if (!outputs->report.path || !save_report(outputs, &out))
		output_send(STDERR_FILENO, &out);
	text_free(&out);
	if (summary->profile && outputs->started)
		flamegraph_files_write(&outputs->flamegraphs, summary);
}

void outputs_close(struct outputs *outputs)
{
	if (!outputs)
		return;
	flamegraph_files_close(&outputs->flamegraphs);
	output_file_close(&outputs->report);
	output_file_close(&outputs->timeline);
	free(outputs->marker);
	free(outputs);
}
