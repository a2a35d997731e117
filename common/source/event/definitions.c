/* Lists of events, as named definitions of one event each. */
#include "source/event/definitions.h"

#include "base/text.h"
#include "source/event/syntax.h"

#include <string.h>

#define NAME_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"
#define MAX_NAME_LENGTH 63
#define NUMBER_ROOM 4  /* for the "_256" of a name that is taken */
#define MAX_EVENTS 256 /* as many as [events] may have lines */

struct list_reader {
	struct definitions *events;
	const char *prefix; /* of each name, or NULL */
	const char *origin;
	struct error *err;
};

static bool is_taken(const struct definitions *events, const char *name)
{
	for (size_t i = 0; i < events->n; i++)
		if (strcmp(events->items[i].name, name) == 0)
			return true;
	return false;
}

/* Returns the NAME of NAME=REST and moves *item to the rest, or returns NULL. */
static char *take_label(char **item)
{
	char *label = *item;
	size_t n = strspn(label, NAME_CHARACTERS);
	char *sign = label + n + strspn(label + n, " \t");

	if (!n || *sign != '=')
		return NULL;
	*item = string_trim(sign + 1);
	label[n] = '\0';
	return label;
}

/* The value of the first term name=, for free(), or NULL. */
static char *find_name_term(const char *spec)
{
	char *copy = xstrdup(spec), *name = NULL;
	struct event_spec_parts parts;
	struct error ignored; /* event_encode() will find the same mistake */

	for (char *terms = event_split_spec(copy, &parts, &ignored) == 0 ? parts.terms : NULL;
	     terms && !name;) {
		char *term = event_next_item(&terms), *value = event_split_term(term);

		if (strcmp(term, "name") == 0)
			name = xstrdup(value);
	}
	free(copy);
	return name;
}

/* "cpu/event=0x3c/" gives "cpu_event_0x3c". */
static void make_plain(char *name)
{
	size_t end = 0;

	for (size_t i = 0; name[i] && i < MAX_NAME_LENGTH; i++) {
		if (strchr(NAME_CHARACTERS, name[i]))
			end = i + 1;
		else
			name[i] = '_';
	}
	name[end] = '\0';
}

static char *add_prefix(const char *prefix, const char *name)
{
	return prefix ? xasprintf("%s.%s", prefix, name) : xstrdup(name);
}

/* Two groups often share an event, so a name that the user did not choose may get a number. */
static char *choose_name(const struct list_reader *reader, const char *spec)
{
	char *chosen = find_name_term(spec), *stem = add_prefix(reader->prefix, chosen ?: spec);

	make_plain(stem);

	char *name = xstrdup(stem);

	for (int number = 2; !chosen && is_taken(reader->events, name); number++)
		string_replace(&name,
			       xasprintf("%.*s_%d", MAX_NAME_LENGTH - NUMBER_ROOM, stem, number));
	free(stem);
	free(chosen);
	return name;
}

/* Takes over name and text. */
static int add_definition(struct list_reader *reader, char *name, char *text)
{
	struct definitions *events = reader->events;
	bool taken = is_taken(events, name);

	*ARRAY_PUSH(events->items, events->n) = (struct definition){
		.name = name, .text = text, .origin = xstrdup(reader->origin)
	};
	if (!*name || strlen(name) > MAX_NAME_LENGTH)
		return error_mistake(reader->err, "bad_event",
				     "'%.80s' needs a name of 1 to %d characters", text,
				     MAX_NAME_LENGTH);
	if (taken)
		return error_mistake(reader->err, "bad_event", "two events are named '%s'", name);
	if (events->n > MAX_EVENTS)
		return error_mistake(reader->err, "bad_event", "there are more than %d events",
				     MAX_EVENTS);
	return 0;
}

static int add_member(struct list_reader *reader, const char *label, const char *spec,
		      const struct event_group_parts *group)
{
	if (!*spec)
		return error_mistake(reader->err, "bad_event",
				     "an event is missing next to a comma, a brace or NAME=");
	if (strpbrk(spec, "\r\n") || strpbrk(group->modifiers, "\r\n"))
		return error_mistake(reader->err, "bad_event", "'%.80s' spans lines", spec);
	return add_definition(
		reader, label ? add_prefix(reader->prefix, label) : choose_name(reader, spec),
		group->name ? xasprintf("%s{%s}%s", group->name, spec, group->modifiers)
			    : xstrdup(spec));
}

/* Unlike that of any group so far, since perf keeps apart even groups of the same name. */
static char *name_group(const struct list_reader *reader)
{
	const struct definitions *events = reader->events;

	for (int number = 1;; number++) {
		char *start = reader->prefix && number == 1
				      ? xasprintf("%s{", reader->prefix)
				      : xasprintf("%s%d{", reader->prefix ?: "group", number);
		size_t i = 0;

		while (i < events->n && !string_after(events->items[i].text, start))
			i++;
		if (i == events->n)
			return strsep(&start, "{");
		free(start);
	}
}

static int add_item(const struct list_reader *outer, char *item)
{
	struct list_reader reader = *outer;
	const char *label = take_label(&item);
	struct event_group_parts group;
	int status = event_split_group(item, &group, reader.err);

	if (status < 0 || !group.name)
		return status < 0 ? status : add_member(&reader, label, item, &group);

	char *prefix = label ? add_prefix(reader.prefix, label) : xstrdup(reader.prefix);

	reader.prefix = prefix;

	char *name = name_group(&reader);

	group.name = name;
	for (char *members = group.members; members && status == 0;) {
		char *member = event_next_item(&members);

		label = take_label(&member);
		status = add_member(&reader, label, member, &group);
	}
	free(name);
	free(prefix);
	return status;
}

static int add_list(const struct list_reader *reader, const char *list)
{
	char *copy = xstrdup(list);
	int status = 0;

	for (char *rest = copy; rest && status == 0;)
		status = add_item(reader, event_next_item(&rest));
	free(copy);
	return status;
}

int event_definitions_add(struct definitions *events, const char *list, struct error *err)
{
	return add_list(&(struct list_reader){ .events = events, .err = err }, list);
}

static bool has_several(const char *list)
{
	char *copy = xstrdup(list), *rest = copy;
	struct event_group_parts group;
	struct error ignored; /* event_encode() will find the same mistake */

	if (event_split_group(event_next_item(&rest), &group, &ignored) == 0 && !rest) {
		rest = group.members;
		event_next_item(&rest);
	}
	bool several = rest != NULL;

	free(copy);
	return several;
}

int event_definitions_expand(struct definitions *events, struct error *err)
{
	struct definitions lines = *events;
	int status = 0;

	*events = (struct definitions){ 0 };
	for (size_t i = 0; i < lines.n && status == 0; i++) {
		const struct definition *line = &lines.items[i];
		struct list_reader reader = {
			.events = events, .prefix = line->name, .origin = line->origin, .err = err
		};

		status = has_several(line->text) ? add_list(&reader, line->text)
						 : add_definition(&reader, xstrdup(line->name),
								  xstrdup(line->text));
		if (status < 0)
			error_prefix(err, "%s", line->origin);
	}
	definitions_free(&lines);
	return status;
}
