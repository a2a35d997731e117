/* The GPUs of a job. */
#include "job/gpus.h"

#include "base/alloc.h"
#include "base/json_writer.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define HEX "[0-9a-f]"
#define AFTER_DOMAIN ":" HEX HEX ":" HEX HEX ".[0-7]"

const char *const hold_basis_names[N_HOLD_BASES] = { "given", "used", "assumed" };

static bool has(char *const *addresses, size_t n, const char *address)
{
	for (size_t i = 0; i < n; i++)
		if (strcmp(addresses[i], address) == 0)
			return true;
	return false;
}

int job_gpus_add(struct job_gpus *gpus, const char *address, struct error *err)
{
	char *lower = xstrdup(address);
	int status = 0;

	for (char *c = lower; *c; c++)
		*c = (char)tolower((unsigned char)*c);

	/* The kernel pads the domain to four digits, and nvidia-smi to eight. */
	const char *name = lower;
	size_t digits = strspn(name, "0123456789abcdef");

	for (; digits > 4 && *name == '0'; digits--)
		name++;
	if (digits < 4 || digits > 8 || fnmatch(AFTER_DOMAIN, name + digits, 0) != 0)
		status = error_mistake(err, "bad_value",
				       "gpus: '%.80s' is no PCI address such as 0000:3b:00.0",
				       address);
	else if (gpus->n == JOB_MAX_GPUS)
		status = error_mistake(err, "bad_value", "gpus: there are more than %d",
				       JOB_MAX_GPUS);
	else if (!has(gpus->addresses, gpus->n, name))
		*ARRAY_PUSH(gpus->addresses, gpus->n) = xstrdup(name);
	free(lower);
	return status;
}

int job_gpus_parse(struct job_gpus *gpus, const char *list, struct error *err)
{
	char *copy = xstrdup(list), *rest = NULL;
	int status = 0;

	for (char *item = strtok_r(copy, ", ", &rest); item && status == 0;
	     item = strtok_r(NULL, ", ", &rest))
		status = job_gpus_add(gpus, item, err);
	free(copy);
	return status;
}

struct gpu_hold *job_gpus_hold(struct job_gpus *gpus, const char *address, enum hold_basis basis,
			       int64_t from_ns)
{
	struct error err;

	if (gpus->n_holds == JOB_MAX_HOLDS ||
	    (basis != HOLD_ASSUMED && !has(gpus->addresses, gpus->n, address) &&
	     job_gpus_add(gpus, address, &err) < 0))
		return NULL;
	struct gpu_hold *hold = ARRAY_PUSH(gpus->holds, gpus->n_holds);

	*hold = (struct gpu_hold){ .basis = basis, .from_ns = from_ns };
	snprintf(hold->address, sizeof(hold->address), "%s", address);
	return hold;
}

/* Whether the first release's job has named GPUs, and the node has them all. */
static bool are_known(const struct job_gpus *gpus, const struct topology *topology)
{
	for (size_t i = 0; i < gpus->n; i++)
		if (!strset_has(&topology->gpus, gpus->addresses[i]))
			return false;
	return gpus->n > 0;
}

void job_gpus_start_holds(struct job_gpus *gpus, const struct topology *topology, int64_t until_ns)
{
	if (gpus->has_holds)
		return;
	bool known = are_known(gpus, topology);

	gpus->has_holds = true;
	for (size_t i = 0; i < topology->gpus.n && until_ns && !known; i++) {
		struct gpu_hold *hold =
			job_gpus_hold(gpus, topology->gpus.list[i], HOLD_ASSUMED, 0);

		if (hold)
			hold->to_ns = until_ns;
	}
	for (size_t i = 0; i < gpus->n; i++)
		job_gpus_hold(gpus, gpus->addresses[i], HOLD_GIVEN, known ? 0 : until_ns);
}

struct job_gpus job_gpus_copy(const struct job_gpus *gpus)
{
	struct job_gpus copy = { .shared = gpus->shared, .has_holds = gpus->has_holds };

	ARRAY_FOR_EACH(hold, gpus->holds, gpus->n_holds)
		*ARRAY_PUSH(copy.holds, copy.n_holds) = *hold;
	for (size_t i = 0; i < gpus->n; i++)
		*ARRAY_PUSH(copy.addresses, copy.n) = xstrdup(gpus->addresses[i]);
	return copy;
}

void job_gpus_free(struct job_gpus *gpus)
{
	strings_free(gpus->addresses, gpus->n);
	free(gpus->holds);
	*gpus = (struct job_gpus){ 0 };
}

