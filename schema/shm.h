/*
 * The file in which hwtallyd publishes each interval's values: RUN_DIR/values.shm, mode 0640.
 * Programs read it through libhwtally. All numbers are in the machine's own byte order.
 *
 *   header    offsets and sizes of the rest
 *   samples   two of them, each a struct shm_sample followed by n_values of struct shm_value
 *   entries   n_entries of struct shm_entry, sorted by metric and then by scope, as strcmp() does
 *   strings   each ends with a NUL
 *   stamp     the file's last 8 bytes repeat the header's stamp, so truncation shows
 *
 * Only the turn, the state and the samples ever change. For another layout or interval the daemon
 * renames a new file over this one, and then sets this one's state to SHM_REPLACED.
 *
 * The samples are under a seqlock with two copies. Number turn % 2 is complete; the daemon fills
 * the other one, adds 1 to the turn, and wakes the futex there. A reader loads the turn, copies
 * what it needs, and starts again if the turn has changed. So it never waits for the daemon, and a
 * daemon that dies in mid-update leaves its last sample whole. A change of state adds 2.
 *
 * The daemon holds a write lock (F_OFD_SETLK) on the file. Without one, the daemon is dead.
 *
 * Each structure may grow at its end without a new version, so step by the sizes in the header.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define SHM_FILE_NAME "values.shm"
#define SHM_MAGIC "hwtally" /* with its NUL */
#define SHM_VERSION 1

enum shm_state {
	SHM_LIVE = 1,
	SHM_REPLACED,
	SHM_STOPPED,
};

struct shm_header {
	char magic[8];
	uint32_t version;
	_Atomic uint32_t turn;
	_Atomic uint32_t state;
	uint32_t header_size;
	uint64_t stamp; /* differs from file to file; none of its bytes is 0 */
	uint64_t file_size;
	int64_t interval_ns;
	char instance[16]; /* as in the HTTP API, with a NUL */

	uint64_t sample_offsets[2], entries_offset, strings_offset; /* multiples of 8 */
	uint32_t sample_size, value_size, entry_size;		    /* likewise */
	uint32_t n_values, n_entries, strings_size;
	uint64_t reserved[17]; /* 0 */
};

struct shm_sample {
	_Atomic uint64_t seq; /* as in the HTTP API; 0 until the first interval has ended */
	_Atomic int64_t mono_ns, wall_ns; /* its end, by CLOCK_MONOTONIC and CLOCK_REALTIME */
	_Atomic int64_t length_ns;
};

struct shm_value {
	_Atomic double value;	 /* NaN if there is a reason */
	_Atomic double seconds;	 /* in which it was measured */
	_Atomic double coverage; /* from 0 to 1 */
	_Atomic uint32_t reason; /* enum hwtally_reason */
	_Atomic uint32_t flags;	 /* enum hwtally_flag */
};

/* Scopes that hold the same CPUs share a value. */
struct shm_entry {
	uint32_t metric, unit; /* offsets into the strings */
	uint32_t value;	       /* an index */

	/*
	 * "node" or "cpu3", cut to 19 bytes. A metric that the node cannot measure has one entry,
	 * with "".
	 */
	char scope[20];

	/* The first release's entries end here. */
	uint32_t long_scope; /* the offset of the whole scope if that was cut, or else 0 */
	uint32_t reserved;   /* 0 */
};

_Static_assert(sizeof(struct shm_header) == 256 && sizeof(struct shm_sample) == 32 &&
		       sizeof(struct shm_value) == 32 && sizeof(struct shm_entry) == 40,
	       "the layout is the same on every ABI");

/* For the fields of samples and values. The turn orders them. */
#define SHM_LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SHM_STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
