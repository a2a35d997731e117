/* Expands and folds lists of hosts. */
#include "client/fetch/hosts/hostlist.h"

#include "base/paths.h"
#include "client/fetch/endpoint.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"
#define LONGEST_ITEM 4096
#define LONGEST_NUMBER 9
#define MOST_BRACKETS 8
#define MOST_NAMES 65536 /* of a scheduler's list */
#define LONGEST_NAME 255
#define MOST_REPEATS 65536 /* $PBS_NODEFILE names a host once for each of its ranks */

struct expansion {
	int (*add)(struct expansion *expansion); /* takes the host */
	struct hostlist *list;
	struct strset urls; /* of the list, to find repeats */
	size_t n_made;	    /* repeats included, so that the work is bounded too */
	const char *item;   /* for messages */
	struct text host;
	struct error *err;
};

static int mistake(const struct expansion *expansion, const char *cause)
{
	/* What stands before an @ may be a password. */
	const char *at = strrchr(expansion->item, '@');

	return error_mistake(expansion->err, "bad_hosts", "'%.200s' %s", at ? at : expansion->item,
			     cause);
}

/* HOST[:PORT][/PATH], of a URL with or without its scheme. */
static const char *place_of(const char *url)
{
	const char *scheme = strstr(url, "://"), *start = scheme ? scheme + 3 : url;
	const char *at = memrchr(start, '@', strcspn(start, "/"));

	return at ? at + 1 : start;
}

static char *with_port(const char *url)
{
	const char *place = place_of(url), *end = place + strcspn(place, "/");
	const char *bracket = memchr(place, ']', (size_t)(end - place));
	const char *rest = bracket ? bracket : place;

	if (string_after(url, "unix:") || memchr(rest, ':', (size_t)(end - rest)))
		return xstrdup(url);
	return xasprintf("%.*s:" PATHS_TCP_PORT "%s", (int)(end - url), url, end);
}

/* N1 and n1 are one host, which must not count twice. */
static bool is_new(struct expansion *expansion, const struct endpoint *endpoint)
{
	char *key = xstrdup(endpoint->name);

	for (char *c = key + (place_of(key) - key); !endpoint->socket && *c && *c != '/'; c++)
		*c = (char)tolower((unsigned char)*c);
	bool fresh = strset_add_new(&expansion->urls, key);

	free(key);
	return fresh;
}

static int add_host(struct expansion *expansion)
{
	struct hostlist *list = expansion->list;
	const char *host = expansion->host.data;
	struct endpoints endpoints;

	if (++expansion->n_made > list->names.n + MOST_REPEATS + 1)
		return error_mistake(expansion->err, "bad_hosts",
				     "hosts are repeated more than %d times", MOST_REPEATS);
	char *url = with_port(host);
	int status = endpoints_init(&endpoints, url, expansion->err);
	size_t n = list->names.n;

	if (status < 0)
		status = mistake(expansion,
				 "is not HOST, HOST:PORT, https://HOST:PORT or unix:PATH");
	else if (!is_new(expansion, endpoints.list))
		status = 0;
	else if (n == HOSTLIST_MAX)
		status = error_mistake(expansion->err, "bad_hosts",
				       "these are more than %d hosts; --cluster suits so many",
				       HOSTLIST_MAX);
	else if (strset_add_new(&list->names, endpoints.list->socket ? host : place_of(host)))
		*ARRAY_PUSH(list->urls, n) = xstrdup(url);
	endpoints_free(&endpoints);
	free(url);
	return status;
}

static int add_name(struct expansion *expansion)
{
	if (++expansion->n_made > MOST_NAMES || expansion->host.length > LONGEST_NAME)
		return mistake(expansion, "has too many hosts, or too long a name");
	strset_add(&expansion->list->names, expansion->host.data);
	return 0;
}

/* Moves past a number, and returns its count of digits, or 0. */
static int take_number(const char **cursor, long *number)
{
	size_t width = strspn(*cursor, DIGITS);

	if (width > LONGEST_NUMBER)
		return 0;
	*number = strtol(*cursor, NULL, 10);
	*cursor += width;
	return (int)width;
}

/* The next bracket that is not that of an IPv6 address, or else the end. */
static const char *find_ranges(const char *text)
{
	const char *open = strchrnul(text, '[');

	while (*open && memchr(open, ':', strcspn(open, "]")))
		open = strchrnul(open + 1, '[');
	return open;
}

