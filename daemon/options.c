/* The command line, and the configuration files. */
#include "daemon/options.h"

#include "base/host.h"
#include "base/paths.h"
#include "base/suggest.h"
#include "source/event/definitions.h"

#include <fnmatch.h>
#include <getopt.h>
#include <libgen.h>
#include <string.h>

#define CONFIG_NAME "hwtally.conf"

struct override {
	char *text; /* which holds the entry's strings */
	struct ini_entry entry;
};

const char options_help[] =
	"Usage: hwtallyd [OPTION]...\n"
	"Counts what this node does, keeps the history, and serves both over HTTP.\n"
	"It stays in the foreground and needs no configuration. SIGHUP reloads.\n"
	"\n"
	"  -c, --config FILE            read FILE in place of " PATHS_SYSTEM_CONFIG_DIR
	"/" CONFIG_NAME "\n"
	"      --listen ADDR            HOST:PORT or unix:PATH; may be repeated\n"
	"      --db FILE                where to keep the history, or none\n"
	"      --run-dir DIR            where to keep the socket and other run-time files\n"
	"      --interval DURATION      how often to sample, from 10ms to 1m (1s)\n"
	"      --event [NAME=]SPEC      count this event too, as event.NAME\n"
	"      --set SECTION.KEY=VALUE  set any key of hwtally.conf(5)\n"
	"      --user NAME              become this user once the counters are in reach\n"
	"      --check                  check the configuration, and exit\n"
	"  -h, --help                   show this text\n"
	"  -V, --version                show the version\n";

