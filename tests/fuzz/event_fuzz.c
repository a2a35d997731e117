/* An event's spelling; after a newline, what sysfs gives as the alias "alias" and the term "term".
 */
#include "source/event/event.h"
#include "tests/support/fake_host.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake_host *fake = fake_host_new();
	struct pmu_list pmus = { 0 };
	struct event_list list;
	struct error err = { 0 };
	char *text = fuzz_string(data, size), *rest = text;
	const char *spec = strsep(&rest, "\n");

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

	int status = event_encode(&pmus, spec, &list, &err);

	assert(status == 0 ? list.n > 0 : *err.text && (status == -EINVAL || status == -ENOENT));
	for (size_t i = 0; i < list.n; i++)
		assert(list.events[i].scale > 0 &&
		       !(list.events[i].exclude_user && list.events[i].exclude_kernel));
	free(list.events);
	pmu_list_free(&pmus);
	fake_host_free(fake);
	free(text);
	return 0;
}