/* Adds a host for each way to go on from expansion->host with rest. */
static int expand(struct expansion *expansion, const char *rest, int depth)
{
	const char *cursor = find_ranges(rest), *close = strchr(cursor, ']');
	int status = 0;

	text_add_bytes(&expansion->host, rest, (size_t)(cursor - rest));
	size_t stem = expansion->host.length;

	if (!*cursor)
		return expansion->add(expansion);
	if (!close)
		return mistake(expansion, "lacks a closing ]");
	if (depth == MOST_BRACKETS)
		return mistake(expansion, "has too many brackets");
	while (status == 0 && cursor++ < close) {
		long first = 0, last;
		int width = take_number(&cursor, &first);

		last = first;
		if (width && *cursor == '-' && (cursor++, !take_number(&cursor, &last)))
			width = 0;
		if (!width || (*cursor != ',' && cursor != close))
			return mistake(expansion,
				       "needs numbers in its brackets, as in n[01-16,20]");
		if (last < first)
			return mistake(expansion, "has a range that runs backwards");
		for (long number = first; number <= last && status == 0; number++) {
			expansion->host.length = stem;
			text_printf(&expansion->host, "%0*ld", width, number);
			status = expand(expansion, close + 1, depth + 1);
		}
	}
	return status;
}

static size_t item_length(const char *text)
{
	bool inside = false;
	size_t n = 0;

	for (; text[n] && (inside || !strchr(SEPARATORS, text[n])); n++)
		inside = text[n] == '[' || (inside && text[n] != ']');
	return n;
}

static int expand_items(struct expansion expansion, const char *text, size_t longest_item)
{
	int status = 0;

	text = string_skip_bom(text);
	while (status == 0 && *(text += strspn(text, SEPARATORS))) {
		if (*text == '#') {
			text += strcspn(text, "\r\n");
			continue;
		}
		size_t length = item_length(text);
		char *item = xstrndup(text, length);

		expansion.item = item;
		text_clear(&expansion.host);
		status = length > longest_item ? mistake(&expansion, "is too long")
					       : expand(&expansion, item, 0);
		text += length;
		free(item);
	}
	text_free(&expansion.host);
	strset_free(&expansion.urls);
	return status;
}

int hostlist_parse(struct hostlist *list, const char *text, struct error *err)
{
	*list = (struct hostlist){ 0 };
	int status =
		expand_items((struct expansion){ add_host, list, .err = err }, text, LONGEST_ITEM);

	if (status == 0 && list->names.n == 0)
		status = error_mistake(err, "bad_hosts", "the list is empty");
	return status;
}

int hostlist_expand(struct strset *names, const char *text, struct error *err)
{
	struct hostlist list = { 0 };
	int status =
		expand_items((struct expansion){ add_name, &list, .err = err }, text, SIZE_MAX);

	if (status == 0)
		strset_add_all(names, &list.names);
	strset_free(&list.names);
	return status;
}

void hostlist_free(struct hostlist *list)
{
	strings_free(list->urls, list->names.n);
	strset_free(&list->names);
	list->urls = NULL;
}

/* A name around its last number. width is 0 if it has none that brackets could hold. */
struct numbered {
	const char *name, *suffix;
	int start, width;
	long number;
};

static struct numbered split(const char *name)
{
	struct numbered parts = { name, name + strlen(name) };

	while (parts.suffix > name && !isdigit((unsigned char)parts.suffix[-1]))
		parts.suffix--;
	const char *digits = parts.suffix;

	while (digits > name && isdigit((unsigned char)digits[-1]))
		digits--;
	parts.start = (int)(digits - name);
	if (!strchr(parts.suffix, ']'))
		parts.width = take_number(&digits, &parts.number);
	return parts;
}

static bool are_kin(const struct numbered *a, const struct numbered *b)
{
	return a->width && b->width && a->start == b->start &&
	       strncmp(a->name, b->name, (size_t)a->start) == 0 &&
	       strcmp(a->suffix, b->suffix) == 0;
}

/* Whether a range from first would spell next at that distance. */
static bool continues(const struct numbered *first, const struct numbered *next, size_t distance)
{
	return next->number == first->number + (long)distance &&
	       (next->width == first->width ||
		(next->width > first->width && next->name[next->start] != '0'));
}

static void add_ranges(const struct numbered *kin, size_t n, struct text *out)
{
	text_printf(out, "%.*s", kin->start, kin->name);
	for (size_t first = 0, end; first < n; first = end) {
		for (end = first + 1; end < n && continues(&kin[first], &kin[end], end - first);)
			end++;
		text_printf(out, "%s%0*ld", first ? "," : "[", kin[first].width, kin[first].number);
		if (end > first + 1)
			text_printf(out, "-%0*ld", kin[end - 1].width, kin[end - 1].number);
	}
	text_printf(out, "]%s", kin->suffix);
}

void hostlist_fold(const struct strset *names, struct text *out)
{
	struct numbered *all = xcalloc(names->n, sizeof(*all));

	for (size_t i = 0; i < names->n; i++)
		all[i] = split(names->list[i]);
	text_add(out, "");
	for (size_t first = 0, end; first < names->n; first = end) {
		for (end = first + 1; end < names->n && are_kin(&all[first], &all[end]);)
			end++;
		text_add(out, first ? "," : "");
		if (end == first + 1)
			text_add(out, all[first].name);
		else
			add_ranges(&all[first], end - first, out);
	}
	free(all);
}
