/* Merges reports: amounts add up, ratios weigh by their divisors, and a host's own figures count
 * once. */
#include "client/report/merge.h"

#include "client/fetch/hosts/hostlist.h"
#include "client/mkl/mkl_json.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_LISTED_RANGES 20

struct merge_input {
	const struct summary *summary;
	bool represents_host; /* its values for the whole host, such as energy, are counted */
	enum {
		GPUS_COUNTED,
		GPUS_REPEATED, /* a longer part had them all at the same time */
		GPUS_ENTANGLED /* or only some, so that the others' values are lost */
	} gpus;
	double host_coverage; /* the share of the host's time in use that representatives cover */
};

/* One row, summed over the parts. */
struct row_sum {
	struct result result;
	struct spread spread;
	double tasks, counted_tasks; /* all, and those that have a value */
	struct weighted {
		double values, weights;
	} by_divisor, by_stand_in;
	bool lacks_divisor; /* some part does */
	bool additive;
};

static int64_t stop_of(const struct summary *summary)
{
	return summary->record->stop_ns ? summary->record->stop_ns : INT64_MAX;
}

bool summaries_overlap(const struct summary *a, const struct summary *b, int64_t slack_ns)
{
	return a->record->start_ns - slack_ns < stop_of(b) &&
	       b->record->start_ns - slack_ns < stop_of(a);
}

static int by_host_then_longest(const void *left, const void *right)
{
	const struct job_record *a = ((const struct merge_input *)left)->summary->record;
	const struct job_record *b = ((const struct merge_input *)right)->summary->record;
	int order = strcmp(a->host, b->host);

	return order ? order : (a->wallclock < b->wallclock) - (a->wallclock > b->wallclock);
}

/* Of the parts that shared a host at one time, the longest has that host's energy and traffic. */
static void choose_representatives(struct merge_input *parts, size_t n)
{
	/* In order of time. None overlaps another, so only a part's neighbour can overlap it. */
	const struct summary **chosen = xcalloc(n, sizeof(struct summary *));
	size_t n_chosen = 0;

	ARRAY_FOR_EACH(part, parts, n) {
		size_t at = 0; /* the first that starts once the part has stopped */

		for (size_t end = n_chosen; at < end;) {
			size_t middle = (at + end) / 2;

			if (chosen[middle]->record->start_ns < stop_of(part->summary))
				at = middle + 1;
			else
				end = middle;
		}
		part->represents_host = !at || !summaries_overlap(part->summary, chosen[at - 1], 0);
		if (!part->represents_host)
			continue;
		memmove(&chosen[at + 1], &chosen[at], (n_chosen++ - at) * sizeof(struct summary *));
		chosen[at] = part->summary;
	}
	free(chosen);
}

static bool shares_own_gpus(const struct summary *summary)
{
	return summary->record->gpus.has_holds && summary->record->gpus.shared;
}

/* The same for each GPU that parts have shared, as eight ranks may share four. */
static void choose_gpu_representatives(struct merge_input *parts, size_t n)
{
	ARRAY_FOR_EACH(part, parts, n) {
		const struct job_gpus *gpus = &part->summary->record->gpus;
		struct strset counted = { 0 };
		size_t n_repeated = 0;

		if (!shares_own_gpus(part->summary))
			continue;
		for (const struct merge_input *longer = parts; longer < part; longer++) {
			const struct job_gpus *others = &longer->summary->record->gpus;

			if (longer->gpus != GPUS_COUNTED || !shares_own_gpus(longer->summary) ||
			    !summaries_overlap(part->summary, longer->summary, 0))
				continue;
			for (size_t i = 0; i < others->n; i++)
				strset_add(&counted, others->addresses[i]);
		}
		for (size_t i = 0; i < gpus->n; i++)
			n_repeated += strset_has(&counted, gpus->addresses[i]);
		if (n_repeated)
			part->gpus = n_repeated == gpus->n ? GPUS_REPEATED : GPUS_ENTANGLED;
		strset_free(&counted);
	}
}

static int by_start(const void *left, const void *right)
{
	int64_t a = ((const struct merge_input *)left)->summary->record->start_ns;
	int64_t b = ((const struct merge_input *)right)->summary->record->start_ns;

	return (a > b) - (a < b);
}

