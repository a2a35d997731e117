/* Fits a call's arguments to its routine's parameters, or reads them from an FFT's descriptor. */
#include "client/mkl/signature.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/mkl/log_record.h"
#include "client/mkl/routines.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MOST_ARGUMENTS 64
#define NAME_SIZE 32

/* What an argument means for the work. */
enum mkl_role {
	OTHER,
	M,
	N,
	K,
	NRHS,
	BATCH,
	GROUPS,
	INFO,
	WORKSPACE,
	INCREMENT,
	LEADING,
	SIDE, /* letters from here on */
	TRANS,
	TRANS_B,
	UPLO,
	DIAG,
	N_ROLES
};

static const struct {
	const char *names, *letters;
} roles[N_ROLES] = {
	[M] = { " m " },
	[N] = { " n " },
	[K] = { " k " },
	[NRHS] = { " nrhs " },
	[BATCH] = { " batch_size group_size " },
	[GROUPS] = { " group_count " },
	[INFO] = { " info " },
	[WORKSPACE] = { " lwork lrwork liwork " },
	[INCREMENT] = { " incx incy " },
	[SIDE] = { " side ", "LR" },
	[TRANS] = { " trans transa ", "NTC" },
	[TRANS_B] = { " transb ", "NTC" },
	[UPLO] = { " uplo ", "UL" },
	[DIAG] = { " diag ", "NU" },
};

struct mkl_parameter {
	char name[16];
	enum mkl_role role;
	enum mkl_role least[2]; /* a leading dimension's least size: plain, and transposed */
};

struct mkl_signature {
	const struct mkl_routine *routine;
	bool is_complex, has_matrix, is_lapack;
	size_t n;
	struct mkl_parameter parameters[];
};

struct mkl_argument {
	const char *text;
	size_t length;
};

struct mkl_arguments {
	struct mkl_argument list[MOST_ARGUMENTS];
	size_t n, n_unnamed; /* ScaLAPACK's "nb={64,64}" and the like come last */
	size_t n_leading;    /* the SYCL interface puts a queue and a layout first */
};

static const struct fft_letter {
	const char *name, *letters, *words[2];
} letters[] = {
	{ "precision", "sd", { "single", "double" } },
	{ "domain", "cr", { "complex", "real" } },
	{ "direction", "fb", { "forward", "backward" } },
	{ "placement", "io", { "in-place", "out-of-place" } },
};

