/* Reads a call's record. Every record of a log passes through here, so it takes one pass. */
#include "client/mkl/log_record.h"

#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
	DIGIT = 1,
	HEX = 2,
	NAME = 4,  /* also of "oneapi::mkl::blas::gemm[float]" */
	PLAIN = 8, /* in an argument, with no meaning to us */
};

static const unsigned char classes[256] = {
	['0' ... '9'] = DIGIT | HEX | NAME | PLAIN,
	['a' ... 'f'] = HEX | NAME | PLAIN,
	['A' ... 'F'] = HEX | NAME | PLAIN,
	['g' ... 'z'] = NAME | PLAIN,
	['G' ... 'Z'] = NAME | PLAIN,
	['_'] = NAME | PLAIN,
	[':'] = NAME | PLAIN,
	['<'] = NAME | PLAIN,
	['>'] = NAME | PLAIN,
	['['] = NAME,
	[']'] = NAME,
	['!' ... '\''] = PLAIN,
	['*' ... '+'] = PLAIN,
	['-' ... '/'] = PLAIN,
	['='] = PLAIN,
};

static bool is(char c, unsigned class)
{
	return classes[(unsigned char)c] & class;
}

int mkl_read_number(const char **text, const char *end)
{
	const char *first = *text, *at = first;
	int number = 0;

	for (; at < end && is(*at, DIGIT); at++) {
		if (at - first == 9)
			return -1;
		number = number * 10 + (*at - '0');
	}
	*text = at;
	return at > first ? number : -1;
}

/* Half of a log is addresses, so this looks at 16 bytes at once. */
static const char *skip_hex(const char *at, const char *end)
{
	typedef unsigned char bytes __attribute__((vector_size(16)));

	if (end - at >= (ptrdiff_t)sizeof(bytes)) {
		uint64_t halves[2];
		bytes text;

		memcpy(&text, at, sizeof(text));
		text = (bytes)((text - '0' > 9) & ((text | ('a' - 'A')) - 'a' > 5));
		memcpy(halves, &text, sizeof(halves));
		if (halves[0])
			return at + __builtin_ctzll(le64toh(halves[0])) / 8;
		if (halves[1])
			return at + 8 + __builtin_ctzll(le64toh(halves[1])) / 8;
	}
	while (at < end && is(*at, HEX))
		at++;
	return at;
}

/* Gives the comma or ")" that ends an argument with brackets in it, or NULL. */
static const char *skip_brackets(const char *at, const char *end)
{
	for (int depth = 0; at < end; at++) {
		if (!depth && (*at == ',' || *at == ')'))
			return at;
		if (*at == '{' || *at == '(' || *at == '[')
			depth++;
		else if (depth && (*at == '}' || *at == ')' || *at == ']'))
			depth--;
		else if (!is(*at, PLAIN) && !(depth && (*at == ',' || *at == ' ')))
			break;
	}
	return NULL;
}

/* Adds an argument to the key. Gives the comma or ")" that ends the argument, or NULL. */
static const char *copy_argument(const char *at, const char *end, char **key)
{
	const char *first = at;
	char *out = *key;

	if (end - at > 2 && at[0] == '0' && at[1] == 'x') {
		at = skip_hex(at + 2, end);
		*(*key)++ = '*';
		return at < end ? at : NULL;
	}
	while (at < end && is(*at, PLAIN))
		*out++ = *at++;
	if (at < end && (*at == ',' || *at == ')')) {
		if (at - first == 1 && *first >= 'a')
			out[-1] = (char)(*first - 'a' + 'A');
		*key = out;
		return at;
	}
	/* Fortran callers pass a blank for "any other letter". */
	at = at == first && mkl_starts(at, end, " ,") ? at + 1 : skip_brackets(first, end);
	/* ScaLAPACK's position in the process grid differs between the ranks of one call. */
	if (at && (mkl_starts(first, at, "(nil)") || mkl_starts(first, at, "myid=")))
		*(*key)++ = '*';
	else if (at)
		*key = mempcpy(*key, first, (size_t)(at - first));
	return at;
}

/* Gives what follows the ")", or NULL. */
static const char *copy_arguments(struct mkl_record *record, const char *at, const char *end)
{
	char *key = record->key + record->routine_length;

	do {
		*key++ = *at++;
		at = copy_argument(at, end, &key);
	} while (at && *at == ',' && record->kind != MKL_FFT);
	if (at && *at == ',') {
		const char *blank = memchr(at, ' ', (size_t)(end - at));

		at = blank ? blank - 1 : NULL;
	}
	if (!at || *at != ')')
		return NULL;
	*key++ = ')';
	*key = '\0';
	record->length = (size_t)(key - record->key);
	return at + 1;
}

/* Gives what follows " 7.23us", or NULL. The decimal point depends on the program's locale. */
static const char *read_time(const char *at, const char *end, double *ns)
{
	static const double tens[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9 };
	int whole, fraction = 0;
	ptrdiff_t decimals = 0;
	double unit = 1e9;

	if (at == end || *at++ != ' ' || (whole = mkl_read_number(&at, end)) < 0)
		return NULL;
	if (at < end && (*at == '.' || *at == ',')) {
		const char *first = ++at;

		if ((fraction = mkl_read_number(&at, end)) < 0)
			return NULL;
		decimals = at - first;
	}
	if (at < end && (*at == 'm' || *at == 'u' || *at == 'n')) {
		unit = *at == 'm' ? 1e6 : *at == 'u' ? 1e3 : 1;
		at++;
	}
	if (at == end || *at++ != 's' || (at < end && is(*at, NAME)))
		return NULL;
	*ns = whole * unit + fraction * unit / tens[decimals];
	return at;
}

/* The number after a label among the last fields, or -1. */
static inline int read_field(const char *text, const char *end, const char *label)
{
	const char *at = memrchr(text, label[1], (size_t)(end - text));

	if (!at || !mkl_starts(at - 1, end, label))
		return -1;
	at += strlen(label) - 1;
	return mkl_read_number(&at, end);
}

enum mkl_kind mkl_key_kind(const char *key)
{
	return strncmp(key + 1, "FFT", 3) == 0 && (!key[4] || key[4] == '(') ? MKL_FFT
									     : MKL_ALGEBRA;
}

bool mkl_record_read(struct mkl_record *record, const char *text, const char *end)
{
	const char *at = text;
	char *key = record->key + 1;

	if (end - text > MKL_RECORD_MAX)
		end = text + MKL_RECORD_MAX;
	while (at < end && is(*at, NAME))
		*key++ = *at++;
	if (at == text || at == end || *at != '(')
		return false;
	record->routine_length = (size_t)(key - record->key);
	record->kind = mkl_starts(text, end, "FFT(") ? MKL_FFT : MKL_ALGEBRA;
	at = copy_arguments(record, at, end);
	at = at ? read_time(at, end, &record->ns) : NULL;
	if (!at)
		return false;
	record->gpu = read_field(at, end, " GPU");
	record->threads = MAX(read_field(at, end, " NThr:"), 0);
	record->in_team = read_field(at, end, "TID:") > 0;
	record->key[0] = record->gpu < 0 ? MKL_ON_CPU : MKL_ON_GPU;
	/* Unless it is told to wait for the GPU, MKL prints "0.00s". */
	if (record->gpu >= 0 && record->ns == 0)
		record->ns = NAN;
	return true;
}

bool mkl_record_ends_in(const char *text, const char *end)
{
	return memmem(text, (size_t)(end - text), "s CNR:", 6);
}
