/* The OA unit as xe offers it (drivers/gpu/drm/xe/xe_oa.c and xe_query.c). */
#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_driver.h"

#include <string.h>

#define MAX_MASK_SIZE 64

/* The part of a reply that has not been taken yet. */
struct reply {
	const uint8_t *bytes;
	size_t size;
};

/* Without out, it skips the bytes. */
static bool take(struct reply *reply, void *out, uint64_t size)
{
	if (size > reply->size)
		return false;
	if (out)
		memcpy(out, reply->bytes, (size_t)size);
	reply->bytes += size;
	reply->size -= (size_t)size;
	return true;
}

static int parse_config(struct reply reply, struct oa_facts *facts)
{
	struct xe_config config;

	if (!take(&reply, &config, sizeof(config)))
		return -EBADMSG;
	facts->pci_id = config.revision_and_pci_id & 0xffff;
	return 0;
}

/* A subslice may be there for geometry, for compute or for both. */
static int parse_topology(struct reply reply, struct oa_facts *facts)
{
	uint8_t subslices[MAX_MASK_SIZE] = { 0 }, eus[MAX_MASK_SIZE] = { 0 }, mask[MAX_MASK_SIZE];
	uint32_t n_subslices = 0, n_eus = 0;
	struct xe_topology_mask header;

	while (take(&reply, &header, sizeof(header))) {
		if (header.n_bytes > sizeof(mask) || !take(&reply, mask, header.n_bytes))
			return -EBADMSG;
		for (size_t i = 0; i < header.n_bytes && header.gt == 0; i++) {
			if (header.type == XE_MASK_GEOMETRY_DSS ||
			    header.type == XE_MASK_COMPUTE_DSS)
				subslices[i] |= mask[i];
			else if (header.type == XE_MASK_EUS || header.type == XE_MASK_SIMD16_EUS)
				eus[i] |= mask[i];
		}
	}
	for (size_t i = 0; i < MAX_MASK_SIZE; i++) {
		n_subslices += (uint32_t)__builtin_popcount(subslices[i]);
		n_eus += (uint32_t)__builtin_popcount(eus[i]);
	}
	facts->n_eus = n_subslices * n_eus;
	return 0;
}

static int parse_units(struct reply reply, struct oa_facts *facts)
{
	struct xe_oa_units units;
	struct xe_oa_unit unit;

	if (!take(&reply, &units, sizeof(units)))
		return -EBADMSG;
	for (uint32_t i = 0; i < units.n_units; i++) {
		if (!take(&reply, &unit, sizeof(unit)) ||
		    !take(&reply, NULL, unit.n_engines * XE_ENGINE_SIZE))
			return -EBADMSG;
		if (unit.type == XE_OA_UNIT_OAG) {
			facts->unit = unit.id;
			facts->timestamp_hz = unit.timestamp_hz;
			return 0;
		}
	}
	return -EOPNOTSUPP;
}

static int ask(struct host *host, int fd, uint32_t id,
	       int (*parse)(struct reply reply, struct oa_facts *facts), struct oa_facts *facts)
{
	struct xe_query query = { .id = id };
	int status = host_ioctl(host, fd, XE_IOCTL_QUERY, &query);
	size_t size = query.size;

	if (status < 0 || size > OA_MAX_REPLY_SIZE)
		return status < 0 ? status : -EBADMSG;
	uint8_t *bytes = xzalloc(size);

	query.data = drm_pointer(bytes);
	status = host_ioctl(host, fd, XE_IOCTL_QUERY, &query);
	if (status >= 0)
		status = parse((struct reply){ bytes, size }, facts);
	free(bytes);
	return status;
}

static int probe(struct host *host, int fd, struct oa_facts *facts)
{
	int status = ask(host, fd, XE_QUERY_CONFIG, parse_config, facts);

	if (status == 0)
		status = ask(host, fd, XE_QUERY_TOPOLOGY, parse_topology, facts);
	if (status == 0)
		status = ask(host, fd, XE_QUERY_OA_UNITS, parse_units, facts);
	return status;
}

/* There are no records: reports come bare, and EIO means that there is a status to fetch. */
static int read_reports(struct host *host, int fd, struct oa_decoder *decoder,
			struct oa_batch *batch)
{
	uint8_t buffer[OA_READ_SIZE];
	ssize_t got = host_read(host, fd, buffer, sizeof(buffer));
	struct oa_interval interval;

	if (got == -EIO) {
		struct xe_oa_status state = { 0 };
		int status = host_ioctl(host, fd, XE_IOCTL_OA_STATUS, &state);

		if (state.status & (XE_STATUS_REPORT_LOST | XE_STATUS_BUFFER_OVERFLOW))
			decoder->interrupted = true;
		return status == 0 && state.status == 0 ? -EIO : status;
	}
	if (got <= 0)
		return got ? (int)got : -EAGAIN;
	if (got % OA_REPORT_SIZE)
		return -EBADMSG;
	for (ssize_t at = 0; at < got; at += OA_REPORT_SIZE)
		if (oa_decode_report(decoder, buffer + at, &interval))
			oa_batch_add(batch, &interval);
	return 0;
}

const struct oa_driver oa_xe = { OA_DRIVER_XE, "dev.xe.observation_paranoid", probe, read_reports };
