/* Whatever the request, the opener only counts, only opens Intel's render node, and leaks nothing.
 */
#include "daemon/opener/serve.h"
#include "tests/support/fake_host.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#define PROBE_TYPE 21

static int inspect(void *context, const struct perf_event_attr *attr, int cpu,
		   const struct perf_event_attr *members, size_t n_members)
{
	assert(!attr->sample_period && !attr->sample_type && !attr->mmap && !attr->comm &&
	       !attr->task && !attr->exclusive && !attr->branch_sample_type);
	assert(attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT &&
	       attr->type != PROBE_TYPE);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake_host *fake = fake_host_new();
	struct opener_request request;

	memset(&request, 0, sizeof(request));
	memcpy(&request, data, MIN(size, sizeof(request)));
	fake->refuse = inspect;
	fake_host_add_cpu(fake, 0, 0, 0, NULL);
	fake_host_add_pmu(fake, "kprobe", PROBE_TYPE, NULL, NULL);
	for (int node = 128; node < 130; node++) {
		fake_host_set(fake, "", "/dev/dri/renderD%d", node);
		fake_host_link(fake, node == 128 ? "../i915" : "../nouveau",
			       "/sys/class/drm/renderD%d/device/driver", node);
	}

	int fd = opener_handle(&fake->host, &request, -1);

	assert(fd < 0 || request.kind != OPENER_RENDER || request.target == 128);
	if (fd >= 0)
		host_close(&fake->host, fd);
	assert(fake_host_open_fds(fake) == 0);
	fake_host_free(fake);
	return 0;
}
