/* The kernel's PMUs (Documentation/ABI/testing/sysfs-bus-event_source-devices-*). */
#include "source/perf/pmu.h"

#include "base/parse.h"
#include "base/suggest.h"
#include "source/cpu/cpu_id.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define RECORD_TERMS                                                                               \
	"@(freq|time|branch_type|call-graph|stack-size|max-stack|nr|?(no-)inherit|"                \
	"?(no-)overwrite|aux-output|aux-action|aux-sample-size)"

struct encoder {
	const struct pmu_list *list;
	const struct pmu *pmu;
	struct event *event;
	struct error *err;
	char **required; /* the terms that an alias left as "?"; NULL once given */
	size_t n_required;
};

#define ZEN_3_AND_4 0x19 /* the family; the first EPYCs do have a fabric on each of their dies */

static const char *const package_wide[] = { "power", "amd_df", "amd_umc" };

/* Returns false for a core type of which no CPU has been seen online. */
static bool read_pmu(struct pmu *pmu, struct host *host, const struct pmu *before)
{
	bool core_type = host_read_idset(host, &pmu->cpus, PMU_DIR "/%s/cpus", pmu->name);

	if (core_type || strcmp(pmu->name, "cpu") == 0)
		pmu->kind = PMU_CORE;
	else if (host_read_idset(host, &pmu->cpus, PMU_DIR "/%s/cpumask", pmu->name))
		pmu->kind = PMU_BOX;
	/* The kernel takes an offline CPU out of its core type. */
	if (pmu->kind == PMU_CORE && before)
		IDSET_FOR_EACH(cpu, &before->cpus)
			idset_add(&pmu->cpus, cpu);
	return !core_type || pmu->cpus.n_words;
}

void pmu_list_refresh(struct pmu_list *list, struct host *host)
{
	struct pmu_list fresh = { .host = host };
	char **names = NULL;
	int n = host_list(host, PMU_DIR, &names);

	for (int i = 0; i < n; i++) {
		int64_t type = host_read_int(host, -1, PMU_DIR "/%s/type", names[i]);

		if (type < 0 || type > UINT32_MAX)
			continue;
		struct pmu pmu = { xstrdup(names[i]), (uint32_t)type };

		if (read_pmu(&pmu, host, pmu_find(list, pmu.name)))
			*ARRAY_PUSH(fresh.pmus, fresh.n) = pmu;
		else
			free(pmu.name);
	}
	host_list_free(names, n);
	/* The old list knows of offline CPUs, which a faulty one must not make it forget. */
	if (list->n && host_transient_error(NULL)) {
		pmu_list_free(&fresh);
		return;
	}
	pmu_list_free(list);
	*list = fresh;
	/* Loops end at pmus + n, which is undefined for NULL. */
	list->pmus = fresh.n ? fresh.pmus : xzalloc(sizeof(*list->pmus));
}

void pmu_list_free(struct pmu_list *list)
{
	for (size_t i = 0; i < list->n; i++) {
		free(list->pmus[i].name);
		idset_free(&list->pmus[i].cpus);
	}
	free(list->pmus);
	*list = (struct pmu_list){ 0 };
}

const struct pmu *pmu_find(const struct pmu_list *list, const char *name)
{
	for (size_t i = 0; i < list->n; i++)
		if (strcmp(list->pmus[i].name, name) == 0)
			return &list->pmus[i];
	return NULL;
}

const struct pmu *pmu_find_type(const struct pmu_list *list, uint32_t type)
{
	for (size_t i = 0; i < list->n; i++)
		if (list->pmus[i].type == type)
			return &list->pmus[i];
	return NULL;
}

size_t pmu_count(const struct pmu_list *list, enum pmu_kind kind)
{
	size_t n = 0;

	for (size_t i = 0; i < list->n; i++)
		n += list->pmus[i].kind == kind;
	return n;
}

bool pmu_in_family(const struct pmu *pmu, const char *family)
{
	const char *rest = string_after(pmu->name, family);

	return rest &&
	       (!*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]));
}

static bool is_side_file(const char *name)
{
	static const char *const suffixes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(suffixes); i++)
		if (strcmp(dot, suffixes[i]) == 0)
			return true;
	return false;
}

