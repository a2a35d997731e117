/* The OA unit as i915 offers it (drivers/gpu/drm/i915/i915_perf.c and i915_query.c). */
#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_driver.h"

#include <string.h>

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

int oa_i915_parse_topology(const uint8_t *reply, size_t size, struct oa_facts *facts)
{
	struct i915_topology shape;

	if (size < sizeof(shape))
		return -EBADMSG;
	memcpy(&shape, reply, sizeof(shape));
	if (!masks_fit(&shape, size - sizeof(shape)))
		return -EBADMSG;
	const uint8_t *masks = reply + sizeof(shape);

	facts->n_eus = facts->slice_mask = facts->subslice_mask = 0;
	facts->eus_per_subslice = shape.max_eus;
	for (size_t i = 0; i < (size_t)shape.max_slices * shape.max_subslices; i++) {
		size_t slice = i / shape.max_subslices, subslice = i % shape.max_subslices;

		if (!has_bit(masks, slice) ||
		    !has_bit(masks + shape.subslice_offset + slice * shape.subslice_stride,
			     subslice))
			continue;
		for (size_t eu = 0; eu < shape.max_eus; eu++)
			facts->n_eus += has_bit(masks + shape.eu_offset + i * shape.eu_stride, eu);
		/* Only Gen11 needs these, and it has one slice of at most eight. */
		facts->slice_mask |= UINT32_C(1) << slice % 32;
		facts->subslice_mask |= UINT32_C(1) << subslice % 32;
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

static int query_topology(struct host *host, int fd, struct oa_facts *facts)
{
	struct i915_query_item item = { .id = I915_QUERY_TOPOLOGY };
	int size = query_item(host, fd, &item);

	if (size <= 0 || size > OA_MAX_REPLY_SIZE)
		return size < 0 ? size : -EBADMSG;
	uint8_t *reply = xzalloc((size_t)size);

	item.data = drm_pointer(reply);
	int status = query_item(host, fd, &item);

	if (status >= 0)
		status = oa_i915_parse_topology(reply, (size_t)size, facts);
	free(reply);
	return status;
}

static int probe(struct host *host, int fd, struct oa_facts *facts)
{
	int pci_id = get_param(host, fd, I915_PARAM_PCI_ID);
	int hz = get_param(host, fd, I915_PARAM_OA_TIMESTAMP_HZ);

	/* A kernel that lacks that parameter has OA only on parts where the two clocks agree. */
	if (hz == -EINVAL)
		hz = get_param(host, fd, I915_PARAM_CS_TIMESTAMP_HZ);
	if (pci_id < 0)
		return pci_id;
	facts->pci_id = (uint32_t)pci_id;
	if (hz < 0)
		return hz;
	facts->timestamp_hz = (uint64_t)hz;
	facts->perf_revision = get_param(host, fd, I915_PARAM_PERF_REVISION);
	return query_topology(host, fd, facts);
}

static int read_records(struct host *host, int fd, struct oa_decoder *decoder,
			struct oa_batch *batch)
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

const struct oa_driver oa_i915 = { OA_DRIVER_I915, "dev.i915.perf_stream_paranoid", probe,
				   read_records };
