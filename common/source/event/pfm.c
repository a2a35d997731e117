/* Event names that libpfm4 knows. */
#include "source/event/pfm.h"

#include "base/lazy_library.h"
#include "source/event/pfm_faults.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/*
 * libpfm4 is loaded when it is first needed. Linking it would cost every process 2 MB, for the
 * relocations of its tables, and the built-in metrics never use it.
 */
static struct lazy_library libpfm = { .soname = "libpfm.so.4" };

#define pfm_get_event_attr_info LAZY_FUNCTION(libpfm, pfm_get_event_attr_info)
#define pfm_get_event_info LAZY_FUNCTION(libpfm, pfm_get_event_info)
#define pfm_get_event_next LAZY_FUNCTION(libpfm, pfm_get_event_next)
#define pfm_get_os_event_encoding LAZY_FUNCTION(libpfm, pfm_get_os_event_encoding)
#define pfm_get_pmu_info LAZY_FUNCTION(libpfm, pfm_get_pmu_info)
#define pfm_initialize LAZY_FUNCTION(libpfm, pfm_initialize)
#define pfm_strerror LAZY_FUNCTION(libpfm, pfm_strerror)

#define ANY_PRIVILEGE (PFM_PLM0 | PFM_PLM3)
#define SEPARATORS ":." /* between an event, its unit masks and its modifiers */

/* Loads and initializes libpfm4, unless that is done. It fails with -ENOENT. */
static int initialize(struct error *err)
{
	event_pfm_prepare();
	if (lazy_library_load(&libpfm, err) < 0)
		return -ENOENT;

	int result = pfm_initialize();

	if (result != PFM_SUCCESS)
		return error_say(err, -ENOENT, "libpfm4 cannot start: %s", pfm_strerror(result));
	return 0;
}

void event_pfm_prepare(void)
{
	/* A forced table would hide the others, and count another CPU's codes on this one. */
	if (getenv("LIBPFM_FORCE_PMU"))
		unsetenv("LIBPFM_FORCE_PMU");
	if (!getenv("LIBPFM_ENCODE_INACTIVE"))
		setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
}

static bool table_info(pfm_pmu_t table, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return pfm_get_pmu_info(table, info) == PFM_SUCCESS;
}

/* The library's numbering has gaps. */
static bool next_table(pfm_pmu_t *id, pfm_pmu_info_t *info)
{
	while (*id < PFM_PMU_MAX)
		if (table_info((*id)++, info))
			return true;
	return false;
}

static bool event_info(int index, pfm_event_info_t *info)
{
	*info = (pfm_event_info_t){ .size = sizeof(*info) };
	return pfm_get_event_info(index, PFM_OS_NONE, info) == PFM_SUCCESS;
}

static void list_event(const char *table, const pfm_event_info_t *event,
		       struct event_pfm_entry **entries, size_t *n)
{
	size_t before = *n;

	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t attr = { .size = sizeof(attr) };

		if (pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &attr) == PFM_SUCCESS &&
		    attr.type == PFM_ATTR_UMASK)
			*ARRAY_PUSH(*entries, *n) =
				(struct event_pfm_entry){ .table = table,
							  .event = event->name,
							  .umask = attr.name,
							  .description = attr.desc };
	}
	if (*n == before)
		*ARRAY_PUSH(*entries, *n) = (struct event_pfm_entry){ .table = table,
								      .event = event->name,
								      .umask = NULL,
								      .description = event->desc };
}

/* Such as skx_unc_cha0 and skx_unc_cha27. */
static bool same_but_for_number(const char *a, const char *b)
{
	for (; *a && *a == *b; b++)
		a++;
	return !a[strspn(a, "0123456789")] && !b[strspn(b, "0123456789")];
}

size_t event_pfm_list(const char *tables, struct event_pfm_entry **entries)
{
	pfm_event_info_t event;
	pfm_pmu_info_t table;
	const char *last = "";
	struct error err;
	size_t n = 0;

	*entries = NULL;
	if (initialize(&err) < 0)
		return 0;
	for (pfm_pmu_t id = PFM_PMU_NONE; next_table(&id, &table);) {
		if (tables ? fnmatch(tables, table.name, FNM_CASEFOLD) != 0
			   : !table.is_present || table.type == PFM_PMU_TYPE_OS_GENERIC ||
				     same_but_for_number(last, table.name))
			continue;
		last = table.name;
		for (int i = table.first_event; i >= 0; i = pfm_get_event_next(i))
			if (event_info(i, &event))
				list_event(table.name, &event, entries, &n);
	}
	return n;
}

