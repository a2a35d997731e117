/* hwtally run: runs a command, counts it and all its descendants, and reports. */
#include "base/command.h"
#include "base/host.h"
#include "base/parse.h"
#include "client/fetch/api.h"
#include "client/profile/profiler.h"
#include "client/run/counting.h"
#include "client/run/event_options.h"
#include "client/run/mkl_capture.h"
#include "client/run/outputs.h"
#include "client/run/run_report.h"
#include "client/run/tree_meter.h"
#include "client/verb.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIN_INTERVAL_NS (10 * MS_NS)
#define MAX_COMMAND_LENGTH 4096
#define MIN_PROFILE_COVERAGE 0.8
#define MIN_NOTED_SECONDS 0.05

/* With the client's own work, the command starts within 1 s, and run ends 2 s after it. */
#define START_WAIT_NS (800 * MS_NS)
#define END_WAIT_NS (1700 * MS_NS)

static const struct option_spec option_interval = {
	.name = "interval",
	.argument = "DURATION",
	.help = "a timeline's step (default: 1s, or the daemon's)"
};

struct run {
	struct counting_request request;
	struct counting *counting; /* NULL if there is none; then failure says why */
	struct error failure;
	char *refusal; /* why a daemon that answered is not the one that counts, or NULL */
	struct child child;
	struct rank rank; /* of this process */
	struct tree_meter meter;
	struct process_samples *samples;
	struct profiler *profiler; /* NULL if no profile is wanted */
	struct mkl_capture *mkl;   /* NULL without --mkl */
	struct outputs *outputs;
};

static const struct option_spec option_profile = {
	.name = "profile", .help = "add hot spots: libraries, functions, lines, callers"
};
static const struct option_spec option_source_dir = {
	.name = "source-dir",
	.argument = "DIR",
	.help = "where source files that have moved are now"
};

/* *out stays NULL unless the options ask for a profile. */
static int profiling_read_options(const struct args *args, struct profiler **out, struct error *err)
{
	const char *folder = args_value(args, &option_source_dir);
	struct stat file;

	if (!args_value(args, &option_profile) && !flamegraph_files_wanted(args))
		return folder ? error_mistake(err, "usage", "--source-dir needs --profile") : 0;
	if (folder && (stat(folder, &file) < 0 || !S_ISDIR(file.st_mode)))
		return error_mistake(err, "usage", "--source-dir: %s is not a folder", folder);
	*out = profiler_new(folder);
	return 0;
}

/* Each thread's first sample comes after a whole period, so a script's commands may get none. */
static void note_unsampled(struct summary *summary, const struct samples_result *sampled)
{
	const struct profile *profile = summary->profile;
	double all_samples = profile->samples * (1 + profile->mkl_logging / profile->seconds);
	double due = (profile->seconds + profile->mkl_logging) * (1 + profile->lost / all_samples);
	double used = job_record_total(summary->record, ROW_USER) +
		      (sampled->user_only ? 0 : job_record_total(summary->record, ROW_SYSTEM));

	if (due < MIN_PROFILE_COVERAGE * used && used - due > MIN_NOTED_SECONDS)
		job_record_note(summary->record,
				"the profile misses a fifth or more of the CPU time: "
				"processes and threads that end within a few milliseconds "
				"get no samples, nor do set-user-ID programs");
}

/* Gives the summary its profile, or the reason why there is none. */
static void profiling_finish(struct profiler *profiler, const struct samples_result *sampled,
			     struct summary *summary)
{
	struct profile *profile = summary->profile =
		profiler_finish(profiler, &summary->record->notes);

	profile->lost = (double)sampled->lost;
	if (profile->samples < 1)
		profile_set_missing(profile, sampled->reason ? sampled->reason : REASON_UNDEFINED,
				    sampled->reason ? sampled->detail
						    : "it used too little CPU time to be sampled");
	else if (sampled->reason)
		job_record_note(summary->record, "the profile ends early: %s", sampled->detail);
	else if (sampled->user_only)
		job_record_note(summary->record,
				"the profile covers user time only: sampling the kernel needs "
				"kernel.perf_event_paranoid 1 or less, or CAP_PERFMON");
	if (!profile->reason && !sampled->reason)
		note_unsampled(summary, sampled);
}

static int read_options(struct run *run, const struct args *args, struct error *err)
{
	const char *interval = args_value(args, &option_interval);
	struct api *api = NULL;
	int64_t wait_ns = 0;

	if (interval && !args_value(args, &option_timeline))
		return error_mistake(err, "usage", "--interval needs --timeline");
	int status = args_duration_within(args, &option_interval, MIN_INTERVAL_NS, MINUTE_NS,
					  &run->request.interval_ns, err);

	if (status == 0)
		status = api_read_wait(args, &wait_ns, err);
	run->request.start_deadline_ns =
		host_now(host_linux(), CLOCK_MONOTONIC) + (wait_ns ?: START_WAIT_NS);
	run->request.end_wait_ns = wait_ns ?: END_WAIT_NS;
	if (status == 0)
		status = api_open(args, &api, err); /* for a mistake in --url */
	api_close(api);
	if (status == 0)
		status = profiling_read_options(args, &run->profiler, err);
	return status < 0 ? status : event_options_read(args, &run->request.events, err);
}

/* Only a mistake of the user keeps the command from running. */
static int start_counting(struct run *run, struct error *err)
{
	int status = counting_open_daemon(&run->request, &run->counting, &run->failure);

	if (status == 0)
		return 0;
	if (status != API_NO_DAEMON)
		run->refusal = xstrdup(run->failure.text);
	if (counting_open_alone(&run->request, &run->counting, &run->failure) != -EINVAL)
		return 0;
	return error_mistake(err, "usage", "--event: %s", run->failure.text);
}