/* The parts are of one host. A part that overlaps a representative may also reach beyond it. */
static void measure_host_coverage(struct merge_input *parts, size_t n)
{
	double covered = 0, in_use = 0, until = 0;

	qsort(parts, n, sizeof(*parts), by_start);
	for (size_t i = 0; i < n; i++) {
		const struct job_record *record = parts[i].summary->record;
		double start = (double)(record->start_ns - parts->summary->record->start_ns) / 1e9;

		covered += parts[i].represents_host ? record->wallclock : 0;
		in_use += fmax(start + record->wallclock - fmax(start, until), 0);
		until = fmax(until, start + record->wallclock);
	}
	for (size_t i = 0; i < n; i++)
		parts[i].host_coverage = covered < in_use ? covered / in_use : 1;
}

/* The parts are of one host. Returns the number of CPUs that they could run on. */
static size_t merge_cpus(const struct merge_input *parts, size_t n, struct idset *cpus)
{
	size_t unlisted = 0;

	idset_free(cpus);
	for (size_t i = 0; i < n; i++) {
		const struct summary *summary = parts[i].summary;

		IDSET_FOR_EACH(cpu, &summary->record->cpus)
			idset_add(cpus, cpu);
		unlisted += idset_count(&summary->record->cpus) ? 0 : summary->record->n_cpus;
	}
	return idset_count(cpus) + unlisted;
}

static void merge_hosts(struct summary *whole, struct merge_input *parts, size_t n)
{
	qsort(parts, n, sizeof(*parts), by_host_then_longest);
	whole->record->n_cpus = 0;
	for (size_t first = 0, end = 0; first < n; first = end) {
		while (end < n && strcmp(parts[end].summary->record->host,
					 parts[first].summary->record->host) == 0)
			end++;
		choose_representatives(parts + first, end - first);
		choose_gpu_representatives(parts + first, end - first);
		measure_host_coverage(parts + first, end - first);
		whole->record->n_cpus +=
			merge_cpus(parts + first, end - first, &whole->record->cpus);
	}
	if (whole->hosts.n > 1 || whole->record->n_cpus > idset_count(&whole->record->cpus))
		idset_free(&whole->record->cpus);
	if (whole->hosts.n > 1)
		job_gpus_free(&whole->record->gpus);
}

static void merge_gpus(struct job_gpus *into, const struct job_gpus *from)
{
	struct error ignored; /* each address is valid, and no host has too many GPUs */

	into->shared |= from->shared;
	for (size_t i = 0; i < from->n; i++)
		if (job_gpus_add(into, from->addresses[i], &ignored) < 0)
			break;
}

static bool is_same_fault(const struct gpu_fault *a, const struct gpu_fault *b)
{
	return a->time_ns == b->time_ns && a->gpu == b->gpu && a->xid == b->xid &&
	       strcmp(a->host, b->host) == 0;
}

/* Each rank on a GPU has its faults, and several of those may have one time and code. */
static void merge_gpu_faults(struct gpu_faults *into, const struct job_record *from)
{
	bool matched[JOB_MAX_FAULTS] = { false };
	size_t n_earlier = into->n;

	ARRAY_FOR_EACH(fault, from->gpu_faults.list, from->gpu_faults.n) {
		struct gpu_fault copy = *fault;
		size_t i = 0;

		if (!*copy.host)
			snprintf(copy.host, sizeof(copy.host), "%s", from->host);
		while (i < n_earlier && (matched[i] || !is_same_fault(&into->list[i], &copy)))
			i++;
		if (i < n_earlier)
			matched[i] = true;
		else
			gpu_faults_add(into, &copy);
	}
}

/* An outcome brings its own signal and status. */
static void merge_outcome(struct job_record *into, const struct summary *part)
{
	const struct job_record *from = part->record;
	enum job_outcome outcome = from->outcome;

	/* The ranks whose absence left the outcome unknown may be among the other parts. */
	if (part->absences.n && outcome == OUTCOME_UNKNOWN && from->kind == JOB_RUN)
		outcome = job_outcome_of_status(from->kind, from->exit_status);
	if (outcome < into->outcome ||
	    (outcome == into->outcome && from->exit_status < into->exit_status))
		return;
	into->outcome = outcome;
	into->exit_status = from->exit_status;
	into->signal = from->signal;
}

/* Notes on absent ranks and hosts are dropped, because other parts may supply those. */
static void merge_notes(struct summary *whole, const struct summary *part)
{
	whole->record->incomplete |= part->record->incomplete && !part->absences.n;
	for (size_t i = 0; i < part->record->notes.n; i++)
		if (!strset_has(&part->absences, part->record->notes.list[i]))
			strset_add(&whole->record->notes, part->record->notes.list[i]);
}

