/* The screens of "hwtally top", for nodes that a build host is not: many CPUs, GPUs, many hosts. */
#include "client/top/heat_map.h"
#include "client/top/hosts_screen.h"
#include "client/top/node_screen.h"
#include "tests/support/check.h"

#include <locale.h>
#include <stdio.h>
#include <wchar.h>

/* What every job's report has, apart from its id. */
#define REPORT "'kind':'run','attribution':'task','start':'2026-01-01T09:00:00Z','wallclock':70"

#define EPOCH_S 1798192800 /* 2026-12-25 10:00:00 UTC */
#define OF_NODE "'scope':'node','unit':'share','coverage':[1,1,1,1],"

static struct node_state node_state;
static struct node_screen screen;
static struct hosts_screen hosts_screen;
static struct canvas canvas;
static struct text values, shown;
static int second;

static int set_up(void **state)
{
	node_state_init(&node_state, SECOND_NS, false);
	node_screen_init(&screen, &node_state);
	hosts_screen_init(&hosts_screen, SECOND_NS, false, SECOND_NS);
	canvas = (struct canvas){ .unicode = true };
	second = 1;
	return 0;
}

static int tear_down(void **state)
{
	node_state_free(&node_state);
	hosts_screen_free(&hosts_screen);
	canvas_free(&canvas);
	text_free(&values);
	text_free(&shown);
	return 0;
}

/* Single quotes stand for double ones. With hosts, the topic is a host's index. */
static PRINTF_LIKE(2, 3) void receive(size_t topic, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *json = xvasprintf(format, args);
	va_end(args);
	struct message message = { .topic = topic,
				   .at_ns = second * SECOND_NS,
				   .body = { json, strlen(json) } };

	for (char *quote; (quote = strchr(json, '\''));)
		*quote = '"';
	if (hosts_screen.n)
		hosts_screen_take(&hosts_screen, &message);
	else
		node_state_take(&node_state, &message);
	free(json);
}

static void start_value(const char *metric, const char *scope, int id, const char *unit)
{
	text_printf(&values, "%s{'metric':'%s','unit':'%s','scope':'%s", values.length ? "," : "",
		    metric, unit, scope);
	if (id >= 0)
		text_printf(&values, "%d", id);
}

static void value(const char *metric, const char *scope, int id, const char *unit, double number)
{
	start_value(metric, scope, id, unit);
	text_printf(&values, "','value':%.17g,'coverage':1}", number);
}

static void missing(const char *metric, const char *scope, int id, const char *reason)
{
	start_value(metric, scope, id, "share");
	text_printf(&values, "','value':null,'reason':'%s','detail':'remedy for %s'}", reason,
		    metric);
}

static void receive_values(size_t topic)
{
	receive(topic, "{'host':'n1','time':'%d','seconds':1,'values':[%s]}", EPOCH_S + second,
		values.data);
	text_clear(&values);
}

static void show_line(int y)
{
	for (int x = 0; x < canvas.width; x++) {
		uint32_t code = canvas.cells[y * canvas.width + x].code;

		if (code)
			text_printf(&shown, "%lc", (wint_t)code);
	}
	text_add(&shown, "\n");
}

static const char *draw(int width, int height)
{
	canvas_reset(&canvas, width, height);
	node_state_age(&node_state, second * SECOND_NS);
	hosts_screen_age(&hosts_screen, second * SECOND_NS);
	if (hosts_screen.n)
		hosts_screen_draw(&hosts_screen, &canvas);
	else
		node_screen_draw(&screen, &canvas);
	text_clear(&shown);
	for (int y = 0; y < height; y++)
		show_line(y);
	return shown.data;
}

/* The words are on the screen in this order; one blank stands for any number of blanks and lines.
 */
static void assert_shows(const char *words)
{
	struct text squeezed = { 0 };

	for (const char *c = shown.data; *c; c++)
		if (!strchr(" \n", *c) || !strchr(" \n", c[1]))
			text_add_bytes(&squeezed, *c == '\n' ? " " : c, 1);
	check_that(squeezed.data && strstr(squeezed.data, words), "no \"%s\" in\n%s", words,
		   shown.data);
	text_free(&squeezed);
}

static void assert_lacks(const char *words)
{
	check_that(!strstr(shown.data, words), "\"%s\" in\n%s", words, shown.data);
}

static void assert_order(const char *first, const char *then)
{
	const char *found = strstr(shown.data, first);

	check_that(found && strstr(found, then), "no %s after %s in\n%s", then, first, shown.data);
}