/* The descriptor in "cFFT(dcfo64:40:40x32:1:1*4:4096:4096)": four letters, lengths, and a batch. */
struct fft_descriptor {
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

static bool read_descriptor(const char *key, struct fft_descriptor *fft)
{
	const char *at = strchr(key, '(') + 1;
	double length;

	*fft = (struct fft_descriptor){ .descriptor = at, .points = 1, .batch = 1 };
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
static struct mkl_work fft_work(const char *key)
{
	struct fft_descriptor fft;

	if (!read_descriptor(key, &fft))
		return (struct mkl_work){ .outcome = MKL_UNCOUNTED };

	double flops = round((fft.descriptor[1] == 'c' ? 5 : 2.5) * fft.points * log2(fft.points) *
			     fft.batch);

	return (struct mkl_work){ .outcome = MKL_COUNTED, .flops = flops, .ns = 1000 + flops };
}

static json_t *fft_arguments(const char *key)
{
	json_t *object = json_object();
	struct fft_descriptor fft;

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

/* "dgemm" for "cDGEMM(...)" and for "goneapi::mkl::blas::dgemm(...)". */
static void plain_name(const char *key, char *name)
{
	const char *end = strchrnul(key, '('), *colon = memrchr(key, ':', (size_t)(end - key));
	const char *first = (colon ? colon : key) + 1;

	snprintf(name, NAME_SIZE, "%.*s", (int)(end - first), first);
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);

	size_t length = strlen(name);

	if (length > 3 && strcmp(name + length - 3, "_64") == 0)
		name[length - 3] = '\0';
}

static enum mkl_role role_of(const char *name, size_t length)
{
	char word[NAME_SIZE];

	snprintf(word, sizeof(word), " %.*s ", (int)length, name);
	for (enum mkl_role role = 0; role < N_ROLES; role++)
		if (roles[role].names && strstr(roles[role].names, word))
			return role;
	return OTHER;
}

static void add_parameter(struct mkl_signature *signature, const char *word)
{
	struct mkl_parameter *parameter = &signature->parameters[signature->n++];
	size_t length = strcspn(word, " >");

	snprintf(parameter->name, sizeof(parameter->name), "%.*s", (int)length, word);
	parameter->role = role_of(word, length);
	if (word[length] == '>') {
		parameter->role = LEADING;
		parameter->least[0] = role_of(word + length + 1, 1);
		parameter->least[1] = role_of(word + length + (word[length + 2] == '/' ? 3 : 1), 1);
	}
	signature->has_matrix |= parameter->role == LEADING || parameter->role == UPLO;
	signature->is_lapack |= parameter->role == INFO;
}

struct mkl_signature *mkl_signature_new(const char *key)
{
	char name[NAME_SIZE];
	bool is_complex;

	plain_name(key, name);
	const struct mkl_routine *routine = mkl_routine_find(name, &is_complex);

	if (!routine)
		return NULL;
	struct mkl_signature *signature =
		xzalloc(sizeof(*signature) +
			(strlen(routine->arguments) / 2 + 1) * sizeof(struct mkl_parameter));

	signature->routine = routine;
	signature->is_complex = is_complex;
	for (const char *word = routine->arguments; *word; word += *word == ' ') {
		if (*word != (is_complex ? '-' : '+'))
			add_parameter(signature, word + (*word == '-' || *word == '+'));
		word = strchrnul(word, ' ');
	}
	return signature;
}

static json_t *argument_names(const struct mkl_signature *signature)
{
	json_t *names = json_array();

	for (size_t i = 0; i < signature->n; i++)
		json_array_append_new(names, json_string(signature->parameters[i].name));
	return names;
}

/* Arguments past MOST_ARGUMENTS stay joined to the last one. */
static void split(const char *key, struct mkl_arguments *call)
{
	const char *open = strchr(key, '('), *first = open + 1, *end = first + strlen(first) - 1;
	bool named = false;
	int depth = 0;

	call->n = call->n_unnamed = call->n_leading = 0;
	for (const char *at = first; at <= end; at++) {
		if (at == end || (*at == ',' && !depth && call->n + 1 < MOST_ARGUMENTS)) {
			call->list[call->n++] =
				(struct mkl_argument){ first, (size_t)(at - first) };
			call->n_unnamed += !named;
			first = at + 1;
		} else if (*at > '9' || *at < '*') {
			named |= *at == '=';
			depth += (*at == '{' || *at == '(' || *at == '[') -
				 (*at == '}' || *at == ')' || *at == ']');
		}
	}
	if (call->n_unnamed > 1 && memchr(key, ':', (size_t)(open - key)))
		call->n_leading =
			1 + !!memmem(call->list[1].text, call->list[1].length, "Major", 5);
}

/* The SYCL interface may add arguments at the end. */
static bool fits(const struct mkl_arguments *call, size_t n_parameters)
{
	return call->n_leading ? call->n_unnamed >= call->n_leading + n_parameters
			       : call->n_unnamed == n_parameters;
}

/* NaN if it is no integer. */
static double integer_of(struct mkl_argument argument)
{
	bool negative = argument.length && *argument.text == '-';
	double value = 0;

	if (argument.length == negative || argument.length > 16)
		return NAN;
	for (size_t i = negative; i < argument.length; i++) {
		if (argument.text[i] < '0' || argument.text[i] > '9')
			return NAN;
		value = value * 10 + (argument.text[i] - '0');
	}
	return negative ? -value : value;
}

/* Whether MKL returns at once. "run --mkl" never sees its error message, which goes to stdout. */
static bool does_nothing(const struct mkl_signature *signature,
			 const struct mkl_parameter *parameter, double value, const double *values)
{
	enum mkl_role role = parameter->role;

	if (role == LEADING) {
		enum mkl_role choice = parameter->name[2] == 'b' && values[TRANS_B] > 0 ? TRANS_B
				       : values[SIDE] > 0				? SIDE
											: TRANS;
		bool turned = values[choice] != roles[choice].letters[0];

		return value < values[parameter->least[turned]];
	}
	if (role == INCREMENT)
		return value == 0 && signature->has_matrix;
	if (role >= SIDE)
		return signature->routine->count && !strchr(roles[role].letters, (int)value);
	return value < 0;
}

/* NaN if the routine has no count, or a size is no number. */
static double count_flops(const struct mkl_signature *signature, const double *values)
{
	/* fmax() and fmin() in a count would hide such a size. */
	if (!signature->routine->count || isnan(values[M] + values[N]))
		return NAN;

	struct mkl_operations count = signature->routine->count(
		(struct mkl_sizes){ .m = values[M] < 0 ? values[N] : values[M],
				    .n = values[N],
				    .k = values[K],
				    .nrhs = values[NRHS],
				    .right = values[SIDE] == 'R' });

	return values[BATCH] * (signature->is_complex
					? 6 * count.multiplications + 2 * count.additions
					: count.multiplications + count.additions);
}

/* Several times what small calls take on an EPYC of 2024, to allow for slower CPUs. */
static double guess_ns(const struct mkl_signature *signature, const double *values, double flops)
{
	double size = fmax(fmax(values[M], values[N]), fmax(values[K], values[NRHS]));

	if (signature->is_lapack)
		return 5000 + (flops >= 0 ? 2 * flops : 50 * size * size * size);
	if (flops >= 0)
		return 300 + flops / 2;
	return 300 + values[BATCH] * (signature->has_matrix ? size * size * size : size);
}

struct mkl_work mkl_shape_work(const char *key, const struct mkl_signature *signature)
{
	double values[N_ROLES] = { [M] = -1, [BATCH] = 1, [GROUPS] = 1 };
	bool strided = false; /* so that each element may miss the cache */
	struct mkl_arguments call;

	if (mkl_key_kind(key) == MKL_FFT)
		return fft_work(key);
	if (!signature)
		return (struct mkl_work){ .outcome = MKL_UNCOUNTED };
	split(key, &call);
	if (!fits(&call, signature->n))
		return (struct mkl_work){ .outcome = MKL_UNCOUNTED };
	for (size_t i = 0; i < signature->n && call.n_leading + i < call.n; i++) {
		const struct mkl_parameter *parameter = &signature->parameters[i];
		struct mkl_argument argument = call.list[call.n_leading + i];
		enum mkl_role role = parameter->role;

		/* SYCL may be row-major, and throws on a mistake. */
		if (role == OTHER || (role == LEADING && call.n_leading))
			continue;
		values[role] = role >= SIDE ? toupper((unsigned char)*argument.text)
					    : integer_of(argument);
		if (does_nothing(signature, parameter, values[role], values))
			return (struct mkl_work){ .outcome = MKL_NO_WORK };
		strided |= role == INCREMENT && fabs(values[role]) > 1;
	}
	/* A batch's record has the sizes of its first group only. */
	if (values[INFO] > 0 || values[GROUPS] != 1)
		return (struct mkl_work){ .outcome = MKL_UNCOUNTED };

	double flops = count_flops(signature, values);
	double ns = strided ? 0 : guess_ns(signature, values, flops);

	return flops >= 0 ? (struct mkl_work){ .outcome = MKL_COUNTED,
					       .flops = round(flops),
					       .ns = ns }
			  : (struct mkl_work){ .outcome = MKL_UNCOUNTED, .ns = ns };
}

static void put_argument(json_t *object, const char *name, size_t position,
			 struct mkl_argument argument)
{
	const char *equals = memchr(argument.text, '=', argument.length);
	char label[NAME_SIZE];

	if (equals) {
		snprintf(label, sizeof(label), "%.*s", (int)(equals - argument.text),
			 argument.text);
		argument.length -= (size_t)(equals + 1 - argument.text);
		argument.text = equals + 1;
	} else if (name) {
		snprintf(label, sizeof(label), "%s", name);
	} else {
		snprintf(label, sizeof(label), "arg%zu", position + 1);
	}

	double value = integer_of(argument);

	json_object_set_new(object, label,
			    isnan(value) ? json_stringn(argument.text, argument.length)
					 : json_integer((json_int_t)value));
}

json_t *mkl_shape_arguments(const char *key, const json_t *declared)
{
	if (mkl_key_kind(key) == MKL_FFT)
		return fft_arguments(key);

	struct mkl_signature *signature = mkl_signature_new(key);
	char routine[NAME_SIZE];
	struct mkl_arguments call;

	plain_name(key, routine);
	split(key, &call);

	json_t *object = json_object();
	json_t *names = signature ? argument_names(signature)
				  : json_incref(json_object_get(declared, routine));
	bool named = fits(&call, json_array_size(names));

	for (size_t i = 0; i < call.n; i++) {
		const char *name = NULL;

		if (i == 1 && call.n_leading == 2)
			name = "layout";
		else if (named && i >= call.n_leading)
			name = json_string_value(json_array_get(names, i - call.n_leading));
		if (call.list[i].length && *call.list[i].text != '*')
			put_argument(object, name, i, call.list[i]);
	}
	json_decref(names);
	free(signature);
	return object;
}

/* This is no C parser: the last word of each parameter in a prototype is taken as its name. */
static char *last_word(char *text)
{
	char *end = text + strlen(text);

	while (end > text && !isalnum((unsigned char)end[-1]))
		*--end = '\0';
	for (; end > text && (isalnum((unsigned char)end[-1]) || end[-1] == '_'); end--)
		end[-1] = (char)tolower((unsigned char)end[-1]);
	return end;
}

void mkl_headers_add(json_t *declared, char *declaration)
{
	char *open = strrchr(declaration, '('), *close = open ? strchr(open, ')') : NULL;

	if (!close)
		return;
	*open = *close = '\0';

	json_t *names = json_array();

	for (char *rest = open + 1, *parameter; (parameter = strsep(&rest, ","));)
		json_array_append_new(names, json_string(last_word(parameter)));
	json_object_set_new(declared, last_word(declaration), names);
}

json_t *mkl_headers_read(const char *mkl_root)
{
	static const char *const headers[] = { "blas", "lapack", "pblas", "scalapack" };
	json_t *declared = json_object();
	char *declaration = NULL;
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		char *path = xasprintf("%s/include/mkl_%s.h", mkl_root, headers[i]);
		FILE *file = fopen(path, "re");

		while (file && getdelim(&declaration, &size, ';', file) > 0)
			if (!strstr(declaration, "_64(") && !strstr(declaration, "_64_("))
				mkl_headers_add(declared, declaration);
		if (file)
			fclose(file);
		free(path);
	}
	free(declaration);
	return declared;
}
