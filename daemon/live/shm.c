/* Publishes each main interval in shared memory. */
#include "daemon/live/shm.h"

#include "daemon/live/shm_plan.h"
#include "daemon/thread.h"
#include "model/fold.h"
#include "schema/shm_map.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREFETCHED_OUTPUTS 64

struct shm_file {
	int fd;
	char *map;
	struct shm_header header; /* as it was written; nothing is read back from the file */
	uint32_t turn;
	struct shm_plan plan;
	struct delta delta;
	struct result *results; /* the last of each value */
};

struct shm {
	struct shm_file *file; /* or NULL */
	uint64_t seq;	       /* these four are the last sample's */
	int64_t mono_ns, wall_ns, length_ns;
	char *path, *draft_path, *instance;
};

struct shm *shm_new(const char *run_dir, const char *instance)
{
	struct shm *shm = xzalloc(sizeof(*shm));

	shm->path = xasprintf("%s/" SHM_FILE_NAME, run_dir);
	shm->draft_path = xasprintf("%s.new", shm->path);
	shm->instance = xstrdup(instance);
	return shm;
}

static void advance(struct shm_file *file, uint32_t turns)
{
	struct shm_header *header = (struct shm_header *)file->map;

	file->turn += turns;
	atomic_store_explicit(&header->turn, file->turn, memory_order_release);
	syscall(SYS_futex, &header->turn, FUTEX_WAKE, INT_MAX);
}

static void retire(struct shm_file *file, enum shm_state state)
{
	if (!file)
		return;
	if (file->map) {
		((struct shm_header *)file->map)->state = state;
		advance(file, 2);
	}
	shm_unmap(file->map);
	if (file->fd >= 0)
		close(file->fd);
	shm_plan_free(&file->plan);
	delta_free(&file->delta);
	free(file->results);
	free(file);
}

void shm_free(struct shm *shm)
{
	if (!shm)
		return;
	if (shm->file)
		unlink(shm->path);
	retire(shm->file, SHM_STOPPED);
	free(shm->path);
	free(shm->draft_path);
	free(shm->instance);
	free(shm);
}

static void store_sample(const struct shm *shm, struct shm_file *file, uint32_t turn, size_t n)
{
	struct shm_sample *sample =
		(struct shm_sample *)(file->map + file->header.sample_offsets[turn % 2]);
	struct shm_value *values = (struct shm_value *)(sample + 1);

	/* A reader that sees any of this must also see that the turn it started on is over. */
	atomic_thread_fence(memory_order_release);
	SHM_STORE(sample->seq, shm->seq);
	SHM_STORE(sample->mono_ns, shm->mono_ns);
	SHM_STORE(sample->wall_ns, shm->wall_ns);
	SHM_STORE(sample->length_ns, shm->length_ns);
	for (size_t i = 0; i < n; i++) {
		SHM_STORE(values[i].value, file->results[i].value);
		SHM_STORE(values[i].seconds, file->results[i].seconds);
		SHM_STORE(values[i].coverage, file->results[i].coverage);
		SHM_STORE(values[i].reason, file->results[i].reason);
		SHM_STORE(values[i].flags, file->results[i].flags);
	}
}

/*
 * After the sampler's sleep, most of a small node's fold is cache misses, which this overlaps.
 * Inlined, since GCC may drop a call that only prefetches.
 */
static inline __attribute__((always_inline)) void prefetch(const struct shm_file *file)
{
	const struct plan *plan = file->plan.live;

	for (size_t i = 0; i < plan->n_outputs && i < PREFETCHED_OUTPUTS; i++) {
		const struct metric *metric = plan->outputs[i].metric;

		__builtin_prefetch(plan->outputs[i].value.terms);
		__builtin_prefetch(&plan->outputs[i].value.terms->entity);
		__builtin_prefetch(metric->compiled);
		__builtin_prefetch(metric->compiled->steps);
		__builtin_prefetch(&file->results[i], 1);
	}
}

void shm_publish(struct shm *shm, struct ring *ring)
{
	struct shm_file *file = shm->file;

	if (!file)
		return;
	prefetch(file);

	struct frame *to = ring_latest(ring, GRAIN_TICK, UINT64_MAX);
	struct frame *from = ring_nearest(ring, GRAIN_TICK, to->mono_ns, to);

	delta_between(&file->delta, from, to);
	ring_fill_slow_rows(ring, GRAIN_TICK, to, &file->delta);
	fold(file->plan.live, &file->delta, file->results);
	shm->seq = to->seq;
	shm->mono_ns = to->mono_ns;
	shm->wall_ns = to->wall_ns;
	shm->length_ns = to->mono_ns - from->mono_ns;
	store_sample(shm, file, file->turn + 1, file->plan.live->n_outputs);
	advance(file, 1);
	frame_unref(from);
	frame_unref(to);
}

/* What was measured before a reload stays readable until the next interval ends, as over HTTP. */
static void start_results(struct shm_file *file, const struct shm_file *old)
{
	file->results = xcalloc(file->plan.n_values, sizeof(*file->results));
	for (size_t i = 0; i < file->plan.n_keys; i++) {
		const struct shm_key *key = &file->plan.keys[i];
		const struct shm_key *before = old ? shm_plan_find(&old->plan, key) : NULL;
		struct result *result = &file->results[key->value];

		if (!key->metric->compiled)
			*result = result_missing(key->metric->reason, NULL, 0);
		else if (before && !old->results[before->value].reason)
			*result = old->results[before->value];
		else
			*result = result_missing(REASON_WARMING_UP, NULL, 0);
	}
}

