/* /v1/topology: the node's CPUs, what holds them, and its devices. */
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"

static void start_item(struct text *out, bool first, enum level level, int id)
{
	text_printf(out, "%s{\"scope\":\"%s%d\"", first ? "" : ",", level_name(level), id);
}

static void add_cpus(struct text *out, const struct topology *topology)
{
	text_add(out, ",\"cpus\":[");
	for (size_t i = 0; i < topology->n_cpus; i++) {
		const int *ids = topology->cpus[i].ids;

		start_item(out, i == 0, LEVEL_CPU, ids[LEVEL_CPU]);
		for (enum level level = LEVEL_CORE; level < N_CPU_LEVELS; level++)
			text_printf(out, ",\"%s\":\"%s%d\"", level_name(level), level_name(level),
				    ids[level]);
		text_add(out, "}");
	}
	text_add(out, "]");
}

/* Each core, NUMA node or socket, with a list of its CPUs such as 0-3,8. */
static void add_groups(struct text *out, const char *name, const struct topology *topology,
		       enum level level)
{
	struct idset groups = { 0 };
	struct text list = { 0 };

	for (size_t i = 0; i < topology->n_cpus; i++)
		idset_add(&groups, topology->cpus[i].ids[level]);
	json_add_name(out, name);
	text_add(out, "[");
	IDSET_FOR_EACH(id, &groups) {
		struct idset cpus = { 0 };

		for (size_t i = 0; i < topology->n_cpus; i++)
			if (topology->cpus[i].ids[level] == id)
				idset_add(&cpus, topology->cpus[i].ids[LEVEL_CPU]);
		start_item(out, !list.length, level, id);
		text_clear(&list);
		idset_format(&cpus, "", &list);
		json_add_string(out, "cpus", list.data);
		text_add(out, "}");
		idset_free(&cpus);
	}
	text_add(out, "]");
	text_free(&list);
	idset_free(&groups);
}

static void add_devices(struct text *out, const struct topology *topology)
{
	text_add(out, ",\"devices\":[");
	for (size_t i = 0; i < topology->gpus.n; i++) {
		start_item(out, i == 0, LEVEL_GPU, (int)i);
		json_add_string(out, "kind", level_name(LEVEL_GPU));
		json_add_string(out, "key", topology->gpus.list[i]);
		text_add(out, "}");
	}
	for (size_t i = 0; i < topology->devices.n; i++) {
		const char *key = topology->devices.list[i];
		char *kind = xstrndup(key, strcspn(key, ":"));
		struct text scope = { 0 };

		scope_add_device(&scope, key);
		text_add(out, i || topology->gpus.n ? ",{\"scope\":" : "{\"scope\":");
		text_add_json(out, scope.data);
		json_add_string(out, "kind", kind);
		json_add_string(out, "key", device_name(key));
		text_add(out, "}");
		text_free(&scope);
		free(kind);
	}
	text_add(out, "]");
}

int route_topology(struct request *request, struct error *err)
{
	struct layout *layout = ring_layout(sampler_ring(request->server->daemon->sampler));
	struct text body = { 0 };

	reply_start_object(&body, request->server->daemon);
	add_cpus(&body, &layout->topology);
	add_groups(&body, "cores", &layout->topology, LEVEL_CORE);
	add_groups(&body, "numa_nodes", &layout->topology, LEVEL_NUMA);
	add_groups(&body, "sockets", &layout->topology, LEVEL_SOCKET);
	add_devices(&body, &layout->topology);
	text_add(&body, "}");
	layout_unref(layout);
	return reply_json(request, MHD_HTTP_OK, &body);
}
