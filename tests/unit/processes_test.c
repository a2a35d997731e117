/* The census of processes, on a made-up host. Its reader calls pthread_create(), for TSan. */
#include "daemon/config.h"
#include "daemon/processes/census.h"
#include "daemon/thread.h"
#include "tests/support/check.h"

#include <semaphore.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PID 2100
#define MIB 1048576.0
#define WALL_AT_BOOT_NS (INT64_C(1798192800) * SECOND_NS)

struct made_up_process {
	bool alive;
	uint32_t uid;
	int64_t start_ns;
	double cpus, bytes, read_rate;
	const char *command;
	bool stuck; /* reading its stat or cmdline waits for released */
};

static struct machine {
	struct host host;
	int64_t now_ns;
	int last_pid;
	atomic_int n_opens, n_lists, n_waiting;
	sem_t released;
	struct made_up_process processes[MAX_PID];
	struct census *census;
} machine;

enum {
	STATM,
	STAT,
	CMDLINE,
	COMM,
	IO,
	N_FILES
};

static double age_of(const struct made_up_process *process)
{
	return (double)(machine.now_ns - process->start_ns) / SECOND_NS;
}

static int64_t now(struct host *host, clockid_t clock)
{
	if (clock >= 0)
		return machine.now_ns + (clock == CLOCK_REALTIME ? WALL_AT_BOOT_NS : 0);

	const struct made_up_process *process = &machine.processes[~(clock >> 3)];

	return process->alive ? llround(process->cpus * age_of(process) * SECOND_NS) : -EINVAL;
}

static int open_file(struct host *host, const char *path, int flags)
{
	static const char *const names[N_FILES] = { "/statm", "/stat", "/cmdline", "/comm", "/io" };
	char *file;
	long pid = strtol(path + strlen("/proc/"), &file, 10);

	machine.n_opens++;
	for (int i = 0; i < N_FILES; i++)
		if (strcmp(file, names[i]) == 0)
			return (int)pid * N_FILES + i;
	return 0; /* loadavg */
}

static ssize_t read_file(struct host *host, int fd, void *buffer, size_t size)
{
	const struct made_up_process *process = &machine.processes[fd / N_FILES];

	if (!fd)
		return snprintf(buffer, size, "0.1 0.1 0.1 1/99 %d\n", machine.last_pid);
	if (process->stuck && (fd % N_FILES == STAT || fd % N_FILES == CMDLINE)) {
		machine.n_waiting++;
		sem_wait(&machine.released);
		return -ESRCH;
	}
	switch (fd % N_FILES) {
	case STATM:
		return snprintf(buffer, size, "9 %.0f 1 %zu 0\n", process->bytes / getpagesize(),
				strlen(process->command));
	case STAT:
		return snprintf(
			buffer, size, "1 (a) b) S 1 5 6 7 8 9 0 1 2 3 4 5 6 7 8 9 0 1 %.0f 3\n",
			(double)process->start_ns / SECOND_NS * (double)sysconf(_SC_CLK_TCK));
	case IO:
		return snprintf(buffer, size, "rchar: %.0f\nwchar: 0\n",
				process->read_rate * age_of(process));
	default:
		return snprintf(buffer, size, "%s", process->command);
	}
}

static void close_file(struct host *host, int fd)
{
}

static int list(struct host *host, const char *path, char ***names)
{
	size_t n = 0;

	machine.n_lists++;
	*names = NULL;
	for (int pid = 1; pid < MAX_PID; pid++)
		if (machine.processes[pid].alive)
			*ARRAY_PUSH(*names, n) = xasprintf("%d", pid);
	*ARRAY_PUSH(*names, n) = xstrdup("self");
	return (int)n;
}

static int stat_folder(struct host *host, const char *path, struct stat *info)
{
	info->st_uid = machine.processes[strtol(path + strlen("/proc/"), NULL, 10)].uid;
	return 0;
}

