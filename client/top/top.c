/* hwtally top: the loop between the keys, the workers and the screen. */
#include "client/fetch/hosts/fanout.h"
#include "client/top/hosts_screen.h"
#include "client/top/node_screen.h"
#include "client/top/poller.h"
#include "client/top/terminal.h"
#include "client/verb.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#define SHORTEST_STEP_NS (100 * MS_NS)
#define HOST_TIMEOUT_NS (5 * SECOND_NS)
#define LONGEST_WAIT_MS 500
#define DRAW_PAUSE_NS (50 * MS_NS) /* news that come together are drawn together */
#define IDLE_DRAW_NS SECOND_NS	   /* so that a silence shows */
#define KEYS_AT_ONCE 64

static const struct option_spec option_interval = {
	"interval", "DURATION", "time between values, from 100ms to 1m (default: 1s)"
};

struct top {
	const char *metrics;
	int64_t step_ns;
	struct canvas canvas;
	int64_t draw_ns; /* when the screen is next due */

	/* One node; it is on the screen if the feed has an api. */
	struct poller feed;
	struct node_state node_state;
	struct node_screen screen;

	/* With --hosts. */
	struct fanout fleet;
	struct hosts_screen hosts_screen;
	struct worker asker;
};

static void draw_within(struct top *top, int64_t delay_ns)
{
	top->draw_ns = MIN(top->draw_ns, worker_now() + delay_ns);
}

/* A node that is still busy is passed over, so it never holds up the next round of the others. */
static void ask_hosts(int fd, void *context)
{
	struct top *top = context;
	struct duration_text window = duration_format(top->step_ns);
	const struct api_request request = {
		"/v1/snapshot", { { "metrics", top->metrics }, { "window", window.text } }
	};

	for (int64_t due_ns = worker_now();;) {
		int64_t now_ns = worker_now();

		if (now_ns >= due_ns) {
			fanout_ask_all(&top->fleet, &request);
			due_ns = now_ns + top->step_ns - (now_ns - due_ns) % top->step_ns;
		}
		const struct fanout_node *node = fanout_poll(&top->fleet, due_ns - now_ns, -1);

		if (node)
			worker_send(fd, (size_t)(node - top->fleet.nodes), node->status,
				    &node->body, &node->err);
	}
}

static void take_host(void *context, const struct message *message)
{
	struct top *top = context;

	hosts_screen_take(&top->hosts_screen, message);
	if (!top->feed.api)
		draw_within(top, 3 * DRAW_PAUSE_NS);
}

/* The metric and the level that were chosen stay, so that nodes are easy to compare. */
static void look_at(struct top *top, struct api *api, const char *name)
{
	poller_stop(&top->feed);
	node_state_free(&top->node_state);
	top->node_state = (struct node_state){ top->step_ns, top->metrics != NULL };
	top->feed = (struct poller){ api, top->metrics, &top->node_state };
	top->screen.node_state = &top->node_state;
	top->screen.name = name;
	top->screen.focus = PANE_METRICS;
}

static void act(struct top *top, enum action action)
{
	if (top->feed.api) {
		if (!node_screen_act(&top->screen, action) && top->hosts_screen.n)
			look_at(top, NULL, NULL);
	} else {
		long place = hosts_screen_act(&top->hosts_screen, action);

		if (place >= 0)
			look_at(top, top->fleet.apis[place], top->fleet.nodes[place].name);
	}
	draw_within(top, 0);
}

static int tend(struct top *top, struct error *err)
{
	const struct reading *selected = node_screen_selected(&top->screen);
	int status = 0;

	if (top->hosts_screen.n && !top->asker.pid)
		status = worker_start(&top->asker, ask_hosts, top, err);
	worker_read(&top->asker, take_host, top);
	hosts_screen_age(&top->hosts_screen, worker_now());
	if (status == 0 && top->feed.api)
		status = poller_tend(&top->feed, selected ? selected->metric : NULL,
				     top->screen.level, err);
	if (top->feed.changed)
		draw_within(top, DRAW_PAUSE_NS);
	top->feed.changed = false;
	if (status < 0 || !top->feed.refusal || top->hosts_screen.n)
		return status;
	return ERROR_FILL(err, "refused", top->feed.refusal, 0, "%s",
			  top->node_state.sightings[TOPIC_NODE].problem ?: "the daemon refused");
}

static void draw(struct top *top)
{
	terminal_fit(&top->canvas);
	if (top->feed.api)
		node_screen_draw(&top->screen, &top->canvas);
	else
		hosts_screen_draw(&top->hosts_screen, &top->canvas);
	terminal_show(&top->canvas);
	top->draw_ns = worker_now() + IDLE_DRAW_NS + DRAW_PAUSE_NS;
}

/* A signal ends the wait. One that came just before it is seen when the time is up. */
static void wait_for_news(const struct top *top)
{
	struct pollfd fds[N_FEED_WORKERS + 2] = { { STDIN_FILENO, POLLIN } };
	int64_t wait_ms = (top->draw_ns - worker_now()) / MS_NS + 1;

	for (size_t i = 0; i <= N_FEED_WORKERS; i++) {
		const struct worker *worker =
			i < N_FEED_WORKERS ? &top->feed.workers[i] : &top->asker;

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
		int status = tend(top, err);

		if (status < 0)
			return status;
		if (worker_now() >= top->draw_ns)
			draw(top);
		if (!action)
			wait_for_news(top);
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
		return fanout_open(&top->fleet, args, HOST_TIMEOUT_NS, err);
	if (args_value(args, &option_timeout))
		return error_mistake(err, "usage", "--timeout needs --hosts");
	return api_open(args, api, err);
}

static int run(const struct args *args, struct error *err)
{
	struct top top = { args_value(args, &option_metrics), SECOND_NS,
			   .screen.cursors[PANE_JOBS].sort = "cpu.busy" };
	struct api *api = NULL;
	int status = take_options(&top, args, &api, err);

	top.hosts_screen = (struct hosts_screen){ top.step_ns, top.metrics != NULL, worker_now() };
	for (size_t i = 0; status == 0 && i < top.fleet.n; i++)
		hosts_screen_add(&top.hosts_screen, top.fleet.nodes[i].name);
	look_at(&top, api, NULL);
	if (status == 0)
		status = terminal_open(&top.canvas, err);
	if (status == 0)
		status = loop(&top, err);
	look_at(&top, NULL, NULL);
	worker_stop(&top.asker);
	terminal_close();
	canvas_free(&top.canvas);
	hosts_screen_free(&top.hosts_screen);
	fanout_close(&top.fleet);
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
