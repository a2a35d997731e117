/* AMD GPUs as files of a fake host: single readings, and then behind a real scanner and meter. */
#include "source/gpu/amd_kfd.h"
#include "source/gpu/amd_sensors.h"
#include "source/gpu/nvml_api.h"
#include "tests/support/fake_gpu.h"

#include <dlfcn.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define ADDRESS "0000:c3:00.0"
#define DEVICE "/sys/bus/pci/devices/" ADDRESS "/"
#define HWMON "hwmon/hwmon5/"
#define KFD "/sys/class/kfd/kfd/"
#define RECORD_FD 9000

/* The compiler lays these out from the order and types of the fields, with no offset of ours. */
#define HEADER                                                                                     \
	uint16_t size;                                                                             \
	uint8_t format, revision
#define SENSORS uint16_t temperatures[3], watts, activities[2]
#define CLOCKS uint64_t energy, driver_ns
#define ROUNDS uint32_t rounds, processor_hot, power, socket_heat, regulator_heat, memory_heat
#define BUSES                                                                                      \
	uint32_t locks;                                                                            \
	uint16_t widths_and_speeds[4];                                                             \
	uint32_t activity_totals[2];                                                               \
	uint64_t pcie[5]
#define LINKS                                                                                      \
	uint64_t read[8], written[8], firmware_time;                                               \
	uint16_t clocks[22]

static union {
	struct {
		HEADER;
		uint16_t edge, hot_spot, temperatures[4], activities[3], watts;
		CLOCKS;
		uint16_t clocks[14];
		uint32_t chip_throttlers;
		uint16_t fan, link[2], pad;
		uint32_t activity_totals[2];
		uint16_t hbm_temperatures[4];
		uint64_t firmware_time;
		uint16_t voltages[4];
		uint64_t throttlers;
	} v3;
	struct {
		HEADER;
		SENSORS;
		uint16_t video[4];
		CLOCKS;
		uint32_t chip_throttlers;
		BUSES;
		LINKS;
	} v4;
	struct {
		HEADER;
		SENSORS;
		uint16_t video[4], jpeg[32];
		CLOCKS;
		uint32_t chip_throttlers;
		BUSES;
		uint32_t naks[2];
		LINKS;
	} v5;
	struct {
		HEADER;
		SENSORS;
		CLOCKS;
		ROUNDS;
		BUSES;
		uint32_t naks[2];
		LINKS;
	} v6;
	struct {
		HEADER;
		SENSORS;
		uint64_t max_bandwidth;
		CLOCKS;
		ROUNDS;
		BUSES;
		uint32_t naks[2];
		LINKS;
	} v7; /* and 1.8, as far as it is read */
} record;

static size_t record_size;
static atomic_int n_sensor_opens, sensor_error;
static atomic_bool sensors_block, blocked;
static const struct host_ops *inner;
static const char *program;

/* Only the files in power/ are the PCI core's, and leave the GPU alone. */
static int open_file(struct host *host, const char *path, int flags)
{
	const char *name = string_after(path, DEVICE);

	if (!name || string_after(name, "power/"))
		return inner->open(host, path, flags);
	n_sensor_opens++;
	while (sensors_block) {
		blocked = true;
		host_sleep(host_linux(), MS_NS);
	}
	if (sensor_error)
		return sensor_error;
	return strcmp(name, "gpu_metrics") == 0 ? RECORD_FD : inner->open(host, path, flags);
}

static ssize_t read_file(struct host *host, int fd, void *buffer, size_t size)
{
	if (fd != RECORD_FD)
		return inner->read(host, fd, buffer, size);
	memcpy(buffer, &record, MIN(size, record_size));
	return (ssize_t)MIN(size, record_size);
}

static void close_file(struct host *host, int fd)
{
	if (fd != RECORD_FD)
		inner->close(host, fd);
}

static void set(struct fake_node *node, const char *name, const char *text)
{
	fake_host_set(node->fake, text, DEVICE "%s", name);
}

/* As the driver does, this starts with all ones. */
static void start_record(uint8_t revision, size_t size)
{
	memset(&record, 0xff, sizeof(record));
	record.v3.size = (uint16_t)(record_size = size);
	record.v3.format = 1;
	record.v3.revision = revision;
}