static bool is_given(const struct job_gpus *gpus, const char *address)
{
	const struct gpu_hold *hold = job_gpus_find(gpus, address, HOLDS_OF_NOW);

	return gpus->has_holds ? hold && hold->basis == HOLD_GIVEN
			       : has(gpus->addresses, gpus->n, address);
}

bool job_gpus_overlap(const struct job_gpus *a, const struct job_gpus *b)
{
	for (size_t i = 0; i < a->n; i++)
		if (is_given(a, a->addresses[i]) && is_given(b, a->addresses[i]))
			return true;
	return false;
}

struct gpu_hold *job_gpus_find(const struct job_gpus *gpus, const char *address,
			       struct hold_period period)
{
	ARRAY_FOR_EACH(hold, gpus->holds, gpus->n_holds)
		if (hold->from_ns <= period.from_ns &&
		    (!hold->to_ns || hold->to_ns >= period.to_ns) &&
		    strcmp(hold->address, address) == 0)
			return hold;
	return NULL;
}

bool job_gpus_may_have_any(const struct job_gpus *gpus, struct hold_period period)
{
	ARRAY_FOR_EACH(hold, gpus->holds, gpus->n_holds)
		if (hold->from_ns < period.to_ns && (!hold->to_ns || hold->to_ns > period.from_ns))
			return true;
	return !gpus->has_holds;
}

bool job_gpus_next_period(const struct job_gpus *gpus, int64_t end_ns, struct hold_period *period)
{
	*period = (struct hold_period){ .from_ns = period->to_ns, .to_ns = end_ns };
	ARRAY_FOR_EACH(hold, gpus->holds, gpus->n_holds) {
		int64_t edge_ns = hold->from_ns > period->from_ns ? hold->from_ns : hold->to_ns;

		if (edge_ns && edge_ns > period->from_ns && edge_ns < period->to_ns)
			period->to_ns = edge_ns;
	}
	return period->from_ns < period->to_ns;
}

bool job_gpus_number(const struct job_gpus *gpus, struct hold_period period,
		     const struct topology *topology, struct idset *numbers)
{
	bool own = gpus->has_holds || are_known(gpus, topology);

	for (size_t i = 0; i < topology->gpus.n; i++) {
		const char *address = topology->gpus.list[i];
		const struct gpu_hold *hold = job_gpus_find(gpus, address, period);

		if (gpus->has_holds ? hold != NULL : !own || has(gpus->addresses, gpus->n, address))
			idset_add(numbers, (int)i);
		own &= !hold || hold->basis != HOLD_ASSUMED;
	}
	return own;
}

bool gpu_faults_add(struct gpu_faults *faults, const struct gpu_fault *fault)
{
	if (faults->n >= JOB_MAX_FAULTS)
		return false;
	*ARRAY_PUSH(faults->list, faults->n) = *fault;
	return true;
}

static void add_holds(const struct job_gpus *gpus, struct text *out)
{
	text_add(out, ",\"gpu_holds\":[");
	ARRAY_FOR_EACH(hold, gpus->holds, gpus->n_holds) {
		text_add(out, hold == gpus->holds ? "{\"address\":" : ",{\"address\":");
		text_add_json(out, hold->address);
		json_add_string(out, "basis", hold_basis_names[hold->basis]);
		json_add_time(out, "from", hold->from_ns);
		json_add_time(out, "to", hold->to_ns);
		text_add(out, "}");
	}
	text_add(out, "]");
}

static void add_faults(const struct gpu_faults *faults, struct text *out)
{
	text_add(out, ",\"gpu_faults\":[");
	ARRAY_FOR_EACH(fault, faults->list, faults->n) {
		text_printf(out, "%s{\"scope\":\"gpu%d\",\"xid\":%u",
			    fault == faults->list ? "" : ",", fault->gpu, fault->xid);
		json_add_time(out, "time", fault->time_ns);
		if (*fault->host)
			json_add_string(out, "host", fault->host);
		text_add(out, "}");
	}
	text_add(out, "]");
}

void job_gpus_add_json(const struct job_gpus *gpus, const struct gpu_faults *faults,
		       struct text *out)
{
	if (gpus->n) {
		json_add_strings(out, "gpus", gpus->addresses, gpus->n);
		json_add_bool(out, "gpus_shared", gpus->shared);
	}
	if (gpus->has_holds)
		add_holds(gpus, out);
	if (gpus->has_holds || gpus->n || faults->n)
		add_faults(faults, out);
}