static const struct option flags[] = {
	{ "config", required_argument, NULL, 'c' },   { "listen", required_argument, NULL, 'l' },
	{ "db", required_argument, NULL, 'd' },	      { "run-dir", required_argument, NULL, 'r' },
	{ "interval", required_argument, NULL, 'i' }, { "event", required_argument, NULL, 'e' },
	{ "set", required_argument, NULL, 's' },      { "user", required_argument, NULL, 'u' },
	{ "check", no_argument, NULL, 'k' },	      { "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },	      { NULL },
};

/* prefix and the flag's argument together spell SECTION.KEY=VALUE. */
static int add_override(struct options *options, const char *flag, const char *prefix,
			const char *form, struct error *err)
{
	char *text = xasprintf("%s%s", prefix, optarg);
	char *value = text;
	char *key = strsep(&value, "=");
	char *section = strsep(&key, ".");

	if (!key || !value) {
		free(text);
		return error_mistake(err, "usage", "%s takes %s, not '%.80s'", flag, form, optarg);
	}
	*ARRAY_PUSH(options->overrides, options->n_overrides) =
		(struct override){ text,
				   { .section = string_trim(section),
				     .key = string_trim(key),
				     .value = string_trim(value),
				     .origin = flag } };
	return 0;
}

/* Each event of the flag's list becomes a line of [events]. */
static int add_events(struct options *options, struct error *err)
{
	struct definitions *events = &options->events;
	size_t before = events->n;

	if (event_definitions_add(events, optarg, err) < 0) {
		error_prefix(err, "--event");
		return -EINVAL;
	}
	for (size_t i = before; i < events->n; i++)
		*ARRAY_PUSH(options->overrides, options->n_overrides) =
			(struct override){ .entry = { .section = "events",
						      .key = events->items[i].name,
						      .value = events->items[i].text,
						      .origin = "--event" } };
	return 0;
}

static int unknown_flag(const char *word, struct error *err)
{
	char *name = xstrndup(word, strcspn(word, "="));
	struct suggestion suggestion = { .typed = name };

	for (const struct option *flag = flags; flag->name; flag++) {
		char *spelled = xasprintf("--%s", flag->name);

		suggestion_offer(&suggestion, spelled);
		free(spelled);
	}
	free(name);
	return error_mistake(err, "usage", "unknown option '%.80s'%s", word,
			     *suggestion.text ? suggestion.text : "; see hwtallyd --help");
}

static int take_flag(struct options *options, int flag, const char *word, struct error *err)
{
	switch (flag) {
	case 'c':
		options->config_file = optarg;
		return 0;
	case 'l':
		return add_override(options, "--listen", "http.listen=", "", err);
	case 'd':
		return add_override(options, "--db", "store.path=", "", err);
	case 'i':
		return add_override(options, "--interval", "sample.interval=", "", err);
	case 'e':
		return add_events(options, err);
	case 's':
		return add_override(options, "--set", "", "SECTION.KEY=VALUE", err);
	case 'r':
		string_replace(&options->run_dir, xstrdup(optarg));
		return *optarg ? 0 : error_mistake(err, "usage", "--run-dir needs a folder");
	case 'u':
		options->user = optarg;
		return 0;
	case 'k':
		options->check = true;
		return 0;
	case 'h':
		options->help = true;
		return 0;
	case 'V':
		options->version = true;
		return 0;
	case ':':
		return error_mistake(err, "usage", "%s needs a value", word);
	default:
		return unknown_flag(word, err);
	}
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
	*options = (struct options){ .run_dir = paths_run_dir() };
	for (;;) {
		const char *word = argv[optind];
		int flag = getopt_long(argc, argv, "+:c:hV", flags, NULL);
		int status = flag < 0 ? 0 : take_flag(options, flag, word, err);

		if (status < 0)
			return status;
		if (flag < 0)
			break;
	}
	if (optind < argc)
		return error_mistake(err, "usage",
				     "unexpected argument '%.80s'; see hwtallyd --help",
				     argv[optind]);
	return 0;
}

void options_free(struct options *options)
{
	for (size_t i = 0; i < options->n_overrides; i++)
		free(options->overrides[i].text);
	free(options->overrides);
	definitions_free(&options->events);
	free(options->run_dir);
}

static int load_file(struct config *config, const char *path, struct error *err)
{
	struct text text = { 0 };
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0)
		status = ini_text_parse(path, text.data, config_set, config, err);
	text_free(&text);
	return status;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int load_drop_ins(struct config *config, const char *main_file, struct error *err)
{
	char *copy = xstrdup(main_file);
	char *dir = xasprintf("%s/conf.d", dirname(copy));
	char **names = NULL;
	int n = host_list(host_linux(), dir, &names);
	int status = n >= 0 || n == -ENOENT ? 0 : error_set(err, n, "cannot read %s", dir);

	if (n > 0)
		qsort(names, (size_t)n, sizeof(*names), compare_strings);
	for (int i = 0; i < n && status == 0; i++) {
		char *path = xasprintf("%s/%s", dir, names[i]);

		if (fnmatch("*.conf", names[i], 0) == 0)
			status = load_file(config, path, err);
		free(path);
	}
	host_list_free(names, n);
	free(dir);
	free(copy);
	return status;
}

static int load_files(const struct options *options, struct config *config, struct error *err)
{
	char *dir = paths_config_dir();
	char *path = options->config_file ? xstrdup(options->config_file)
					  : xasprintf("%s/" CONFIG_NAME, dir);
	const char *slash = strrchr(path, '/');
	int status = load_file(config, path, err);

	if (!options->config_file && (status == -ENOENT || status == -ENOTDIR))
		status = 0;
	/* A file of another name may lie in a folder, such as /tmp, that is not all ours. */
	if (status == 0 && strcmp(slash ? slash + 1 : path, CONFIG_NAME) == 0)
		status = load_drop_ins(config, path, err);
	free(path);
	free(dir);
	return status;
}

int options_load_config(const struct options *options, struct config *config, struct error *err)
{
	config_init(config);
	int status = load_files(options, config, err);

	for (size_t i = 0; i < options->n_overrides && status == 0; i++) {
		const struct ini_entry *flag = &options->overrides[i].entry;

		status = ini_text_give(flag, config_set, config, err);
		if (status < 0)
			error_prefix(err, "%s", flag->origin);
	}
	if (status == 0)
		status = event_definitions_expand(&config->sample.events, err);
	if (status == 0 && !config->n_listen) {
		*ARRAY_PUSH(config->listen, config->n_listen) =
			xasprintf("unix:%s/" PATHS_SOCKET_NAME, options->run_dir);
		*ARRAY_PUSH(config->listen, config->n_listen) = xstrdup(PATHS_TCP_ADDRESS);
	}
	if (status == 0 && !config->tls_cert != !config->tls_key)
		return error_mistake(err, "bad_value", "[http] tls_cert and tls_key go together");
	return status;
}
