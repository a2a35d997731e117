/* Opens and writes the files of "run". */
#include "client/run/outputs.h"

#include "base/paths.h"
#include "client/report/banner.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

const struct option_spec option_output = { "output", "FILE",
					   "write the report there, not to stderr", 'o' };
const struct option_spec option_output_dir = {
	"output-dir", "DIR", "save it there as JSON, in a file for each MPI rank"
};
const struct option_spec option_timeline = { "timeline", "FILE",
					     "write each interval's values there, as CSV" };

struct outputs {
	struct sink report, timeline;
	struct pictures pictures;
	enum format format;
	bool in_folder;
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

static int open_in_folder(struct outputs *outputs, const char *folder, int rank, struct error *err)
{
	struct utsname system;
	int status = paths_make_dir(folder, 0777, err);

	outputs->in_folder = true;
	uname(&system);
	char *path = rank >= 0 ? xasprintf("%s/rank-%d.json", folder, rank)
			       : xasprintf("%s/run-%d-%lld.%s.json", folder, getpid(),
					   (long long)time(NULL), system.nodename);

	if (status == 0)
		status = sink_open(&outputs->report, path, err);
	free(path);
	return status;
}

static int check_files(const struct outputs *outputs, struct error *err)
{
	const struct sink *sinks[] = { &outputs->report, &outputs->timeline,
				       &outputs->pictures.folded, &outputs->pictures.flamegraph };

	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++)
		for (size_t j = 0; j < i; j++)
			if (sinks_collide(sinks[i], sinks[j]))
				return error_mistake(err, "usage",
						     "two options name the same file, %s",
						     sinks[i]->path);
	return 0;
}

static int open_files(struct outputs *outputs, const struct args *args, int rank, struct error *err)
{
	const char *output = args_value(args, &option_output);
	const char *folder = args_value(args, &option_output_dir);
	const char *timeline = args_value(args, &option_timeline);
	int status = 0;

	if (output && timeline && strcmp(output, timeline) == 0)
		return error_mistake(err, "usage", "--output and --timeline name the same file");
	if (output)
		status = sink_open(&outputs->report, output, err);
	else if (folder)
		status = open_in_folder(outputs, folder, rank, err);
	if (status == 0 && timeline)
		status = sink_open(&outputs->timeline, timeline, err);
	if (status == 0)
		status = pictures_open(&outputs->pictures, args, err);
	return status < 0 ? status : check_files(outputs, err);
}

int outputs_open(const struct args *args, const struct rank *rank, struct outputs **out,
		 struct error *err)
{
	struct outputs *outputs = *out = xzalloc(sizeof(*outputs));

	outputs->format = choose_format(args);
	if (args_value(args, &option_output_dir) && args_value(args, &option_output))
		return error_mistake(err, "usage", "give either --output or --output-dir");
	if (args_value(args, &option_output_dir) && outputs->format != FORMAT_JSON)
		return error_mistake(err, "usage",
				     "--output-dir saves JSON; give --format to 'hwtally report'");
	return open_files(outputs, args, rank->number, err);
}

struct sink *outputs_timeline(struct outputs *outputs)
{
	return outputs->timeline.file ? &outputs->timeline : NULL;
}

void outputs_begin(struct outputs *outputs)
{
	if (outputs->in_folder)
		sink_empty(&outputs->report);
}

void outputs_write(struct outputs *outputs, const struct summary *summary)
{
	struct text out = { 0 };

	if (summary->profile)
		pictures_write(&outputs->pictures, summary);
	banner_add(&out, summary, outputs->format);
	sink_empty(&outputs->report);
	sink_write(&outputs->report, &out);
	text_free(&out);
}

void outputs_close(struct outputs *outputs)
{
	if (!outputs)
		return;
	pictures_close(&outputs->pictures);
	sink_close(&outputs->report);
	sink_close(&outputs->timeline);
	free(outputs);
}
