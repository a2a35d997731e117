/* Any text as mountinfo, [jobs] track, a cgroup's path, /proc/PID/cgroup and a stored report. */
#include "daemon/jobs/cgroup.h"
#include "job/report_reader.h"
#include "tests/support/fuzz.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size);
	char *line = xstrndup(text, strcspn(text, "\n"));
	const char *path = text + strlen(line) + (text[strlen(line)] != '\0');
	struct job_record *record = job_record_from_json(text);
	struct track_rules rules = { 0 };
	struct mounts mounts = { 0 };
	struct text json = { 0 };
	struct job_name name;
	struct error err;

	mounts_parse(&mounts, text);
	cgroup_holds(line, text);
	/* The C library can take exponential time over a pattern, which only an admin writes. */
	if (strlen(line) < 40 && track_rules_parse(&rules, line, &err) == 0 &&
	    cgroup_path_role(&rules, path, &name) == PATH_JOB)
		assert(job_id_is_valid(name.id));
	if (record)
		job_record_add_json(record, NULL, &json);
	text_free(&json);
	job_record_free(record);
	track_rules_free(&rules);
	mounts_free(&mounts);
	free(line);
	free(text);
	return 0;
}
