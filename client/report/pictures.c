/* Writes a report's profile to the files for folded stacks and for a flame graph. */
#include "client/report/pictures.h"

#include "client/profile/flame.h"

const struct option_spec option_folded = { "folded", "FILE",
					   "write the profile's stacks there, folded" };
const struct option_spec option_flamegraph = { "flamegraph", "FILE",
					       "write the profile there as a flame graph (SVG)" };

bool pictures_wanted(const struct args *args)
{
	return args_value(args, &option_folded) || args_value(args, &option_flamegraph);
}

int pictures_open(struct pictures *pictures, const struct args *args, struct error *err)
{
	const char *folded = args_value(args, &option_folded);
	const char *flamegraph = args_value(args, &option_flamegraph);
	int status = folded ? sink_open(&pictures->folded, folded, err) : 0;

	if (status == 0 && flamegraph)
		status = sink_open(&pictures->flamegraph, flamegraph, err);
	if (status == 0 && sinks_collide(&pictures->folded, &pictures->flamegraph))
		return error_mistake(err, "usage", "--folded and --flamegraph name the same file");
	return status;
}

void pictures_write(struct pictures *pictures, const struct summary *summary)
{
	const struct job_record *record = summary->record;
	struct text out = { 0 };

	if (pictures->folded.file) {
		flame_add_folded(&out, summary->profile);
		sink_empty(&pictures->folded);
		sink_write(&pictures->folded, &out);
		text_clear(&out);
	}
	if (pictures->flamegraph.file) {
		flame_add_svg(&out, summary->profile,
			      record->command ? record->command : record->id);
		sink_empty(&pictures->flamegraph);
		sink_write(&pictures->flamegraph, &out);
	}
	text_free(&out);
}

void pictures_close(struct pictures *pictures)
{
	sink_close(&pictures->folded);
	sink_close(&pictures->flamegraph);
}

int pictures_save(const struct args *args, const struct summary *summary, struct error *err)
{
	struct pictures pictures = { 0 };

	if (!pictures_wanted(args))
		return 0;
	if (!summary->profile)
		return error_say(
			err, -ENODATA,
			"this report has no profile; save one with 'hwtally run --profile'");
	int status = pictures_open(&pictures, args, err);

	if (status == 0)
		pictures_write(&pictures, summary);
	pictures_close(&pictures);
	if (status == 0 && (pictures.folded.cause || pictures.flamegraph.cause))
		return error_say(err, -EIO, "the profile was not saved");
	return status;
}
