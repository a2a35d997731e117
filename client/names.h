/* A list of distinct strings that finds each one's place quickly. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Start from { 0 }. */
struct names {
	char **list; /* in the order of arrival */
	size_t n;
	json_t *places;
};

/* The place of name, which is copied and appended if it is new. */
size_t names_add(struct names *names, const char *name);

/* The same, for when the question is whether it was new. */
bool names_add_new(struct names *names, const char *name);

bool names_has(const struct names *names, const char *name);
void names_free(struct names *names); /* leaves it empty */