static int count_cells(int ink, uint32_t code)
{
	int n = 0;

	for (int i = canvas.width; i < canvas.width * canvas.height; i++)
		n += canvas.cells[i].style == ink && canvas.cells[i].code == code;
	return n;
}

/* Two sockets with threads, numbered as Linux does. The first is idle, and the second busy. */
static void receive_cpus(int n)
{
	int q = n / 4;

	receive(TOPIC_STATUS, "{'interval':1,'cpus':%d,'gpus':[{},{}]}", n);
	receive(TOPIC_TOPOLOGY,
		"{'sockets':[{'scope':'socket0','cpus':'0-%d,%d-%d'},"
		"{'scope':'socket1','cpus':'%d-%d,%d-%d'}]}",
		q - 1, 2 * q, 3 * q - 1, q, 2 * q - 1, 3 * q, n - 1);
	for (int cpu = 0; cpu < n; cpu++)
		if (cpu == 1)
			missing("cpu.busy", "cpu", cpu, "offline");
		else
			value("cpu.busy", "cpu", cpu, "share", cpu / q % 2);
	receive_values(TOPIC_MAP);
}

static void receive_node(int n_cpus)
{
	receive_cpus(n_cpus);
	value("cpu.page_faults", "node", -1, "1/s", 0);
	value("cpu.busy", "node", -1, "share", 0.475);
	missing("cpu.flops", "node", -1, "unsupported");
	missing("cpu.ipc", "node", -1, "paused");
	missing("power.package", "node", -1, "denied");
	value("power.gpu", "node", -1, "W", 412);
	receive_values(TOPIC_NODE);
	receive(TOPIC_CATALOG, "{'metrics':[{'metric':'cpu.ipc','level':'core'}]}");
	for (int i = 0; i < 2; i++)
		value("cpu.busy", "socket", i, "share", 0.255 + i * 0.5);
	value("gpu.eu_active", "gpu", 0, "share", 0.625);
	value("gpu.novelty", "gpu", 1, "Hz", 2e9);
	value("gpu.sm_active", "gpu", 1, "share", 0.915);
	receive_values(TOPIC_PARTS);
	receive(TOPIC_JOBS,
		"{'jobs':[{'job':'9'," REPORT ",'user':'ann','cpus':'0-3','command':'aaa'},"
		"{'job':'10'," REPORT ",'user':'bo','cpus':'0-7','command':'b\\u001b[2J\\u202e語'},"
		"{'job':'11'," REPORT ",'user':null,'cpus':'0-1','command':'ccc'}]}");
	missing("cpu.busy", "job:", 9, "idle");
	value("cpu.busy", "job:", 10, "share", 0.115);
	value("cpu.busy", "job:", 11, "share", 0.995);
	value("cpu.busy", "job:", 12, "share", 0.5); /* which is not in the list yet */
	receive_values(TOPIC_JOB_VALUES);
}

static void everything_fits_80_by_24(void **state)
{
	receive_node(256);
	draw(80, 24);
	assert_shows("n1 256 CPUs, 2 sockets, 2 GPUs, 3 jobs every 1s 10:00:01");
	assert_shows("▸ cpu.busy 47.5 %");
	assert_shows("cpu.ipc paused power.gpu 412 W");
	assert_shows("cpu.page_faults 0 /s ▁");
	assert_shows("socket0 25.5 % socket1 75.5 %");
	assert_order("eu_active  sm_active", " novelty");
	assert_shows("gpu0 62.5 % - - gpu1 - 91.5 % 2.00 GHz");
	assert_shows("9 ann 4 70 s idle aaa");
	assert_shows("10 bo 8 70 s 11.5 % b\\x1b[2J�語");
	assert_shows("No power.package and 1 more (u): remedy for power.package");
	assert_lacks("cpu.flops");

	assert_shows("× 1 offline");
	assert_shows("s0 0 ▁×▁▁▁▁▁▁ ▁▁▁▁▁▁▁▁");
	assert_shows("▁ 128 ▁");
	assert_shows("▁ s1 64 █");
	assert_shows("█ 192 █");
	assert_int_equal(count_cells(INK_HEAT, L'▁'), 127 + 1); /* one is in the legend */
	assert_int_equal(count_cells(INK_HEAT + N_SHADES - 1, L'█'), 128 + 1);

	node_screen_act(&screen, ACTION_MISSING);
	draw(80, 24);
	assert_shows("unsupported: remedy for cpu.flops cpu.flops paused: remedy for cpu.ipc");
	assert_shows("offline: remedy for cpu.busy");
}

