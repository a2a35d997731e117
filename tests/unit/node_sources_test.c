/* The sources that read /proc and /sys, on files of a fake host. */
#include "tests/support/fake_node.h"

#include <stdio.h>
#include <string.h>

#define PORT "/sys/class/infiniband/mlx5_0/ports/1"
#define RAPL "/sys/class/powercap/intel-rapl"
#define LUSTRE "lustre/llite/scratch-ffff88105db50000"
#define MOUNTINFO "/proc/self/mountinfo"
#define MOUNTSTATS "/proc/self/mountstats"

PRINTF_LIKE(3, 4) static void put(struct fake_node *node, const char *path, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	fake_host_set(node->fake, text, "%s", path);
	free(text);
}

static void ticks(struct fake_node *node, int n)
{
	while (n--)
		fake_node_tick(node);
}

static struct result result_of(struct fake_node *node, const char *metric, const char *scope)
{
	return fake_node_result(node, metric, NULL, scope);
}

#define expect(node, metric, scope, expected)                                                      \
	do {                                                                                       \
		struct result got = result_of(node, metric, scope);                                \
		check_that(!got.reason && fabs(got.value - (expected)) <= 1e-9 * (expected),       \
			   "%s<%s> is %.12g %s", metric, scope, got.value, got.detail ?: "");      \
	} while (0)

#define expect_missing(node, metric, scope, why)                                                   \
	assert_string_equal(reason_name(result_of(node, metric, scope).reason), reason_name(why))

static size_t n_devices(struct fake_node *node)
{
	return node->set->layout->topology.devices.n;
}

static int setup(void **state)
{
	fake_node_setup(state);
	fake_host_add_cpu(((struct fake_node *)*state)->fake, 0, 0, 0, NULL);
	return 0;
}

static void cpu_time_is_split_by_kind(void **state)
{
	struct fake_node *node = *state;

	put(node, "/proc/stat", "cpu  1 1\ncpu0 0 0 0 0 0 0 0 0 0 0\nintr 1\n");
	put(node, "/proc/loadavg", "12.05 0.58 0.59 1/467 1234\n");
	fake_node_scan(node);
	put(node, "/proc/stat", "cpu  1 1\ncpu0 30 10 5 20 15 4 6 10 25 5 77\nintr 1\n");
	fake_node_tick(node);
	expect(node, "cpu.user", "node", 0.40);
	expect(node, "cpu.system", "node", 0.15);
	expect(node, "cpu.iowait", "node", 0.15);
	expect(node, "cpu.steal", "node", 0.10);
	expect(node, "cpu.busy", "node", 0.65);
	expect(node, "cpu.load", "node", 12.05);
}

static void set_pressure(struct fake_node *node, int us)
{
	put(node, "/proc/pressure/cpu", "some avg10=9.00 avg60=0.00 avg300=0.00 total=%d\n", us);
	put(node, "/proc/pressure/io", "some avg10=0.00 total=%d\nfull avg10=0.00 total=1\n",
	    us / 5);
	put(node, "/proc/pressure/memory", "some avg10=0.00\nfull avg10=0.00 total=%d\n", us);
}

static void pressure_is_the_growth_of_the_total(void **state)
{
	struct fake_node *node = *state;

	set_pressure(node, 1000);
	fake_node_scan(node);
	set_pressure(node, 251000);
	fake_node_tick(node);
	expect(node, "pressure.cpu", "node", 0.25);
	expect(node, "pressure.io", "node", 0.05);
	expect_missing(node, "pressure.memory", "node", REASON_LOST);
}

#define MEMINFO                                                                                    \
	"MemTotal: 1000 kB\nMemAvailable: 600 kB\nSwapCached: 1 kB\nCached: 300 kB\n"              \
	"SwapTotal: 90 kB\nSwapFree: 7"

