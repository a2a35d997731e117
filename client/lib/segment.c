/* One mapped file of the daemon's. */
#include "client/lib/segment.h"

#include "schema/shm_map.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)
#define MAX_INTERVAL_NS (86400 * SECOND_NS)

/* A sample is stale once the next is late by half an interval and this much. */
#define GRACE_NS (SECOND_NS / 10)

/* Each try that fails means that the daemon published a sample in the middle of it. */
#define MAX_TRIES 1000

int64_t segment_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static bool fits(const struct shm_header *header, uint64_t offset, uint64_t size)
{
	return offset % 8 == 0 && offset <= header->file_size && size <= header->file_size - offset;
}

static bool is_sound(const struct shm_header *header, uint64_t file_size)
{
	uint64_t sample_bytes =
		header->sample_size + (uint64_t)header->n_values * header->value_size;

	return header->file_size == file_size && file_size % 8 == 0 && file_size <= SIZE_MAX &&
	       header->stamp && header->interval_ns > 0 && header->interval_ns <= MAX_INTERVAL_NS &&
	       memchr(header->instance, '\0', sizeof(header->instance)) &&
	       (header->sample_size | header->value_size | header->entry_size) % 8 == 0 &&
	       header->sample_size >= sizeof(struct shm_sample) &&
	       header->value_size >= sizeof(struct shm_value) &&
	       header->entry_size >= offsetof(struct shm_entry, long_scope) &&
	       fits(header, header->sample_offsets[0], sample_bytes) &&
	       fits(header, header->sample_offsets[1], sample_bytes) &&
	       fits(header, header->entries_offset,
		    (uint64_t)header->n_entries * header->entry_size) &&
	       fits(header, header->strings_offset, header->strings_size);
}

static const struct shm_header *shared(const struct segment *segment)
{
	return (const struct shm_header *)segment->map;
}

/* Call it after reading: a truncated file reads as zeros, which could pass for values. */
static bool is_whole(const struct segment *segment)
{
	const _Atomic uint64_t *end =
		(_Atomic uint64_t *)(segment->map + segment->header.file_size);

	return end[-1] == segment->header.stamp && shared(segment)->stamp == segment->header.stamp;
}

static enum hwtally_status map_file(struct segment *segment)
{
	struct shm_header *header = &segment->header;
	struct stat file;

	if (fstat(segment->fd, &file) < 0)
		return HWTALLY_SYSTEM;
	if (!S_ISREG(file.st_mode) ||
	    pread(segment->fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    memcmp(header->magic, SHM_MAGIC, sizeof(header->magic)) != 0)
		return HWTALLY_BAD_FILE;
	if (header->version != SHM_VERSION)
		return HWTALLY_BAD_VERSION;
	if (!is_sound(header, (uint64_t)file.st_size))
		return HWTALLY_BAD_FILE;
	segment->map = shm_map(segment->fd, (size_t)header->file_size, PROT_READ);
	if (!segment->map)
		return HWTALLY_SYSTEM;
	return is_whole(segment) ? HWTALLY_OK : HWTALLY_BAD_FILE;
}

enum hwtally_status segment_open(struct segment *segment, const char *path)
{
	/* Without O_NONBLOCK, a FIFO of that name would hold it up. */
	*segment =
		(struct segment){ .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) };
	if (segment->fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return HWTALLY_NO_DAEMON;
	if (segment->fd < 0)
		return errno == EACCES ? HWTALLY_DENIED : HWTALLY_SYSTEM;

	enum hwtally_status status = map_file(segment);

	if (status != HWTALLY_OK)
		segment_close(segment);
	return status;
}

void segment_close(struct segment *segment)
{
	int cause = errno;

	shm_unmap(segment->map);
	close(segment->fd);
	errno = cause;
}

static enum hwtally_status check_state(const struct segment *segment)
{
	uint32_t state = shared(segment)->state;

	if (!is_whole(segment) || state < SHM_LIVE || state > SHM_STOPPED)
		return HWTALLY_BAD_FILE;
	return state == SHM_LIVE ? HWTALLY_OK : HWTALLY_STOPPED;
}

enum hwtally_status segment_probe(const struct segment *segment)
{
	struct flock lock = { .l_type = F_RDLCK };

	/* In this order, since a daemon that lets go of the file sets its state first. */
	if (fcntl(segment->fd, F_OFD_GETLK, &lock) < 0)
		return HWTALLY_SYSTEM;

	enum hwtally_status status = check_state(segment);

	return status == HWTALLY_OK && lock.l_type == F_UNLCK ? HWTALLY_DEAD : status;
}

static struct shm_entry entry_at(const struct segment *segment, size_t index)
{
	const struct shm_header *header = &segment->header;
	struct shm_entry entry = { 0 };

