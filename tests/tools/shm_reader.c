/*
 * A user of libhwtally. "shm_reader METRIC SCOPE" prints a line for each wait that ends.
 * With a third argument it reads a million times instead, where a system call would kill it.
 */
#include <hwtally.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The clock is allowed, since not every clock source can be read through the vDSO. */
static int read_without_system_calls(struct hwtally_metric *metric)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	struct hwtally_reading reading;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return 77;
	for (int i = 0; i < 1000000; i++)
		if (hwtally_read(metric, &reading) > HWTALLY_MISSING)
			_exit(1);
	_exit(0);
}

int main(int argc, char **argv)
{
	struct hwtally_metric *metric = NULL;
	struct hwtally *connection;
	enum hwtally_status status = hwtally_open(NULL, &connection);

	if (status == HWTALLY_OK)
		status = hwtally_find(connection, argv[1], argv[2], &metric);
	if (status != HWTALLY_OK) {
		puts(hwtally_status_text(status));
		return 1;
	}
	if (argc > 3)
		return read_without_system_calls(metric);
	for (;;) {
		struct hwtally_reading reading;

		hwtally_wait(connection, 500);
		status = hwtally_read(metric, &reading);
		if (status == HWTALLY_OK)
			printf("%s %llu %.12g\n", reading.instance, (unsigned long long)reading.seq,
			       reading.value);
		else
			puts(hwtally_status_text(status));
		fflush(stdout);
	}
}