static void ascii_has_a_stand_in_for_all_that_is_drawn(void **state)
{
	canvas.unicode = false;
	receive_node(256);
	draw(80, 24);
	assert_shows("s0 0 _x______ ________");
	assert_shows("b\\x1b[2J??");
	assert_shows("11 - 2 70 s 99.5 % ccc");
	for (const char *c = shown.data; *c; c++)
		check_that(*c != '?' || c[-1] == 'J' || c[-2] == 'J' || c[2] == 'h', "%s", c);
}

static void the_map_has_every_cpu_once_or_says_that_it_averages(void **state)
{
	static const int counts[] = { 4, 12, 72, 256, 384, 1024, 4096 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		receive_cpus(counts[i]);
		for (int width = 80; width <= 200; width += 15) {
			int height = heat_map_height(&node_state, width, 5), pool = 1;

			assert_in_range(height, 2, 5);
			canvas_reset(&canvas, width, height);
			heat_map_draw(&node_state, '2', &canvas,
				      (struct area){ .width = width, .height = height });
			text_clear(&shown);
			for (int y = 0; y < height; y++)
				show_line(y);
			const char *pooled = strstr(shown.data, "means of ");
			int hot = count_cells(INK_HEAT + N_SHADES - 1, L'█');
			int cold = count_cells(INK_HEAT, L'▁') + count_cells(INK_MUTED, L'×');

			if (pooled)
				pool = (int)strtol(pooled + strlen("means of "), NULL, 10);
			check_that(pool == 1 || counts[i] > 256, "%s", shown.data);
			check_that(hot == cold && hot * pool % (counts[i] / 2) == 0, "%s",
				   shown.data);
			if (!hot)
				assert_shows(counts[i] == 4 ? "cpu3 ■" : "cpu11 ■");
		}
	}
}

static void a_line_of_the_map_ends_where_the_numbers_jump(void **state)
{
	receive_node(192);
	draw(80, 24);
	assert_shows("▁ 96 ▁");
	assert_shows("█ 144 █");
	receive_node(256);
	node_screen_act(&screen, ACTION_ZOOM + PANE_MAP);
	draw(80, 24);
	assert_shows("▁ 128 ▁");
	assert_shows("█ 192 █");
}

static void plots_keep_gaps_and_take_the_history(void **state)
{
	static const double busy[] = { 0, NAN, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(busy); i++) {
		second = 100 + (int)i + 2 * (i == 2); /* two intervals never come */
		if (isnan(busy[i]))
			missing("cpu.busy", "node", -1, "lost");
		else
			value("cpu.busy", "node", -1, "share", busy[i]);
		receive_values(TOPIC_NODE);
	}
	assert_contains(draw(60, 6), " ▁   ▇\n");
	receive(TOPIC_HISTORY,
		"{'host':'n1','times':['%d','%d','%d','%d.5'],'seconds':[1,1,1,1],'series':["
		"{'metric':'cpu.busy'," OF_NODE "'values':[0.3,null,1,0.6]},"
		"{'metric':'other'," OF_NODE "'values':[1,1,1,1]}]}",
		EPOCH_S + 98, EPOCH_S + 99, EPOCH_S + 100, EPOCH_S + 103);
	assert_contains(draw(60, 6), " ▂ ▁  ▄▇\n");

	/* The first step was within a late interval. In the third, nothing was recorded. */
	receive(TOPIC_HISTORY,
		"{'host':'n1','times':['%d','%d','%d','%d'],'seconds':[0,2,0,1],"
		"'series':[{'metric':'cpu.busy'," OF_NODE
		"'values':[null,1,null,0.3],'reasons':['waiting',null,'offline',null]}]}",
		EPOCH_S + 94, EPOCH_S + 95, EPOCH_S + 96, EPOCH_S + 97);
	assert_contains(draw(60, 6), " ▇▇ ▂▂ ▁  ▄▇\n");
	second += 4;
	assert_contains(draw(60, 9), " ▄▇    \n");
}

static void old_values_are_never_shown(void **state)
{
	static const char *const numbers[] = { "47.5", "412", "25.5", "62.5", "11.5", "70 s", "█" };

	receive_node(256);
	second += 3;
	draw(80, 24);
	assert_lacks("No values");
	second++;
	draw(80, 24);
	assert_shows("No values since 10:00:01, 4 s ago: the daemon does not answer");
	assert_int_equal(count_cells(INK_MUTED, L'×'), 256);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_lacks(numbers[i]);

	/* Each answer ages by itself. */
	value("cpu.busy", "node", -1, "share", 0.475);
	receive_values(TOPIC_NODE);
	draw(80, 24);
	assert_shows("cpu.busy 47.5 %");
	assert_shows("socket0 - socket1 -");
	assert_shows("the daemon is slow to answer");

	receive_node(256);
	node_state_take(&node_state, &(struct message){ .topic = TOPIC_NODE,
							.status = -EIO,
							.body = { "it has stopped" } });
	draw(80, 24);
	assert_shows("ago: it has stopped. Trying again.");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_lacks(numbers[i]);
}