static int setup(void **state)
{
	static const char *const files[][2] = {
		{ "gpu_busy_percent", "73\n" },
		{ "mem_busy_percent", "41\n" },
		{ "mem_info_vram_used", "5000000000\n" },
		{ "mem_info_vram_total", "16000000000\n" },
		{ HWMON "freq1_input", "2100000000\n" },
		{ HWMON "power1_average", "212000000\n" },
		{ HWMON "temp1_input", "61000\n" },
		{ HWMON "temp2_input", "78000\n" },
		{ "power/runtime_status", "active\n" },
		{ "power/control", "on\n" },
		{ "power/autosuspend_delay_ms", "5000\n" },
	};
	static struct host_ops ops;

	fake_gpu_setup(state);
	struct fake_node *node = *state;

	inner = node->host->ops;
	ops = *inner;
	ops.open = open_file;
	ops.read = read_file;
	ops.close = close_file;
	node->host->ops = &ops;
	node->settings.interval_ns = 400 * MS_NS;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		set(node, files[i][0], files[i][1]);
	start_record(3, sizeof(record.v3));
	record.v3.hot_spot = 78;
	record.v3.throttlers = 0;
	sensor_error = 0;
	return 0;
}

static struct amd_sensors sensors_of(const struct fake_node *node)
{
	return (struct amd_sensors){ .host = node->host, .address = ADDRESS };
}

/* Half a second later. The values last until the next call. */
static const struct amd_value *next(struct amd_sensors *sensors)
{
	static struct amd_reading reading;

	host_sleep(sensors->host, 500 * MS_NS);
	amd_sensors_read(sensors, &reading);
	return reading.values;
}

#define assert_level(value, expected)                                                              \
	do {                                                                                       \
		const struct amd_value *got_ = &(value);                                           \
		assert_string_equal(reason_name(got_->reason), "");                                \
		assert_near(got_->level, expected, 1e-9);                                          \
	} while (0)

static void assert_fault(const struct amd_value *value, enum reason reason, const char *words)
{
	assert_string_equal(reason_name(value->reason), reason_name(reason));
	assert_contains(value->why.text, words);
}

static void a_gpu_has_either_of_two_files_or_lacks_a_value(void **state)
{
	struct amd_sensors sensors = sensors_of(*state);

	set(*state, HWMON "power1_average", NULL);
	set(*state, HWMON "power1_input", "550000000\n");
	set(*state, HWMON "temp1_input", NULL);
	set(*state, "mem_busy_percent", NULL);
	const struct amd_value *values = next(&sensors);

	assert_level(values[AMD_POWER], 550);
	assert_level(values[AMD_TEMPERATURE], 78);
	assert_fault(&values[AMD_MEMORY_BUSY], REASON_UNSUPPORTED, "no mem_busy_percent");
	assert_fault(&values[AMD_LINK_RECEIVE], REASON_UNSUPPORTED, "does not have this");
	sensor_error = -EPERM;
	assert_fault(&next(&sensors)[AMD_BUSY], REASON_LOST, "cannot read gpu_busy_percent");
}

static void an_absurd_text_costs_its_own_value(void **state)
{
	static const char *const texts[] = { "65535\n", "-1\n", "\n", "7", "7 %\n", "N/A\n" };
	struct amd_sensors sensors = sensors_of(*state);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		set(*state, "gpu_busy_percent", texts[i]);
		const struct amd_value *values = next(&sensors);

		assert_fault(&values[AMD_BUSY], REASON_LOST, "gpu_busy_percent holds no possible");
		assert_level(values[AMD_CLOCK], 2.1e9);
	}
}

static void revision_3_says_which_limit_holds(void **state)
{
	static const struct {
		int bit, hot_spot, power, heat;
	} cases[] = { { 0, 78, 1, 0 },
		      { 16, 78, 1, 0 },
		      { 34, 78, 0, 1 },
		      { 36, 78, 0, 0 },
		      { 36, 105, 0, 1 } };
	struct amd_sensors sensors = sensors_of(*state);

	assert_int_equal(sizeof(record.v3), 120);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		record.v3.throttlers = UINT64_C(1) << cases[i].bit;
		record.v3.hot_spot = (uint16_t)cases[i].hot_spot;
		record.v3.energy = 1000000 * (i + 1);
		const struct amd_value *values = next(&sensors);

		assert_level(values[AMD_THROTTLED_POWER], cases[i].power);
		assert_level(values[AMD_THROTTLED_HEAT], cases[i].heat);
		assert_level(values[AMD_THROTTLED], cases[i].power | cases[i].heat);
		assert_level(values[AMD_POWER], 212);
	}
	record.v3.throttlers = UINT64_MAX;
	assert_fault(&next(&sensors)[AMD_THROTTLED], REASON_UNSUPPORTED, "does not have this");
}

