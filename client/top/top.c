/* hwtally top: the loop between the keys, the workers and the screen. */
#include "client/fetch/hosts/fanout.h"
#include "client/top/hosts_screen.h"
#include "client/top/node_screen.h"
#include "client/top/poller.h"
#include "client/top/terminal.h"
#include "client/verb.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define SHORTEST_STEP_NS (100 * MS_NS)
#define HOST_TIMEOUT_NS (5 * SECOND_NS)
#define LONGEST_WAIT_MS 500
#define DRAW_PAUSE_NS (50 * MS_NS) /* replies that come together are drawn together */
#define IDLE_DRAW_NS SECOND_NS	   /* so that stale values are seen to go */
#define KEYS_AT_ONCE 64

static const struct option_spec option_interval = {
	"interval", "DURATION", "time between values, from 100ms to 1m (default: 1s)"
};

struct top {
	const char *metrics;
	int64_t step_ns;
	struct canvas canvas;
	int64_t draw_ns; /* when the screen is next due */

	/* One node; it is on the screen if the poller has an api. */
	struct poller poller;
	struct node_state node_state;
	struct node_screen screen;

	/* With --hosts. */
	struct fanout fanout;
	struct hosts_screen hosts_screen;
	struct worker hosts_worker;
};

static void draw_within(struct top *top, int64_t delay_ns)
{
	top->draw_ns = MIN(top->draw_ns, worker_now() + delay_ns);
}

/* A node that is still busy is passed over, so it never holds up the next round of the others. */
static void poll_hosts(int fd, void *context)
{
	struct top *top = context;
	struct duration_text window = duration_format(top->step_ns);
	const struct api_request request = {
		"/v1/snapshot", { { "metrics", top->metrics }, { "window", window.text } }
	};

	for (int64_t due_ns = worker_now();;) {
		int64_t now_ns = worker_now();

		if (now_ns >= due_ns) {
			fanout_ask_all(&top->fanout, &request);
			due_ns = now_ns + top->step_ns - (now_ns - due_ns) % top->step_ns;
		}
		const struct fanout_node *node = fanout_poll(&top->fanout, due_ns - now_ns, -1);

		if (node)
			worker_send(fd, (size_t)(node - top->fanout.nodes), node->status,
				    &node->body, &node->err);
	}
}

static void take_host(void *context, const struct message *message)
{
	struct top *top = context;

	hosts_screen_take(&top->hosts_screen, message);
	if (!top->poller.api)
		draw_within(top, 3 * DRAW_PAUSE_NS);
}

/* The metric and the level that were chosen stay, so that nodes are easy to compare. */
static void show_node(struct top *top, struct api *api, const char *name)
{
	poller_stop(&top->poller);
	node_state_free(&top->node_state);
	node_state_init(&top->node_state, top->step_ns, top->metrics != NULL);
	poller_init(&top->poller, api, top->metrics, &top->node_state);
	top->screen.name = name;
	top->screen.focus = PANE_METRICS;
}

static void act(struct top *top, enum action action)
{
	if (top->poller.api) {
		if (!node_screen_act(&top->screen, action) && top->hosts_screen.n)
			show_node(top, NULL, NULL);
	} else {
		long index = hosts_screen_act(&top->hosts_screen, action);

		if (index >= 0)
			show_node(top, top->fanout.apis[index], top->fanout.nodes[index].name);
	}
	draw_within(top, 0);
}

static int update(struct top *top, struct error *err)
{
	const struct series *selected = node_screen_selected(&top->screen);
	int status = 0;

	if (top->hosts_screen.n && !top->hosts_worker.pid)
		status = worker_start(&top->hosts_worker, poll_hosts, top, err);
	worker_read(&top->hosts_worker, take_host, top);
	hosts_screen_age(&top->hosts_screen, worker_now());
	if (status == 0 && top->poller.api)
		status = poller_update(&top->poller, selected ? selected->metric : NULL,
				       top->screen.level, err);
	if (top->poller.changed)
		draw_within(top, DRAW_PAUSE_NS);
	top->poller.changed = false;
	if (status < 0 || !top->poller.refusal || top->hosts_screen.n)
		return status;
	return ERROR_FILL(err, "refused", top->poller.refusal, 0, "%s",
			  top->node_state.latest[TOPIC_NODE].problem ?: "the daemon refused");
}