static uint32_t add_string(struct text *strings, const char *string)
{
	size_t offset = strings->length;

	text_add_bytes(strings, string, strlen(string) + 1);
	return (uint32_t)offset;
}

static struct shm_entry *list_entries(const struct shm_plan *plan, struct text *strings)
{
	struct shm_entry *entries = xcalloc(plan->n_keys, sizeof(*entries));
	struct shm_entry entry = { 0 };

	add_string(strings, "");
	for (size_t i = 0; i < plan->n_keys; i++) {
		const struct shm_key *key = &plan->keys[i];

		if (i == 0 || key->metric != key[-1].metric) {
			entry.metric = add_string(strings, key->metric->name);
			entry.unit = add_string(strings, key->metric->unit);
		}
		entry.value = key->value;
		entries[i] = entry;
		memcpy(entries[i].scope, key->scope, strnlen(key->scope, sizeof(entry.scope) - 1));
		if (strlen(key->scope) >= sizeof(entry.scope))
			entries[i].long_scope = add_string(strings, key->scope);
	}
	return entries;
}

static void lay_out(struct shm_header *header, const struct shm_plan *plan, size_t strings_size)
{
	size_t sample_bytes = sizeof(struct shm_sample) + plan->n_values * sizeof(struct shm_value);

	*header = (struct shm_header){
		.magic = SHM_MAGIC,
		.version = SHM_VERSION,
		.state = SHM_LIVE,
		.header_size = sizeof(*header),
		.stamp = (uint64_t)thread_now() | UINT64_C(0x0101010101010101),
		.sample_offsets = { sizeof(*header), sizeof(*header) + sample_bytes },
		.entries_offset = sizeof(*header) + 2 * sample_bytes,
		.sample_size = sizeof(struct shm_sample),
		.value_size = sizeof(struct shm_value),
		.entry_size = sizeof(struct shm_entry),
		.n_values = (uint32_t)plan->n_values,
		.n_entries = (uint32_t)plan->n_keys,
		.strings_size = (uint32_t)strings_size,
	};
	header->strings_offset = header->entries_offset + plan->n_keys * sizeof(struct shm_entry);
	header->file_size = (header->strings_offset + strings_size + 7) / 8 * 8 + sizeof(uint64_t);
}

static uint64_t *last_word(const struct shm_file *file)
{
	return (uint64_t *)(file->map + file->header.file_size) - 1;
}

/* Private until it is locked, so that no reader can take a lock first. */
static int create_draft(struct shm_file *file, const char *path)
{
	const struct flock lock = { .l_type = F_WRLCK };

	unlink(path);
	file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd < 0 || fcntl(file->fd, F_OFD_SETLK, &lock) < 0 || fchmod(file->fd, 0640) < 0)
		return -errno;

	/* A full file system must show here, and not at a store into the mapping. */
	int status = -posix_fallocate(file->fd, 0, (off_t)file->header.file_size);

	if (status < 0)
		return status;
	file->map = shm_map(file->fd, file->header.file_size, PROT_READ | PROT_WRITE);
	return file->map ? 0 : -errno;
}

static int write_file(const struct shm *shm, struct shm_file *file, int64_t interval_ns)
{
	struct shm_header *header = &file->header;
	struct text strings = { 0 };
	struct shm_entry *entries = list_entries(&file->plan, &strings);

	lay_out(header, &file->plan, strings.length);
	header->interval_ns = interval_ns;
	snprintf(header->instance, sizeof(header->instance), "%s", shm->instance);
	int status = create_draft(file, shm->draft_path);

	if (status == 0 && file->map) {
		memcpy(file->map, header, sizeof(*header));
		memcpy(file->map + header->entries_offset, entries,
		       header->n_entries * sizeof(*entries));
		memcpy(file->map + header->strings_offset, strings.data, strings.length);
		*last_word(file) = header->stamp;
		store_sample(shm, file, 0, header->n_values);
		store_sample(shm, file, 1, header->n_values);
		status = rename(shm->draft_path, shm->path) < 0 ? -errno : 0;
	}
	text_free(&strings);
	free(entries);
	return status;
}

static bool is_whole(const struct shm_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) == 0 && status.st_nlink > 0 &&
	       *last_word(file) == file->header.stamp;
}

int shm_prepare(struct shm *shm, struct layout *layout, int64_t interval_ns, struct error *err)
{
	struct shm_file *old = shm->file;

	if (old && old->plan.live->layout->id == layout->id &&
	    old->header.interval_ns == interval_ns && is_whole(old))
		return 0;

	struct shm_file *file = xzalloc(sizeof(*file));

	shm_plan_init(&file->plan, layout);
	delta_init(&file->delta, layout);
	start_results(file, old);
	if (!old || !shm->seq) {
		shm->seq = 0;
		shm->mono_ns = thread_now();
		shm->wall_ns = shm->length_ns = 0;
	}
	int status = write_file(shm, file, interval_ns);

	shm->file = status == 0 ? file : NULL;
	if (status == 0) {
		retire(old, SHM_REPLACED);
		return 0;
	}
	unlink(shm->draft_path);
	unlink(shm->path);
	retire(old, SHM_STOPPED);
	retire(file, SHM_STOPPED);
	return error_set(err, status, "libhwtally will find no values: cannot create %s",
			 shm->path);
}