static int setup(void **state)
{
	static const struct host_ops ops = { .now = now,
					     .open = open_file,
					     .read = read_file,
					     .close = close_file,
					     .list = list,
					     .stat = stat_folder };

	machine = (struct machine){ .host.ops = &ops, .now_ns = 1000 * SECOND_NS };
	sem_init(&machine.released, 0, 0);
	machine.census = census_new(&machine.host, NULL);
	return 0;
}

static int teardown(void **state)
{
	census_free(machine.census);
	return 0;
}

static void pass(double seconds)
{
	machine.now_ns += llround(seconds * SECOND_NS);
}

static struct made_up_process *spawn(int pid, const char *command, double cpus, double mib)
{
	machine.last_pid = pid;
	machine.processes[pid] = (struct made_up_process){ .alive = true,
							   .uid = geteuid() + 1,
							   .start_ns = machine.now_ns,
							   .command = command,
							   .cpus = cpus,
							   .bytes = mib * MIB };
	return &machine.processes[pid];
}

static void look(struct process_list *sum, size_t top)
{
	struct process_list found = { 0 };

	census_look(machine.census, top, &found);
	process_list_add(sum, &found, VIEWER_OF_ALL);
	process_list_free(&found);
}

/* Takes the list. */
static struct process_report report_of(struct process_list *sum, const char *sort)
{
	struct process_report report;
	struct process_order order;
	struct error err;

	assert_ok(process_order_parse(&order, sort, NULL, &err));
	process_report_init(&report, sum);
	process_report_sort(&report, order);
	process_list_free(sum);
	check_that(report.n_rows, "the report is empty");
	return report;
}

static void hogs_of_20_seconds_are_named_wherever_those_fall(void **state)
{
	struct config defaults;

	config_init(&defaults);
	for (int pid = 1; pid <= 50; pid++)
		spawn(pid, "steady", 0.1, 500);
	for (int begin = 1; begin <= 40; begin++) {
		struct process_list sum = { 0 };
		bool of_memory = begin % 2;

		look(&sum, 1);
		process_list_free(&sum);
		for (int step = 1; step <= 160; step++) {
			pass(0.25);
			if (step == begin)
				spawn(100, "hog", of_memory ? 0 : 1, of_memory ? 4096 : 1);
			machine.processes[100].alive &= step < begin + 80;
			if (step * SECOND_NS / 4 % defaults.processes.interval_ns == 0)
				look(&sum, (size_t)defaults.processes.top);
		}

		struct process_report report = report_of(&sum, of_memory ? "memory" : "cpu");
		const struct result *cpu = &report.rows->results[PROCESS_CPU];

		assert_string_equal(report.rows->command, "hog");
		assert_near(cpu->value, of_memory ? 0 : 1, 1e-6);
		assert_true(cpu->seconds >= 10 && cpu->coverage < 1);
		assert_int_equal(cpu->flags, 1U << FLAG_PARTIAL);
		process_report_free(&report);
	}
	config_free(&defaults);
}

static void process_that_was_always_at_the_top_is_whole(void **state)
{
	struct process_list sum = { 0 };

	spawn(1, "old", 2, 10);
	pass(100);
	look(&sum, 2);
	pass(6);
	struct made_up_process *own = spawn(2, "new", 1, 30);

	own->uid = geteuid();
	own->read_rate = 1000;
	pass(4);
	look(&sum, 2);
	own->bytes = 100 * MIB;
	pass(10);
	look(&sum, 2);

	struct process_report report = report_of(&sum, "io");
	const struct result *new = report.rows[0].results, *old = report.rows[1].results;

	assert_near(new[PROCESS_CPU].count, 14, 1e-9);
	assert_near(new[PROCESS_READ].count, 14000, 1e-9);
	assert_near(new[PROCESS_MEMORY].value, 80 * MIB, 1e-9);
	assert_near(new[PROCESS_PEAK].value, 100 * MIB, 0);
	assert_near(old[PROCESS_CPU].count, 40, 1e-9);
	assert_int_equal(old[PROCESS_READ].reason, REASON_DENIED);
	assert_int_equal(old[PROCESS_CPU].flags | new[PROCESS_CPU].flags, 0);
	assert_near(old[PROCESS_CPU].coverage * new[PROCESS_CPU].coverage, 1, 0);
	process_report_free(&report);
}