static void merge_header(struct summary *whole, const struct summary *part)
{
	struct job_record *into = whole->record;
	const struct job_record *from = part->record;

	if (strcmp(into->id, from->id) != 0)
		snprintf(into->id, sizeof(into->id), MERGED_ID);
	if (!into->command)
		into->command = xstrdup(from->command);
	if (from->command)
		strset_add(&whole->commands, from->command);
	if (!into->allocated_hosts)
		into->allocated_hosts = xstrdup(from->allocated_hosts);
	into->start_ns = MIN(into->start_ns, from->start_ns);
	into->stop_ns = into->stop_ns && from->stop_ns ? MAX(into->stop_ns, from->stop_ns) : 0;
	into->wallclock = fmax(into->wallclock, from->wallclock);
	merge_outcome(into, part);
	merge_notes(whole, part);
	merge_gpus(&into->gpus, &from->gpus);
	merge_gpu_faults(&into->gpu_faults, from);
	whole->record->tasks += part->record->tasks;
	whole->mpi &= part->mpi;
	strset_add_all(&whole->hosts, &part->hosts);
	strset_add_all(&whole->host_aliases, &part->host_aliases);
	strset_add_all(&whole->commands, &part->commands);
	strset_add_all(&whole->keys, &part->keys);
}

/* The divisor of a row that does not keep it, where the report shows what it was; else 0. */
static double infer_divisor(const struct summary *summary, const struct job_row *row)
{
	const struct job_record *record = summary->record;
	const struct builtin *builtin = builtin_find(row->metric);

	if (builtin->figure)
		return row->result.seconds; /* the CPU time that was sampled */
	if (builtin->of_hardware && builtin->level == LEVEL_CPU)
		return record->wallclock * (double)MAX(job_record_n_cpus(record), 1);
	if (builtin->level == LEVEL_GPU)
		return record->wallclock * (double)MAX(record->gpus.n, summary->hosts.n);
	return 0;
}

/* What a ratio weighs by if some part's divisor is unknown. */
static double stand_in_weight(const struct summary *summary, const struct job_row *row)
{
	const struct job_record *record = summary->record;
	const char *metric = builtin_find(row->metric)->weight;
	const struct job_row *counts = metric ? job_record_find(record, metric) : NULL;

	if (counts && !counts->result.reason)
		return counts->result.count;
	if (job_row_is_per_host(row))
		return record->wallclock * (double)summary->hosts.n;
	return job_record_total(record, ROW_USER) + job_record_total(record, ROW_SYSTEM);
}

static void weighted_add(struct weighted *sum, double value, double weight)
{
	sum->values += value * weight;
	sum->weights += weight;
}

static void row_sum_add(struct row_sum *sum, const struct summary *summary,
			const struct job_row *row, double tasks, double coverage)
{
	const struct spread spread = job_row_spread(row);
	double divisor = row->result.weight > 0 ? row->result.weight : infer_divisor(summary, row);

	sum->additive |= row->additive;
	sum->counted_tasks += tasks;
	sum->result.value += row->result.value;
	sum->result.count += row->result.count;
	sum->result.seconds = fmax(sum->result.seconds, row->result.seconds);
	sum->result.coverage += row->result.coverage * coverage * tasks;
	sum->result.flags |= row->result.flags;
	sum->lacks_divisor |= !(divisor > 0);
	weighted_add(&sum->by_divisor, row->result.value, divisor);
	weighted_add(&sum->by_stand_in, row->result.value, stand_in_weight(summary, row));
	sum->spread.avg += spread.avg * tasks;
	/* Unlike fmin(), these keep a NaN: one unknown extreme leaves that of all unknown. */
	if (isnan(spread.min) || spread.min < sum->spread.min)
		sum->spread.min = spread.min;
	if (isnan(spread.max) || spread.max > sum->spread.max)
		sum->spread.max = spread.max;
}

/* A job may have a GPU to itself, and a batch job a socket, which no other part has seen. */
static bool is_exclusive(const struct summary *summary, const struct job_row *row)
{
	return row && !row->result.reason &&
	       (summary->record->kind != JOB_RUN ||
		builtin_find(row->metric)->level == LEVEL_GPU) &&
	       !(row->result.flags & 1U << FLAG_SHARED);
}

