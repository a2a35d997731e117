/* hwtallyd: puts the parts together, and runs the main loop. */
#include "base/log.h"
#include "base/paths.h"
#include "daemon/http/server.h"
#include "daemon/options.h"
#include "daemon/reconcile.h"
#include "daemon/run_dir.h"
#include "daemon/thread.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	EXIT_USAGE = 2,
};

struct daemon {
	struct options options;
	struct config config;
	struct policy *policy;
	struct tls tls;
	struct host *host;
	struct scanner *scanner;
	int run_dir_lock;
	struct listeners listeners;
	struct store *store; /* until the recorder has it */
	struct hub hub;
	struct reconciler *reconciler;
	struct server *server;
};

/* Reads and checks everything that a reload may change. Free both results even after a failure. */
static int load(struct daemon *daemon, struct config *config, struct policy **policy,
		struct error *err)
{
	int status = options_load_config(&daemon->options, config, err);

	if (status == 0)
		status = scanner_check(daemon->scanner, &config->sample, err);
	return status == 0 ? policy_load(config, daemon->policy, policy, err) : status;
}

static void reload(struct daemon *daemon)
{
	struct config config, old = daemon->config;
	struct policy *policy = NULL;
	struct error err;

	if (load(daemon, &config, &policy, &err) < 0) {
		log_error("keeping the old configuration: %s", err.text);
		config_free(&config);
		return;
	}
	config_warn_of_restart(&old, &config);
	daemon->config = config;
	policy_free(daemon->policy);
	daemon->policy = policy;
	server_set_policy(daemon->server, policy);
	if (daemon->hub.recorder)
		recorder_configure(daemon->hub.recorder, config.flush_ns, &config.limits);
	reconciler_configure(daemon->reconciler, &config.sample);
	config_free(&old);
	log_info("reloaded the configuration");
}

static void on_published(void *context, struct ring *main)
{
	hub_wake_http(&((struct daemon *)context)->hub);
}

static void on_troubled(void *context)
{
	bell_ring(((struct daemon *)context)->hub.main_bell);
}

/* Takes hold of what no second daemon may share. */
static int claim(struct daemon *daemon, struct error *err)
{
	const struct config *config = &daemon->config;
	int status = 0;

	if (config->db_path) {
		daemon->hub.db_path = xstrdup(config->db_path);
		status = paths_make_parent(config->db_path, 0750, err);
		if (status == 0)
			status = store_open(config->db_path, daemon->hub.identity.host,
					    &config->limits, &daemon->store, err);
	}
	if (status == 0)
		status = run_dir_claim(daemon->options.run_dir, &daemon->run_dir_lock, err);
	for (size_t i = 0; i < config->n_listen && status == 0; i++)
		status = listeners_add(&daemon->listeners, config->listen[i], err);
	return status;
}

static int start(struct daemon *daemon, struct error *err)
{
	const struct sampler_hooks hooks = { daemon, .published = on_published,
					     .troubled = on_troubled };
	const struct config *config = &daemon->config;
	struct hub *hub = &daemon->hub;
	char *pauses_path = xasprintf("%s/pauses.json", daemon->options.run_dir);

	hub->pauses = pauses_open(daemon->host, pauses_path);
	free(pauses_path);
	daemon->reconciler =
		reconciler_new(hub, daemon->host, daemon->scanner, &config->sample, &hooks);
	if (daemon->store)
		hub->recorder = recorder_start(daemon->store, sampler_ring(hub->sampler),
					       config->flush_ns, &config->limits);
	daemon->store = NULL;
	sampler_start(hub->sampler);
	int status = server_start(hub, &daemon->listeners, &daemon->tls, daemon->policy,
				  &daemon->server, err);

	for (size_t i = 0; i < daemon->listeners.n && status == 0; i++) {
		char *address = address_format(&daemon->listeners.items[i].address);

		log_info("listening on %s", address);
		free(address);
	}
	return status;
}

static int serve(struct daemon *daemon, const sigset_t *signals, struct error *err)
{
	struct pollfd polls[] = {
		{ signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN },
		{ daemon->hub.main_bell, POLLIN },
	};
	struct signalfd_siginfo signal = { .ssi_signo = SIGHUP };

	if (polls[0].fd < 0)
		return error_set(err, -errno, "cannot wait for signals");
	while (signal.ssi_signo == SIGHUP) {
		int64_t next_ns = reconciler_step(daemon->reconciler);

		poll(polls, ARRAY_SIZE(polls), thread_timeout_ms(next_ns));
		if (polls[1].revents)
			bell_clear(polls[1].fd);
		if (polls[0].revents && read(polls[0].fd, &signal, sizeof(signal)) > 0 &&
		    signal.ssi_signo == SIGHUP)
			reload(daemon);
	}
	close(polls[0].fd);
	return 0;
}

static void stop(struct daemon *daemon)
{
	server_stop(daemon->server);
	listeners_close(&daemon->listeners);
	if (daemon->hub.sampler)
		sampler_stop(daemon->hub.sampler);
	recorder_stop(daemon->hub.recorder);
	store_close(daemon->store);
	reconciler_free(daemon->reconciler);
	scanner_free(daemon->scanner);
	pauses_free(daemon->hub.pauses);
	hub_free(&daemon->hub);
	if (daemon->run_dir_lock >= 0)
		close(daemon->run_dir_lock);
	tls_free(&daemon->tls);
	policy_free(daemon->policy);
	config_free(&daemon->config);
}

/* Returns the exit status. */
static int run(struct daemon *daemon, struct error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	umask(0022);

	hub_init(&daemon->hub);
	daemon->host = host_linux();
	daemon->scanner = scanner_new(daemon->host);
	if (load(daemon, &daemon->config, &daemon->policy, err) < 0 ||
	    tls_load(&daemon->tls, &daemon->config, err) < 0)
		return EXIT_USAGE;
	if (daemon->options.check)
		return puts("The configuration is valid.") < 0;
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (claim(daemon, err) < 0 || start(daemon, err) < 0 || serve(daemon, &signals, err) < 0)
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct daemon daemon = { .run_dir_lock = -1 };
	struct error err = { "cannot write to standard output" };
	int status;

	if (options_parse(&daemon.options, argc, argv, &err) < 0) {
		status = EXIT_USAGE;
	} else if (daemon.options.help || daemon.options.version) {
		status =
			fputs(daemon.options.help ? options_help : "hwtallyd " PACKAGE_VERSION "\n",
			      stdout) < 0;
	} else {
		status = run(&daemon, &err);
		stop(&daemon);
	}
	if (status != EXIT_SUCCESS)
		log_error("%s", err.text);
	options_free(&daemon.options);
	return status;
}
