// SPDX-License-Identifier: GPL-2.0
/* A stream's descriptor: read, poll, ioctl and close. Reports show only once its timer has looked.
 */
#include <drm/drm_drv.h>
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "simi915.h"

struct stream {
	struct card *card;
	struct gpu *gpu;
	struct unit unit;
	struct hrtimer timer;
	u64 poll_ns;
	wait_queue_head_t waiting;
	bool readable;
};

struct record {
	struct drm_i915_perf_record_header header;
	u8 report[REPORT_BYTES];
};

/* Returns whether there are reports to read. */
static bool look_for_reports(struct stream *stream)
{
	struct unit *unit = &stream->unit;
	unsigned long flags;
	bool found;

	spin_lock_irqsave(&stream->gpu->lock, flags);
	gpu_advance(stream->gpu);
	unit->visible = unit->written;
	found = unit->enabled && unit->visible != unit->taken;
	spin_unlock_irqrestore(&stream->gpu->lock, flags);
	return found;
}

static enum hrtimer_restart timer_fired(struct hrtimer *timer)
{
	struct stream *stream = container_of(timer, struct stream, timer);

	if (look_for_reports(stream)) {
		WRITE_ONCE(stream->readable, true);
		wake_up(&stream->waiting);
	}
	hrtimer_forward_now(timer, stream->poll_ns);
	return HRTIMER_RESTART;
}

/*
 * Returns the record's size, -EAGAIN or -ENOSPC. Losses are status bits that a read looks at first,
 * so REPORT_LOST comes ahead of older reports that are still unread.
 */
static int take_record(struct unit *unit, struct record *record, size_t room, bool first)
{
	struct drm_i915_perf_record_header *header = &record->header;

	*header = (struct drm_i915_perf_record_header){ .size = sizeof(*header) };
	if (first && (unit->buffer_lost || unit->report_lost)) {
		if (room < header->size)
			return -ENOSPC;
		header->type = DRM_I915_PERF_RECORD_OA_REPORT_LOST;
		if (unit->buffer_lost) {
			header->type = DRM_I915_PERF_RECORD_OA_BUFFER_LOST;
			unit->taken = unit->visible = unit->written;
		}
		unit->buffer_lost = unit->report_lost = false;
		return header->size;
	}
	if (unit->taken == unit->visible)
		return -EAGAIN;
	if (room < sizeof(*record))
		return -ENOSPC;
	header->type = DRM_I915_PERF_RECORD_SAMPLE;
	header->size = sizeof(*record);
	memcpy(record->report, unit_oldest_report(unit), REPORT_BYTES);
	unit->taken++;
	return header->size;
}

static ssize_t stream_read(struct file *file, char __user *buffer, size_t room, loff_t *position)
{
	struct stream *stream = file->private_data;
	struct record record;
	ssize_t done = 0;
	int size;

	if (!READ_ONCE(stream->unit.enabled))
		return -EIO;
	if (!(file->f_flags & O_NONBLOCK)) {
		if (!stream->unit.period)
			return -EIO;
		if (wait_event_interruptible(stream->waiting, look_for_reports(stream)))
			return -ERESTARTSYS;
	}
	for (;; done += size) {
		spin_lock_irq(&stream->gpu->lock);
		size = take_record(&stream->unit, &record, room - done, !done);
		if (size == -EAGAIN)
			stream->readable = false;
		spin_unlock_irq(&stream->gpu->lock);
		if (size < 0)
			return done ?: size;
		if (copy_to_user(buffer + done, &record, size))
			return done ?: -EFAULT;
	}
}

static __poll_t stream_poll(struct file *file, poll_table *table)
{
	struct stream *stream = file->private_data;

	poll_wait(file, &stream->waiting, table);
	return READ_ONCE(stream->readable) ? EPOLLIN : 0;
}

static long stream_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct stream *stream = file->private_data;
	struct unit *unit = &stream->unit;
	struct config config;
	long status = 0;

	if (command == I915_PERF_IOCTL_CONFIG && config_find(stream->card, argument, &config))
		return -EINVAL;
	spin_lock_irq(&stream->gpu->lock);
	gpu_advance(stream->gpu);
	if (command == I915_PERF_IOCTL_ENABLE) {
		if (!unit->enabled)
			unit_enable(stream->gpu, unit);
	} else if (command == I915_PERF_IOCTL_DISABLE) {
		unit->enabled = false;
	} else if (command == I915_PERF_IOCTL_CONFIG) {
		status = unit->config.id;
		unit->config = config;
	} else {
		status = -EINVAL;
	}
	spin_unlock_irq(&stream->gpu->lock);
	return status;
}

static void stream_free(struct stream *stream)
{
	struct gpu *gpu = stream->gpu;

	hrtimer_cancel(&stream->timer);
	spin_lock_irq(&gpu->lock);
	gpu_advance(gpu);
	if (gpu->unit == &stream->unit)
		gpu->unit = NULL;
	spin_unlock_irq(&gpu->lock);
	unit_free(&stream->unit);
	kfree(stream);
}

static int stream_release(struct inode *inode, struct file *file)
{
	struct stream *stream = file->private_data;
	struct card *card = stream->card;

	mutex_lock(&card->stream_lock);
	stream_free(stream);
	mutex_unlock(&card->stream_lock);
	drm_dev_put(&card->drm);
	return 0;
}

static const struct file_operations stream_operations = {
	.owner = THIS_MODULE,
	.read = stream_read,
	.poll = stream_poll,
	.unlocked_ioctl = stream_ioctl,
	.release = stream_release,
};

/* Fails if the GPU was unbound while the open waited. */
static int take_unit(struct stream *stream, bool enable)
{
	struct gpu *gpu = stream->gpu;
	int status = -ENODEV;

	spin_lock_irq(&gpu->lock);
	gpu_advance(gpu);
	if (gpu->card == stream->card) {
		gpu->unit = &stream->unit;
		if (enable)
			unit_enable(gpu, gpu->unit);
		status = 0;
	}
	spin_unlock_irq(&gpu->lock);
	return status;
}

int stream_create(struct card *card, const struct stream_request *request)
{
	struct stream *stream = kzalloc(sizeof(*stream), GFP_KERNEL | __GFP_NOFAIL);
	int flags = (request->flags & I915_PERF_FLAG_FD_CLOEXEC ? O_CLOEXEC : 0) |
		    (request->flags & I915_PERF_FLAG_FD_NONBLOCK ? O_NONBLOCK : 0);
	int status;

	stream->card = card;
	stream->gpu = card->gpu;
	stream->poll_ns = request->poll_ns;
	init_waitqueue_head(&stream->waiting);
	hrtimer_init(&stream->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	stream->timer.function = timer_fired;

	status = unit_init(&stream->unit, request);
	if (!status)
		status = take_unit(stream, !(request->flags & I915_PERF_FLAG_DISABLED));
	if (!status) {
		hrtimer_start(&stream->timer, stream->poll_ns, HRTIMER_MODE_REL);
		status = anon_inode_getfd("[i915_perf]", &stream_operations, stream, flags);
	}
	if (status < 0)
		stream_free(stream);
	else
		drm_dev_get(&card->drm);
	return status;
}