/* first_row is from the first part with that metric. It gives the reason if no part has a value. */
static void merge_row(struct summary *whole, const struct merge_input *parts, size_t n,
		      const struct job_row *first_row)
{
	struct row_sum sum = { .spread = { .min = INFINITY, .max = -INFINITY } };
	struct job_row merged = *first_row;
	bool of_gpus = builtin_find(first_row->metric)->level == LEVEL_GPU;

	ARRAY_FOR_EACH(part, parts, n) {
		const struct job_row *row =
			job_record_find(part->summary->record, first_row->metric);
		bool per_host = job_row_is_per_host(row ? row : first_row);
		double tasks =
			(double)(per_host ? part->summary->hosts.n : part->summary->record->tasks);
		const struct job_gpus *gpus = &part->summary->record->gpus;
		bool own_gpus = of_gpus && gpus->has_holds && gpus->n;
		bool shared = per_host && !own_gpus && !is_exclusive(part->summary, row);

		if (of_gpus && gpus->has_holds && (!gpus->n_holds || part->gpus == GPUS_REPEATED))
			continue;
		if (shared && !part->represents_host)
			continue;
		sum.tasks += tasks;
		if (row && !row->result.reason && strcmp(row->unit, first_row->unit) == 0 &&
		    !(own_gpus && part->gpus == GPUS_ENTANGLED))
			row_sum_add(&sum, part->summary, row, tasks,
				    shared ? part->host_coverage : 1);
	}
	if (sum.counted_tasks > 0) {
		sum.spread.avg /= sum.counted_tasks;
		sum.result.coverage /= sum.tasks;
		if (!sum.additive && !job_row_is_amount(first_row)) {
			struct weighted mean = sum.lacks_divisor ? sum.by_stand_in : sum.by_divisor;

			sum.result.value =
				mean.weights > 0 ? mean.values / mean.weights : sum.spread.avg;
			sum.result.weight = sum.lacks_divisor ? 0 : mean.weights;
		}
		if (sum.counted_tasks < sum.tasks)
			sum.result.seconds = 0; /* there is no time in which all were measured */
		merged.result = sum.result;
		merged.additive = sum.additive;
	}
	job_row_set_spread(&merged, sum.spread);
	if (!isfinite(merged.result.value) || !(sum.counted_tasks > 0))
		merged.result =
			first_row->result.reason
				? first_row->result
				: result_missing(REASON_UNDEFINED,
						 "the tasks' figures for it cannot be combined", 0);
	job_record_put(whole->record, &merged);
}

void profile_sum_add(struct profile_sum *sum, const struct summary *part)
{
	if (part->profile) {
		if (!sum->profile)
			sum->profile = profile_new();
		profile_merge(sum->profile, part->profile);
		sum->sampled_tasks += part->profile->reason ? 0 : part->record->tasks;
	}
	mkl_saved_merge(&sum->mkl, part->mkl);
	sum->logged_tasks += part->mkl ? part->record->tasks : 0;
}

void profile_sum_finish(struct profile_sum *sum, struct summary *whole)
{
	if (sum->sampled_tasks && sum->sampled_tasks < whole->record->tasks)
		job_record_note(whole->record, "the profile covers only %zu of the %zu tasks",
				sum->sampled_tasks, whole->record->tasks);
	if (sum->logged_tasks && sum->logged_tasks < whole->record->tasks)
		job_record_note(whole->record,
				"the MKL calls are those of only %zu of the %zu tasks",
				sum->logged_tasks, whole->record->tasks);
	whole->profile = sum->profile;
	whole->mkl = sum->mkl;
	*sum = (struct profile_sum){ 0 };
}

void profile_sum_free(struct profile_sum *sum)
{
	profile_free(sum->profile);
	mkl_tally_free(sum->mkl);
	*sum = (struct profile_sum){ 0 };
}

struct summary *summary_merge(struct summary *const *parts, size_t n)
{
	struct job_record *record = job_record_copy(parts[0]->record);
	struct merge_input *sorted = xcalloc(n, sizeof(*sorted));

	job_record_clear_rows(record);
	struct summary *whole = summary_new(record);

	record->tasks = 0;
	record->runs = 1;
	record->incomplete = false;
	strset_free(&record->notes);
	/* The holds of several parts would say nothing. */
	if (n > 1)
		job_gpus_free(&record->gpus);
	record->gpu_faults.n = 0;
	whole->mpi = true;
	record->outcome = OUTCOME_COMPLETED;
	record->exit_status = JOB_NO_STATUS;
	for (size_t i = 0; i < n; i++) {
		merge_header(whole, parts[i]);
		sorted[i].summary = parts[i];
	}
	merge_hosts(whole, sorted, n);
	for (size_t i = 0; i < n; i++) {
		const struct job_record *from = parts[i]->record;

		for (size_t j = 0; j < from->n_rows; j++)
			if (!job_record_find(record, from->rows[j].metric))
				merge_row(whole, sorted, n, &from->rows[j]);
	}
	free(sorted);
	return whole;
}

