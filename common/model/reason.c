/* The names and stock sentences of reasons and flags. */
#include "model/reason.h"

#include <string.h>

static const struct {
	const char *name, *detail;
} reasons[N_REASONS] = {
	[REASON_NONE] = { "", "" },
	[REASON_UNSUPPORTED] = { "unsupported", "this node cannot measure it" },
	[REASON_DENIED] = { "denied", "the kernel did not permit the daemon to count it" },
	[REASON_BUSY] = { "busy", "another program holds the counters" },
	[REASON_WAITING] = { "waiting", "its source gave no new reading in this interval" },
	[REASON_PAUSED] = { "paused", "the hardware counters are lent to another program" },
	[REASON_IDLE] = { "idle", "the device was asleep" },
	[REASON_NOT_SCHEDULED] = { "not_scheduled",
				   "the kernel found no free counter for it in this interval" },
	[REASON_OFFLINE] = { "offline", "the CPU or device was offline" },
	[REASON_LOST] = { "lost", "the reading for this interval was lost" },
	[REASON_WARMING_UP] = { "warming_up", "no full interval has been measured yet" },
	[REASON_UNDEFINED] = { "undefined", "its formula divides by zero in this interval" },
};

const char *reason_name(enum reason reason)
{
	return reasons[reason].name;
}

enum reason reason_from_name(const char *name)
{
	for (enum reason reason = 0; reason < N_REASONS; reason++)
		if (strcmp(name, reasons[reason].name) == 0)
			return reason;
	return REASON_NONE;
}

const char *reason_detail(enum reason reason)
{
	return reasons[reason].detail;
}

const char *flag_name(enum flag flag)
{
	static const char *const names[N_FLAGS] = {
		[FLAG_IMPLAUSIBLE] = "implausible",
		[FLAG_SHARED] = "shared",
		[FLAG_ESTIMATED] = "estimated",
		[FLAG_PARTIAL] = "partial",
	};

	return names[flag];
}

char *flags_join(unsigned int flags, const char *separator)
{
	struct text names = { 0 };

	for (enum flag flag = 0; flag < N_FLAGS; flag++)
		if (flags >> flag & 1)
			text_printf(&names, "%s%s", names.length ? separator : "", flag_name(flag));
	return names.data;
}

void flags_add_json(struct text *out, unsigned int flags)
{
	for (enum flag flag = 0, shown = 0; flag < N_FLAGS; flag++)
		if (flags >> flag & 1)
			text_printf(out, "%s\"%s\"", shown++ ? "," : ",\"flags\":[",
				    flag_name(flag));
	if (flags)
		text_add(out, "]");
}
