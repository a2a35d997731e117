/* Which CPU a node has, from /proc/cpuinfo. */
#include "source/cpu/cpu_id.h"

#include "base/parse.h"

#include <stdio.h>
#include <string.h>

static void take_field(struct cpu_id *id, const char *key, const char *value)
{
	bool implementer = strcmp(key, "CPU implementer") == 0;

	if (implementer || (strcmp(key, "flags") == 0 && strstr(value, " hypervisor")))
		id->may_be_virtual = true;
	if (implementer || strcmp(key, "vendor_id") == 0)
		snprintf(id->vendor, sizeof(id->vendor), "%s", implementer ? "arm" : value);
	if (implementer || strcmp(key, "cpu family") == 0)
		id->family = strtoull(value, NULL, 0);
	else if (strcmp(key, "CPU part") == 0 || strcmp(key, "model") == 0)
		id->model = strtoull(value, NULL, 0);
	else if (strcmp(key, "CPU variant") == 0)
		id->revision |= strtoull(value, NULL, 0) << 4;
	else if (strcmp(key, "CPU revision") == 0 || strcmp(key, "stepping") == 0)
		id->revision |= strtoull(value, NULL, 0);
}

struct cpu_id cpu_id_read(struct host *host)
{
	/* Only the start: the whole file takes long to make on a large node. */
	char text[2048];
	struct cpu_id id = { 0 };
	int n = host_read_start(host, "/proc/cpuinfo", text, sizeof(text) - 1);

	text[n > 0 ? n : 0] = '\0';
	for (char *rest = text; rest && *rest != '\n';) {
		char *value = strsep(&rest, "\n");
		char *key = strsep(&value, ":");

		if (value)
			take_field(&id, string_trim(key), string_trim(value));
	}
	return id;
}