	memcpy(&entry, segment->map + header->entries_offset + index * header->entry_size,
	       header->entry_size < sizeof(entry) ? header->entry_size : sizeof(entry));
	return entry;
}

/* *room is how many bytes may be read there. */
static const char *string_at(const struct segment *segment, uint32_t offset, size_t *room)
{
	*room = offset < segment->header.strings_size ? segment->header.strings_size - offset : 0;
	return *room ? segment->map + segment->header.strings_offset + offset : "";
}

static int compare_metric(const struct segment *segment, const struct shm_entry *entry,
			  const char *metric)
{
	size_t room;
	const char *name = string_at(segment, entry->metric, &room);

	return strncmp(name, metric, room);
}

static int compare_scope(const struct segment *segment, const struct shm_entry *entry,
			 const char *scope)
{
	size_t room = sizeof(entry->scope);
	const char *own =
		entry->long_scope ? string_at(segment, entry->long_scope, &room) : entry->scope;

	return strncmp(own, scope, room);
}

/* Gives the first entry that is not before this one, if that is of the same metric. */
static bool search(const struct segment *segment, const char *metric, const char *scope,
		   struct shm_entry *entry)
{
	size_t low = 0, high = segment->header.n_entries;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		*entry = entry_at(segment, middle);
		int order = compare_metric(segment, entry, metric);

		if ((order ? order : compare_scope(segment, entry, scope)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == segment->header.n_entries)
		return false;
	*entry = entry_at(segment, low);
	return compare_metric(segment, entry, metric) == 0;
}

enum hwtally_status segment_find(const struct segment *segment, const char *metric,
				 const char *scope, uint32_t *value, char *unit, size_t unit_size)
{
	enum hwtally_status status = HWTALLY_OK;
	struct shm_entry entry = { 0 };
	size_t room;

	if (!search(segment, metric, "", &entry))
		status = HWTALLY_UNKNOWN_METRIC;
	else if (*entry.scope && (!search(segment, metric, scope, &entry) ||
				  compare_scope(segment, &entry, scope) != 0))
		status = HWTALLY_UNKNOWN_SCOPE;
	else if (entry.value >= segment->header.n_values)
		status = HWTALLY_BAD_FILE;
	*value = status == HWTALLY_OK ? entry.value : SEGMENT_NO_VALUE;
	if (status == HWTALLY_OK) {
		const char *text = string_at(segment, entry.unit, &room);
		size_t length = strnlen(text, room < unit_size ? room : unit_size - 1);

		memcpy(unit, text, length);
		unit[length] = '\0';
	}
	return is_whole(segment) ? status : HWTALLY_BAD_FILE;
}

/* Returns the sample's end. */
static int64_t copy_sample(const struct segment *segment, uint32_t turn, uint32_t index,
			   struct hwtally_reading *reading)
{
	const struct shm_header *header = &segment->header;
	const char *start = segment->map + header->sample_offsets[turn % 2];
	const struct shm_sample *sample = (const struct shm_sample *)start;

	reading->seq = SHM_LOAD(sample->seq);
	reading->time_ns = SHM_LOAD(sample->wall_ns);
	if (index != SEGMENT_NO_VALUE) {
		const struct shm_value *value =
			(const struct shm_value *)(start + header->sample_size +
						   (size_t)index * header->value_size);

		reading->value = SHM_LOAD(value->value);
		reading->seconds = SHM_LOAD(value->seconds);
		reading->coverage = SHM_LOAD(value->coverage);
		reading->reason = SHM_LOAD(value->reason);
		reading->flags = SHM_LOAD(value->flags);
	}
	return SHM_LOAD(sample->mono_ns);
}

enum hwtally_status segment_read(const struct segment *segment, uint32_t value,
				 struct hwtally_reading *reading, uint32_t *turn)
{
	const struct shm_header *header = &segment->header;
	int64_t end_ns, now_ns;
	int tries = 0;

	*reading = (struct hwtally_reading){ .value = NAN, .interval_ns = header->interval_ns };
	memcpy(reading->instance, header->instance, sizeof(reading->instance));
	do {
		if (tries++ == MAX_TRIES)
			return HWTALLY_BAD_FILE;
		*turn = atomic_load_explicit(&shared(segment)->turn, memory_order_acquire);
		end_ns = copy_sample(segment, *turn, value, reading);
		/* Inside the loop, or a preempted reader would take the sample for stale. */
		now_ns = segment_now();
		atomic_thread_fence(memory_order_acquire);
	} while (*turn != SHM_LOAD(shared(segment)->turn));

	enum hwtally_status status = check_state(segment);

	if (status == HWTALLY_BAD_FILE || end_ns < 0 ||
	    (value != SEGMENT_NO_VALUE && !reading->reason && !isfinite(reading->value)))
		return HWTALLY_BAD_FILE;
	reading->age_ns = now_ns - end_ns;
	/* One from the future is by another clock, as in a time namespace: its age is unknown. */
	if (status == HWTALLY_OK && (reading->age_ns > header->interval_ns * 3 / 2 + GRACE_NS ||
				     reading->age_ns < -GRACE_NS))
		return HWTALLY_STALE;
	return status;
}

enum hwtally_status segment_wait(const struct segment *segment, uint32_t turn, int64_t ns)
{
	const struct timespec timeout = { (time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS) };

	/* EFAULT means that the file was truncated, which the next read reports. */
	if (syscall(SYS_futex, &shared(segment)->turn, FUTEX_WAIT, turn, &timeout) == 0 ||
	    errno == EAGAIN || errno == EFAULT)
		return HWTALLY_OK;
	if (errno == ETIMEDOUT)
		return HWTALLY_TIMEOUT;
	return errno == EINTR ? HWTALLY_INTERRUPTED : HWTALLY_SYSTEM;
}