/* Lists the numbers below size that are not seen, as "1,4-7", and returns how many there are. */
static int list_absent(const bool *seen, int size, struct text *list)
{
	int n_absent = 0, n_ranges = 0;

	for (int first = 0, end; first < size; first = end + 1) {
		for (end = first; end < size && !seen[end]; end++)
			n_absent++;
		if (end == first || ++n_ranges > MAX_LISTED_RANGES)
			continue;
		text_printf(list, "%s%d", list->length ? "," : "", first);
		if (end - first > 1)
			text_printf(list, "-%d", end - 1);
	}
	text_add(list, n_ranges > MAX_LISTED_RANGES ? " and more" : "");
	return n_absent;
}

void summary_note_absent_ranks(struct summary *whole, struct summary *const *parts, size_t n,
			       const char *cause)
{
	struct text list = { 0 };
	int size = 0;

	/* Without a size, at least the gaps below the highest rank are known. */
	for (size_t i = 0; i < n; i++)
		size = MAX(size, MAX(parts[i]->rank.size, parts[i]->rank.number + 1));

	bool *seen = xcalloc((size_t)size + 1, sizeof(*seen));

	for (size_t i = 0; i < n; i++) {
		if (parts[i]->rank.number >= 0)
			seen[parts[i]->rank.number] = true;
		for (size_t j = 0; j < parts[i]->keys.n; j++) {
			int number = summary_rank_of_key(parts[i]->keys.list[j]);

			if (number >= 0 && number < size)
				seen[number] = true;
		}
	}

	int n_absent = list_absent(seen, size, &list);

	if (n_absent) {
		job_record_note(whole->record, "%s %s of %d %s missing: %s",
				n_absent > 1 ? "ranks" : "rank", list.data, size,
				n_absent > 1 ? "are" : "is", cause);
		whole->record->incomplete = true;
	}
	text_free(&list);
	free(seen);
}

/* Without its domain or port, and in lower case. An IPv4 address keeps its dots. For free(). */
static char *short_name(const char *host)
{
	bool address = !host[strspn(host, "0123456789.:")];
	char *name = xstrndup(host, strcspn(host, address ? ":" : ".:"));

	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return name;
}

static void add_short_names(struct strset *names, const struct strset *hosts)
{
	for (size_t i = 0; i < hosts->n; i++) {
		char *name = short_name(hosts->list[i]);

		strset_add(names, name);
		free(name);
	}
}

static void note_absent_hosts(struct summary *whole, const char *id, const struct strset *allocated,
			      const struct strset *known, size_t n_present)
{
	struct strset absent = { 0 };
	struct text list = { 0 };
	size_t n_absent = allocated->n - n_present;

	for (size_t i = 0; i < allocated->n; i++) {
		char *name = short_name(allocated->list[i]);

		if (!strset_has(known, name))
			strset_add(&absent, allocated->list[i]);
		free(name);
	}
	/* A scheduler may call a node something other than its host name. */
	hostlist_fold(absent.n >= n_absent ? &absent : allocated, &list);
	if (absent.n == n_absent)
		job_record_note(whole->record,
				"job %s has %zu hosts, and there is no report from %s", id,
				allocated->n, list.data);
	else
		job_record_note(whole->record,
				"job %s has %zu hosts, and there is no report from %zu of %s", id,
				allocated->n, n_absent, list.data);
	whole->record->incomplete = true;
	text_free(&list);
	strset_free(&absent);
}

void summary_note_absent_hosts(struct summary *whole, struct summary *const *parts, size_t n)
{
	struct strset lists = { 0 }, allocated = { 0 }, present = { 0 }, known = { 0 };
	const char *id = parts[0]->record->id;
	struct error err;

	for (size_t i = 0; i < n; i++) {
		const char *list = parts[i]->record->allocated_hosts;

		if (list && strset_add_new(&lists, list) &&
		    hostlist_expand(&allocated, list, &err) < 0)
			job_record_note(whole->record,
					"it is unknown whether all hosts of job %s are here: %s",
					id, err.text);
		strset_add_all(&present, &parts[i]->hosts);
		add_short_names(&known, &parts[i]->hosts);
		add_short_names(&known, &parts[i]->host_aliases);
	}
	if (present.n < allocated.n)
		note_absent_hosts(whole, id, &allocated, &known, present.n);
	strset_free(&lists);
	strset_free(&allocated);
	strset_free(&present);
	strset_free(&known);
}
