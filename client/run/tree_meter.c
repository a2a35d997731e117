/* Polls a command's process tree within a budget, and sums what it has used. */
#include "client/run/tree_meter.h"

#include "base/parse.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

/* Two walks see any level of memory that lasts half a second, which tells it from a spike. */
#define MAX_PAUSE_NS (200 * MS_NS)
#define MIN_PAUSE_NS (5 * MS_NS)
#define PROMISED_GAP_NS (500 * MS_NS)

/* Each kind of poll may take a share of the time, and some a little in advance. */
#define WALK_SHARE 0.004
#define WALK_ADVANCE_NS (2 * MS_NS)
#define CLOCKS_SHARE 0.001
#define READING_SHARE 0.003
#define SPARE_SHARE 0.0005 /* of it, for levels that are no peak */
#define READING_ADVANCE_NS (8 * MS_NS)

#define RANK_PAUSE_NS (20 * MS_NS)
#define NODE_TIME_AFTER_NS (50 * MS_NS) /* a shorter run is spared the cost of /proc/stat */
#define MAX_LAST_WALKS 5
#define EXEC_BYTES (256 << 10) /* of code that a held child touches on its way to the exec */

static void note_exit(void *context, const struct descendant *descendant)
{
	struct tree_meter *meter = context;

	peak_memory_note_exit(&meter->peak, descendant);
	ranks_note_exit(&meter->ranks, descendant);
}

static void note_reaping(void *context, pid_t pid, const struct rusage *usage)
{
	struct tree_meter *meter = context;
	struct rusage *sum = &meter->reaped;

	if (process_tree_is_foreign(&meter->tree, pid))
		return;
	timeradd(&sum->ru_utime, &usage->ru_utime, &sum->ru_utime);
	timeradd(&sum->ru_stime, &usage->ru_stime, &sum->ru_stime);
	sum->ru_maxrss = MAX(sum->ru_maxrss, usage->ru_maxrss);
	sum->ru_minflt += usage->ru_minflt;
	sum->ru_majflt += usage->ru_majflt;
	sum->ru_nvcsw += usage->ru_nvcsw;
	sum->ru_nivcsw += usage->ru_nivcsw;
}

void tree_meter_init(struct tree_meter *meter, struct child *child, const struct rank *own)
{
	*meter = (struct tree_meter){ .node_start = { .busy = NAN, .stolen = NAN } };
	process_tree_init(&meter->tree, host_linux(), child->pid);
	peak_memory_init(&meter->peak, own->size > 1);
	ranks_init(&meter->ranks, own, child->pid);
	meter->tree.on_exit = note_exit;
	meter->tree.context = meter;
	child->on_reaping = note_reaping;
	child->context = meter;
}

void tree_meter_free(struct tree_meter *meter)
{
	process_tree_free(&meter->tree);
	ranks_free(&meter->ranks);
}

void tree_meter_start(struct tree_meter *meter)
{
	int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	process_tree_walk(&meter->tree);
	if (meter->tree.n)
		meter->held = meter->tree.list[0];
	meter->tree.ignores_children = false; /* the client's own setting, until the exec */
	meter->start_ns = meter->walked_ns = now_ns;
	meter->walk_due_ns = now_ns + MIN_PAUSE_NS;
	meter->clocks_due_ns = INT64_MAX;
}

/* In ticks, from the first line of /proc/stat. */
static struct node_time read_node_time(void)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		IRQ,
		SOFTIRQ,
		STEAL,
		N_COLUMNS
	};
	char line[256] = "", *at = line + strlen("cpu");
	double ticks[N_COLUMNS];

	if (host_read_start(host_linux(), "/proc/stat", line, sizeof(line) - 1) <= 0)
		return (struct node_time){ .busy = NAN, .stolen = NAN };
	for (size_t i = 0; i < N_COLUMNS; i++)
		ticks[i] = strtod(at, &at);
	double stolen = ticks[IRQ] + ticks[SOFTIRQ] + ticks[STEAL];

	return (struct node_time){ .busy = ticks[USER] + ticks[NICE] + ticks[SYSTEM] + stolen,
				   .stolen = stolen };
}

static int64_t cpu_now(void)
{
	return host_now(host_linux(), CLOCK_THREAD_CPUTIME_ID);
}

