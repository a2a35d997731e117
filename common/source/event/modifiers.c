/* The letters after an event. */
#include "source/event/modifiers.h"

#include <string.h>

/* p, P and S are about samples. b and X are about how perf itself reads and groups its events. */
#define NO_EFFECT "pPSbX:"

static const struct refused_modifier {
	const char *letters;
	const char *unless; /* one of these letters comes with it */
	const char *reason;
} refused[] = {
	{ "h", "uk", "counts only a hypervisor, which hwtally does not tell from the node" },
	{ "G", "H", "tells host from guest, but hwtally counts both" },
	{ "H", "G", "tells host from guest, but hwtally counts both" },
	{ "I", "", "leaves out the idle task, but hwtally's rates are over all the time" },
	{ "De", "",
	  "would keep other events off the counters; hwtally gives out their turns itself" },
	{ "R", "", "needs samples, but hwtally only counts events" },
};

bool event_modifiers_known(const char *modifiers)
{
	return !modifiers[strspn(modifiers, NO_EFFECT "ukWhGHIDeR")];
}

static int choose_code(bool user, bool kernel, struct event *event, struct error *err)
{
	const struct pmu *pmu = event->pmu;
	bool had_choice = event->exclude_user || event->exclude_kernel;

	/* The kernel would answer only EINVAL. */
	if (pmu && (pmu->kind == PMU_BOX || strcmp(pmu->name, "msr") == 0))
		return error_mistake(err, "bad_event",
				     "the PMU %s cannot tell user from kernel code", pmu->name);
	event->exclude_user = !user && (!had_choice || event->exclude_user);
	event->exclude_kernel = !kernel && (!had_choice || event->exclude_kernel);
	return 0;
}

int event_modifiers_apply(const char *modifiers, struct event *events, size_t n, struct error *err)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
	int status = 0;

	if (!event_modifiers_known(modifiers))
		return error_mistake(err, "bad_event",
				     "unknown modifier '%.20s'; u and k choose user or kernel code",
				     modifiers + strspn(modifiers, ":"));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		const char *letter = strpbrk(modifiers, refused[i].letters);

		if (letter && !strpbrk(modifiers, refused[i].unless))
			return error_mistake(err, "bad_event", "the modifier %c %s", *letter,
					     refused[i].reason);
	}
	for (size_t i = 0; i < n && status == 0; i++) {
		events[i].weak_group |= strchr(modifiers, 'W') != NULL;
		if (user || kernel)
			status = choose_code(user, kernel, &events[i], err);
	}
	return status;
}
