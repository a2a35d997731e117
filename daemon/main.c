/* hwtallyd: puts the parts together, and runs the main loop. */
#include "base/log.h"
#include "base/paths.h"
#include "daemon/http/server.h"
#include "daemon/live/shm.h"
#include "daemon/notify.h"
#include "daemon/opener/remote.h"
#include "daemon/options.h"
#include "daemon/privilege.h"
#include "daemon/resident.h"
#include "daemon/thread.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/param.h>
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
	struct user_account account;
	struct opener opener;
	struct host *host;
	struct scanner *scanner;
	int run_dir_lock, inotify;
	struct listeners listeners;
	struct store *store; /* until the recorder has it */
	struct daemon_state state;
	struct shm *shm;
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

	notify_send("RELOADING=1", NULL);
	if (load(daemon, &config, &policy, &err) < 0) {
		error_prefix(&err, "keeping the old configuration");
		log_error("%s", err.text);
		notify_send("READY=1", err.text);
		config_free(&config);
		return;
	}
	config_warn_of_restart(&old, &config);
	daemon->config = config;
	policy_free(daemon->policy);
	daemon->policy = policy;
	server_set_policy(daemon->server, policy);
	if (daemon->state.recorder)
		recorder_configure(daemon->state.recorder, config.flush_ns, &config.limits);
	reconciler_configure(daemon->reconciler, &config.sample);
	jobs_configure(daemon->state.jobs, &daemon->config.jobs, &config.sample);
	watcher_configure(daemon->state.watcher, &config.processes);
	config_free(&old);
	log_info("reloaded the configuration");
	notify_send("READY=1", "");
}

static void on_new_set(void *context, struct layout *layout, int64_t interval_ns)
{
	struct daemon *daemon = context;
	struct error err;
	bool failed = shm_prepare(daemon->shm, layout, interval_ns, &err) < 0;

	daemon_state_set_shm_note(&daemon->state, failed ? err.text : NULL);
}

static void on_published(void *context, struct ring *main)
{
	struct daemon *daemon = context;

	if (main) {
		shm_publish(daemon->shm, main);
		jobs_sample(daemon->state.jobs);
	}
	daemon_state_wake_http(&daemon->state);
}

static void on_troubled(void *context)
{
	wakeup_ring(((struct daemon *)context)->state.main_wakeup);
}

static void on_looked(void *context)
{
	daemon_state_wake_http(context);
}

static void on_flush(void *context, struct store *store)
{
	struct daemon_state *state = context;

	jobs_save(state->jobs, store);
	watcher_save(state->watcher, store);
}

static int make_folders(const struct daemon *daemon, struct error *err)
{
	const struct config *config = &daemon->config;
	int status = privilege_make_dir(&daemon->account, daemon->options.run_dir, 0755, err);

	for (size_t i = 0; i < config->n_listen && status == 0; i++) {
		const char *socket = string_after(config->listen[i], "unix:");

		if (socket)
			status = privilege_make_parent(&daemon->account, socket, 0755, err);
	}
	if (status == 0 && config->db_path)
		status = privilege_make_parent(&daemon->account, config->db_path, 0750, err);
	return status;
}

