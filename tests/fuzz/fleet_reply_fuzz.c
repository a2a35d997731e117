/* Any JSON, as the reply of two hosts and as an engine's samples. Nothing here connects. */
#include "client/fetch/cluster/derive.h"
#include "client/fetch/hosts/merge_hosts.h"
#include "tests/support/fuzz.h"

static void combine(json_t *json, int kind)
{
	struct job_filter filter = { .sort = "start", .limit = 3 };
	struct host_replies all = { 0 };
	struct text body = { 0 };
	struct error err;

	host_replies_add(&all, "n1", json_deep_copy(json));
	host_replies_reject(host_replies_add(&all, "n2", NULL), -ETIMEDOUT, "timeout", "no answer");
	host_replies_add(&all, "n3", json_deep_copy(json));
	int status = kind == 0	 ? merge_hosts_snapshots(&all, &body, &err)
		     : kind == 1 ? merge_hosts_histories(&all, &body, &err)
				 : merge_hosts_jobs(&all, &filter, &body, &err);
	json_t *whole = status == 0 ? json_loads(body.data, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	if (status == 0 && !whole)
		abort();
	json_decref(whole);
	text_free(&body);
	host_replies_free(&all);
}

static void derive_all(const struct prom_instance *origin)
{
	struct ticks ticks = derive_ticks(origin, 0);

	for (size_t i = 0; i < origin->keys.n; i++) {
		const struct metric metric = { origin->traces[i].name, "share" };
		struct derivation *derivation = derivation_new(origin, &ticks, &metric, "node");

		derive(derivation, 0, ticks.n);
		derivation_free(derivation);
	}
	free(ticks.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_t *json = json_loadb((const char *)data, size, JSON_DECODE_INT_AS_REAL, NULL);
	struct prom_data traces = { 0 };

	for (int kind = 0; json && kind < 3; kind++)
		combine(json, kind);
	prom_data_add(&traces, &(struct prom_api){ 0 }, &(struct catalog){ 0 }, json);
	prom_data_sort(&traces);
	for (size_t i = 0; i < traces.keys.n; i++)
		derive_all(&traces.origins[i]);
	prom_data_free(&traces);
	json_decref(json);
	return 0;
}
