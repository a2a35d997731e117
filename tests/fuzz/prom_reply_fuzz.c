/* Any bytes as an engine's reply. Whatever Jansson can read must give the same series here. */
#include "client/fetch/cluster/derive.h"
#include "tests/support/fuzz.h"

#include <math.h>
#include <string.h>

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void compare_sample(const json_t *sample, const struct prom_result *result, size_t *n_seen)
{
	const char *text = json_string_value(json_array_get(sample, 1)) ?: "";
	char *end;
	double ms = reply_number(json_array_get(sample, 0)) * 1e3, value = strtod(text, &end);

	if (end == text || *end || !isfinite(value) || !(ms >= 0 && ms < 9e12))
		return;
	require(*n_seen < result->n_samples);
	const struct prom_point *ours = &result->samples[(*n_seen)++];

	require(ours->ms == llround(ms) && ours->value == value);
}

static void compare_result(json_t *series, const struct prom_result *result)
{
	size_t n_labels = 0, n_samples = 0;
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(series, "metric"), key, value) {
		const char *ours = prom_result_label(result, key);

		n_labels += json_is_string(value);
		require(json_is_string(value) ? ours && strcmp(ours, json_string_value(value)) == 0
					      : !ours);
	}
	json_object_foreach(series, key, value) {
		if (strcmp(key, "value") == 0)
			compare_sample(value, result, &n_samples);
		for (size_t i = 0; strcmp(key, "values") == 0 && i < json_array_size(value); i++)
			compare_sample(json_array_get(value, i), result, &n_samples);
	}
	require(n_labels == result->n_labels && n_samples == result->n_samples);
}

static void compare_reply(const json_t *json, const struct prom_reply *reply)
{
	const json_t *results = json_object_get(json_object_get(json, "data"), "result");

	require(reply->has_results == json_is_array(results));
	require(reply->n_results == json_array_size(results));
	require(reply->partial == json_is_true(json_object_get(json, "isPartial")));
	for (size_t i = 0; i < reply->n_results; i++)
		compare_result(json_array_get(results, i), &reply->results[i]);
}

static void derive_all(const struct prom_instance *instance)
{
	struct ticks ticks = derive_ticks(instance, 0);

	for (size_t i = 0; i < instance->keys.n; i++) {
		const struct metric metric = { .name = instance->series[i].name, .unit = "share" };
		struct derivation *derivation = derivation_new(instance, &ticks, &metric, "node");

		derive(derivation, 0, ticks.n);
		derivation_free(derivation);
	}
	free(ticks.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_t *json = json_loadb((const char *)data, size,
				  JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, NULL);
	struct prom_reply reply = { 0 };
	struct prom_data samples = { 0 };

	text_add_bytes(&reply.body, data, size);
	prom_reply_parse(&reply);
	/* Jansson overlooks a NUL after a number or a word, though that is not JSON. */
	if (json && !memchr(data, '\0', size))
		compare_reply(json, &reply);
	prom_data_add(&samples, &(struct prom_api){ 0 }, &(struct catalog){ 0 }, &reply);
	prom_reply_free(&reply);
	prom_data_sort(&samples);
	for (size_t i = 0; i < samples.keys.n; i++)
		derive_all(&samples.instances[i]);
	prom_data_free(&samples);
	json_decref(json);
	return 0;
}
