/* The GPUs of a job. */
#include "job/gpus.h"

#include "base/alloc.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define HEX "[0-9a-f]"
#define AFTER_DOMAIN ":" HEX HEX ":" HEX HEX ".[0-7]"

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

struct job_gpus job_gpus_copy(const struct job_gpus *gpus)
{
	struct job_gpus copy = { .shared = gpus->shared };

	for (size_t i = 0; i < gpus->n; i++)
		*ARRAY_PUSH(copy.addresses, copy.n) = xstrdup(gpus->addresses[i]);
	return copy;
}

void job_gpus_free(struct job_gpus *gpus)
{
	strings_free(gpus->addresses, gpus->n);
	*gpus = (struct job_gpus){ 0 };
}

bool job_gpus_overlap(const struct job_gpus *a, const struct job_gpus *b)
{
	for (size_t i = 0; i < a->n; i++)
		if (has(b->addresses, b->n, a->addresses[i]))
			return true;
	return false;
}

bool job_gpus_are_known(const struct job_gpus *gpus, const struct topology *topology)
{
	for (size_t i = 0; i < gpus->n; i++)
		if (!strset_has(&topology->gpus, gpus->addresses[i]))
			return false;
	return gpus->n > 0;
}

void job_gpus_number(const struct job_gpus *gpus, const struct topology *topology,
		     struct idset *numbers)
{
	bool known = job_gpus_are_known(gpus, topology);

	for (size_t i = 0; i < topology->gpus.n; i++)
		if (!known || has(gpus->addresses, gpus->n, topology->gpus.list[i]))
			idset_add(numbers, (int)i);
}
