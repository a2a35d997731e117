/* The file in which push keeps its checkpoint. */
#include "client/push/state.h"

#include "base/host.h"
#include "base/paths.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct state {
	char *path, *draft;
	int lock;
};

/* The file itself is replaced at each save, so the lock is on another. */
static int take_lock(struct state *state, struct error *err)
{
	char *path = xasprintf("%s.lock", state->path);
	int status = 0;

	state->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (state->lock < 0)
		status = error_set(err, -errno, "cannot create %s", path);
	else if (flock(state->lock, LOCK_EX | LOCK_NB) < 0)
		status =
			errno == EWOULDBLOCK
				? error_say(err, -EBUSY,
					    "another push is using %s; each engine needs a --state "
					    "of its own",
					    state->path)
				: error_set(err, -errno, "cannot lock %s", path);
	free(path);
	return status;
}

/* An empty file, such as mktemp makes, is a new one. */
static int load(const struct state *state, struct checkpoint **checkpoint, struct error *err)
{
	struct text text = { 0 };
	int status = host_read_file(host_linux(), state->path, &text, err);

	if (status == -ENOENT || (status == 0 && !text.length)) {
		*checkpoint = checkpoint_new();
		status = 0;
	} else if (status == 0 && (status = checkpoint_from_json(text.data, checkpoint, err)) < 0) {
		error_prefix(err, "cannot use %s, which must be removed to start anew",
			     state->path);
	}
	text_free(&text);
	return status;
}

int state_open(const char *path, struct state **out, struct checkpoint **checkpoint,
	       struct error *err)
{
	struct state *state = xzalloc(sizeof(*state));
	char *folder = paths_state_dir();
	struct stat info;

	state->path = path ? xstrdup(path) : xasprintf("%s/push.json", folder);
	state->draft = xasprintf("%s.new", state->path);
	state->lock = -1;
	free(folder);
	*checkpoint = NULL;
	/* Saving renames another file into its place, which must not befall /dev/null. */
	int status = stat(state->path, &info) == 0 && !S_ISREG(info.st_mode)
			     ? error_mistake(err, "usage", "--state: %s is not a file", state->path)
			     : paths_make_parent(state->path, 0750, err);

	if (status == 0)
		status = take_lock(state, err);
	if (status == 0)
		status = load(state, checkpoint, err);
	if (status == 0)
		status = state_save(state, *checkpoint, err);
	if (status == 0) {
		*out = state;
		return 0;
	}
	checkpoint_free(*checkpoint);
	*checkpoint = NULL;
	state_close(state);
	return status;
}

void state_close(struct state *state)
{
	if (!state)
		return;
	if (state->lock >= 0)
		close(state->lock);
	free(state->path);
	free(state->draft);
	free(state);
}

/* The folder is not synced: if the rename is lost, the older checkpoint just sends a page again. */
int state_save(struct state *state, const struct checkpoint *checkpoint, struct error *err)
{
	char *text = checkpoint_to_json(checkpoint);
	int fd = open(state->draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	int status = 0;

	if (fd < 0 || dprintf(fd, "%s\n", text) < 0 || fdatasync(fd) < 0 ||
	    rename(state->draft, state->path) < 0)
		status = error_set(err, -errno, "cannot write %s", state->path);
	if (fd >= 0)
		close(fd);
	free(text);
	return status;
}
