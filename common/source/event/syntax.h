/*
 * The grammar of "perf stat -e" (perf-list(1)), before any name is looked up:
 *
 *	LIST  = ITEM,...
 *	ITEM  = SPEC or [GROUP]{SPEC,...}[:MODIFIERS]
 *	SPEC  = HEAD[:MODIFIERS] or HEAD/TERM,.../[MODIFIERS]
 *
 * These functions cut up the text that they are given, and the parts point into it.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* As strsep() with a comma, but for the commas in braces, slashes or quotes. It trims the item. */
char *event_next_item(char **list);

struct event_group_parts {
	const char *name; /* NULL if the item is no group; "" if the group has no name */
	char *members;	  /* a list; if the item is no group, the item */
	const char *modifiers;
};
MUST_CHECK int event_split_group(char *item, struct event_group_parts *parts, struct error *err);

struct event_spec_parts {
	char *head;	       /* without slashes, all of it: libpfm4's names have colons too */
	char *terms;	       /* a list, or NULL without slashes */
	const char *modifiers; /* after the slashes */
};
MUST_CHECK int event_split_spec(char *spec, struct event_spec_parts *parts, struct error *err);

/* Leaves the term's name in term. Returns its value without quotes, or NULL if it has none. */
char *event_split_term(char *term);
