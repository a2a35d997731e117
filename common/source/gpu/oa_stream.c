/* Finds a GPU's DRM nodes, and opens its OA stream. */
#include "source/gpu/oa_stream.h"

#include "base/parse.h"
#include "source/gpu/drm_uapi.h"

#include <fcntl.h>
#include <inttypes.h>

#define RENDER_NODE "/dev/dri/renderD%" PRIu32

static bool take_number(const char *name, const char *prefix, uint32_t *number)
{
	const char *digits = string_after(name, prefix);

	if (digits)
		*number = (uint32_t)strtoul(digits, NULL, 10);
	return digits != NULL;
}

/* The two numbers are unrelated, and both can change when the driver binds again. */
static bool find_nodes(struct oa_stream *stream)
{
	char *path = xasprintf("/sys/bus/pci/devices/%s/drm", stream->address);
	char **names = NULL;
	int n = host_list(stream->host, path, &names);
	bool card = false, render = false;

	for (int i = 0; i < n; i++) {
		card |= take_number(names[i], "card", &stream->card);
		render |= take_number(names[i], "renderD", &stream->render);
	}
	host_list_free(names, n);
	free(path);
	return card && render;
}

static bool driver_has_oa(const struct oa_stream *stream)
{
	char *path = xasprintf("/sys/class/drm/card%" PRIu32 "/metrics", stream->card);
	char **names = NULL;
	int n = host_list(stream->host, path, &names);

	host_list_free(names, n);
	free(path);
	return n >= 0;
}

static enum reason open_render_node(const struct oa_stream *stream, int *fd, struct error *why)
{
	char *path = xasprintf(RENDER_NODE, stream->render);

	*fd = host_open(stream->host, path, O_RDWR);
	free(path);
	if (*fd >= 0)
		return REASON_NONE;
	if (*fd == -EACCES || *fd == -EPERM || *fd == -ENOENT) {
		error_format(why, NULL, -*fd,
			     "the EU counters of the GPU at %s need " RENDER_NODE
			     "; put the daemon's "
			     "user in the group render, and in a container pass the device in",
			     stream->address, stream->render);
		return REASON_DENIED;
	}
	error_format(why, NULL, -*fd, "cannot open " RENDER_NODE, stream->render);
	return *fd == -ENODEV ? REASON_OFFLINE : REASON_LOST;
}

static enum reason check_gen11(const struct oa_stream *stream, bool allowed, struct error *why)
{
	if (!allowed)
		error_format(why, NULL, 0,
			     "on %s, an open OA stream decides which subslices every program gets, "
			     "which can hang video work; set [gpu] oa_gen11 = yes to accept that",
			     stream->decoder.platform->name);
	else if (stream->facts.perf_revision < 4)
		error_format(
			why, NULL, 0,
			"with this kernel, an OA stream would switch off half of the GPU at %s; "
			"it needs i915's perf revision 4 or later",
			stream->address);
	else
		return REASON_NONE;
	return REASON_UNSUPPORTED;
}

static enum reason judge(struct oa_stream *stream, int status, bool gen11, struct error *why)
{
	const struct oa_facts *facts = &stream->facts;
	const struct oa_platform *platform = oa_platform_find(facts->pci_id);

	if (facts->pci_id && !platform) {
		error_format(
			why, NULL, 0,
			"hwtally has no OA configuration for the GPU at %s (PCI id 0x%04" PRIx32
			")",
			stream->address, facts->pci_id);
	} else if (!driver_has_oa(stream)) {
		error_format(why, NULL, 0,
			     "the driver does not offer " OA_UNIT_OF
			     "; a virtual function has none, "
			     "and a newer part may need a newer kernel",
			     stream->address);
	} else if (status < 0 || !platform ||
		   !oa_decode_can_use(facts->n_eus, facts->timestamp_hz)) {
		error_format(why, NULL, -status,
			     "the driver gave no EU count and timestamp rate for the GPU at %s",
			     stream->address);
	} else {
		stream->decoder = (struct oa_decoder){ platform, &oa_configs[platform->live],
						       facts->n_eus, facts->timestamp_hz };
		return platform->gen11 ? check_gen11(stream, gen11, why) : REASON_NONE;
	}
	return status == -ENODEV ? REASON_OFFLINE : REASON_UNSUPPORTED;
}

enum reason oa_stream_probe(struct oa_stream *stream, bool gen11, struct error *why)
{
	int fd;

	if (!find_nodes(stream)) {
		error_format(why, NULL, 0, "the GPU at %s has no DRM render node", stream->address);
		return REASON_OFFLINE;
	}
	enum reason reason = open_render_node(stream, &fd, why);

	if (reason != REASON_NONE)
		return reason;
	stream->facts = (struct oa_facts){ 0 };
	int status = stream->driver->probe(stream->host, fd, &stream->facts);

	host_close(stream->host, fd);
	return judge(stream, status, gen11, why);
}

/* Reports and the driver's look for them each come twice in a period, so no period is empty. */
static struct oa_request make_request(const struct oa_stream *stream, int64_t period_ns)
{
	const struct oa_facts *facts = &stream->facts;
	uint64_t most_ticks = facts->timestamp_hz * (uint64_t)period_ns / 2 / SECOND_NS;
	struct oa_request request = {
		.driver = stream->driver->id,
		.config = stream->decoder.platform->live,
		.card = stream->card,
		.unit = facts->unit,
		.poll_ns = facts->perf_revision >= 5 ? (uint32_t)(period_ns / 2) : 0,
	};

	while (UINT64_C(4) << request.exponent <= most_ticks)
		request.exponent++;
	/* Without these masks, i915 leaves Gen11 only half of its subslices. */
	if (stream->decoder.platform->gen11) {
		request.eus_per_subslice = facts->eus_per_subslice;
		request.slice_mask = facts->slice_mask;
		request.subslice_mask = facts->subslice_mask;
	}
	return request;
}

void oa_stream_explain_denial(const struct oa_driver *driver, const char *address,
			      struct error *why)
{
	error_format(why, NULL, 0,
		     OA_UNIT_OF " needs CAP_PERFMON while %s is 1; run the daemon as root or grant "
				"it that capability",
		     address, driver->paranoid);
}

enum reason oa_stream_open(struct oa_stream *stream, int64_t period_ns, struct error *why)
{
	struct oa_request request = make_request(stream, period_ns);
	int fd;
	enum reason reason = open_render_node(stream, &fd, why);

	if (reason != REASON_NONE)
		return reason;
	struct host *host = stream->host;
	int status = (host->ops->oa_open ? host->ops->oa_open : oa_open)(host, fd, &request);

	host_close(stream->host, fd);
	if (status >= 0) {
		stream->fd = status;
		return REASON_NONE;
	}
	if (status == -EACCES || status == -EPERM) {
		oa_stream_explain_denial(stream->driver, stream->address, why);
		return REASON_DENIED;
	}
	if (status == -DRM_ENOTSUPP)
		status = -EOPNOTSUPP;
	error_format(why, NULL, -status, "the driver refused to open " OA_UNIT_OF, stream->address);
	if (status == -EBUSY)
		return REASON_BUSY;
	return status == -EINVAL || status == -EOPNOTSUPP ? REASON_UNSUPPORTED : REASON_LOST;
}

void oa_stream_close(struct oa_stream *stream)
{
	if (stream->fd >= 0)
		host_close(stream->host, stream->fd);
	stream->fd = -1;
}
