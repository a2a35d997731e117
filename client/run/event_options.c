/* Splits and names the events of -e. */
#include "client/run/event_options.h"

#include "source/task/task_events.h"

#include <string.h>

#define NAME_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"
#define MAX_NAME_LENGTH 63

const struct option_spec option_event = { .name = "event",
					  .argument = "[NAME=]SPEC",
					  .help = "count this event too, such as page-faults",
					  .letter = 'e',
					  .list = true };

/* The commas of "pmu/event=1,umask=2/" belong to the event. */
static size_t item_length(const char *list)
{
	bool inside = false;
	size_t n = 0;

	for (; list[n] && (inside || list[n] != ','); n++)
		inside ^= list[n] == '/';
	return n;
}

/* "cpu/event=0x3c/" is named "cpu_event_0x3c". */
static char *name_after(const char *spec)
{
	char *name = xstrndup(spec, MAX_NAME_LENGTH);
	size_t end = 0;

	for (size_t i = 0; name[i]; i++) {
		if (strchr(NAME_CHARACTERS, name[i]))
			end = i + 1;
		else
			name[i] = '_';
	}
	name[end] = '\0';
	return name;
}

static int add_item(struct definitions *events, const char *item, struct error *err)
{
	size_t n = strspn(item, NAME_CHARACTERS);
	struct definition *event = ARRAY_PUSH(events->items, events->n);

	event->name = item[n] == '=' ? xstrndup(item, n) : name_after(item);
	event->text = xstrdup(item[n] == '=' ? item + n + 1 : item);
	if (!*event->name || !*event->text || strlen(event->name) > MAX_NAME_LENGTH ||
	    strchr(item, '\n'))
		return error_mistake(err, "usage", "--event: '%.80s' is neither SPEC nor NAME=SPEC",
				     item);
	if (events->n > TASK_MAX_EVENTS)
		return error_mistake(err, "usage", "--event: at most %d events can be counted",
				     TASK_MAX_EVENTS);
	for (const struct definition *other = events->items; other < event; other++)
		if (strcmp(other->name, event->name) == 0)
			return error_mistake(err, "usage",
					     "--event: two events are named '%s'; use NAME=SPEC",
					     event->name);
	return 0;
}

int event_options_read(const struct args *args, struct definitions *events, struct error *err)
{
	int status = 0;

	for (const char *list = args_value(args, &option_event); list && status == 0;) {
		size_t n = item_length(list);
		char *item = xstrndup(list, n);

		status = add_item(events, string_trim(item), err);
		list = list[n] ? list + n + 1 : NULL;
		free(item);
	}
	return status;
}

void event_options_free(struct definitions *events)
{
	for (size_t i = 0; i < events->n; i++) {
		free(events->items[i].name);
		free(events->items[i].text);
	}
	free(events->items);
}
