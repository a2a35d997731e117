/* Keeps a table's files open, and reads them into cells. */
#include "source/node/files.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_CAPACITY 256
#define PAGE_BYTES 4096 /* at least */
#define LINE_BYTES 1024 /* at most, of a short line */
#define GROWTH_BYTES 32
#define LONGEST_PAUSE 600 /* in passes */

struct file {
	bool used;
	int fd;	       /* or a negative errno; a mount point has neither, and has 0 */
	size_t needed; /* bytes that are likely to hold the last key; 0 if unknown */
	bool worked;
	atomic_bool stale; /* it worked, and then its device went away */

	/* A failing sensor may fill the kernel's log, so it is asked ever more rarely. */
	int error;
	unsigned int pause, passes_to_skip;
};

struct files {
	struct host *host;
	struct reading reading;
	struct file *files; /* for each input */
	char *text;
	size_t capacity;

	/* Only for a table that may wait. */
	const struct input *_Atomic busy;
	_Atomic int64_t busy_since_ns;
};

struct files *files_open(struct host *host, const struct node_table *table, unsigned int columns)
{
	struct files *files = xzalloc(sizeof(*files));

	files->host = host;
	files->reading = (struct reading){
		.table = table,
		.cells = xcalloc(table->names.n * table->spec->n_columns, sizeof(struct node_cell)),
		.met = xcalloc(table->names.n, sizeof(bool)),
	};
	files->files = xcalloc(table->n_inputs, sizeof(*files->files));
	files->text = xzalloc(FIRST_CAPACITY);
	files->capacity = FIRST_CAPACITY;
	for (size_t i = 0; table->keys.n && i < table->n_inputs; i++) {
		const struct input *input = &table->inputs[i];

		files->files[i].used = input->columns & columns;
		if (files->files[i].used && input->parse && !input->hung)
			files->files[i].fd = host_open(host, input->path, O_RDONLY);
	}
	return files;
}

void files_close(struct files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < files->reading.table->n_inputs; i++) {
		const struct input *input = &files->reading.table->inputs[i];

		if (files->files[i].used && input->parse && !input->hung && files->files[i].fd >= 0)
			host_close(files->host, files->files[i].fd);
	}
	free(files->reading.cells);
	free(files->reading.met);
	free(files->files);
	free(files->text);
	free(files);
}

/* The end of the line with the input's last key, or NULL. */
static const char *end_of_last_key(const char *text, const struct input *input)
{
	const char *key = input->last_key ? strstr(text, input->last_key) : NULL;

	return key ? strchr(key + 1, '\n') : NULL;
}

/* The kernel stops short of the end only where the next record does not fit into its page. */
static bool is_last_read(const struct input *input, size_t got)
{
	return !got || !input->in_pages || (input->short_lines && got < PAGE_BYTES - LINE_BYTES);
}

/* Returns the length of the text, or a negative errno. */
static ssize_t load(struct files *files, const struct input *input, struct file *file)
{
	for (size_t length = 0;;) {
		size_t room = files->capacity - length - 1;
		/* The kernel writes out only as much as it is asked for. */
		size_t size = !length && file->needed ? MIN(file->needed, room) : room;
		ssize_t got = host_pread(files->host, file->fd, files->text + length, size,
					 (off_t)length);

		if (got < 0)
			return got;
		length += (size_t)got;
		files->text[length] = '\0';

		const char *end = end_of_last_key(files->text, input);

		if (end)
			file->needed = (size_t)(end - files->text) + GROWTH_BYTES;
		if (end || ((size_t)got < size && is_last_read(input, (size_t)got)))
			return (ssize_t)length;
		if (length + 1 < files->capacity)
			continue;
		if (files->capacity >= HOST_MAX_FILE_SIZE)
			return -EFBIG;
		files->text = xreallocarray(files->text, files->capacity *= 2, 1);
	}
}

static int read_space(struct files *files, const struct input *input)
{
	struct node_cell *cells = reading_cells(&files->reading);
	struct host_space space;
	int status = files->host->ops->space
			     ? files->host->ops->space(files->host, input->path, &space)
			     : -EOPNOTSUPP;

	/* Once it is unmounted, the path is a folder of another file system. */
	if (status == -ENOENT || (status == 0 && input->device && space.device != input->device))
		return -ENODEV;
	/* A mount in a user's or a container's closed folder is not the admin's to open up. */
	if (status < 0)
		return status == -EACCES ? -EOPNOTSUPP : status;
	cell_add(&cells[SPACE_SIZE_KIB], space.bytes / 1024);
	cell_add(&cells[SPACE_USED_KIB], (space.bytes - MIN(space.free_bytes, space.bytes)) / 1024);
	cell_add(&cells[SPACE_INODES], space.inodes);
	cell_add(&cells[SPACE_INODES_USED], space.inodes - MIN(space.free_inodes, space.inodes));
	return 0;
}