/* Link 0 is not there. */
static void check_totals(struct amd_sensors *sensors, uint64_t *energy, uint64_t *read,
			 uint64_t *written)
{
	*energy = 1 << 30;
	for (size_t i = 1; i < 8; i++)
		read[i] = written[i] = i << 40;
	next(sensors);
	*energy += 300 << 16;
	read[1] += 1000;
	read[7] += 500;
	written[3] += 4000;
	const struct amd_value *values = next(sensors);

	assert_level(values[AMD_POWER], 600);
	assert_level(values[AMD_LINK_RECEIVE], 3000 * 1024);
	assert_level(values[AMD_LINK_TRANSMIT], 8000 * 1024);

	/* A reset. */
	*energy = 5;
	read[1] = 0;
	values = next(sensors);
	assert_level(values[AMD_POWER], 212);
	assert_fault(&values[AMD_LINK_RECEIVE], REASON_LOST, "as after a reset");
	assert_level(values[AMD_LINK_TRANSMIT], 0);

	/* The energy stands still, and then catches up. */
	assert_level(next(sensors)[AMD_POWER], 212);
	*energy += 212 << 16;
	assert_level(next(sensors)[AMD_POWER], 212);
}

#define CHECK_TOTALS(revision, layout)                                                             \
	do {                                                                                       \
		start_record(revision, sizeof(layout));                                            \
		check_totals(&sensors, &(layout).energy, (layout).read, (layout).written);         \
	} while (0)

static void later_revisions_count_energy_and_xgmi_traffic(void **state)
{
	struct amd_sensors sensors = sensors_of(*state);

	CHECK_TOTALS(4, record.v4);
	CHECK_TOTALS(5, record.v5);
	assert_fault(&next(&sensors)[AMD_THROTTLED], REASON_UNSUPPORTED, "does not have this");
	CHECK_TOTALS(6, record.v6);
	CHECK_TOTALS(7, record.v7);
	CHECK_TOTALS(8, record.v7);
}

static void check_rounds(struct fake_node *node, uint32_t *rounds, uint32_t *power,
			 uint32_t *const heat[4])
{
	struct amd_sensors sensors = sensors_of(node);

	*rounds = *power = UINT32_MAX - 700;
	for (size_t i = 0; i < 4; i++)
		*heat[i] = 7;
	assert_int_equal(next(&sensors)[AMD_THROTTLED].reason, REASON_WARMING_UP);
	for (uint32_t i = 0; i < 4; i++) {
		*rounds += 500;
		*power += 250;
		*heat[i] += 100 * (i + 1);
		*heat[(i + 1) % 4] += 10;
		const struct amd_value *values = next(&sensors);

		assert_level(values[AMD_THROTTLED_POWER], 0.5);
		assert_level(values[AMD_THROTTLED_HEAT], 0.2 * (i + 1));
		assert_level(values[AMD_THROTTLED], MAX(0.5, 0.2 * (i + 1)));
	}
	*rounds += 500;
	*power += 501;
	assert_fault(&next(&sensors)[AMD_THROTTLED], REASON_LOST, "changed impossibly");
}

#define CHECK_ROUNDS(revision, layout)                                                             \
	do {                                                                                       \
		start_record(revision, sizeof(layout));                                            \
		check_rounds(*state, &(layout).rounds, &(layout).power,                            \
			     (uint32_t *[]){ &(layout).processor_hot, &(layout).socket_heat,       \
					     &(layout).regulator_heat, &(layout).memory_heat });   \
	} while (0)

static void the_latest_count_how_long_each_limit_held(void **state)
{
	CHECK_ROUNDS(6, record.v6);
	CHECK_ROUNDS(7, record.v7);
	CHECK_ROUNDS(8, record.v7);
}

