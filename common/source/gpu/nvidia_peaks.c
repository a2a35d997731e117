/* The table of NVIDIA's architectures. */
#include "source/gpu/nvidia_peaks.h"

#include "base/alloc.h"

#include <fnmatch.h>

#define MAX_SMS 1024
#define MAX_BUS_BITS 65536
#define TRANSFERS_PER_CLOCK 2

/*
 * The first match counts. A new row needs a run of tests/hardware on such a GPU, since a data sheet
 * does not say what GPM takes for 100 % of a pipe.
 */
static const struct architecture {
	int major, minor;
	const char *name;		/* a shell pattern */
	unsigned int cores;		/* in each SM */
	double fp32, fp64, tensor_fp64; /* for each SM and clock */
} architectures[] = {
	/* These Hoppers are sold with slower double precision. */
	{ 9, 0, "*H800*", 128, 256 },
	{ 9, 0, "*H20", 128, 256 },
	{ 9, 0, "*H20[!0-9]*", 128, 256 },
	{ 9, 0, "?*", 128, 256, 128, 256 },
};

struct nvidia_peaks nvidia_peaks_of(const struct nvidia_model *model)
{
	struct nvidia_peaks peaks = { 0 };

	ARRAY_FOR_EACH(row, architectures, ARRAY_SIZE(architectures)) {
		unsigned int sms = model->cores / row->cores;

		if (row->major != model->major || row->minor != model->minor ||
		    fnmatch(row->name, model->name, 0) != 0)
			continue;
		if (model->cores % row->cores == 0 && sms <= MAX_SMS)
			peaks = (struct nvidia_peaks){ .fp32 = sms * row->fp32,
						       .fp64 = sms * row->fp64,
						       .tensor_fp64 = sms * row->tensor_fp64 };
		if (model->bus_bits <= MAX_BUS_BITS)
			peaks.bytes = model->bus_bits / 8.0 * TRANSFERS_PER_CLOCK;
		break;
	}
	return peaks;
}