static void jobs_sort_with_what_is_missing_last(void **state)
{
	receive_node(8);
	draw(80, 24);
	assert_order("aaa", "ccc"); /* 9 before 11 */
	node_screen_act(&screen, ACTION_PREVIOUS_SORT);
	draw(80, 24);
	assert_shows("↓busy");
	assert_order("ccc", "x1b");
	assert_order("x1b", "aaa");
	node_screen_act(&screen, ACTION_REVERSE);
	draw(80, 24);
	assert_shows("↑busy");
	assert_order("x1b", "ccc");
	assert_order("ccc", "aaa");
}

static void ended_jobs_come_last_and_estimates_are_marked(void **state)
{
	receive_node(8);
	receive(TOPIC_JOBS,
		"{'jobs':[{'job':'9'," REPORT ",'user':'ann','cpus':'0-3','command':'aaa','rows':["
		"{'metric':'time.wall','unit':'s','total':70,'coverage':1,'flags':['estimated']},"
		"{'metric':'memory.peak','unit':'B','total':2048,'coverage':0.5}]}]}");
	receive(TOPIC_ENDED_JOBS,
		"{'jobs':[{'job':'8'," REPORT ",'outcome':'timeout','signal':'SIGTERM',"
		"'command':'bbb\\u001b'},{'job':'9'," REPORT ",'outcome':'cancelled'}]}");
	draw(100, 30);
	assert_shows("9 ann 4 !70 s");
	assert_shows("~2.00 KiB");
	assert_shows("8 ended: timeout (SIGTERM) bbb\\x1b");
	assert_order("aaa", "bbb");
	assert_lacks("cancelled");
}

static void levels_are_those_of_the_metric(void **state)
{
	static const enum level round[] = { LEVEL_NUMA, LEVEL_SOCKET, LEVEL_CORE, LEVEL_NUMA };

	receive_node(8);
	node_screen_act(&screen, ACTION_NEXT_METRIC);
	assert_string_equal(node_screen_selected(&screen)->metric, "cpu.ipc");
	draw(80, 24);
	assert_shows("cpu.ipc is missing: remedy for cpu.ipc");
	for (size_t i = 0; i < ARRAY_SIZE(round); i++) {
		node_screen_act(&screen, ACTION_COARSER);
		assert_int_equal(screen.level, round[i]);
	}
}

static void each_gpu_has_its_own_reason(void **state)
{
	receive_node(8);
	for (size_t topic = TOPIC_PARTS; topic <= TOPIC_MAP; topic++) {
		for (int gpu = 0; gpu < 14; gpu++)
			value("gpu.sm_active", "gpu", gpu, "share", 0.5);
		missing("gpu.sm_active", "gpu", 14, "unsupported");
		missing("gpu.sm_active", "gpu", 15, "lost");
		receive_values(topic);
	}
	draw(80, 24);
	assert_shows("× 2 missing");
	assert_shows("No gpu.sm_active of gpu15 (u): remedy for gpu.sm_active");
}

static void stall_reasons_that_overlap_keep_their_own_values(void **state)
{
	receive_cpus(8);
	for (int gpu = -1; gpu < 1; gpu++) {
		const char *level = gpu ? "node" : "gpu";

		value("gpu.eu_stall", level, gpu, "share", 0.405);
		value("gpu.eu_stall_barrier", level, gpu, "share", 0.305);
		value("gpu.eu_stall_sbid", level, gpu, "share", 0.355);
		receive_values(gpu ? TOPIC_NODE : TOPIC_PARTS);
	}
	draw(80, 24);
	assert_shows("gpu.eu_stall_barrier 30.5 %");
	assert_shows("gpu.eu_stall_sbid 35.5 %");
	assert_shows("eu_stall eu_stall_barrier eu_stall_sbid");
	assert_shows("gpu0 40.5 % 30.5 % 35.5 %");
}

static void all_kinds_of_device_share_their_columns(void **state)
{
	value("cpu.busy", "node", -1, "share", 0.5);
	receive_values(TOPIC_NODE);
	value("net.receive", "net:eth", 0, "B/s", 1);
	value("net.transmit", "net:eth", 0, "B/s", 2);
	value("disk.read", "disk:sda", -1, "B/s", 3);
	value("disk.write", "disk:sda", -1, "B/s", 4);
	value("fabric.receive", "ib:mlx5_0/", 1, "B/s", 5);
	value("fabric.transmit", "ib:mlx5_0/", 1, "B/s", 6);
	receive_values(TOPIC_PARTS);
	draw(80, 50);
	assert_shows("disk:sda 3 B/s 4 B/s");
	assert_shows("ib:mlx5_0/1 5 B/s 6 B/s");
	assert_shows("net:eth0 1 B/s 2 B/s");
}