static void memory_loses_only_what_a_short_file_lacks(void **state)
{
	struct fake_node *node = *state;

	put(node, "/proc/meminfo", MEMINFO "0 kB\n");
	put(node, "/proc/vmstat", "pgfault 1\npgmajfault 10\noom_kill 0\n");
	fake_node_scan(node);
	put(node, "/proc/vmstat", "pgfault 1\npgmajfault 15\noom_kill 2\n");
	fake_node_tick(node);
	expect(node, "memory.swap_used", "node", 20 * 1024);
	expect(node, "memory.major_faults", "node", 5);
	expect(node, "memory.oom_kills", "node", 2);

	put(node, "/proc/meminfo", MEMINFO);
	ticks(node, 2);
	expect_missing(node, "memory.swap_used", "node", REASON_LOST);
	expect(node, "memory.used", "node", 400 * 1024);
	expect(node, "memory.total", "node", 1000 * 1024);
	expect(node, "memory.cached", "node", 300 * 1024);
}

static void numa_nodes_have_rows_even_without_cpus(void **state)
{
	struct fake_node *node = *state;
	struct layout *stored;
	struct error err;

	put(node, "/sys/devices/system/node/online", "0,2\n");
	for (int id = 0; id <= 2; id += 2) {
		char *path = xasprintf("/sys/devices/system/node/node%d/meminfo", id);

		put(node, path,
		    "Node 9 MemTotal: %d kB\nNode 9 MemFree: 100 kB\nNode 9 Inactive(file): 20 kB\n"
		    "Node 9 Active(file): 30 kB\nNode 9 SReclaimable: 50 kB\n",
		    1000 + id);
		free(path);
	}
	fake_node_tick(node);
	expect(node, "memory.numa_used", "node", 1602 * 1024);
	expect(node, "memory.numa_used", "numa0", 800 * 1024);
	assert_near(fake_node_result(node, "memory.numa_used", "socket", "numa2").value, 802 * 1024,
		    1e-9);

	char *json = layout_to_json(node->set->layout);

	assert_ok(layout_from_json(json, &stored, &err));
	layout_unref(stored);
	free(json);
}

static void add_interface(struct fake_node *node, const char *name, const char *type, bool device)
{
	fake_host_set(node->fake, type, "/sys/class/net/%s/type", name);
	fake_host_set(node->fake, "up\n", "/sys/class/net/%s/operstate", name);
	fake_host_set(node->fake, "-1", "/inode/sys/class/net/%s/master/device", name);
	fake_host_set(node->fake, device ? NULL : "-1", "/inode/sys/class/net/%s/device", name);
}

static void set_traffic(struct fake_node *node, const char *const *names, size_t n, int bytes)
{
	struct text text = { 0 };

	text_add(&text, "Inter-|   Receive\n face |bytes\n");
	for (size_t i = 0; i < n; i++)
		text_printf(&text, "%6s:%d 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n", names[i], bytes);
	put(node, "/proc/net/dev", "%s", text.data);
	text_free(&text);
}

static void interfaces_count_once_and_keep_their_names_apart(void **state)
{
	static const char *const names[] = { "bond0", "ib0", "e\xff", "e\xfe", "e%FF" };
	struct fake_node *node = *state;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		add_interface(node, names[i], i == 1 ? "32\n" : "1\n", i > 0);
	fake_host_set(node->fake, "down\n", "/sys/class/net/e\xfe/operstate");
	set_traffic(node, names, ARRAY_SIZE(names), 0);
	fake_node_scan(node);
	set_traffic(node, names, ARRAY_SIZE(names), 100);
	fake_node_tick(node);
	assert_int_equal(n_devices(node), 3);
	expect(node, "net.receive", "node", 300);
	expect(node, "net.receive", "net:e%25FF", 100);
	expect(node, "net.up", "net:e%FF", 1);
	expect(node, "net.up", "net:e%FE", 0);
}

static void add_disk(struct fake_node *node, const char *name, bool device)
{
	fake_host_set(node->fake, "1", "/sys/block/%s/size", name);
	fake_host_set(node->fake, device ? NULL : "-1", "/inode/sys/block/%s/device", name);
}

