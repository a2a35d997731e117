/* Reads the formats of IGT's lib/i915/perf_data.h and lib/xe/xe_oa_data.h. */
#include "source/gpu/oa_recording.h"

#include "source/gpu/drm_uapi.h"
#include "source/gpu/oa_driver.h"

#include <inttypes.h>
#include <string.h>

/* xe's files have the same records, but number these four from XE_RECORD_VERSION. */
#define XE_RECORD_VERSION 4

enum {
	RECORD_VERSION = 0x10000,
	RECORD_DEVICE,
	RECORD_TOPOLOGY,
	RECORD_CORRELATION,
};

struct igt_version {
	uint32_t version, pad;
};

struct igt_device {
	uint64_t timestamp_hz;
	uint32_t pci_id, revision, min_hz, max_hz, engine_class, engine_instance, format;
	char set[256], uuid[40];
	uint32_t pad;
};

#define CORRELATION_SIZE 16

struct igt_record {
	uint64_t offset;
	uint32_t type; /* as i915's files number it */
	uint32_t file_type;
	size_t size; /* of the payload */
};

#define fault(err, offset, format, ...)                                                            \
	error_say(err, -EBADMSG, "byte %" PRIu64 ": " format, (uint64_t)(offset), ##__VA_ARGS__)

static int explain_short_read(const struct oa_recording *recording, struct error *err)
{
	if (ferror(recording->file))
		return error_set(err, -errno, "cannot read at byte %" PRIu64, recording->offset);
	return fault(err, recording->offset, "the file is cut off inside this record");
}

static uint32_t i915_type(const struct oa_recording *recording, uint32_t type)
{
	if (!recording->xe || type < XE_RECORD_VERSION)
		return type;
	return type - XE_RECORD_VERSION <= RECORD_CORRELATION - RECORD_VERSION
		       ? type - XE_RECORD_VERSION + RECORD_VERSION
		       : 0;
}

/* Returns 1, or 0 at the end of the file. */
static int read_record(struct oa_recording *recording, struct igt_record *record, struct error *err)
{
	struct i915_record header = { 0 };
	size_t got = fread(&header, 1, sizeof(header), recording->file);

	if (recording->offset == 0)
		recording->xe = header.type == XE_RECORD_VERSION;
	*record = (struct igt_record){ .offset = recording->offset,
				       .type = i915_type(recording, header.type),
				       .file_type = header.type };
	if (recording->offset == 0 && !ferror(recording->file) && record->type != RECORD_VERSION)
		return fault(err, 0,
			     "%s, not a recording of i915-perf-recorder or xe-perf-recorder",
			     got ? "this is some other kind of file" : "the file is empty");
	if (got == 0 && feof(recording->file))
		return 0;
	if (got < sizeof(header))
		return explain_short_read(recording, err);
	if (header.size < sizeof(header))
		return fault(err, record->offset, "a record cannot be %u bytes long", header.size);
	record->size = header.size - sizeof(header);
	if (fread(recording->payload, 1, record->size, recording->file) < record->size)
		return explain_short_read(recording, err);
	recording->offset += header.size;
	return 1;
}

static int wrong_size(const struct igt_record *record, const char *what, struct error *err)
{
	return fault(err, record->offset, "%s cannot be %zu bytes long", what, record->size);
}

/* With out, the payload must have that size, and is copied there. */
static int expect(struct oa_recording *recording, struct igt_record *record, uint32_t type,
		  const char *what, void *out, size_t size, struct error *err)
{
	int status = read_record(recording, record, err);

	if (status < 0)
		return status;
	if (status == 0)
		return fault(err, record->offset, "the file is cut off before %s", what);
	if (record->type != type)
		return fault(err, record->offset, "expected %s, not a record of type 0x%" PRIx32,
			     what, record->file_type);
	if (out && record->size != size)
		return wrong_size(record, what, err);
	if (out)
		memcpy(out, recording->payload, size);
	return 0;
}

/* Each set gives the counters other meanings, so an unknown one has no EU counts. */
static const struct oa_counters *find_counters(const struct oa_platform *platform, const char *name)
{
	const struct oa_metric_set *set = platform->sets;

	while (set->name && strcmp(set->name, name) != 0)
		set++;
	return &set->counters;
}

static int read_device(struct oa_recording *recording, struct error *err)
{
	struct oa_decoder *decoder = &recording->decoder;
	struct igt_record record;
	struct igt_device device;
	int status = expect(recording, &record, RECORD_DEVICE, "the description of the GPU",
			    &device, sizeof(device), err);

	if (status < 0)
		return status;
	*decoder = (struct oa_decoder){ .platform = oa_platform_find(device.pci_id),
					.timestamp_hz = device.timestamp_hz };
	if (!decoder->platform)
		return fault(err, record.offset,
			     "hwtally cannot decode the reports of a GPU with PCI id 0x%04" PRIx32,
			     device.pci_id);
	if (!oa_decode_can_use(1, device.timestamp_hz))
		return fault(err, record.offset, "no GPU has a timestamp of %" PRIu64 " Hz",
			     device.timestamp_hz);
	snprintf(recording->set, sizeof(recording->set), "%.*s", (int)sizeof(device.set),
		 device.set);
	decoder->counters = find_counters(decoder->platform, recording->set);
	const struct oa_format *format = oa_decoder_format(decoder);
	uint32_t number = recording->xe ? format->xe_recorder : format->i915;

	if (!number)
		return fault(err, record.offset, "the file is of i915, which does not drive %s",
			     decoder->platform->name);
	if (device.format != number)
		return fault(err, record.offset,
			     "the reports have format %" PRIu32
			     ", and on %s hwtally reads format %" PRIu32,
			     device.format, decoder->platform->name, number);
	return 0;
}

static int read_topology(struct oa_recording *recording, struct error *err)
{
	struct oa_gpu_info info;
	struct igt_record record;
	int status =
		expect(recording, &record, RECORD_TOPOLOGY, "the GPU's topology", NULL, 0, err);

	if (status < 0)
		return status;
	if (oa_i915_parse_topology(recording->payload, record.size, &info) < 0 ||
	    !oa_decode_can_use(info.n_eus, recording->decoder.timestamp_hz))
		return fault(err, record.offset, "the GPU's topology is garbled");
	recording->decoder.n_eus = info.n_eus;
	return 0;
}

int oa_recording_start(struct oa_recording *recording, FILE *file, struct error *err)
{
	struct igt_version version;
	struct igt_record record;

	recording->file = file;
	recording->offset = 0;
	recording->has_interval = false;
	int status = expect(recording, &record, RECORD_VERSION, "the version", &version,
			    sizeof(version), err);

	if (status == 0 && version.version != 1)
		status = fault(err, 0,
			       "the file has version %" PRIu32 ", and hwtally reads version 1",
			       version.version);
	if (status == 0)
		status = read_device(recording, err);
	return status == 0 ? read_topology(recording, err) : status;
}

static int take_record(struct oa_recording *recording, const struct igt_record *record,
		       struct oa_interval *out, struct error *err)
{
	switch (record->type) {
	case RECORD_CORRELATION:
		recording->closed = true;
		return record->size == CORRELATION_SIZE ? 0
							: wrong_size(record, "a timestamp", err);
	case I915_RECORD_REPORT_LOST:
	case I915_RECORD_BUFFER_LOST:
		if (record->size)
			return wrong_size(record, "a notice of loss", err);
		break;
	case I915_RECORD_SAMPLE:
		recording->closed = false;
		break;
	default:
		return fault(err, record->offset, "a record of type 0x%" PRIx32 " cannot be here",
			     record->file_type);
	}
	int status = oa_decode_record(&recording->decoder, record->type, recording->payload,
				      record->size, out);

	return status < 0 ? wrong_size(record, "a report", err) : status;
}

int oa_recording_next(struct oa_recording *recording, struct oa_interval *out, struct error *err)
{
	struct igt_record record;
	int status;

	while ((status = read_record(recording, &record, err)) > 0) {
		status = take_record(recording, &record, out, err);
		recording->has_interval |= status > 0;
		if (status)
			return status;
	}
	if (status == 0 && !recording->has_interval)
		return fault(err, recording->offset, "the file ends before its second report");
	if (status == 0 && !recording->closed)
		return fault(
			err, recording->offset,
			"the file is cut off before its last timestamp; stop the recorder with "
			"SIGINT, so that it can finish");
	return status;
}
