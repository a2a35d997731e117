/* Writes a report's profile to the files for folded stacks and for a flame graph. */
#include "client/report/flamegraph_files.h"

#include "base/command.h"
#include "base/log.h"
#include "client/profile/flame.h"

#define MAX_TITLE_LENGTH 110

const struct option_spec option_folded = { .name = "folded",
					   .argument = "FILE",
					   .help = "write the profile's stacks there, folded" };
const struct option_spec option_flamegraph = {
	.name = "flamegraph",
	.argument = "FILE",
	.help = "write the profile there as a flame graph (SVG)"
};

bool flamegraph_files_wanted(const struct args *args)
{
	return args_value(args, &option_folded) || args_value(args, &option_flamegraph);
}

static int open_both(struct flamegraph_files *files, const struct args *args, struct error *err)
{
	const char *folded = args_value(args, &option_folded);
	const char *flamegraph = args_value(args, &option_flamegraph);
	int status =
		folded ? output_file_open(&files->folded, folded, OUTPUT_PROFILE, args, err) : 0;

	if (status == 0 && flamegraph)
		status =
			output_file_open(&files->flamegraph, flamegraph, OUTPUT_PROFILE, args, err);
	if (status == 0 && output_files_collide(&files->folded, &files->flamegraph))
		return error_mistake(err, "usage", "--folded and --flamegraph name the same file");
	return status;
}

/* Frees the text. */
static bool save(struct output_file *file, struct text *text)
{
	struct error err;
	bool saved = output_file_save(file, text, &err) == 0;

	if (!saved)
		log_error("%s", err.text);
	text_free(text);
	return saved;
}

bool flamegraph_files_write(struct flamegraph_files *files, const struct summary *summary)
{
	const struct job_record *record = summary->record;
	struct text out = { 0 };
	bool saved = true;

	if (files->folded.path) {
		flame_add_folded(&out, summary->profile);
		saved &= save(&files->folded, &out);
	}
	if (files->flamegraph.path) {
		char *title = command_cut(record->command ?: record->id, MAX_TITLE_LENGTH);

		flame_add_svg(&out, summary->profile, title);
		saved &= save(&files->flamegraph, &out);
		free(title);
	}
	return saved;
}

void flamegraph_files_close(struct flamegraph_files *files)
{
	output_file_close(&files->folded);
	output_file_close(&files->flamegraph);
}

int flamegraph_files_save(const struct args *args, const struct summary *summary, struct error *err)
{
	struct flamegraph_files files = { 0 };

	if (!flamegraph_files_wanted(args))
		return 0;
	if (!summary->profile)
		return error_say(
			err, -ENODATA,
			"this report has no profile; save one with 'hwtally run --profile'");
	int status = open_both(&files, args, err);

	if (status == 0 && !flamegraph_files_write(&files, summary))
		status = error_say(err, -EIO, "the profile was not saved");
	flamegraph_files_close(&files);
	return status;
}