static void stacked_disks_are_left_out(void **state)
{
	static const char *const names[] = { "dm-0",	"sda1",	     "bcache0",	  "sda",
					     "nvme0n1", "nvme0c0n1", "nvme0c1n1", "cciss/c0d0" };
	struct fake_node *node = *state;

	add_disk(node, "dm-0", false);
	for (size_t i = 2; i < ARRAY_SIZE(names) - 1; i++)
		add_disk(node, names[i], true);
	add_disk(node, "cciss!c0d0", true);
	fake_host_link(node->fake, "../sda", "/sys/block/bcache0/slaves/sda");
	for (int n = 0; n < 2; n++) {
		struct text text = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			text_printf(&text, "   8 %zu %s %d 0 %d %d %d 0 %d %d 3 %d 0%s\n", i,
				    names[i], 3 * n, 8 * n, 30 * n, n, 2 * n, 10 * n, 500 * n,
				    i % 2 ? " 0 0 0 0 0 0 9 9" : "");
		put(node, "/proc/diskstats", "%s", text.data);
		text_free(&text);
		fake_node_tick(node);
	}
	assert_int_equal(n_devices(node), 3);
	expect(node, "disk.read", "node", 4 * 4096);
	expect(node, "disk.write", "disk:cciss/c0d0", 1024);
	expect(node, "disk.operations", "disk:nvme0n1", 8);
	expect(node, "disk.busy", "disk:nvme0n1", 0.5);
	expect(node, "disk.busy", "node", 0.5);
	expect(node, "disk.latency", "disk:sda", 0.010);
}

static void tick_disk(struct fake_node *node, int sectors, uint32_t busy_ms)
{
	put(node, "/proc/diskstats", "8 0 sda 1 0 %d 0 0 0 0 0 0 %u 0\n", sectors, busy_ms);
	fake_node_tick(node);
}

static void wraps_and_resets_make_no_spike(void **state)
{
	struct fake_node *node = *state;

	add_disk(node, "sda", true);
	tick_disk(node, 5000, UINT32_MAX - 99);
	tick_disk(node, 5000, 200);
	expect(node, "disk.busy", "node", 0.3);
	tick_disk(node, 7, 3);
	expect_missing(node, "disk.read", "node", REASON_LOST);
	tick_disk(node, 9000, 3);
	expect_missing(node, "disk.read", "node", REASON_LOST); /* so the 7 was a bad reading */
	tick_disk(node, 7, 3);
	tick_disk(node, 9, 3);
	expect(node, "disk.read", "node", 1024);

	put(node, "/proc/diskstats", "8 0 sda 1 0 9 0 0 0 1");
	ticks(node, 2);
	expect(node, "disk.read", "node", 0);
	expect_missing(node, "disk.write", "node", REASON_LOST);
}

static void totals_outlast_a_shift_in_the_numbers_of_devices(void **state)
{
	struct fake_node *node = *state;

	add_disk(node, "sda", true);
	tick_disk(node, 0, 0);
	tick_disk(node, 2, 0);
	add_interface(node, "eth0", "1\n", true);
	tick_disk(node, 2, 0);

	struct frame *zero = frame_new(node->to->layout);

	assert_near(fake_frames_result(zero, node->to, "disk.read", NULL, "node").count, 1024,
		    1e-9);
	frame_unref(zero);
}

