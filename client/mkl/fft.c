/* Reads an FFT's descriptor: four letters, lengths joined by "x", and a batch after "*". */
#include "client/mkl/fft.h"

#include "base/text.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static const struct letter {
	const char *name, *letters, *words[2];
} letters[] = {
	{ "precision", "sd", { "single", "double" } },
	{ "domain", "cr", { "complex", "real" } },
	{ "direction", "fb", { "forward", "backward" } },
	{ "placement", "io", { "in-place", "out-of-place" } },
};

struct fft {
	const char *descriptor, *lengths, *end_of_lengths;
	const char *distances; /* in a batch, after a colon; or else the closing bracket */
	double points, batch;
};

/* Gives what follows a size, or NULL. */
static const char *read_size(const char *at, double *size)
{
	size_t digits = strspn(at, "0123456789");

	*size = 0;
	for (size_t i = 0; i < digits; i++)
		*size = *size * 10 + (at[i] - '0');
	return *size >= 1 && *size < 1e15 ? at + digits : NULL;
}

static const char *skip_strides(const char *at)
{
	return at + strspn(at, ":-0123456789");
}

static bool read_descriptor(const char *key, struct fft *fft)
{
	const char *at = strchr(key, '(') + 1;
	double length;

	*fft = (struct fft){ at, .points = 1, .batch = 1 };
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++, at++)
		if (*at != letters[i].letters[0] && *at != letters[i].letters[1])
			return false;
	fft->lengths = at--;
	do {
		if (!(at = read_size(at + 1, &length)))
			return false;
		fft->points *= length;
		at = skip_strides(at);
	} while (*at == 'x');
	fft->end_of_lengths = at;
	if (*at == '*' && !(at = read_size(at + 1, &fft->batch)))
		return false;
	fft->distances = at;
	return strcmp(skip_strides(at), ")") == 0 && fft->points < 1e30;
}

/* The convention of FFT benchmarks, whatever the algorithm really takes. */
struct mkl_work mkl_fft_work(const char *key)
{
	struct fft fft;

	if (!read_descriptor(key, &fft))
		return (struct mkl_work){ MKL_UNCOUNTED };

	double flops = round((fft.descriptor[1] == 'c' ? 5 : 2.5) * fft.points * log2(fft.points) *
			     fft.batch);

	return (struct mkl_work){ MKL_COUNTED, flops, .ns = 1000 + flops };
}

json_t *mkl_fft_arguments(const char *key)
{
	json_t *object = json_object();
	struct fft fft;

	if (!read_descriptor(key, &fft)) {
		json_object_set_new(object, "descriptor",
				    json_stringn(fft.descriptor, strlen(fft.descriptor) - 1));
		return object;
	}
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++)
		json_object_set_new(
			object, letters[i].name,
			json_string(letters[i].words[fft.descriptor[i] != letters[i].letters[0]]));
	json_object_set_new(object, "lengths",
			    json_stringn(fft.lengths, (size_t)(fft.end_of_lengths - fft.lengths)));
	if (*fft.end_of_lengths == '*')
		json_object_set_new(object, "batch", json_integer((json_int_t)fft.batch));
	if (*fft.distances == ':')
		json_object_set_new(object, "distances",
				    json_stringn(fft.distances + 1, strlen(fft.distances) - 2));
	return object;
}
