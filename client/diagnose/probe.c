/* Chooses between a daemon and counters of our own. */
#include "client/diagnose/probe.h"

#include "base/paths.h"
#include "client/fetch/api.h"

#include <string.h>
#include <sys/utsname.h>

const struct option_spec option_local = { "local", NULL, "open the counters here; ask no daemon" };

static struct probe *open_with_configured_metrics(struct settings settings)
{
	char *folder = paths_config_dir();

	settings.metrics_dir = xasprintf("%s/metrics.d", folder);
	struct probe *probe = probe_open_local(host_linux(), &settings);

	free(settings.metrics_dir);
	free(folder);
	return probe;
}

int probe_open(const struct args *args, const struct settings *settings, struct probe **out,
	       struct error *err)
{
	const char *variable = getenv("HWTALLY_URL");
	bool named = args_value(args, &option_url) || (variable && *variable);
	bool local = args_value(args, &option_local);
	struct utsname system;

	if (local && args_value(args, &option_url))
		return error_mistake(err, "usage", "--local asks no daemon, so it takes no --url");
	int status = local ? 0 : probe_open_daemon(args, out, err);

	uname(&system);
	if (local || (status == API_NO_DAEMON && !named)) {
		*out = open_with_configured_metrics(*settings);
		(*out)->host_name = xstrdup(system.nodename);
		return 0;
	}
	if (status == 0)
		(*out)->remote = strcmp((*out)->host_name, system.nodename) != 0;
	else if (status != -EINVAL)
		error_prefix(err, "cannot get the daemon's view (--local needs none)");
	return status;
}

void probe_close(struct probe *probe)
{
	if (!probe)
		return;
	free(probe->host_name);
	free(probe->daemon);
	strset_free(&probe->notes);
	probe->ops->close(probe);
}