static void a_port_loses_only_its_stuck_or_absent_counters(void **state)
{
	struct fake_node *node = *state;

	put(node, PORT "/state", "4: ACTIVE\n");
	put(node, PORT "/counters/port_rcv_data", "100\n");
	put(node, PORT "/counters/port_xmit_data", "4294967295\n");
	put(node, PORT "/counters/port_xmit_wait", "N/A (no PMA)\n");
	put(node, PORT "/counters/symbol_error", "1\n");
	put(node, PORT "/counters/link_downed", "1\n");
	put(node, "/sys/class/infiniband/bnxt_re0/ports/1/state", "1: DOWN\n");
	put(node, "/sys/class/infiniband/bnxt_re0/ports/1/hw_counters/rx_bytes", "0");
	fake_node_scan(node);
	put(node, PORT "/counters/port_rcv_data", "350\n");
	put(node, "/sys/class/infiniband/bnxt_re0/ports/1/hw_counters/rx_bytes", "7");
	put(node, PORT "/counters/symbol_error", "3\n");
	put(node, PORT "/counters/link_downed", "2\n");
	fake_node_tick(node);
	expect(node, "fabric.receive", "node", 1007);
	expect(node, "fabric.up", "ib:mlx5_0/1", 1);
	expect(node, "fabric.up", "ib:bnxt_re0/1", 0);
	expect_missing(node, "fabric.transmit", "ib:mlx5_0/1", REASON_LOST);
	assert_non_null(strstr(result_of(node, "fabric.transmit", "ib:mlx5_0/1").detail, "stuck"));
	expect_missing(node, "fabric.wait", "ib:mlx5_0/1", REASON_UNSUPPORTED);

	/* The errors are read rarely, and still have a value in each interval. */
	double errors = 0;

	for (int i = 0; i < 10; i++, fake_node_tick(node))
		errors += fake_node_value(node, "fabric.errors");
	assert_near(errors, 3, 1e-9);
	put(node, PORT "/counters/link_downed", "255\n");
	ticks(node, 10);
	expect_missing(node, "fabric.errors", "ib:mlx5_0/1", REASON_LOST);
}

static void add_nfs_stats(struct text *text, const char *folder, int n)
{
	text_printf(text,
		    "device s:/x mounted on %s with fstype nfs4 statvers=1.1\n\tage:\t1\n"
		    "\tbytes:\t%d %d 0 0 %d %d 0 0\n\tper-op statistics\n"
		    "\t        READ: %d 9 0 0 0 18446743919241604546 %d 0\n"
		    "\t     GETATTR: %d 9 0 0 0 0 %d 0 0\n\t    SEQUENCE: %d 9 0 0 0 0 0 0 0\n\n",
		    folder, 7000 * n, 7000 * n, 1000 * n, 500 * n, n, 14 * n, 3 * n, 6 * n, n);
}

static void an_nfs_superblock_counts_once(void **state)
{
	struct fake_node *node = *state;

	put(node, MOUNTINFO,
	    "1 0 0:50 /sub /part rw - nfs4 s:/x rw\n"
	    "2 0 0:50 / /my\\040data,2 rw shared:1 - nfs4 s:/x rw\n"
	    "3 0 0:51 / /b rw - nfs4 s:/x rw\n4 0 0:52 / /proc/fs/nfsd rw - nfsd nfsd rw\n");
	for (int n = 1; n <= 2; n++) {
		struct text text = { 0 };

		add_nfs_stats(&text, "/part", n);
		add_nfs_stats(&text, "/my\\040data,2", n);
		add_nfs_stats(&text, "/b", n);
		put(node, MOUNTSTATS, "%s", text.data);
		text_free(&text);
		fake_node_tick(node);
	}
	assert_int_equal(n_devices(node), 2);
	expect(node, "fs.read", "node", 2000);
	expect(node, "fs.write", "fs:/my\\ data\\,2", 500);
	expect(node, "fs.metadata", "fs:/b", 3);

	struct query query;
	struct error err;

	assert_ok(query_parse(&query, NULL, NULL, "fs:/my data\\,2 , cpu0 gpu0", &err));
	assert_string_equal(*query.scope.devices.list, "fs:/my data,2");
	query_free(&query);
	expect(node, "fs.latency", "node", 0.005);
}

static void tick_automount(struct fake_node *node, int number, int n)
{
	char *folder = xasprintf("/home/u%d", number);
	struct text text = { 0 };

	put(node, MOUNTINFO, "1 0 0:50 / /data rw - nfs s:/x rw\n2 0 0:51 / %s rw - nfs s:/x rw\n",
	    folder);
	add_nfs_stats(&text, "/data", 1);
	add_nfs_stats(&text, folder, n);
	put(node, MOUNTSTATS, "%s", text.data);
	fake_node_tick(node);
	text_free(&text);
	free(folder);
}