const char *event_pfm_core_table(void)
{
	pfm_pmu_info_t table;
	struct error err;

	if (initialize(&err) < 0)
		return NULL;
	/* ix86arch has only the few events that all of Intel's CPUs share. */
	for (pfm_pmu_t id = PFM_PMU_NONE; next_table(&id, &table);) {
		if (table.is_present && table.type == PFM_PMU_TYPE_CORE &&
		    strcmp(table.name, "ix86arch") != 0)
			return table.name;
	}
	return NULL;
}

/* A name without a table is compared with this node's events, and one with it with that table's. */
static void offer_events(const char *name, struct suggestion *suggestion)
{
	const char *bare = strstr(name, "::");
	char *tables = bare ? xstrndup(name, (size_t)(bare - name)) : NULL;
	bool with_umask = strpbrk(bare ? bare + 2 : name, SEPARATORS);
	struct event_pfm_entry *entries;
	struct text candidate = { 0 };
	size_t n = event_pfm_list(tables, &entries);

	for (size_t i = 0; i < n; i++) {
		text_clear(&candidate);
		if (bare)
			text_printf(&candidate, "%s::", entries[i].table);
		text_add(&candidate, entries[i].event);
		if (with_umask && entries[i].umask)
			text_printf(&candidate, ":%s", entries[i].umask);
		suggestion_offer(suggestion, candidate.data);
	}
	if (bare && !n)
		snprintf(suggestion->text, sizeof(suggestion->text),
			 "; libpfm4 has no table '%.40s'", tables);
	text_free(&candidate);
	free(entries);
	free(tables);
}

/* The newest table that can encode a name, or NULL. The caller frees it. */
static char *spell_for_other_cpu(const char *name)
{
	pfm_pmu_info_t table;
	char *found = NULL;

	for (pfm_pmu_t id = PFM_PMU_NONE; next_table(&id, &table);) {
		pfm_pmu_encode_arg_t argument = { .size = sizeof(argument) };
		char *prefixed = xasprintf("%s::%s", table.name, name);

		if (!table.is_present &&
		    pfm_get_os_event_encoding(prefixed, ANY_PRIVILEGE, PFM_OS_NONE, &argument) ==
			    PFM_SUCCESS)
			string_replace(&found, prefixed);
		else
			free(prefixed);
		free(argument.codes);
	}
	return found;
}

bool event_pfm_has_event(const char *spelling)
{
	const char *colons = strstr(spelling, "::"), *name = colons ? colons + 2 : spelling;
	size_t length = strcspn(name, SEPARATORS);
	pfm_event_info_t event;
	pfm_pmu_info_t table;
	struct error err;

	if (initialize(&err) < 0)
		return false;
	/* The table "perf" has the tracepoints too, if it could read them. */
	for (pfm_pmu_t id = PFM_PMU_NONE; next_table(&id, &table);) {
		if (table.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int i = table.first_event; i >= 0; i = pfm_get_event_next(i))
			if (event_info(i, &event) && strncasecmp(event.name, name, length) == 0 &&
			    !event.name[length])
				return true;
	}
	return false;
}

static int explain_absent_pmu(const char *name, struct error *err)
{
	pfm_pmu_encode_arg_t argument = { .size = sizeof(argument) };
	char code[48] = "";

	if (pfm_get_os_event_encoding(name, ANY_PRIVILEGE, PFM_OS_NONE, &argument) == PFM_SUCCESS)
		snprintf(code, sizeof(code), ", whose code is %#" PRIx64, argument.codes[0]);
	free(argument.codes);
	return error_say(err, -ENOENT, "this node has no PMU for the uncore event '%.80s'%s", name,
			 code);
}

/* One configuration may serve unlike nodes, so a name from another CPU's table is no mistake. */
static int explain_refusal(const char *name, int result, struct suggestion *suggestion,
			   struct error *err)
{
	if (result == PFM_ERR_NOTSUPP)
		return explain_absent_pmu(name, err);

	char *elsewhere = strstr(name, "::") ? NULL : spell_for_other_cpu(name);