static size_t list_folder(const struct pmu_list *list, const struct pmu *pmu, const char *folder,
			  char ***names)
{
	char *path = xasprintf(PMU_DIR "/%s/%s", pmu->name, folder);
	size_t kept = 0;

	*names = NULL;
	for (int i = 0, n = host_list(list->host, path, names); i < n; i++) {
		if (is_side_file((*names)[i]))
			free((*names)[i]);
		else
			(*names)[kept++] = (*names)[i];
	}
	free(path);
	return kept;
}

size_t pmu_aliases(const struct pmu_list *list, const struct pmu *pmu, char ***names)
{
	return list_folder(list, pmu, "events", names);
}

/* The name comes from a user, so it must not lead out of the folder. */
static char *read_entry(const struct pmu_list *list, const struct pmu *pmu, const char *folder,
			const char *name)
{
	if (!pmu || name[strspn(name, NAME_CHARACTERS)] || is_side_file(name))
		return NULL;
	return host_read_string(list->host, PMU_DIR "/%s/%s/%s", pmu->name, folder, name);
}

/* An alias's name as sysfs has it, for free(), or NULL. Like perf, this takes capitals for it. */
static char *find_alias(const struct pmu_list *list, const struct pmu *pmu, const char *typed)
{
	char *name = xstrdup(typed), *terms = read_entry(list, pmu, "events", name);

	for (char *c = name; !terms && *c; c++)
		*c = (char)tolower((unsigned char)*c);
	if (!terms && strcmp(name, typed) != 0)
		terms = read_entry(list, pmu, "events", name);
	if (!terms)
		string_replace(&name, NULL);
	free(terms);
	return name;
}

bool pmu_has_alias(const struct pmu_list *list, const struct pmu *pmu, const char *alias)
{
	char *name = find_alias(list, pmu, alias);
	bool found = name != NULL;

	free(name);
	return found;
}

static int config_word(const char *name, size_t length)
{
	static const char *const words[] = { "config", "config1", "config2" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strlen(words[i]) == length && strncmp(name, words[i], length) == 0)
			return (int)i;
	return -1;
}

/* A format such as "config:0-7,32-35" takes the value's low bits first. */
static int pack(struct encoder *encoder, const char *name, const char *format, uint64_t value)
{
	size_t length = strcspn(format, ":");
	int word = config_word(format, length);
	struct idset bits = { 0 };

	if (word < 0 || !format[length] ||
	    idset_parse(&bits, format + length + 1, encoder->err) < 0 || bits.n_words != 1) {
		idset_free(&bits);
		return error_say(encoder->err, -ENOENT, "cannot use the format '%.40s' of %s/%s",
				 format, encoder->pmu->name, name);
	}
	size_t width = idset_count(&bits);

	IDSET_FOR_EACH(bit, &bits) {
		encoder->event->config[word] &= ~(UINT64_C(1) << bit);
		encoder->event->config[word] |= (value & 1) << bit;
		value >>= 1;
	}
	idset_free(&bits);
	if (value)
		return error_mistake(encoder->err, "bad_event",
				     "the value of '%s' does not fit its %zu bits", name, width);
	return 0;
}

static int unknown_term(struct encoder *encoder, const char *name, bool bare)
{
	struct suggestion suggestion = { .typed = name };
	char **names;

	if (fnmatch(RECORD_TERMS, name, FNM_EXTMATCH) == 0)
		return error_mistake(encoder->err, "bad_event",
				     "the term %s is for perf record, but hwtally only counts",
				     name);
	if (strcmp(name, "cpu") == 0)
		return error_mistake(encoder->err, "bad_event",
				     "hwtally counts on every CPU, so it takes no term cpu; choose "
				     "CPUs with --scope when you ask for the values");
	if (!encoder->pmu)
		return error_mistake(encoder->err, "bad_event",
				     "an event without a PMU has no term '%.80s'; spell it as "
				     "PMU/event=..,umask=../",
				     name);
	size_t n = list_folder(encoder->list, encoder->pmu, bare ? "events" : "format", &names);

	for (size_t i = 0; i < n; i++)
		suggestion_offer(&suggestion, names[i]);
	strings_free(names, n);
	return error_mistake(encoder->err, "bad_event", "the PMU %s has no %s '%.80s'%s",
			     encoder->pmu->name, bare ? "event" : "term", name, suggestion.text);
}

