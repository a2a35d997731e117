/*
 * An event or a list of them; after a newline, what sysfs gives as the alias "alias" and the term
 * "term".
 */
#include "source/event/definitions.h"
#include "source/event/event.h"
#include "tests/support/fake_host.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

static void encode(const struct pmu_list *pmus, const char *spec)
{
	struct event_list list;
	struct error err = { 0 };
	int status = event_encode(pmus, spec, &list, &err);

	assert(status == 0 ? list.n > 0 : *err.text && (status == -EINVAL || status == -ENOENT));
	ARRAY_FOR_EACH(event, list.events, list.n)
		assert(event->scale > 0 && !(event->exclude_user && event->exclude_kernel) &&
		       event->type != PERF_TYPE_TRACEPOINT && event->type != PERF_TYPE_BREAKPOINT);
	free(list.events);
}

/* What -e gives must pass as the lines of a request to the daemon. */
static void check_list(const struct pmu_list *pmus, struct definitions *events, int status,
		       const struct error *err)
{
	assert(status == 0 ? events->n > 0 : status == -EINVAL && *err->text);
	for (size_t i = 0; status == 0 && i < events->n; i++) {
		const char *name = events->items[i].name;

		assert(*name && strlen(name) < 64 && !strpbrk(name, "=' \n"));
		for (size_t j = 0; j < i; j++)
			assert(strcmp(events->items[j].name, name) != 0);
		if (i < 4) /* an unknown name takes libpfm4 a millisecond */
			encode(pmus, events->items[i].text);
	}
	definitions_free(events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake_host *fake = fake_host_new();
	struct pmu_list pmus = { 0 };
	struct definitions option = { 0 }, section = { 0 };
	struct error err = { 0 };
	char *text = fuzz_string(data, size), *rest = text;
	const char *spec = strsep(&rest, "\n");

	/* libpfm4 searches all its tables for an unknown name. A few of each kind will do. */
	setenv("LIBPFM_DISABLED_PMUS",
	       "amd,bd,clx,hsw,ic,ivb,kn,nhm,skx_unc_c,skx_unc_m,skx_unc_u,snb,spr_unc,wsm", 0);
	fake_host_add_pmu(fake, "cpu_core", PERF_TYPE_RAW, "cpus", "0");
	fake_host_add_pmu(fake, "cpu_atom", 8, "cpus", "1");
	fake_host_add_pmu(fake, "box_0", 20, "cpumask", "0");
	fake_host_add_pmu(fake, "box_1", 21, "cpumask", "0");
	fake_host_add_pmu(fake, "power", 30, "cpumask", "0");
	if (rest)
		fake_host_set(fake, strsep(&rest, "\n"), PMU_DIR "/cpu_core/events/alias");
	if (rest)
		fake_host_set(fake, rest, PMU_DIR "/cpu_core/format/term");
	pmu_list_refresh(&pmus, &fake->host);

	encode(&pmus, spec);
	check_list(&pmus, &option, event_definitions_add(&option, spec, &err), &err);
	*ARRAY_PUSH(section.items, section.n) = (struct definition){ .name = xstrdup("key"),
								     .text = xstrdup(spec),
								     .origin = xstrdup("file:1") };
	check_list(&pmus, &section, event_definitions_expand(&section, &err), &err);
	pmu_list_free(&pmus);
	fake_host_free(fake);
	free(text);
	return 0;
}
