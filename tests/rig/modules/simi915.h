/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated i915 for tests: the driver's perf PMU and OA interface, over GPUs whose load a script
 * sets (simi915_control.c). It binds to QEMU's pci-testdev. Load it in a throw-away guest only.
 */
#pragma once

#include <drm/drm_device.h>
#include <drm/drm_ioctl.h>
#include <linux/hrtimer.h>
#include <linux/idr.h>
#include <linux/perf_event.h>
#include <uapi/drm/i915_drm.h>

/* Newer than Linux 6.1's header. */
#define PARAM_OA_TIMESTAMP_FREQUENCY 57
#define FORMAT_A24U40 12

#define FLEX_REGISTERS 7
#define A_COUNTERS 38
#define BC_COUNTERS 16
#define REPORT_BYTES 256

enum engine {
	RCS0,
	BCS0,
	VCS0,
	VCS1,
	VECS0,
	VECS1,
	CCS0,
	ENGINES
};
enum {
	SKL,
	TGL,
	DG2,
	PLATFORMS
};

struct addresses {
	u32 first, last; /* a list ends with zeros */
};

struct platform {
	const char *name;
	u16 pci_id;
	u8 revision, perf_revision;
	u32 cs_hz, oa_hz; /* the command streamer's timestamp, and that of the reports */
	u32 max_mhz;
	u16 max_slices, max_subslices, eus_per_subslice, threads_per_eu;
	u32 subslice_mask; /* of slice 0, the only one present */
	u32 engines;	   /* bits of enum engine */
	enum engine compute_engine;
	u32 format;
	bool counts_by_quarter; /* a flexible counter sees one EU in four */
	bool has_global_sseu;
	const struct addresses *mux, *boolean;
};

/* Percentages but for mhz: busy, copy and video of the time, the rest of the GPU's clocks. */
struct load {
	u32 busy, active, stall, occupancy, mhz, copy, video;
};

/* What the PMU counts. */
struct totals {
	u64 until_ns; /* by perf's clock */
	s64 busy_ns[ENGINES], awake_ns, asleep_ns, mhz_us;
};

struct config {
	int id;
	char uuid[37];
	u32 flex[FLEX_REGISTERS];
};

enum loss {
	LOSE_REPORTS,
	LOSE_BUFFER
};

/* The OA unit, as one stream has programmed it. Times are ticks of oa_hz. */
struct unit {
	struct config config;
	bool enabled;
	u64 period; /* 0 without timer reports */
	u64 now, next_timer, next_switch;
	u64 clock, a[A_COUNTERS], bc[BC_COUNTERS];
	u32 context;

	u8 (*ring)[REPORT_BYTES];
	u64 written, visible, taken; /* visible: what the driver has noticed */
	enum loss loss;
	u64 loss_ends;
	bool report_lost, buffer_lost;
};

/* One GPU, bound or not; never freed. The lock guards all that changes, its unit included. */
struct gpu {
	const struct platform *platform;
	struct kobject controls;
	struct pmu pmu;
	char pmu_name[32];

	spinlock_t lock;
	struct card *card; /* NULL while unbound */
	u64 unbinds;
	struct unit *unit; /* NULL without a stream */
	struct load load;
	u32 open_seconds;
	bool opening, wrap_timestamp;
	u64 timestamp_offset;
	u64 now_ns;
	struct totals totals;
};

/* One binding of the driver to a GPU. It lives until its last descriptor is closed. */
struct card {
	struct drm_device drm;
	struct gpu *gpu;
	struct mutex stream_lock; /* held while a stream opens or closes */
	struct mutex config_lock;
	struct kobject *metrics;
	struct idr configs;
};

#define to_card(device) container_of(device, struct card, drm)

/* simi915_platforms.c */
extern const struct platform platforms[PLATFORMS];
u32 platform_eus(const struct platform *platform);

/* simi915_control.c. The caller of gpu_advance holds the lock, and calls it before any change. */
int control_add(struct gpu *gpu, struct kobject *folder);
void gpu_advance(struct gpu *gpu);
void gpu_count_until(const struct gpu *gpu, struct totals *totals, u64 until_ns);
u64 gpu_ticks(const struct gpu *gpu);

/* simi915_query.c */
drm_ioctl_t query_param_ioctl, query_items_ioctl, query_register_ioctl;

/* simi915_config.c */
drm_ioctl_t config_add_ioctl, config_remove_ioctl;
int config_register(struct card *card);
void config_unregister(struct card *card);
int config_find(struct card *card, u64 id, struct config *copy);

/* simi915_open.c */
struct stream_request {
	u32 flags;
	struct config config;
	u64 period, poll_ns;
};

drm_ioctl_t open_ioctl;
int open_register_sysctls(void);
bool open_is_allowed(void);

/* simi915_stream.c: returns the descriptor. The caller holds stream_lock. */
int stream_create(struct card *card, const struct stream_request *request);

/* simi915_unit.c. But for unit_init and unit_free, the caller holds the GPU's lock. */
int unit_init(struct unit *unit, const struct stream_request *request);
void unit_free(struct unit *unit);
void unit_enable(struct gpu *gpu, struct unit *unit);
void unit_advance(struct gpu *gpu, struct unit *unit);
const u8 *unit_oldest_report(const struct unit *unit);

/* simi915_pmu.c */
int pmu_show(struct gpu *gpu, const char *address);
void pmu_hide(struct gpu *gpu);
