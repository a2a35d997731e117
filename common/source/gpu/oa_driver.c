/* The OA unit as i915 and xe offer it (i915_perf.c, i915_query.c, xe_oa.c and xe_query.c). */
#include "source/gpu/oa_driver.h"

#include "base/byte_reader.h"
#include "source/gpu/drm_uapi.h"

#include <string.h>

#define MAX_MASK_SIZE 64

static int get_param(struct host *host, int fd, int32_t param)
{
	int32_t value = 0;
	struct i915_getparam request = { param, &value };
	int status = host_ioctl(host, fd, I915_IOCTL_GETPARAM, &request);

	return status < 0 ? status : value;
}

static bool has_bit(const uint8_t *mask, size_t bit)
{
	return mask[bit / 8] >> bit % 8 & 1;
}

static bool masks_fit(const struct i915_topology *shape, size_t size)
{
	size_t slices = shape->max_slices, subslices = shape->max_subslices;

	return slices <= 8 * size && subslices <= 8 * (size_t)shape->subslice_stride &&
	       shape->max_eus <= 8 * (size_t)shape->eu_stride && shape->eu_stride > 0 &&
	       shape->subslice_offset + slices * shape->subslice_stride <= size &&
	       shape->eu_offset + slices * subslices * shape->eu_stride <= size;
}

int oa_i915_parse_topology(const uint8_t *reply, size_t size, struct oa_gpu_info *info)
{
	struct i915_topology shape;

	if (size < sizeof(shape))
		return -EBADMSG;
	memcpy(&shape, reply, sizeof(shape));
	if (!masks_fit(&shape, size - sizeof(shape)))
		return -EBADMSG;
	const uint8_t *masks = reply + sizeof(shape);

	info->n_eus = info->slice_mask = info->subslice_mask = 0;
	info->eus_per_subslice = shape.max_eus;
	for (size_t i = 0; i < (size_t)shape.max_slices * shape.max_subslices; i++) {
		size_t slice = i / shape.max_subslices, subslice = i % shape.max_subslices;

		if (!has_bit(masks, slice) ||
		    !has_bit(masks + shape.subslice_offset + slice * shape.subslice_stride,
			     subslice))
			continue;
		for (size_t eu = 0; eu < shape.max_eus; eu++)
			info->n_eus += has_bit(masks + shape.eu_offset + i * shape.eu_stride, eu);
		/* Only Gen11 needs these, and it has one slice of at most eight. */
		info->slice_mask |= UINT32_C(1) << slice % 32;
		info->subslice_mask |= UINT32_C(1) << subslice % 32;
	}
	return 0;
}

/* Returns the length of the reply. */
static int query_item(struct host *host, int fd, struct i915_query_item *item)
{
	struct i915_query query = { .n_items = 1, .items = drm_pointer(item) };
	int status = host_ioctl(host, fd, I915_IOCTL_QUERY, &query);

	return status < 0 ? status : item->length;
}

static int query_topology(struct host *host, int fd, struct oa_gpu_info *info)
{
	struct i915_query_item item = { .id = I915_QUERY_TOPOLOGY };
	int size = query_item(host, fd, &item);

	if (size <= 0 || size > OA_MAX_REPLY_SIZE)
		return size < 0 ? size : -EBADMSG;
	uint8_t *reply = xzalloc((size_t)size);

	item.data = drm_pointer(reply);
	int status = query_item(host, fd, &item);

	if (status >= 0)
		status = oa_i915_parse_topology(reply, (size_t)size, info);
	free(reply);
	return status;
}

static int probe_i915(struct host *host, int fd, struct oa_gpu_info *info)
{
	int pci_id = get_param(host, fd, I915_PARAM_PCI_ID);
	int hz = get_param(host, fd, I915_PARAM_OA_TIMESTAMP_HZ);

	/* A kernel that lacks that parameter has OA only on parts where the two clocks agree. */
	if (hz == -EINVAL)
		hz = get_param(host, fd, I915_PARAM_CS_TIMESTAMP_HZ);
	if (pci_id < 0)
		return pci_id;
	info->pci_id = (uint32_t)pci_id;
	if (hz < 0)
		return hz;
	info->timestamp_hz = (uint64_t)hz;
	info->perf_revision = get_param(host, fd, I915_PARAM_PERF_REVISION);
	return query_topology(host, fd, info);
}