static void a_bad_record_costs_only_its_own_values(void **state)
{
	static const struct {
		uint8_t format, revision;
		uint16_t stated, size;
		enum reason reason;
		const char *words;
	} cases[] = {
		{ 1, 9, 120, 120, REASON_UNSUPPORTED,
		  "revision 1.9, and hwtally reads 1.3 to 1.8" },
		{ 2, 3, 120, 120, REASON_UNSUPPORTED, "revision 2.3" },
		{ 1, 3, 120, 119, REASON_LOST, "cut short, at 119 of 120 bytes" },
		{ 1, 3, 120, 0, REASON_LOST, "cut short, at 0 bytes" },
		{ 1, 5, 120, 120, REASON_LOST, "1.5 cannot be 120 bytes long" },
	};
	struct amd_sensors sensors = sensors_of(*state);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_record(cases[i].revision, cases[i].size);
		record.v3.format = cases[i].format;
		record.v3.size = cases[i].stated;
		const struct amd_value *values = next(&sensors);

		for (size_t q = AMD_THROTTLED; q < N_AMD_QUANTITIES; q++)
			assert_fault(&values[q], cases[i].reason, cases[i].words);
		assert_level(values[AMD_POWER], 212);
		assert_level(values[AMD_BUSY], 0.73);
	}
}

static void a_sleeping_gpu_is_not_touched(void **state)
{
	struct amd_sensors sensors = sensors_of(*state);

	for (int i = 0; i < 2; i++) {
		set(*state, "power/runtime_status", i ? "suspended\n" : "suspending\n");
		n_sensor_opens = 0;
		const struct amd_value *values = next(&sensors);

		assert_int_equal(n_sensor_opens, 0);
		assert_level(values[AMD_BUSY], 0);
		assert_level(values[AMD_CLOCK], 0);
		assert_int_equal(values[AMD_POWER].reason, REASON_IDLE);
		assert_int_equal(values[AMD_TEMPERATURE].reason, REASON_IDLE);
	}
	set(*state, "power/runtime_status", "active\n");
	assert_level(next(&sensors)[AMD_BUSY], 0.73);
}

/* How often, in so many seconds, the GPU went unread for longer than its delay of 5 s. */
static int count_rests(struct amd_sensors *sensors, int seconds)
{
	int n = 0, unread = 0;

	for (int i = 0; i < 2 * seconds; i++) {
		n_sensor_opens = 0;
		enum reason reason = next(sensors)[AMD_BUSY].reason;

		assert_int_equal(reason, n_sensor_opens ? REASON_NONE : REASON_IDLE);
		unread = n_sensor_opens ? 0 : unread + 1;
		n += unread == 13;
	}
	return n;
}

static void an_idle_gpu_gets_the_time_to_fall_asleep(void **state)
{
	struct fake_node *node = *state;
	struct amd_sensors sensors = sensors_of(node);

	set(node, "power/control", "auto\n");
	assert_int_equal(count_rests(&sensors, 15), 0);
	set(node, "gpu_busy_percent", "0\n");
	set(node, "power/control", "on\n");
	assert_int_equal(count_rests(&sensors, 15), 0);
	set(node, "power/control", "auto\n");
	fake_host_set(node->fake, "0\n", KFD "proc/77/pasid");
	assert_int_equal(count_rests(&sensors, 15), 0);
	fake_host_set(node->fake, NULL, KFD "proc/77/pasid");
	assert_int_equal(count_rests(&sensors, 15), 1);
	/* It has stayed awake, so the next two come after one minute and after two more. */
	assert_int_equal(count_rests(&sensors, 240), 2);

	set(node, "power/runtime_status", "suspended\n");
	next(&sensors);
	set(node, "power/runtime_status", "active\n");
	count_rests(&sensors, 5);
	assert_int_equal(next(&sensors)[AMD_BUSY].reason, REASON_IDLE);
	fake_host_set(node->fake, "0\n", KFD "proc/77/pasid");
	assert_level(next(&sensors)[AMD_BUSY], 0);
}

static void add_kfd_node(struct fake_node *node, int number, const char *id, int domain,
			 int location)
{
	char *text = xasprintf("simd_count 8\nlocation_id %d\ndomain %d\n", location, domain);

	fake_host_set(node->fake, id, KFD "topology/nodes/%d/gpu_id", number);
	fake_host_set(node->fake, text, KFD "topology/nodes/%d/properties", number);
	free(text);
}

