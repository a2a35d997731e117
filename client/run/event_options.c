/* The events of -e. */
#include "client/run/event_options.h"

#include "source/event/definitions.h"
#include "source/task/task_events.h"

const struct option_spec option_event = { .name = "event",
					  .argument = "[NAME=]SPEC",
					  .help = "count this event too, such as page-faults",
					  .letter = 'e',
					  .list = true };

int event_options_read(const struct args *args, struct definitions *events, struct error *err)
{
	const char *list = args_value(args, &option_event);

	if (list && event_definitions_add(events, list, err) < 0) {
		error_prefix(err, "--event");
		return -EINVAL;
	}
	if (events->n > TASK_MAX_EVENTS)
		return error_mistake(err, "usage", "--event: at most %d events can be counted",
				     TASK_MAX_EVENTS);
	return 0;
}

void event_options_free(struct definitions *events)
{
	definitions_free(events);
}
