/* The nearest known name to a mistyped one. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_NAME 127

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_NAME + 1];
	size_t n = strlen(b);

	for (size_t j = 0; j <= n; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= n; j++) {
			size_t replace = diagonal + (tolower((unsigned char)*a) !=
						     tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[n];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	const char *typed = suggestion->typed;
	size_t length = strlen(typed);

	if (length > LONGEST_NAME || strlen(candidate) > LONGEST_NAME)
		return;
	size_t distance = edit_distance(typed, candidate);
	size_t near = MAX(2, length / 3);

	/* "ipc" is far from "cpu.ipc" by edits, but it is what the user meant. */
	if (length >= 3 && distance > near && strcasestr(candidate, typed))
		distance = near;
	if (distance > near || (*suggestion->text && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean '%s'?", candidate);
}
