/* Writes a run's report, timeline or profile, but never over an input or another kind of file. */
#include "client/report/output_file.h"

#include "base/host.h"
#include "base/log.h"
#include "client/report/banner.h"
#include "client/report/csv.h"
#include "client/report/replace.h"
#include "client/report/saved.h"
#include "format/csv.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin" /* execvp()'s */
#define SCRIPT_SEPARATORS " \t\n=,;|&<>()'\"`"

static const char *const kind_names[] = {
	[OUTPUT_REPORT] = "report", [OUTPUT_TIMELINE] = "timeline", [OUTPUT_PROFILE] = "profile"
};

static bool is_json_report(const char *path)
{
	struct summary *summary = NULL;
	struct error ignored;
	bool sound = saved_load(path, &summary, &ignored) == 0;

	summary_free(summary);
	return sound;
}

/* A line of folded stacks ends with its number of samples. */
static bool starts_with_stack(const char *start)
{
	size_t length = strcspn(start, "\n");
	const char *space = memrchr(start, ' ', length);

	return space && memchr(start, ';', length) && !space[1 + strspn(space + 1, "0123456789\n")];
}

static bool holds_kind(const char *path, enum output_kind kind)
{
	char buffer[8192] = "";

	host_read_start(host_linux(), path, buffer, sizeof(buffer) - 1);
	const char *start = string_skip_bom(buffer);

	*strchrnul(buffer, '\n') = '\0';
	if (kind == OUTPUT_TIMELINE)
		return string_after(start, CSV_WIDE_START);
	if (kind == OUTPUT_PROFILE)
		return string_after(start, "<?xml") || starts_with_stack(start);
	/* The third is how hwtally itself starts JSON, so that a damaged report counts too. */
	return string_after(start, BANNER_START) || string_after(start, REPORT_CSV_START) ||
	       string_after(start, "{\"job\":") || is_json_report(path);
}

/* The mode alone does not tell, since on some file systems every file is executable. */
static bool holds_program(const struct output_file *output)
{
	char start[SELFMAG + 1] = "";

	host_read_start(host_linux(), output->path, start, SELFMAG);
	return output->before.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) &&
	       (string_after(start, ELFMAG) || string_after(start, "#!"));
}

static bool leads_to(const char *path, const struct stat *file)
{
	struct stat other;

	return stat(path, &other) == 0 && files_are_one(&other, file);
}

static bool is_program(const struct stat *file, const char *name)
{
	if (strchr(name, '/'))
		return leads_to(name, file);
	char *folders = xstrdup(getenv("PATH") ?: DEFAULT_PATH), *rest = folders;
	bool found = false, same = false;

	for (char *folder; !found && (folder = strsep(&rest, ":"));) {
		char *path = xasprintf("%s/%s", *folder ? folder : ".", name);

		found = access(path, X_OK) == 0;
		same = found && leads_to(path, file);
		free(path);
	}
	free(folders);
	return same;
}

/* As FILE, --input=FILE or if=FILE. */
static bool is_argument(const struct stat *file, const char *word)
{
	const char *equals = strchr(word, '=');

	return leads_to(word, file) || (equals && leads_to(equals + 1, file));
}

/* As -fFILE or @FILE. */
static bool is_attached(const struct stat *file, const char *word)
{
	return (word[0] == '-' && isalpha((unsigned char)word[1]) && leads_to(word + 2, file)) ||
	       (word[0] == '@' && leads_to(word + 1, file));
}

/* As in sh -c 'sort <FILE'. */
static bool is_in_script(const struct stat *file, const char *script)
{
	char *words = xstrdup(script), *rest = words;
	bool named = false;

	for (char *word; !named && (word = strsep(&rest, SCRIPT_SEPARATORS));)
		named = leads_to(word, file) || is_attached(file, word);
	free(words);
	return named;
}

/* What the file is to the verb, or NULL. */
static const char *find_use(const struct output_file *output, const struct args *args)
{
	const struct stat *file = &output->before;
	bool runs = args->verb->runs_command;

	if (runs && is_program(file, args->operands[0]))
		return "the command's program";
	if (runs && file_is_open_as(file, STDIN_FILENO))
		return "the command's standard input";
	for (size_t i = runs; i < args->n_operands; i++) {
		if (is_argument(file, args->operands[i]))
			return runs ? "an argument of the command" : "an input";
		/* A word of a script need not mean a file, so it does not stop a rerun. */
		if (runs && is_in_script(file, args->operands[i]) &&
		    !holds_kind(output->path, output->kind))
			return "named in the command";
	}
	return NULL;
}