static void kfd_tells_which_processes_use_a_gpu(void **state)
{
	struct fake_node *node = *state;
	void *gpu = gpu_amd.open(node->host, ADDRESS);
	pid_t pids[GPU_MAX_PROCESSES];
	struct error err;

	assert_int_equal(gpu_amd.list_processes(gpu, pids, &err), -ENOTSUP);
	assert_contains(err.text, "KFD does not list the GPU at " ADDRESS);
	add_kfd_node(node, 0, "0\n", 0, 0);
	add_kfd_node(node, 1, "111\n", 0, 0xc300);
	add_kfd_node(node, 2, "112\n", 0, 0xc301); /* its second partition */
	add_kfd_node(node, 3, "222\n", 1, 0xc300);
	for (int pid = 10; pid < 15; pid++)
		for (int i = 0; i < 3; i++)
			fake_host_set(node->fake, "0\n", KFD "proc/%d/vram_%d", pid,
				      (int[]){ 111, 112, 222 }[i]);
	fake_host_set(node->fake, "4096\n", KFD "proc/10/vram_111");
	fake_host_set(node->fake, "112\n", KFD "proc/11/queues/3/gpuid");
	fake_host_set(node->fake, "4096\n", KFD "proc/12/vram_222");
	fake_host_set(node->fake, "222\n", KFD "proc/12/queues/0/gpuid");
	fake_host_set(node->fake, "junk\n", KFD "proc/13/vram_111");
	fake_host_set(node->fake, "4096\n", KFD "proc/-5/vram_111");
	fake_host_advance(node->fake, SECOND_NS);
	n_sensor_opens = 0;
	assert_int_equal(gpu_amd.list_processes(gpu, pids, &err), 2);
	assert_true(pids[0] == 10 && pids[1] == 11);
	assert_int_equal(amd_kfd_list_processes(node->host, "0001:c3:00.0", pids, &err), 1);
	assert_int_equal(pids[0], 12);
	assert_int_equal(n_sensor_opens, 0);

	for (int i = 0; i < GPU_MAX_PROCESSES; i++)
		fake_host_set(node->fake, "4096\n", KFD "proc/%d/vram_111", 100 + i);
	assert_fails(amd_kfd_list_processes(node->host, ADDRESS, pids, &err), "more than 1024");
	gpu_amd.close(gpu);
}

static void bind_gpu(struct fake_node *node, bool bound)
{
	fake_host_set(node->fake, bound ? "" : NULL, GPU_DRIVERS_DIR "/amdgpu/" ADDRESS "/vendor");
}

/* The threads run in real time. This waits for the reason with those words, or for a value. */
static struct result await(struct fake_node *node, const char *metric, const char *gpu,
			   enum reason reason, const char *words)
{
	for (int i = 0;; i++) {
		host_sleep(host_linux(), 30 * MS_NS);
		fake_node_tick(node);
		struct result result = fake_node_result(node, metric, "gpu", gpu);

		if (result.reason == reason && (!reason || strstr(result.detail, words)))
			return result;
		check_that(i < 2000, "%s<%s> stays '%s': %s", metric, gpu,
			   reason_name(result.reason), result.detail);
	}
}

static double value(struct fake_node *node, const char *metric, const char *gpu)
{
	return await(node, metric, gpu, REASON_NONE, NULL).value;
}

static void the_metrics_are_those_of_the_files(void **state)
{
	static const struct {
		const char *metric;
		double value;
	} expected[] = {
		{ "gpu.busy", 0.73 },	      { "gpu.frequency", 2.1e9 },
		{ "gpu.dram_active", 0.41 },  { "gpu.memory_used", 5e9 },
		{ "gpu.memory_total", 16e9 }, { "power.gpu", 212 },
		{ "gpu.temperature", 61 },    { "gpu.throttled", 1 },
		{ "gpu.throttled_power", 1 }, { "gpu.throttled_heat", 0 },
	};
	struct fake_node *node = *state;

	record.v3.throttlers = 1;
	bind_gpu(node, true);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_near(value(node, expected[i].metric, "gpu0"), expected[i].value, 1e-5);
	await(node, "gpu.link_receive", "gpu0", REASON_UNSUPPORTED,
	      "its gpu_metrics does not have");
	uint64_t id = node->set->layout->id;

	set(node, "power/runtime_status", "suspended\n");
	await(node, "power.gpu", "gpu0", REASON_IDLE, ADDRESS ": it is asleep");
	bind_gpu(node, false);
	await(node, "gpu.busy", "gpu0", REASON_OFFLINE, "not bound");
	set(node, "power/runtime_status", "active\n");
	bind_gpu(node, true);
	assert_near(value(node, "gpu.temperature", "gpu0"), 61, 1e-5);
	assert_true(node->set->layout->id == id);
}