/* Whoever is at the other end of a pipe must see it close when the command closes it. */
static void release_standard_streams(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO && null >= 0; fd++)
		if (fcntl(fd, F_GETFD) == 0) /* ours are close-on-exec */
			dup2(null, fd);
	if (null >= 0)
		close(null);
}

static void poll_until_exit(struct run *run)
{
	int64_t pause_ns;

	do {
		int64_t due_ns = run->counting ? run->counting->work(run->counting) : INT64_MAX;

		pause_ns = process_samples_work(run->samples);
		pause_ns = mkl_capture_work(run->mkl, pause_ns);

		int64_t now_ns = host_now(host_linux(), CLOCK_MONOTONIC);
		int64_t poll_due_ns = tree_meter_work(&run->meter, now_ns);
		struct run_usage so_far;

		if (run->counting && run->meter.walked_ns == now_ns) {
			tree_meter_read(&run->meter, &so_far);
			run->counting->take_usage(run->counting, &so_far, now_ns);
		}
		pause_ns = MIN(pause_ns, MIN(due_ns, poll_due_ns) - now_ns);
		run->child.wake_fd = process_samples_fd(run->samples);
	} while (!child_wait(&run->child, pause_ns));
}

static void report(struct run *run, const struct run_usage *usage)
{
	struct summary *summary = run_report_new(&run->child, run->request.command, usage);
	const struct ranks *ranks = &run->meter.ranks;

	if (run->refusal)
		job_record_note(summary->record, "the daemon did not count this run: %s",
				run->refusal);
	if (run->counting)
		run->counting->finish(run->counting, usage, summary);
	else
		run_report_add_uncounted(summary, usage, &run->request.events, REASON_UNSUPPORTED,
					 run->failure.text);
	summary_note_uncounted(summary);
	if (run->rank.number >= 0 && !ranks->n) {
		summary->rank = run->rank;
		summary->mpi = summary->rank.size > 1;
	}
	const struct samples_result sampled = process_samples_finish(run->samples);

	run_report_split(summary, ranks, &sampled);
	if (run->profiler)
		profiling_finish(run->profiler, &sampled, summary);
	summary->mkl = mkl_capture_finish(run->mkl, summary);
	outputs_write(run->outputs, summary);
	summary_free(summary);
}

static void execute(struct run *run)
{
	struct run_usage usage;

	run_usage_init(&usage);
	tree_meter_start(&run->meter);
	usage.start_ns = host_now(host_linux(), CLOCK_REALTIME);
	int64_t start_ns = host_now(host_linux(), CLOCK_MONOTONIC);

	if (child_release(&run->child)) {
		outputs_note_start(run->outputs);
		poll_until_exit(run);
	}
	int64_t elapsed_ns = host_now(host_linux(), CLOCK_MONOTONIC) - start_ns;

	usage.wall_seconds = (double)elapsed_ns / SECOND_NS;
	usage.stop_ns = MAX(usage.start_ns + elapsed_ns, host_now(host_linux(), CLOCK_REALTIME));
	tree_meter_finish(&run->meter, &usage);
	report(run, &usage);
}

static int measure(struct run *run, const struct args *args, struct error *err)
{
	int status = child_hold(&run->child, args->operands, err);

	if (status < 0)
		return status;
	tree_meter_init(&run->meter, &run->child, &run->rank);
	status = outputs_open(args, &run->rank, &run->outputs, err);
	if (status == 0) {
		run->request.tree = &run->meter.tree;
		run->request.timeline = outputs_timeline(run->outputs);
		release_standard_streams();
		status = start_counting(run, err);
	}
	if (status < 0) {
		child_abandon(&run->child);
		return status;
	}
	run->samples = process_samples_open(run->child.pid, run->profiler);
	outputs_begin(run->outputs);
	execute(run);
	return 0;
}

static int run_command(const struct args *args, struct error *err)
{
	char *whole = command_spell(args->operands),
	     *command = command_cut(whole, MAX_COMMAND_LENGTH);
	struct run run = { .request = { .args = args, .child = &run.child, .command = command },
			   .rank = launcher_rank_of(getpid()) };
	int status = read_options(&run, args, err);

	if (status == 0)
		status = mkl_capture_open(args, run.rank.number, &run.mkl, err);
	if (status == 0)
		status = measure(&run, args, err);
	if (run.counting)
		run.counting->close(run.counting);
	process_samples_close(run.samples);
	mkl_capture_close(run.mkl);
	profiler_free(run.profiler);
	outputs_close(run.outputs);
	event_options_free(&run.request.events);
	tree_meter_free(&run.meter);
	free(run.refusal);
	free(command);
	free(whole);
	return status < 0 ? status : child_exit_status(&run.child);
}

const struct verb verb_run = {
	.name = "run",
	.operands = "[--] CMD [ARG]...",
	.summary = "run a command and report what it did",
	.description = "Counts CMD and all its children, reports on stderr, and exits as CMD did.\n"
		       "Example: hwtally run -- mpirun -n 16 ./solver\n"
		       "Example: hwtally run --profile --flamegraph solver.svg -- ./solver\n"
		       "Example: mpirun -n 512 hwtally run --output-dir ranks -- ./solver\n",
	.options = OPTIONS(&option_output, &option_output_dir, &option_format, &option_event,
			   &option_timeline, &option_interval, &option_profile, &option_folded,
			   &option_flamegraph, &option_source_dir, &option_mkl, &option_wait),
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.runs_command = true,
	.run = run_command,
};