static void automounts_leave_rows_and_layouts_bounded(void **state)
{
	struct fake_node *node = *state;
	struct strset layouts = { 0 };

	for (int i = 0; i < 200; i++) {
		tick_automount(node, i, 1);
		tick_automount(node, i, 2);
		expect(node, "fs.read", "node", 1000);
		strset_printf(&layouts, "%jx", (uintmax_t)node->set->layout->id);
	}
	assert_in_range(layouts.n, 1, 70);
	assert_in_range(n_devices(node), 1, 70);
	expect(node, "fs.read", "fs:(other)", 1000);
	expect_missing(node, "fs.read", "fs:/home/u0", REASON_OFFLINE);

	fake_host_advance(node->fake, DAY_NS);
	tick_automount(node, 199, 2);
	assert_in_range(n_devices(node), 2, 3);
	expect(node, "fs.read", "fs:/home/u199", 0);
	strset_free(&layouts);
}

static void lustre_is_named_by_its_mount(void **state)
{
	struct fake_node *node = *state;

	put(node, MOUNTINFO, "1 0 9:9 / /scratch rw - lustre 10.0.0.1@o2ib:/scratch rw\n");
	put(node, "/sys/fs/" LUSTRE "/uuid", "x");
	put(node, "/sys/kernel/debug/" LUSTRE "/stats", "snapshot_time 1.5 secs.nsecs\n");
	fake_node_scan(node);
	put(node, "/sys/kernel/debug/" LUSTRE "/stats",
	    "snapshot_time 2.5 secs.nsecs\nread_bytes 2 samples [bytes] 1 4095 4096 99\n"
	    "cached_read_bytes 2 samples [bytes] 1 1 77\nread 2 samples [usecs] 1 1 300 9\n"
	    "open 3 samples [usecs] 1 1 200 9\ngetxattr_hits 20 samples [reqs]\n");
	fake_node_tick(node);
	expect(node, "fs.read", "fs:/scratch", 4096);
	expect(node, "fs.write", "fs:/scratch", 0);
	expect(node, "fs.metadata", "fs:/scratch", 3);
	expect(node, "fs.latency", "fs:/scratch", 100e-6);

	put(node, "/sys/kernel/debug/" LUSTRE "/stats", "snapshot_time 3\nopen 3 samples [regs]\n");
	ticks(node, 2);
	expect(node, "fs.metadata", "fs:/scratch", 0);
	expect_missing(node, "fs.latency", "fs:/scratch", REASON_UNSUPPORTED);
}

static void local_file_systems_count_once(void **state)
{
	struct fake_node *node = *state;

	put(node, MOUNTINFO,
	    "1 0 0:1 / / rw - ext4 /dev/a rw\n2 0 0:1 /var /bind rw - ext4 /dev/a rw\n"
	    "3 0 0:2 / /tmp rw - tmpfs t rw\n4 0 0:3 / /run/user/1 rw - tmpfs t rw\n"
	    "5 0 0:4 / /remote rw - fuse.sshfs a:b rw\n");
	put(node, "/space/", "1 8192 2048 100 75");
	put(node, "/space/tmp", "2 4096 4096 100 100");
	fake_node_tick(node);
	assert_int_equal(n_devices(node), 2);
	expect(node, "fs.size", "node", 12288);
	expect(node, "fs.used", "fs:/", 6144);
	expect(node, "fs.inodes_used", "fs:/", 0.25);

	/* After an unmount, the path is a folder of the root. */
	put(node, "/space/tmp", "1 8192 2048 100 75");
	ticks(node, 6);
	expect(node, "fs.size", "node", 8192);
}

static void a_mount_that_goes_counts_only_for_its_time(void **state)
{
	struct fake_node *node = *state;

	put(node, MOUNTINFO, "1 0 0:1 / / rw - ext4 /dev/a rw\n2 0 0:2 / /tmp rw - tmpfs t rw\n");
	put(node, "/space/", "1 8192 2048 100 75");
	put(node, "/space/tmp", "2 4096 4096 100 100");
	ticks(node, 2);

	struct frame *from = frame_copy(node->to);
	double sum = 0;

	for (int i = 0; i < 20; i++) {
		if (i == 5)
			put(node, "/space/tmp", "1 8192 2048 100 75");
		fake_node_tick(node);
		sum += result_of(node, "fs.size", "node").value;
	}
	assert_near(fake_frames_result(from, node->to, "fs.size", NULL, "node").value, sum / 20,
		    1e-6);
	assert_near(fake_frames_result(from, node->to, "fs.size", NULL, "fs:/tmp").value, 4096,
		    1e-6);
	frame_unref(from);
}