static void a_driver_that_hangs_holds_up_no_tick_and_no_scan(void **state)
{
	struct fake_node *node = *state;

	bind_gpu(node, true);
	fake_host_set_busy(node->fake, 0, 1);
	value(node, "gpu.busy", "gpu0");
	sensors_block = true;
	fake_gpu_await(blocked);
	await(node, "gpu.busy", "gpu0", REASON_LOST, "has not answered");
	fake_node_scan(node);
	fake_node_tick(node);
	assert_near(fake_node_value(node, "cpu.busy"), 0.5, 1e-6);
	sensors_block = false;
	assert_near(value(node, "gpu.busy", "gpu0"), 0.73, 1e-5);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
	return remove(path);
}

static void one_node_has_all_three_vendors(void **state)
{
	char folder[] = "/tmp/hwtally-nvml.XXXXXX", *copy = xstrdup(program);
	char *library = xasprintf("%s/../nvml/" NVML_LIBRARY, dirname(copy));
	struct fake_node *node = *state;
	struct fake_gpu *intel = fake_gpu_add(node, "0000:03:00.0", &fake_battlemage);

	assert_non_null(mkdtemp(folder));
	char *path = xasprintf("%s/0000:e1:00.0", folder);
	FILE *file = fopen(path, "w");

	fputs("blocks=33", file);
	fclose(file);
	setenv("FAKE_NVML", folder, 1);
	check_that(dlopen(library, RTLD_NOW), "%s", dlerror());
	fake_host_set(node->fake, "", GPU_DRIVERS_DIR "/nvidia/0000:e1:00.0/vendor");
	intel->xe = true;
	fake_gpu_set_load(intel, &(struct fake_gpu_load){ .engines = { { 0.6 } },
							  .mhz = 1150,
							  .stall = 0.3,
							  .stall_reasons[1] = 0.2 });
	fake_gpu_bind(intel);
	bind_gpu(node, true);

	assert_near(value(node, "gpu.eu_stall_barrier", "gpu0"), 0.2, 1e-4);
	assert_near(value(node, "gpu.busy", "gpu0"), 0.6, 1e-4);
	assert_near(value(node, "gpu.busy", "gpu1"), 0.73, 1e-4);
	assert_near(value(node, "power.gpu", "gpu1"), 212, 1e-4);
	assert_near(value(node, "gpu.busy", "gpu2"), 1, 1e-4);
	assert_near(value(node, "gpu.sm_active", "gpu2"), 0.25, 1e-4);
	double nvidia_watts = value(node, "power.gpu", "gpu2");

	/* Over several ticks, each of the three has had windows. */
	struct frame *start = frame_copy(node->to);

	for (int i = 0; i < 2; i++) {
		value(node, "power.gpu", "gpu1");
		value(node, "power.gpu", "gpu2");
	}
	assert_near(fake_frames_result(start, node->to, "gpu.busy", "node", "node").value,
		    (0.6 + 0.73 + 1) / 3, 1e-4);
	assert_near(fake_frames_result(start, node->to, "power.gpu", "node", "node").value,
		    212 + nvidia_watts, 1e-4);
	frame_unref(start);
	fake_node_stop(node);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(path);
	free(library);
	free(copy);
}

#define AMD_TEST(test) cmocka_unit_test_setup_teardown(test, setup, fake_gpu_teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		AMD_TEST(a_gpu_has_either_of_two_files_or_lacks_a_value),
		AMD_TEST(an_absurd_text_costs_its_own_value),
		AMD_TEST(revision_3_says_which_limit_holds),
		AMD_TEST(later_revisions_count_energy_and_xgmi_traffic),
		AMD_TEST(the_latest_count_how_long_each_limit_held),
		AMD_TEST(a_bad_record_costs_only_its_own_values),
		AMD_TEST(a_sleeping_gpu_is_not_touched),
		AMD_TEST(an_idle_gpu_gets_the_time_to_fall_asleep),
		AMD_TEST(kfd_tells_which_processes_use_a_gpu),
		AMD_TEST(the_metrics_are_those_of_the_files),
		AMD_TEST(a_driver_that_hangs_holds_up_no_tick_and_no_scan),
		AMD_TEST(one_node_has_all_three_vendors),
	};

	program = argv[0];
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