static int read_i915(struct host *host, int fd, struct oa_decoder *decoder, struct oa_batch *batch)
{
	uint8_t buffer[OA_READ_SIZE];
	ssize_t got = host_read(host, fd, buffer, sizeof(buffer));
	struct i915_record header;

	if (got <= 0)
		return got ? (int)got : -EAGAIN;
	for (size_t at = 0, end = (size_t)got; at < end; at += header.size) {
		struct oa_interval interval;

		if (end - at < sizeof(header))
			return -EBADMSG;
		memcpy(&header, buffer + at, sizeof(header));
		if (header.size < sizeof(header) || header.size > end - at)
			return -EBADMSG;
		int status = oa_decode_record(decoder, header.type, buffer + at + sizeof(header),
					      header.size - sizeof(header), &interval);

		if (status < 0)
			return status;
		if (status)
			oa_batch_add(batch, &interval);
	}
	return 0;
}

const struct oa_driver oa_i915 = { .id = OA_DRIVER_I915,
				   .paranoid = "dev.i915.perf_stream_paranoid",
				   .probe = probe_i915,
				   .read = read_i915 };

static int parse_xe_config(struct byte_reader reply, struct oa_gpu_info *info)
{
	struct xe_config config;

	if (!bytes_take(&reply, &config, sizeof(config)))
		return -EBADMSG;
	info->pci_id = config.revision_and_pci_id & 0xffff;
	return 0;
}

/* A subslice may be there for geometry, for compute or for both. */
static int parse_xe_topology(struct byte_reader reply, struct oa_gpu_info *info)
{
	uint8_t subslices[MAX_MASK_SIZE] = { 0 }, eus[MAX_MASK_SIZE] = { 0 }, mask[MAX_MASK_SIZE];
	uint32_t n_subslices = 0, n_eus = 0;
	struct xe_topology_mask header;

	while (bytes_take(&reply, &header, sizeof(header))) {
		if (header.n_bytes > sizeof(mask) || !bytes_take(&reply, mask, header.n_bytes))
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
	info->n_eus = n_subslices * n_eus;
	return 0;
}

static int parse_xe_units(struct byte_reader reply, struct oa_gpu_info *info)
{
	struct xe_oa_units units;
	struct xe_oa_unit unit;

	if (!bytes_take(&reply, &units, sizeof(units)))
		return -EBADMSG;
	for (uint32_t i = 0; i < units.n_units; i++) {
		if (!bytes_take(&reply, &unit, sizeof(unit)) ||
		    !bytes_take(&reply, NULL, unit.n_engines * XE_ENGINE_SIZE))
			return -EBADMSG;
		if (unit.type == XE_OA_UNIT_OAG) {
			info->unit = unit.id;
			info->timestamp_hz = unit.timestamp_hz;
			return 0;
		}
	}
	return -EOPNOTSUPP;
}

static int query_xe(struct host *host, int fd, uint32_t id,
		    int (*parse)(struct byte_reader reply, struct oa_gpu_info *info),
		    struct oa_gpu_info *info)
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
		status = parse((struct byte_reader){ bytes, size }, info);
	free(bytes);
	return status;
}

static int probe_xe(struct host *host, int fd, struct oa_gpu_info *info)
{
	int status = query_xe(host, fd, XE_QUERY_CONFIG, parse_xe_config, info);

	if (status == 0)
		status = query_xe(host, fd, XE_QUERY_TOPOLOGY, parse_xe_topology, info);
	if (status == 0)
		status = query_xe(host, fd, XE_QUERY_OA_UNITS, parse_xe_units, info);
	return status;
}

/* There are no records: reports come bare, and EIO means that there is a status to fetch. */
static int read_xe(struct host *host, int fd, struct oa_decoder *decoder, struct oa_batch *batch)
{
	uint8_t buffer[OA_READ_SIZE];
	ssize_t got = host_read(host, fd, buffer, sizeof(buffer));
	size_t size = oa_decoder_format(decoder)->size;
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
	if ((size_t)got % size)
		return -EBADMSG;
	for (size_t at = 0; at < (size_t)got; at += size)
		if (oa_decode_report(decoder, buffer + at, &interval))
			oa_batch_add(batch, &interval);
	return 0;
}

const struct oa_driver oa_xe = { .id = OA_DRIVER_XE,
				 .paranoid = "dev.xe.observation_paranoid",
				 .probe = probe_xe,
				 .read = read_xe };