static void a_lasting_mount_gets_its_name_after_much_churn(void **state)
{
	struct fake_node *node = *state;

	for (int i = 0; i < 70; i++) {
		char path[32];

		put(node, MOUNTINFO, "1 0 0:1 / /m%d rw - ext4 /dev/a rw\n", i);
		snprintf(path, sizeof(path), "/space/m%d", i);
		put(node, path, "1 8192 2048 100 75");
		ticks(node, 6);
	}
	expect(node, "fs.size", "fs:(other)", 8192);
	ticks(node, 11 * 60);
	expect(node, "fs.size", "fs:/m69", 8192);
	expect(node, "fs.size", "node", 8192);
}

static void sockets_have_their_heat(void **state)
{
	struct fake_node *node = *state;

	fake_host_add_cpu(node->fake, 1, 1, 1, NULL);
	put(node, "/sys/class/hwmon/hwmon0/name", "nvme\n");
	put(node, "/sys/class/hwmon/hwmon0/temp1_input", "99000\n");
	put(node, "/sys/class/hwmon/hwmon1/name", "coretemp\n");
	put(node, "/sys/class/hwmon/hwmon1/temp1_label", "Package id 1\n");
	put(node, "/sys/class/hwmon/hwmon1/temp1_input", "70500\n");
	put(node, "/sys/class/hwmon/hwmon2/device/name", "coretemp\n");
	put(node, "/sys/class/hwmon/hwmon2/device/temp1_label", "Physical id 0\n");
	put(node, "/sys/class/hwmon/hwmon2/device/temp1_input", "50500\n");
	put(node, "/sys/devices/system/cpu/cpu1/thermal_throttle/package_throttle_count", "4\n");
	put(node, "/sys/devices/system/edac/mc/mc0/ce_count", "4\n");
	put(node, "/sys/devices/system/edac/mc/mc0/ue_count", "0\n");
	put(node, "/sys/devices/system/edac/mc/power/control", "auto\n");
	ticks(node, 9);
	put(node, "/sys/devices/system/cpu/cpu1/thermal_throttle/package_throttle_count", "6\n");
	put(node, "/sys/devices/system/edac/mc/mc0/ce_count", "6\n");
	put(node, "/sys/devices/system/edac/mc/mc0/ue_count", "1\n");
	fake_node_tick(node);
	expect(node, "cpu.temperature", "socket1", 70.5);
	expect(node, "cpu.temperature", "node", 60.5);
	expect(node, "cpu.throttled", "socket1", 2);
	expect(node, "memory.ecc_errors", "node", 3);
}

static void the_node_has_its_power(void **state)
{
	struct fake_node *node = *state;

	put(node, "/sys/class/hwmon/hwmon3/name", "power_meter\n");
	put(node, "/sys/class/hwmon/hwmon3/device/power1_average", "412000000\n");
	fake_node_tick(node);
	expect(node, "power.node", "node", 412);
	put(node, "/sys/class/hwmon/hwmon3/device/power1_average", "4294967295000\n");
	fake_node_tick(node);
	expect_missing(node, "power.node", "node", REASON_LOST);

	put(node, "/sys/cray/pm_counters/energy", "1000 J 17 us\n");
	fake_node_tick(node);
	put(node, "/sys/cray/pm_counters/energy", "1495 J 18 us\n");
	fake_node_tick(node);
	expect(node, "power.node", "node", 495);
}