/* Creates the folder if need be, and locks it against other daemons until *lock is closed. */
static int lock_run_dir(const char *path, int *lock, struct error *err)
{
	int status = paths_make_dir(path, 0755, err);

	if (status < 0)
		return status;

	/* Not the folder itself, which any user could open and lock first. */
	char *file = xasprintf("%s/lock", path);

	*lock = open(file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (*lock < 0)
		status = error_set(err, -errno, "cannot open %s", file);
	else if (flock(*lock, LOCK_EX | LOCK_NB) < 0)
		status = error_say(err, -EBUSY,
				   "another hwtallyd is running in %s; --run-dir gives this one a "
				   "folder of its own",
				   path);
	free(file);
	return status;
}

/* Opens the database and the run folder, which no second daemon may share. */
static int open_exclusive_files(struct daemon *daemon, struct error *err)
{
	const struct config *config = &daemon->config;
	int status = 0;

	if (config->db_path) {
		daemon->state.db_path = xstrdup(config->db_path);
		status = store_open(config->db_path, daemon->state.identity.host, &config->limits,
				    &daemon->store, err);
	}
	if (status == 0)
		status = lock_run_dir(daemon->options.run_dir, &daemon->run_dir_lock, err);
	if (status == -EACCES)
		error_prefix(err, "as uid %u without capabilities", geteuid());
	return status;
}

/* Does all that needs privilege, gives it up, and only then opens the daemon's files. */
static int set_up(struct daemon *daemon, struct error *err)
{
	const struct config *config = &daemon->config;
	struct error listen_err;
	int listening = 0;

	if (opener_start(&daemon->opener, err) < 0 || make_folders(daemon, err) < 0)
		return -1;
	for (size_t i = 0; i < config->n_listen && listening == 0; i++)
		listening = listeners_add(&daemon->listeners, config->listen[i], &listen_err);
	if (privilege_drop(&daemon->account, err) < 0 || open_exclusive_files(daemon, err) < 0)
		return -1;
	/* Reported last: a held lock says more clearly that another daemon is running. */
	if (listening < 0)
		*err = listen_err;
	return listening;
}

/* Before the recorder takes the store, and before anybody can ask for a job. */
static void start_jobs(struct daemon *daemon)
{
	struct daemon_state *state = &daemon->state;

	daemon->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	state->jobs = jobs_new(daemon->host, state->identity.host, sampler_ring(state->sampler),
			       sampler_turns(state->sampler), daemon->inotify);
	jobs_watch_gpus(state->jobs, daemon->scanner);
	jobs_configure(state->jobs, &daemon->config.jobs, &daemon->config.sample);
	if (daemon->store)
		jobs_restore(state->jobs, daemon->store, daemon->options.run_dir);
	jobs_step(state->jobs, false);
}

static int start(struct daemon *daemon, struct error *err)
{
	const struct sampler_hooks hooks = { .context = daemon,
					     .new_set = on_new_set,
					     .published = on_published,
					     .troubled = on_troubled };
	const struct config *config = &daemon->config;
	struct daemon_state *state = &daemon->state;
	char *pauses_path = xasprintf("%s/pauses.json", daemon->options.run_dir);

	resident_release_library_pages();
	state->pauses = pauses_open(daemon->host, pauses_path);
	free(pauses_path);
	daemon->shm = shm_new(daemon->options.run_dir, state->identity.instance);
	daemon->reconciler = daemon_state_new_reconciler(state, daemon->host, daemon->scanner,
							 &config->sample, &hooks);
	start_jobs(daemon);
	state->watcher =
		watcher_start(daemon->host, state->jobs, daemon->store, &config->processes,
			      &(struct watcher_hooks){ .context = state, .looked = on_looked });
	if (daemon->store)
		state->recorder = recorder_start(daemon->store, sampler_ring(state->sampler),
						 config->flush_ns, &config->limits);
	if (state->recorder)
		recorder_set_feeder(state->recorder, on_flush, state);
	daemon->store = NULL;
	sampler_start(state->sampler);
	/* Before the first reply, so that whoever gets one finds a chosen port in the log. */
	for (size_t i = 0; i < daemon->listeners.n; i++) {
		char *address = address_format(&daemon->listeners.items[i].address);

		log_info("listening on %s", address);
		free(address);
	}
	return server_start(state, &daemon->listeners, &daemon->tls, daemon->policy,
			    &daemon->server, err);
}

static int serve(struct daemon *daemon, const sigset_t *signals, struct error *err)
{
	struct pollfd polls[] = {
		{ signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN },
		{ daemon->state.main_wakeup, POLLIN },
		{ daemon->opener.socket },
		{ daemon->inotify, POLLIN },
	};
	struct signalfd_siginfo signal = { .ssi_signo = SIGHUP };
	struct watchdog watchdog = notify_find_watchdog();
	int status = 0;

	if (polls[0].fd < 0)
		return error_set(err, -errno, "cannot wait for signals");
	notify_send("READY=1", NULL);
	while (signal.ssi_signo == SIGHUP && status == 0) {
		int64_t jobs_ns = jobs_step(daemon->state.jobs, polls[3].revents);
		int64_t next_ns = reconciler_step(daemon->reconciler);
		int64_t watchdog_ns = notify_feed_watchdog(
			&watchdog, sampler_is_advancing(daemon->state.sampler));

		if (daemon->state.recorder && jobs_want_flush(daemon->state.jobs))
			recorder_hurry(daemon->state.recorder);
		next_ns = MIN(next_ns, jobs_ns);
		polls[3].events = jobs_want_inotify(daemon->state.jobs) ? POLLIN : 0;
		poll(polls, ARRAY_SIZE(polls), thread_timeout_ms(MIN(next_ns, watchdog_ns)));
		if (polls[1].revents)
			wakeup_clear(polls[1].fd);
		if (polls[0].revents && read(polls[0].fd, &signal, sizeof(signal)) > 0 &&
		    signal.ssi_signo == SIGHUP)
			reload(daemon);
		if (polls[2].revents && signal.ssi_signo == SIGHUP)
			status = opener_explain_end(&daemon->opener, err);
	}
	notify_send("STOPPING=1", NULL);
	close(polls[0].fd);
	return status;
}

static void stop(struct daemon *daemon)
{
	server_stop(daemon->server);
	listeners_close(&daemon->listeners);
	if (daemon->state.sampler)
		sampler_stop(daemon->state.sampler);
	shm_free(daemon->shm);
	watcher_stop(daemon->state.watcher);
	if (daemon->state.jobs)
		jobs_stop(daemon->state.jobs);
	recorder_stop(daemon->state.recorder);
	watcher_free(daemon->state.watcher);
	jobs_free(daemon->state.jobs);
	if (daemon->inotify >= 0)
		close(daemon->inotify);
	store_close(daemon->store);
	reconciler_free(daemon->reconciler);
	scanner_free(daemon->scanner);
	opener_stop(&daemon->opener);
	pauses_free(daemon->state.pauses);
	daemon_state_free(&daemon->state);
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
	/* Otherwise glibc raises the threshold after one large answer, and keeps that memory. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);

	daemon_state_init(&daemon->state);
	opener_init(&daemon->opener);
	daemon->host = &daemon->opener.host;
	daemon->scanner = scanner_new(daemon->host);
	if (privilege_find_account(daemon->options.user, &daemon->account, err) < 0 ||
	    load(daemon, &daemon->config, &daemon->policy, err) < 0 ||
	    tls_load(&daemon->tls, &daemon->config, err) < 0 ||
	    privilege_run_on(&daemon->config.run_on, err) < 0)
		return EXIT_USAGE;
	if (daemon->options.check)
		return puts("The configuration is valid.") < 0;
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (set_up(daemon, err) < 0 || start(daemon, err) < 0 || serve(daemon, &signals, err) < 0)
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	/* Static, since a thread that is stuck in a driver keeps using the host. */
	static struct daemon daemon = { .run_dir_lock = -1, .inotify = -1 };
	struct error err = { .text = "cannot write to standard output" };
	int status;

	notify_choose_log_format();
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