static enum reason reason_for(const struct reading *reading, int error)
{
	switch (-error) {
	case EACCES:
	case EPERM:
		return REASON_DENIED;
	case ENOENT:
	case EINVAL:
	case ENODATA:
	case EOPNOTSUPP:
		return REASON_UNSUPPORTED;
	case ENODEV:
		return reading->input->shared || reading->table->spec->level == LEVEL_NODE
			       ? REASON_LOST
			       : REASON_OFFLINE;
	default:
		return REASON_LOST;
	}
}

/*
 * Gives a reason to the input's cells: failure to all of them, or else to those that its parser
 * left alone. A member that a whole shared file has no line for is offline.
 */
static void explain_cells(struct reading *reading, enum reason failure, bool whole)
{
	const struct input *input = reading->input;
	size_t n_columns = reading->table->spec->n_columns;
	size_t first = input->shared ? 0 : input->member;
	size_t end = input->shared ? reading->table->names.n : first + 1;

	for (size_t member = first; member < end; member++) {
		bool absent = input->shared && whole && !reading->met[member];

		for (unsigned int rest = input->columns; rest; rest &= rest - 1) {
			struct node_cell *cell =
				&reading->cells[member * n_columns + (size_t)__builtin_ctz(rest)];

			if (failure || !cell->filled)
				cell_fail(cell, failure ?: absent ? REASON_OFFLINE : REASON_LOST);
		}
		reading->met[member] = false;
	}
}

static void note_outcome(struct file *file, int error, bool may_wait)
{
	file->worked |= !error;
	atomic_store_explicit(&file->stale, file->worked && (error == -ENODEV || error == -EIO),
			      memory_order_relaxed);
	file->error = error;
	file->passes_to_skip = error && may_wait ? file->pause : 0;
	file->pause = error ? MIN(2 * file->pause + 1, LONGEST_PAUSE) : 0;
}

static void read_input(struct files *files, const struct input *input, struct file *file)
{
	struct reading *reading = &files->reading;
	bool may_wait = reading->table->spec->may_wait;

	if (input->hung || file->fd < 0 || file->passes_to_skip) {
		file->passes_to_skip -= file->passes_to_skip > 0;
		explain_cells(reading,
			      input->hung ? REASON_WAITING
					  : reason_for(reading, file->error ?: file->fd),
			      false);
		return;
	}
	if (may_wait) {
		files->busy_since_ns = host_now(files->host, CLOCK_MONOTONIC);
		files->busy = input;
	}
	ssize_t length = input->parse ? load(files, input, file) : read_space(files, input);
	bool whole = length > 0 && files->text[length - 1] == '\n';

	if (may_wait)
		files->busy = NULL;
	note_outcome(file, (int)MIN(length, 0), may_wait);
	if (length >= 0 && input->parse)
		input->parse(reading, files->text);
	explain_cells(reading, length < 0 ? reason_for(reading, (int)length) : REASON_NONE, whole);
}

const struct node_cell *files_read(struct files *files)
{
	struct reading *reading = &files->reading;
	const struct node_table *table = reading->table;
	size_t n_cells = table->names.n * table->spec->n_columns;

	ARRAY_FOR_EACH(cell, reading->cells, n_cells)
		*cell = (struct node_cell){ 0 };
	for (size_t i = 0; i < table->n_inputs; i++) {
		reading->input = &table->inputs[i];
		if (files->files[i].used)
			read_input(files, reading->input, &files->files[i]);
	}
	ARRAY_FOR_EACH(cell, reading->cells, n_cells)
		if (!cell->filled)
			cell_fail(cell, REASON_UNSUPPORTED);
	return reading->cells;
}

int files_error(const struct files *files, size_t input)
{
	return MIN(files->files[input].fd, 0);
}

bool files_any(const struct files *files)
{
	for (size_t i = 0; i < files->reading.table->n_inputs; i++)
		if (files->files[i].used && files->files[i].fd >= 0)
			return true;
	return false;
}

bool files_can_reopen(struct files *files)
{
	const struct node_table *table = files->reading.table;

	for (size_t i = 0; i < table->n_inputs; i++) {
		if (!table->inputs[i].parse || (files->files[i].fd >= 0 && !files->files[i].stale))
			continue;
		int fd = host_open(files->host, table->inputs[i].path, O_RDONLY);

		if (fd >= 0) {
			host_close(files->host, fd);
			return true;
		}
	}
	return false;
}

const struct input *files_busy_since(struct files *files, int64_t before_ns)
{
	const struct input *input = files->busy;

	return input && files->busy_since_ns < before_ns ? input : NULL;
}