static void draw(struct top *top)
{
	terminal_fit(&top->canvas);
	if (top->poller.api)
		node_screen_draw(&top->screen, &top->canvas);
	else
		hosts_screen_draw(&top->hosts_screen, &top->canvas);
	terminal_show(&top->canvas);
	top->draw_ns = worker_now() + IDLE_DRAW_NS + DRAW_PAUSE_NS;
}

/* A signal ends the wait. A signal just before poll() is seen when the time is up. */
static void wait_for_input(const struct top *top)
{
	struct pollfd fds[N_POLLER_WORKERS + 2] = { { STDIN_FILENO, POLLIN } };
	int64_t wait_ms = (top->draw_ns - worker_now()) / MS_NS + 1;

	for (size_t i = 0; i <= N_POLLER_WORKERS; i++) {
		const struct worker *worker =
			i < N_POLLER_WORKERS ? &top->poller.workers[i] : &top->hosts_worker;

		fds[i + 1] = (struct pollfd){ worker->pid ? worker->fd : -1, POLLIN };
	}
	poll(fds, ARRAY_SIZE(fds), (int)MAX(MIN(wait_ms, LONGEST_WAIT_MS), 0));
}

static int loop(struct top *top, struct error *err)
{
	for (;;) {
		enum action action = ACTION_NONE;

		for (int i = 0; i < KEYS_AT_ONCE && (action = terminal_key()); i++) {
			if (action == ACTION_QUIT)
				return 0;
			act(top, action);
		}
		int status = update(top, err);

		if (status < 0)
			return status;
		if (worker_now() >= top->draw_ns)
			draw(top);
		if (!action)
			wait_for_input(top);
	}
}

static int take_options(struct top *top, const struct args *args, struct api **api,
			struct error *err)
{
	int status = args_duration(args, &option_interval, &top->step_ns, err);

	if (status < 0)
		return status;
	if (top->step_ns < SHORTEST_STEP_NS || top->step_ns > MINUTE_NS)
		return error_mistake(
			err, "usage",
			"--interval: it is from 100ms to 1m; 'hwtally watch' goes beyond");
	if (args_value(args, &option_hosts))
		return fanout_open(&top->fanout, args, HOST_TIMEOUT_NS, err);
	if (args_value(args, &option_timeout))
		return error_mistake(err, "usage", "--timeout needs --hosts");
	return api_open(args, api, err);
}

static int run(const struct args *args, struct error *err)
{
	struct top top = { .metrics = args_value(args, &option_metrics), .step_ns = SECOND_NS };
	struct api *api = NULL;
	int status = take_options(&top, args, &api, err);

	node_screen_init(&top.screen, &top.node_state);
	strcpy(top.screen.cursors[PANE_JOBS].sort, ROW_CPUS_USED);
	hosts_screen_init(&top.hosts_screen, top.step_ns, top.metrics != NULL, worker_now());
	for (size_t i = 0; status == 0 && i < top.fanout.n; i++)
		hosts_screen_add(&top.hosts_screen, top.fanout.nodes[i].name);
	show_node(&top, api, NULL);
	if (status == 0)
		status = terminal_open(&top.canvas, err);
	if (status == 0)
		status = loop(&top, err);
	show_node(&top, NULL, NULL);
	worker_stop(&top.hosts_worker);
	terminal_close();
	canvas_free(&top.canvas);
	hosts_screen_free(&top.hosts_screen);
	fanout_close(&top.fanout);
	api_close(api);
	return status;
}

const struct verb verb_top = {
	.name = "top",
	.summary = "look at the node, or at several, live in the terminal",
	.description =
		"Shows the metrics, a heat map of the CPUs, and the sockets, GPUs and jobs.\n"
		"'?' lists the keys, and 'q' quits.\n"
		"Example: hwtally top --hosts 'n[01-16]'\n",
	.options = OPTIONS(&option_metrics, &option_interval, FLEET_OPTIONS),
	.run = run,
};