static void any_keys_at_any_size_stay_on_the_screen(void **state)
{
	uint64_t seed = 9;

	receive_node(72);
	for (int i = 0; i < 400; i++) {
		canvas.unicode = random_next(&seed) % 2;
		node_screen_act(&screen,
				(enum action)(random_next(&seed) % (ACTION_ZOOM + N_PANES)));
		draw((int)(random_next(&seed) % (i % 2 ? 170 : 30)),
		     (int)(random_next(&seed) % 30));
		for (int c = 0; c < canvas.width * canvas.height; c++) {
			uint32_t code = canvas.cells[c].code;
			bool after_wide = c % canvas.width && canvas.cells[c - 1].code == L'語';

			check_that(after_wide ? !code : wcwidth((wchar_t)code) > 0, "%s",
				   shown.data);
		}
	}
}

static void hosts_sort_and_name_the_silent(void **state)
{
	static const char *const names[] = { "n01", "n02", "n03", "n04", "n05" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		hosts_screen_add(&hosts_screen, names[i]);
	for (size_t i = 0; i < 5; i++) {
		second = i < 3 ? 1 : 5;
		value("cpu.busy", "node", -1, "share", 0.105 + 0.1 * (double)i);
		missing("cpu.ipc", "node", -1, "unsupported");
		receive_values(i < 3 ? i : 3 * (i - 3));
		if (i == 0) {
			draw(80, 24);
			assert_lacks("No values"); /* the others have not had the time */
		}
	}
	hosts_screen_take(
		&hosts_screen,
		&(struct message){ .topic = 2, .status = -EIO, .body = { "refused\033" } });
	draw(80, 24);
	assert_shows("2 of 5 answer");
	assert_shows("n02 does not answer n03 refused\\x1b n04 50.5 %");
	assert_shows("No values from n[02-03,05]");
	assert_lacks("ipc");

	hosts_screen_act(&hosts_screen, ACTION_NEXT_SORT);
	assert_int_equal(hosts_screen_act(&hosts_screen, ACTION_OPEN), 3);

	/* The cursor stays with its host when that is overtaken. */
	value("cpu.busy", "node", -1, "share", 0.9);
	receive_values(0);
	draw(80, 24);
	assert_order("n01", "▸ n04");
	assert_int_equal(hosts_screen_act(&hosts_screen, ACTION_OPEN), 3);
}

static void an_interval_that_is_repeated_gets_old(void **state)
{
	hosts_screen_add(&hosts_screen, "stuck");
	hosts_screen_add(&hosts_screen, "slow");
	for (second = 1; second < 6; second++) {
		for (size_t i = 0; i < 2; i++) {
			value("cpu.busy", "node", -1, "share", 0.125);
			receive(i, "{'host':'n','time':'%d','seconds':%d,'values':[%s]}", EPOCH_S,
				i ? 10 : 1, values.data);
			text_clear(&values);
		}
		draw(80, 24);
		assert_shows("slow 12.5 %");
		assert_shows(second < 5 ? "stuck 12.5 %" : "stuck has sampled nothing new");
	}
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(everything_fits_80_by_24),
		TEST(ascii_has_a_stand_in_for_all_that_is_drawn),
		TEST(the_map_has_every_cpu_once_or_says_that_it_averages),
		TEST(a_line_of_the_map_ends_where_the_numbers_jump),
		TEST(plots_keep_gaps_and_take_the_history),
		TEST(old_values_are_never_shown),
		TEST(jobs_sort_with_what_is_missing_last),
		TEST(ended_jobs_come_last_and_estimates_are_marked),
		TEST(levels_are_those_of_the_metric),
		TEST(each_gpu_has_its_own_reason),
		TEST(stall_reasons_that_overlap_keep_their_own_values),
		TEST(all_kinds_of_device_share_their_columns),
		TEST(any_keys_at_any_size_stay_on_the_screen),
		TEST(hosts_sort_and_name_the_silent),
		TEST(an_interval_that_is_repeated_gets_old),
	};

	setenv("TZ", "UTC", 1);
	if (!setlocale(LC_CTYPE, "C.UTF-8")) {
		puts("skipped: there is no locale C.UTF-8");
		return getenv("CI") ? 1 : 77;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