static void read_unit(struct encoder *encoder, const char *alias)
{
	static const struct {
		const char *sysfs, *rate;
		double factor;
	} base_units[] = {
		{ "Joules", "W", 1 },  { "MiB", "B/s", 0x1p20 }, { "Bytes", "B/s", 1 },
		{ "ns", "s/s", 1e-9 }, { "ms", "s/s", 1e-3 },	 { "M", "Hz", 1e6 },
	};
	struct host *host = encoder->list->host;
	struct event *event = encoder->event;
	char *scale =
		host_read_string(host, PMU_DIR "/%s/events/%s.scale", encoder->pmu->name, alias);
	char *unit =
		host_read_string(host, PMU_DIR "/%s/events/%s.unit", encoder->pmu->name, alias);
	double factor = scale ? strtod(scale, NULL) : 1;

	event->scale = factor > 0 && factor < 1e30 ? factor : 1;
	if (unit && *unit)
		snprintf(event->unit, sizeof(event->unit), "%.20s/s", unit);
	for (size_t i = 0; unit && i < ARRAY_SIZE(base_units); i++) {
		if (strcmp(unit, base_units[i].sysfs) != 0)
			continue;
		snprintf(event->unit, sizeof(event->unit), "%s", base_units[i].rate);
		event->scale *= base_units[i].factor;
	}
	free(scale);
	free(unit);
}

/* A term that the user gives overrides an alias's, whichever is written first. */
enum term_pass {
	PASS_ALIASES,
	PASS_TERMS,
	PASS_IN_ALIAS,
};

static int apply_terms(struct encoder *encoder, const char *terms, enum term_pass pass);

static int apply_field(struct encoder *encoder, const char *name, const char *text)
{
	int word = config_word(name, strlen(name));
	char *format = read_entry(encoder->list, encoder->pmu, "format", name);
	uint64_t value = 1;
	int status = 0;

	if (!format && word < 0)
		status = unknown_term(encoder, name, !text);
	else if (text)
		status = parse_u64(text, &value, encoder->err);
	if (status == 0 && format)
		status = pack(encoder, name, format, value);
	else if (status == 0)
		encoder->event->config[word] = value;
	for (size_t i = 0; i < encoder->n_required; i++)
		if (encoder->required[i] && strcmp(encoder->required[i], name) == 0)
			string_replace(&encoder->required[i], NULL);
	free(format);
	return status;
}

/* perf takes ALIAS=1 and event=ALIAS for the alias too. */
static char *alias_of_term(const struct encoder *encoder, const char *name, const char *value)
{
	if (value && strcmp(name, "event") == 0)
		return isdigit((unsigned char)*value)
			       ? NULL
			       : find_alias(encoder->list, encoder->pmu, value);

	char *format = value ? read_entry(encoder->list, encoder->pmu, "format", name) : NULL;
	bool may_be_alias = !value || (!format && strcmp(value, "1") == 0);

	free(format);
	return may_be_alias ? find_alias(encoder->list, encoder->pmu, name) : NULL;
}

static int apply_alias(struct encoder *encoder, const char *alias)
{
	char *terms = read_entry(encoder->list, encoder->pmu, "events", alias);

	read_unit(encoder, alias);
	int status = apply_terms(encoder, terms ?: alias, PASS_IN_ALIAS);

	free(terms);
	return status;
}

static int apply_term(struct encoder *encoder, char *term, enum term_pass pass)
{
	char *value = term;
	const char *name = string_trim(strsep(&value, "="));

	if (value)
		value = string_trim(value);

	char *alias = pass == PASS_IN_ALIAS ? NULL : alias_of_term(encoder, name, value);
	int status = 0;

	if ((alias != NULL) != (pass == PASS_ALIASES)) {
		free(alias);
		return 0;
	}
	if (alias) {
		status = apply_alias(encoder, alias);
	} else if (value && strcmp(value, "?") == 0) {
		*ARRAY_PUSH(encoder->required, encoder->n_required) = xstrdup(name);
	} else if (strcmp(name, "name") != 0 && strcmp(name, "period") != 0) {
		/* An alias may have these terms, which do not change what an event counts. */
		status = apply_field(encoder, name, value);
	}
	free(alias);
	return status;
}

