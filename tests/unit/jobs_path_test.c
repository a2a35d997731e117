/* Which cgroup paths are jobs, and where the cgroups are mounted. */
#include "daemon/jobs/cgroup.h"
#include "tests/support/check.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "pod1f2e3d4c-aaaa-bbbb-cccc-0123456789ab"
#define SLICE "kubepods-burstable-pod1f2e3d4c_aaaa.slice"

/* The first job on the way down a path, as the scan would come to it; or one without an id. */
static struct job_name walk(const char *track, const char *path)
{
	struct track_rules rules = { 0 };
	struct job_name name = { 0 };
	enum path_role role = PATH_ANCESTOR;
	struct error err;

	assert_ok(track_rules_parse(&rules, track, &err));
	for (size_t end = 1; end <= strlen(path) && role == PATH_ANCESTOR; end++) {
		char *start = xstrndup(path, end);

		if (!path[end] || path[end] == '/')
			role = cgroup_path_role(&rules, start, &name);
		free(start);
	}
	track_rules_free(&rules);
	return role == PATH_JOB ? name : (struct job_name){ .uid = JOB_NO_UID };
}

static void each_layout_gives_its_job(void **state)
{
	static const struct {
		const char *path, *id;
		int64_t uid;
	} cases[] = {
		{ "slurm/uid_1000/job_42/step_0/task_0", "42", 1000 },
		{ "slurm_n1/uid_1000/job_42", "42", 1000 },
		{ "system.slice/slurmstepd.scope/job_7/step_batch/user", "7", -1 },
		{ "system.slice/gpu_node-1_slurmstepd.scope/job_7", "7", -1 },
		{ "hpc.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0", "sEKNKTV3WPV500",
		  -1 },
		{ "pbs_jobs.service/jobid/0.headnode", "0.headnode", -1 },
		{ "pbspro/12[3].head", "12[3].head", -1 },
		{ "docker/" HEX, "0123456789ab", -1 },
		{ "system.slice/docker-" HEX ".scope", "0123456789ab", -1 },
		{ "machine.slice/libpod-" HEX ".scope/container", "0123456789ab", -1 },
		{ "user.slice/user-1001.slice/user@1001.service/user.slice/libpod-" HEX ".scope",
		  "0123456789ab", 1001 },
		{ "kubepods/burstable/" POD "/" HEX, "0123456789ab", -1 },
		{ "kubepods/" POD "/crio-" HEX, "0123456789ab", -1 },
		/* A static pod's uid is a hash. */
		{ "kubepods/pod8a6d5f1c2b3e4d7f9a0b1c2d3e4f5a6b/" HEX, "0123456789ab", -1 },
		{ "kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" HEX ".scope",
		  "0123456789ab", -1 },
		{ "system.slice/containerd.service/" SLICE ":cri-containerd:" HEX, "0123456789ab",
		  -1 },
		{ "system.slice/gpu_node-1_slurmstepd.scope/system", "", -1 },
		{ "slurm/uid_1000/job_", "", -1 },
		{ "slurm/uid_1000/job_4x", "", -1 },
		{ "pbs_jobs.service/jobid/cgroup.procs", "", -1 },
		{ "pbs_jobs.service/jobid/0.headnode.orphan", "", -1 },
		{ "kubepods/" POD "/crio-conmon-" HEX, "", -1 },
		{ "machine.slice/libpod-conmon-" HEX ".scope", "", -1 },
		{ "system.slice/cron.service", "", -1 },
		{ "user.slice/user-1001.slice/user@1001.service/slurmstepd.scope/job_7", "", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct job_name name = walk("schedulers, containers", cases[i].path);

		check_that(strcmp(name.id, cases[i].id) == 0 && name.uid == cases[i].uid,
			   "%s gave '%s' of %d", cases[i].path, name.id, (int)name.uid);
		assert_string_equal(walk("none", cases[i].path).id, "");
	}
}

static void patterns_give_distinct_and_harmless_ids(void **state)
{
	struct job_name a = walk("/*/system-*/", "x/system-ceph\\x2d\"osd\n.slice");
	struct job_name b = walk("/*/system-*/", "y/system-ceph\\x2d\"osd\n.slice");
	struct track_rules rules = { 0 };
	struct error err;

	assert_true(job_id_is_valid(a.id) && job_id_is_valid(b.id));
	assert_contains(a.id, "system-ceph_x2d_osd_.slice@");
	assert_string_not_equal(a.id, b.id);
	assert_string_equal(walk("/*/system-*", "x/y/system-a").id, "");
	assert_fails(track_rules_parse(&rules, "slurm", &err), "'slurm' is not schedulers");
	assert_fails(track_rules_parse(&rules, "/", &err), "below the root");
}

static void mounts_of_both_versions_are_found(void **state)
{
	struct mounts mounts = { 0 };

	mounts_parse(&mounts, "1 1 0:1 / /sys/fs/cgroup ro - tmpfs cgroup2 ro\n"
			      "2 1 0:2 / /c\\040g/unified rw shared:1 - cgroup2 cgroup2 rw\n"
			      "3 1 0:3 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
			      "4 1 0:4 / /cg/cpuset rw - cgroup none rw,cpuset\nbroken - \n");
	assert_string_equal(mounts_folder(&mounts, HIERARCHY_CPUACCT), "/cg/cpu,cpuacct");
	assert_string_equal(mounts_folder(&mounts, HIERARCHY_CPUSET), "/cg/cpuset");
	assert_string_equal(mounts_folder(&mounts, HIERARCHY_PERF_EVENT), "/c g/unified");
	mounts_free(&mounts);
}

static void a_process_is_in_its_own_job_alone(void **state)
{
	assert_true(cgroup_holds("s/job_4", "1:memory:/\n0::/s/job_4/step_0\n"));
	assert_true(cgroup_holds("s/job_4", "0::/s/job_4"));
	assert_false(cgroup_holds("s/job_4", "0::/s/job_42\n"));
	assert_false(cgroup_holds("s/job_4", "0::/mine:/s/job_4\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_layout_gives_its_job),
		cmocka_unit_test(patterns_give_distinct_and_harmless_ids),
		cmocka_unit_test(mounts_of_both_versions_are_found),
		cmocka_unit_test(a_process_is_in_its_own_job_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