static void walk(struct tree_meter *meter, int64_t now_ns)
{
	int64_t elapsed_ns = now_ns - meter->start_ns, before_ns = cpu_now();
	bool several = meter->tree.n > 1;

	if (elapsed_ns >= NODE_TIME_AFTER_NS && isnan(meter->node_start.busy))
		meter->node_start = read_node_time();
	process_tree_walk(&meter->tree);
	ranks_identify(&meter->ranks, &meter->tree);
	int64_t between_ns = cpu_now();
	double level_before = meter->peak.level,
	       seconds = (double)(now_ns - meter->walked_ns) / SECOND_NS;
	int64_t advance_ns = READING_ADVANCE_NS - meter->reading_ns;

	peak_memory_update(&meter->peak, &meter->tree,
			   advance_ns + (int64_t)(READING_SHARE * (double)elapsed_ns),
			   advance_ns - READING_ADVANCE_NS / 2 +
				   (int64_t)(SPARE_SHARE * (double)elapsed_ns));
	/* Nothing is known of a long gap, as when this process was stopped. */
	if (now_ns - meter->walked_ns <= USAGE_VALID_NS) {
		meter->byte_seconds += (level_before + meter->peak.level) / 2 * seconds;
		meter->seen_seconds += seconds;
		meter->estimated_seconds += meter->peak.level_estimated ? seconds : 0;
	}
	ranks_update_memory(&meter->ranks, &meter->tree);
	meter->reading_ns += cpu_now() - between_ns;
	meter->walking_ns += between_ns - before_ns;
	if (several || meter->tree.n > 1)
		meter->longest_gap_ns = MAX(meter->longest_gap_ns, now_ns - meter->walked_ns);
	meter->walked_ns = now_ns;

	/* Savings are capped, so that a long quiet phase does not pay for a costly one. */
	int64_t earned_ns = (int64_t)(WALK_SHARE * (double)elapsed_ns);

	meter->walking_ns = MAX(meter->walking_ns, earned_ns - SECOND_NS);
	int64_t paid_ns = meter->start_ns +
			  (int64_t)((double)(meter->walking_ns - WALK_ADVANCE_NS) / WALK_SHARE);
	int64_t pause_ns = MIN(MAX(elapsed_ns / 2, MIN_PAUSE_NS), MAX_PAUSE_NS);

	meter->walk_due_ns = MAX(now_ns + pause_ns, paid_ns);
}

int64_t tree_meter_work(struct tree_meter *meter, int64_t now_ns)
{
	if (now_ns >= meter->walk_due_ns) {
		walk(meter, now_ns);
	} else if (now_ns >= meter->clocks_due_ns) {
		int64_t before_ns = cpu_now();

		process_tree_read_clocks(&meter->tree);
		meter->clocks_cost_ns = cpu_now() - before_ns;
	} else {
		return MIN(meter->walk_due_ns, meter->clocks_due_ns);
	}
	ranks_update_times(&meter->ranks, &meter->tree);
	/* A rank's last moments go unseen: keep them under 1 % of the run, budget permitting. */
	int64_t pause_ns = MAX((now_ns - meter->start_ns) / 100, RANK_PAUSE_NS);

	if (meter->ranks.n)
		meter->clocks_due_ns =
			now_ns +
			MAX(pause_ns, (int64_t)((double)meter->clocks_cost_ns / CLOCKS_SHARE));
	return MIN(meter->walk_due_ns, meter->clocks_due_ns);
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/*
 * Each process is in the accounting of the one that reaped it, or is still alive. Unless its
 * parent ignored SIGCHLD: then the processes' own times, as last polled, add up to more.
 */
static void sum_cpu_time(const struct tree_meter *meter, struct run_usage *usage)
{
	const struct process_tree *tree = &meter->tree;
	struct cpu_time accounted = { .user = seconds_of(meter->reaped.ru_utime),
				      .system = seconds_of(meter->reaped.ru_stime) };
	struct cpu_time polled = tree->exited;
	double rounding = 0.001;

	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		accounted.user += one->own.user + one->reaped.user;
		accounted.system += one->own.system + one->reaped.system;
		polled.user += one->own.user;
		polled.system += one->own.system;
		rounding += 2 / (double)sysconf(_SC_CLK_TCK);
	}
	double all = accounted.user + accounted.system;
	bool lost = polled.user + polled.system > all + rounding;
	struct cpu_time best = lost ? polled : accounted;
	double best_all = best.user + best.system;
	double own_share =
		best_all > 0
			? fmax(0, 1 - (meter->held.own.user + meter->held.own.system) / best_all)
			: 0;

	usage->user_seconds = best.user * own_share;
	usage->system_seconds = best.system * own_share;
	/* A lost process ran on for up to a pause after its last poll. Others were never polled. */
	double unseen = (double)MAX_PAUSE_NS / SECOND_NS * fmax(1, (double)tree->n_exited - 1);

	if (lost || tree->ignores_children)
		usage->cpu_coverage = fmin(best_all / (best_all + unseen), 0.99);
}

