/* Who this run of the daemon is. */
#include "daemon/identity.h"

#include "base/host.h"

#include <unistd.h>

void identity_init(struct identity *identity)
{
	*identity = (struct identity){
		.started_wall_ns = host_now(host_linux(), CLOCK_REALTIME),
		.started_mono_ns = host_now(host_linux(), CLOCK_MONOTONIC),
	};
	gethostname(identity->host, sizeof(identity->host) - 1);
	identity_random(identity->instance, sizeof(identity->instance) - 1);
}

void identity_random(char *out, size_t n)
{
	/* Not getrandom(), which can hold up a daemon that starts early in the boot. */
	uint64_t x = (uint64_t)host_now(host_linux(), CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;

	for (size_t i = 0; i < n; i++) {
		x = (x ^ x >> 31) * UINT64_C(0x9e3779b97f4a7c15);
		out[i] = "0123456789abcdef"[x >> 60];
	}
	out[n] = '\0';
}