int output_file_check(const struct output_file *output, const struct args *args, struct error *err)
{
	if (output->stream || !output->before.st_size)
		return 0;
	const char *use = find_use(output, args);

	/* As in "run --flamegraph ./solver input", where the option's file was forgotten. */
	if (!use && holds_program(output))
		use = "a program";
	if (!use && output->kind != OUTPUT_REPORT && holds_kind(output->path, OUTPUT_REPORT))
		use = "a saved report";
	if (!use)
		return 0;
	return error_mistake(err, "usage",
			     "%s is %s, so it is not replaced; write the %s to another file",
			     output->path, use, kind_names[output->kind]);
}

/* Whether the file has changed since the opening, and now holds another kind of output. */
static bool was_written_by_other(const struct output_file *output)
{
	struct stat now;

	return stat(output->path, &now) == 0 && S_ISREG(now.st_mode) && now.st_size &&
	       file_has_changed(&output->before, &now) && !holds_kind(output->path, output->kind);
}

/* Standard output or error, if the file is one of those; otherwise -1. */
static int standard_fd_of(const struct stat *file)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (file_is_open_as(file, fd))
			return fd;
	return -1;
}

bool output_file_is_stream(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 &&
	       (!S_ISREG(file.st_mode) || standard_fd_of(&file) >= 0 || path_is_descriptor(path));
}

static int open_stream(const struct output_file *output)
{
	int standard = standard_fd_of(&output->before);
	sigset_t endings, blocked;

	/* A second opening of a file would have an offset of its own, and a socket has none. */
	if (standard >= 0 && (S_ISREG(output->before.st_mode) || S_ISSOCK(output->before.st_mode)))
		return fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	/* Opening a FIFO waits for a reader, and the user must be able to end that wait. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &endings, &blocked);
	int fd = open(output->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);

	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return fd;
}

static int open_in_place(struct output_file *output, struct error *err)
{
	output->fd = output->stream
			     ? open_stream(output)
			     : open(output->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	if (output->fd < 0)
		return error_set(err, -errno, "cannot write %s", output->path);
	output->in_place = true;
	/* Some network file systems have no locks, which is no reason to refuse. */
	if (!output->stream && flock(output->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_say(err, -EBUSY, "cannot write %s: another run is writing it",
				 output->path);
	return 0;
}

int output_file_open(struct output_file *output, const char *path, enum output_kind kind,
		     const struct args *args, struct error *err)
{
	*output = (struct output_file){ .path = xstrdup(path),
					.kind = kind,
					.stream = output_file_is_stream(path) };
	int status = stat(path, &output->before) == 0 ? output_file_check(output, args, err) : 0;

	if (status < 0)
		return status;
	if (output->stream || kind == OUTPUT_TIMELINE)
		return open_in_place(output, err);
	status = replace_check(path);
	return status < 0 ? error_set(err, status, "cannot write %s", path) : 0;
}

bool output_files_collide(const struct output_file *a, const struct output_file *b)
{
	return a->path && b->path && !a->stream && !b->stream && paths_are_one(a->path, b->path);
}

int output_file_save(struct output_file *output, const struct text *text, struct error *err)
{
	if (!output->in_place && was_written_by_other(output))
		return error_say(err, -EEXIST, "cannot write %s: another program has written it",
				 output->path);
	int status =
		output->in_place ? output_send(output->fd, text) : replace_file(output->path, text);

	return status < 0 ? error_set(err, status, "cannot write %s", output->path) : 0;
}

static void write_rows(struct output_file *output)
{
	if (!output->started || !output->rows.length)
		return;
	if (!output->emptied && !output->stream && ftruncate(output->fd, 0) < 0)
		output->cause = errno;
	output->emptied = true;
	if (!output->cause)
		output->cause = -output_send(output->fd, &output->rows);
	text_clear(&output->rows);
}

void output_file_write_interval(struct output_file *output, struct series_set *snapshot)
{
	output->csv.quiet = true; /* the report has the flags, and stderr is the command's */
	/* Without the job's id, every run has the same header. */
	for (size_t i = 0; i < snapshot->n_series; i++)
		snapshot->series[i].scope = "job";
	csv_writer_add(&output->csv, snapshot, &output->rows);
	write_rows(output);
}

void output_file_close(struct output_file *output)
{
	write_rows(output);
	if (output->in_place && close(output->fd) < 0 && !output->cause)
		output->cause = errno;
	if (output->cause)
		log_error("cannot write %s: %s", output->path, strerror(output->cause));
	csv_writer_free(&output->csv);
	text_free(&output->rows);
	free(output->path);
}