static void find_peak(const struct tree_meter *meter, struct run_usage *usage)
{
	double recorded = 1024 * (double)meter->reaped.ru_maxrss, polled = meter->tree.max_resident;
	/* The kernel's record of the command includes what it held before its exec. */
	bool is_own = recorded > meter->held.max_resident + EXEC_BYTES;
	bool was_polled = meter->walked_ns - meter->start_ns >= MAX_PAUSE_NS;

	usage->peak_bytes = peak_memory_result(
		&meter->peak, is_own || !was_polled ? fmax(recorded, polled) : polled,
		&usage->peak_estimated);
	usage->peak_estimated |= (!is_own && !was_polled) || meter->tree.root_only ||
				 meter->longest_gap_ns > PROMISED_GAP_NS;
}

void tree_meter_read(const struct tree_meter *meter, struct run_usage *usage)
{
	run_usage_init(usage);
	sum_cpu_time(meter, usage);
	find_peak(meter, usage);
	usage->bytes = meter->peak.level;
	usage->bytes_estimated = meter->peak.level_estimated || meter->tree.root_only;
}

/* A command that ended before the first walk has none. */
static void find_mean_memory(const struct tree_meter *meter, struct run_usage *usage)
{
	double walked = (double)(meter->walked_ns - meter->start_ns) / SECOND_NS;
	double rest = fmax(usage->wall_seconds - walked, 0);

	rest = rest * SECOND_NS <= USAGE_VALID_NS ? rest : 0;
	if (meter->byte_seconds <= 0)
		return;
	usage->bytes = fmin((meter->byte_seconds + meter->peak.level * rest) /
				    (meter->seen_seconds + rest),
			    usage->peak_bytes);
	usage->bytes_coverage = fmin((meter->seen_seconds + rest + 1e-6) / usage->wall_seconds, 1);
	usage->bytes_estimated = meter->estimated_seconds > 0.25 * meter->seen_seconds ||
				 meter->tree.root_only || meter->longest_gap_ns > PROMISED_GAP_NS;
}

void tree_meter_finish(struct tree_meter *meter, struct run_usage *usage)
{
	struct process_tree *tree = &meter->tree;
	const struct rusage *reaped = &meter->reaped;

	/* A process that is reaped during a walk is in nobody's times until the next. */
	for (int i = 0; process_tree_walk(tree) && tree->n && i < MAX_LAST_WALKS; i++)
		continue;
	ranks_update_times(&meter->ranks, tree);
	sum_cpu_time(meter, usage);
	find_peak(meter, usage);
	find_mean_memory(meter, usage);
	usage->page_faults =
		(double)(reaped->ru_minflt + reaped->ru_majflt) - meter->held.own_faults;
	usage->context_switches = (double)(reaped->ru_nvcsw + reaped->ru_nivcsw);
	ARRAY_FOR_EACH(one, tree->list, tree->n) {
		usage->page_faults += one->own_faults + one->reaped_faults;
		usage->survivors += one->threads;
	}
	usage->page_faults = fmax(usage->page_faults, 0);
	if (isnan(meter->node_start.busy))
		return;
	struct node_time end = read_node_time();

	if (end.busy > meter->node_start.busy)
		usage->stolen_share = fmin(fmax((end.stolen - meter->node_start.stolen) /
							(end.busy - meter->node_start.busy),
						0),
					   1);
}