static void add_zones(struct fake_node *node)
{
	put(node, RAPL ":0/name", "package-0\n");
	put(node, RAPL ":0/max_energy_range_uj", "262143328850\n");
	put(node, RAPL ":0/energy_uj", "262043328850\n");
	put(node, RAPL ":0:0/name", "core\n");
	put(node, RAPL ":0:1/name", "dram\n");
	put(node, RAPL ":0:1/energy_uj", "0\n");
	put(node, RAPL "-mmio:0/name", "package-0\n");
	put(node, RAPL ":1/name", "psys\n");
}

static void powercap_stands_in_for_perf(void **state)
{
	struct fake_node *node = *state;

	add_zones(node);
	fake_node_scan(node);
	put(node, RAPL ":0/energy_uj", "50000000\n");
	put(node, RAPL ":0:1/energy_uj", "9000000\n");
	fake_node_tick(node);
	expect(node, "power.package", "node", 150);
	expect(node, "power.dram", "socket0", 9);
	fake_node_tick(node);
	assert_int_equal(result_of(node, "power.dram", "node").flags, 1U << FLAG_IMPLAUSIBLE);
}

static const struct host_ops *fake_ops;

static int open_unless_secret(struct host *host, const char *path, int flags)
{
	return strstr(path, "energy_uj") || strstr(path, "/debug/")
		       ? -EACCES
		       : fake_ops->open(host, path, flags);
}

static void root_only_files_are_denied_until_they_are_allowed(void **state)
{
	struct fake_node *node = *state;
	struct host_ops ops = *(fake_ops = node->host->ops);

	ops.open = open_unless_secret;
	node->host->ops = &ops;
	add_zones(node);
	put(node, "/sys/fs/" LUSTRE "/uuid", "x");
	put(node, "/sys/kernel/debug/" LUSTRE "/stats", "snapshot_time 1.5 secs.nsecs\n");
	fake_node_tick(node);
	expect_missing(node, "power.package", "node", REASON_DENIED);
	expect_missing(node, "fs.read", "fs:scratch", REASON_DENIED);
	assert_non_null(strstr(result_of(node, "power.package", "node").detail, "powercap.conf"));
	assert_non_null(strstr(result_of(node, "fs.read", "node").detail, "lustre.conf"));
	assert_false(node->set->retry || scanner_changed(node->scanner));

	node->host->ops = fake_ops;
	fake_node_tick(node);
	expect(node, "power.package", "node", 0);
	expect(node, "fs.read", "node", 0);
}

static void a_node_without_the_devices_lists_no_metric_of_them(void **state)
{
	static const char *const metrics[] = { "fabric.receive",   "disk.read",	    "fs.read",
					       "fs.size",	   "net.up",	    "pressure.io",
					       "cpu.temperature",  "cpu.throttled", "power.node",
					       "memory.ecc_errors" };
	struct fake_node *node = *state;

	fake_node_tick(node);
	ARRAY_FOR_EACH(name, metrics, ARRAY_SIZE(metrics))
		check_that(catalog_find(&node->set->layout->catalog, *name)->absent, "%s", *name);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, fake_node_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cpu_time_is_split_by_kind),
		TEST(pressure_is_the_growth_of_the_total),
		TEST(memory_loses_only_what_a_short_file_lacks),
		TEST(numa_nodes_have_rows_even_without_cpus),
		TEST(interfaces_count_once_and_keep_their_names_apart),
		TEST(stacked_disks_are_left_out),
		TEST(wraps_and_resets_make_no_spike),
		TEST(totals_outlast_a_shift_in_the_numbers_of_devices),
		TEST(a_port_loses_only_its_stuck_or_absent_counters),
		TEST(an_nfs_superblock_counts_once),
		TEST(automounts_leave_rows_and_layouts_bounded),
		TEST(lustre_is_named_by_its_mount),
		TEST(local_file_systems_count_once),
		TEST(a_mount_that_goes_counts_only_for_its_time),
		TEST(a_lasting_mount_gets_its_name_after_much_churn),
		TEST(sockets_have_their_heat),
		TEST(the_node_has_its_power),
		TEST(powercap_stands_in_for_perf),
		TEST(root_only_files_are_denied_until_they_are_allowed),
		TEST(a_node_without_the_devices_lists_no_metric_of_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