static int apply_terms(struct encoder *encoder, const char *terms, enum term_pass pass)
{
	char *copy = xstrdup(terms);
	int status = 0;

	for (char *rest = copy; rest && status == 0;)
		status = apply_term(encoder, strsep(&rest, ","), pass);
	free(copy);
	return status;
}

int pmu_amend(const struct pmu_list *list, const char *terms, struct event *event,
	      struct error *err)
{
	struct encoder encoder = { .list = list, .pmu = event->pmu, .event = event, .err = err };

	if (!*terms)
		return 0;

	int status = apply_terms(&encoder, terms, PASS_ALIASES);

	if (status == 0)
		status = apply_terms(&encoder, terms, PASS_TERMS);
	for (size_t i = 0; i < encoder.n_required && status == 0; i++)
		if (encoder.required[i])
			status = error_mistake(err, "bad_event", "'%.80s' needs a value for '%s'",
					       terms, encoder.required[i]);
	strings_free(encoder.required, encoder.n_required);
	return status;
}

int pmu_encode(const struct pmu_list *list, const struct pmu *pmu, const char *terms,
	       struct event *event, struct error *err)
{
	*event = EVENT_INIT(.pmu = pmu, .type = pmu->type);
	if (!*terms)
		return error_mistake(
			err, "bad_event",
			"%s// names no event; give an alias or terms, as in PMU/ALIAS/", pmu->name);
	return pmu_amend(list, terms, event, err);
}

static int socket_of(const struct topology *topology, int cpu)
{
	return topology_enclosing(topology, LEVEL_CPU, cpu, LEVEL_SOCKET);
}

/* Of the CPUs in a family's cpumasks, all but the first in each socket. */
static struct idset find_duplicates(const struct pmu_list *list, const struct topology *topology,
				    const char *family)
{
	struct idset named = { 0 }, sockets = { 0 }, duplicates = { 0 };

	ARRAY_FOR_EACH(pmu, list->pmus, list->n)
		if (pmu_in_family(pmu, family))
			IDSET_FOR_EACH(cpu, &pmu->cpus)
				idset_add(&named, cpu);
	IDSET_FOR_EACH(cpu, &named) {
		int socket = socket_of(topology, cpu);

		if (socket >= 0 && idset_has(&sockets, socket))
			idset_add(&duplicates, cpu);
		else if (socket >= 0)
			idset_add(&sockets, socket);
	}
	idset_free(&named);
	idset_free(&sockets);
	return duplicates;
}

/* Returns whether those were all of the PMU's CPUs. */
static bool remove_cpus(struct pmu *pmu, const struct idset *cpus)
{
	struct idset kept = { 0 };

	IDSET_FOR_EACH(cpu, &pmu->cpus)
		if (!idset_has(cpus, cpu))
			idset_add(&kept, cpu);
	bool emptied = idset_count(&pmu->cpus) && !idset_count(&kept);

	idset_free(&pmu->cpus);
	pmu->cpus = kept;
	return emptied;
}

static void drop_duplicates(struct pmu_list *list, const struct topology *topology,
			    const char *family)
{
	struct idset duplicates = find_duplicates(list, topology, family);
	size_t n_kept = 0;

	ARRAY_FOR_EACH(pmu, list->pmus, list->n) {
		if (pmu_in_family(pmu, family) && remove_cpus(pmu, &duplicates))
			free(pmu->name);
		else
			list->pmus[n_kept++] = *pmu;
	}
	list->n = n_kept;
	idset_free(&duplicates);
}

/*
 * Since commit 63edbaa48a57, Linux takes each CCD of Zen 4 and later for a die. Until their drivers
 * were fixed, a package's energy counter, data fabric and memory controllers appeared once for
 * each CCD: as further CPUs in a cpumask, or for amd_umc as further PMUs.
 */
void pmu_list_drop_duplicates(struct pmu_list *list, const struct topology *topology)
{
	struct cpu_id id = cpu_id_read(list->host);

	if (strcmp(id.vendor, "AuthenticAMD") != 0 || id.family < ZEN_3_AND_4)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(package_wide); i++)
		drop_duplicates(list, topology, package_wide[i]);
}
