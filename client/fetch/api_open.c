/* From options and the environment to the places that requests go to, and their credentials. */
#include "base/log.h"
#include "base/token.h"
#include "client/fetch/api_target.h"

#include <unistd.h>

static int take_url(struct api *api, const char *url, struct error *err)
{
	return endpoints_init(&api->endpoints, url, err);
}

static int take_token(struct api *api, const char *path, struct error *err)
{
	return path ? token_read(path, &api->token, err) : 0;
}

static int take_ca_file(struct api *api, const char *path, struct error *err)
{
	api->ca_file = path;
	return path && access(path, R_OK) < 0 ? error_set(err, -errno, "cannot read %s", path) : 0;
}

/* Each is an option, or else a variable that is not empty; without either, take gets NULL. */
static const struct setting {
	const struct option_spec *option;
	const char *variable;
	int (*take)(struct api *api, const char *value, struct error *err);
} settings[] = {
	{ &option_url, "HWTALLY_URL", take_url },
	{ &option_token_file, "HWTALLY_TOKEN_FILE", take_token },
	{ &option_ca_file, "HWTALLY_CA_FILE", take_ca_file },
};

static int apply(struct api *api, const struct args *args, const struct setting *setting,
		 struct error *err)
{
	const char *given = args_value(args, setting->option);
	const char *inherited = setting->variable ? getenv(setting->variable) : NULL;

	if (inherited && !*inherited)
		inherited = NULL;
	if (setting->take(api, given ? given : inherited, err) == 0)
		return 0;
	error_prefix(err, "%s%s", given ? "--" : "",
		     given ? setting->option->name : setting->variable);
	err->code = "usage";
	return -EINVAL;
}

static int open_with(const struct args *args, const struct setting *list, struct api **out,
		     struct error *err)
{
	struct api *api = xzalloc(sizeof(*api));
	const struct endpoint *first = api->endpoints.list; /* only a given URL can be remote */

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (apply(api, args, &list[i], err) < 0) {
			api_close(api);
			return -EINVAL;
		}
	}
	if (api->token && !first->local && !first->tls)
		log_warning("the token goes to %s unencrypted; use https://", first->name);
	*out = api;
	return 0;
}

int api_open(const struct args *args, struct api **out, struct error *err)
{
	return open_with(args, settings, out, err);
}

int api_open_other(const struct args *args, const struct option_spec *option, struct api **out,
		   struct error *err)
{
	const struct setting list[ARRAY_SIZE(settings)] = {
		{ option, NULL, take_url },
		{ &option_token_file, NULL, take_token },
		{ &option_ca_file, "HWTALLY_CA_FILE", take_ca_file },
	};

	return open_with(args, list, out, err);
}

const char *api_name(const struct api *api)
{
	return api->endpoints.list->name;
}

int api_open_each(const struct args *args, char *const *urls, size_t n, struct api **out,
		  struct error *err)
{
	struct api common = { 0 };
	size_t n_exposed = 0, exposed = 0;
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(settings) && status == 0; i++)
		if (settings[i].option != &option_url)
			status = apply(&common, args, &settings[i], err);
	for (size_t i = 0; i < n && status == 0; i++) {
		out[i] = xmemdup(&common, 1, sizeof(common));
		out[i]->token = xstrdup(common.token);
		status = take_url(out[i], urls[i], err);
		if (!out[i]->endpoints.list->local && !out[i]->endpoints.list->tls && !n_exposed++)
			exposed = i;
	}
	if (status == 0 && common.token && n_exposed)
		log_warning("the token goes to %s%s unencrypted; use https://",
			    out[exposed]->endpoints.list->name, n_exposed > 1 ? " and others" : "");
	free(common.token);
	return status;
}

void api_close(struct api *api)
{
	if (!api)
		return;
	endpoints_free(&api->endpoints);
	free(api->token);
	free(api);
}

bool api_on_socket(const struct api *api)
{
	return api->found && api->found->socket;
}

const struct option_spec option_wait = { "wait", "DURATION",
					 "how long the daemon may hold CMD up" };

int api_read_wait(const struct args *args, int64_t *wait_ns, struct error *err)
{
	const char *inherited = getenv("HWTALLY_WAIT");

	if (args_value(args, &option_wait) || !inherited || !*inherited)
		return args_duration_within(args, &option_wait, 100 * MS_NS, HOUR_NS, wait_ns, err);
	if (parse_duration_within(inherited, 100 * MS_NS, HOUR_NS, wait_ns, err) == 0)
		return 0;
	error_prefix(err, "HWTALLY_WAIT");
	err->code = "usage";
	return -EINVAL;
}