static void reused_pid_is_another_process(void **state)
{
	struct process_list sum = { 0 };

	spawn(7, "first", 0.1, 1);
	look(&sum, 2);
	pass(10);
	look(&sum, 2);
	pass(5);
	spawn(7, "second", 1, 1); /* its CPU time passes the first one's before the next look */
	pass(5);
	look(&sum, 2);

	struct process_report report = report_of(&sum, "cpu");

	assert_int_equal(report.n_rows, 2);
	assert_string_equal(report.rows[0].command, "second");
	assert_near(report.rows[0].results[PROCESS_CPU].count, 5, 1e-9);
	assert_near(report.rows[1].results[PROCESS_CPU].coverage, 0.5, 1e-9);
	process_report_free(&report);
}

static void process_is_found_after_the_pids_wrap(void **state)
{
	struct process_list sum = { 0 };

	spawn(2000, "high", 1, 1);
	look(&sum, 2);
	spawn(300, "low", 1, 1);
	pass(10);
	look(&sum, 2);
	assert_int_equal(sum.n, 2);
	process_list_free(&sum);
}

static void exec_gives_a_process_its_new_name(void **state)
{
	struct process_list sum = { 0 };
	struct made_up_process *process = spawn(7, "wrapper", 1, 1);

	for (int i = 0; i < 4; i++) {
		process->command = i < 3 ? "wrapper" : "hog";
		machine.n_opens = 0;
		look(&sum, 2);
		pass(10);
		if (i == 2)
			assert_int_equal(machine.n_opens, 3); /* loadavg, statm and status */
	}
	assert_int_equal(sum.n, 1);
	assert_string_equal(sum.items->command, "hog");
	process_list_free(&sum);
}

static void sleepers_cost_no_file_and_hide_no_user(void **state)
{
	struct process_list sum = { 0 };

	for (int pid = 1; pid <= 2000; pid++)
		spawn(pid, "many", pid <= 5 ? 1 : pid % 2 * 1e-4, 1);
	look(&sum, 2);
	spawn(2050, "modest", 0.05, 1)->uid += 1;
	machine.n_opens = machine.n_lists = 0;
	pass(10);
	look(&sum, 2);
	assert_in_range(machine.n_opens, 1, 20);
	assert_int_equal(machine.n_lists, 0);
	assert_int_equal(sum.n, 3);
	assert_string_equal(sum.items[2].command, "modest");
	process_list_free(&sum);
}

static void stuck_process_is_named_and_holds_up_no_other(void **state)
{
	struct process_list sum = { 0 };

	spawn(1, "stuck", 2, 1)->stuck = true;
	spawn(2, "sound", 1, 1);
	for (int i = 0; i < 4; i++) {
		look(&sum, 2);
		pass(10);
	}
	assert_int_equal(machine.n_waiting, 1);

	struct process_report report = report_of(&sum, "cpu");

	assert_string_equal(report.rows[0].command, "[stuck]");
	assert_near(report.rows[0].results[PROCESS_CPU].count, 60, 1e-9);
	assert_string_equal(report.rows[1].command, "sound");
	process_report_free(&report);
	sem_post(&machine.released);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(hogs_of_20_seconds_are_named_wherever_those_fall),
		TEST(process_that_was_always_at_the_top_is_whole),
		TEST(reused_pid_is_another_process),
		TEST(process_is_found_after_the_pids_wrap),
		TEST(exec_gives_a_process_its_new_name),
		TEST(sleepers_cost_no_file_and_hide_no_user),
		TEST(stuck_process_is_named_and_holds_up_no_other), /* last: its thread lingers */
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