	if (elsewhere) {
		error_format(err, NULL, 0,
			     "libpfm4 knows '%.80s' for other CPUs, as in %.120s, but %s", name,
			     elsewhere,
			     event_pfm_core_table() ? "not for this one"
						    : "has no table for this one; give its code as "
						      "rHEX or PMU/event=..,umask=../");
		free(elsewhere);
		return -ENOENT;
	}
	if (result == PFM_ERR_UMASK)
		return error_mistake(err, "bad_event",
				     "'%.80s' needs a unit mask; 'hwtally events' lists them",
				     name);
	if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_ATTR)
		offer_events(name, suggestion);
	if (result == PFM_ERR_NOTFOUND)
		return error_mistake(err, "bad_event", "unknown event '%.80s'%s", name,
				     suggestion->text);
	return error_mistake(err, "bad_event", "libpfm4 refuses '%.80s': %s%s", name,
			     pfm_strerror(result), result == PFM_ERR_ATTR ? suggestion->text : "");
}

/* libpfm4 reads the real sysfs, and without a PMU there may fall back to a raw core event. */
static int locate(const struct pmu_list *pmus, const char *name, const pfm_pmu_info_t *table,
		  struct event *event, struct error *err)
{
	event->foreign = !table->is_present;
	if (strstr(table->name, "rapl")) {
		event->pmu = pmu_find(pmus, "power");
		if (!event->pmu)
			return error_say(err, -ENOENT, "this node has no PMU 'power' for '%.80s'",
					 name);
		event->type = event->pmu->type;
		event->scale = 0x1p-32;
		snprintf(event->unit, sizeof(event->unit), "W");
	} else if (table->type == PFM_PMU_TYPE_UNCORE) {
		event->pmu = pmu_find_type(pmus, event->type);
		if (!event->pmu || event->pmu->kind != PMU_BOX)
			return explain_absent_pmu(name, err);
	}
	if (table->type == PFM_PMU_TYPE_UNCORE)
		event->exclude_user = event->exclude_kernel = false;
	return 0;
}

/* Work in a guest is work on this node, so these would be dropped without a word. */
static int check_modifiers(const char *name, const char *full_name, const struct event *event,
			   struct error *err)
{
	const char *host_only = strcasestr(name, ":mh");

	if (strstr(full_name, ":mg=1") || strstr(full_name, ":g=1") || strstr(full_name, ":h=1") ||
	    (host_only && !isalpha((unsigned char)host_only[3])))
		return error_mistake(err, "bad_event",
				     "'%.80s' tells host from guest, but hwtally counts both",
				     name);
	if (event->exclude_user && event->exclude_kernel)
		return error_mistake(err, "bad_event",
				     "'%.80s' leaves out both user and kernel code", name);
	return 0;
}

/* The full name has the default unit mask, and only the typed one has a mask that is an alias. */
static void correct_encoding(const char *name, const char *full_name, const char *table,
			     const char *event_name, struct event *event, char *warning)
{
	char *words = xasprintf("%s:%s", name, full_name);
	uint64_t right;

	for (char *rest = words; rest;) {
		if (!event_fault_find(table, event_name, strsep(&rest, SEPARATORS),
				      event->config[0], &right))
			continue;
		snprintf(warning, EVENT_WARNING_SIZE,
			 "this is the vendor's code; other programs that use this libpfm4 count "
			 "%#" PRIx64 " under that name",
			 event->config[0]);
		event->config[0] = right;
	}
	free(words);
}

int event_pfm_encode(const struct pmu_list *pmus, const char *name, struct suggestion *suggestion,
		     struct event *event, char warning[static EVENT_WARNING_SIZE],
		     struct error *err)
{
	struct perf_event_attr attr = { 0 };
	char *full_name = NULL;
	pfm_perf_encode_arg_t argument = { &attr, &full_name, sizeof(argument) };
	pfm_event_info_t info;
	pfm_pmu_info_t table;

	if (initialize(err) < 0)
		return -ENOENT;

	int result = pfm_get_os_event_encoding(name, ANY_PRIVILEGE, PFM_OS_PERF_EVENT, &argument);

	if (result != PFM_SUCCESS)
		return explain_refusal(name, result, suggestion, err);

	*event =
		EVENT_INIT(.type = attr.type, .config = { attr.config, attr.config1, attr.config2 },
			   .exclude_user = attr.exclude_user,
			   .exclude_kernel = attr.exclude_kernel);
	int status = event_info(argument.idx, &info) && table_info(info.pmu, &table)
			     ? locate(pmus, name, &table, event, err)
			     : error_say(err, -ENOENT, "libpfm4 cannot describe '%.80s'", name);

	if (status == 0)
		status = check_modifiers(name, full_name, event, err);
	if (status == 0)
		correct_encoding(name, full_name, table.name, info.name, event, warning);
	free(full_name);
	return status;
}
