/* Finds out what an output file holds, and whether the verb or its command reads that file. */
#include "client/report/guard.h"

#include "base/host.h"
#include "client/report/banner.h"
#include "client/report/csv.h"
#include "client/report/replace.h"
#include "client/report/saved.h"
#include "client/verb.h"
#include "format/csv.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin" /* execvp()'s */
#define SCRIPT_SEPARATORS " \t\n=,;|&<>()'\"`"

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

static bool holds_kind(const char *path, enum sink_kind kind)
{
	char buffer[8192] = "";

	host_read_start(host_linux(), path, buffer, sizeof(buffer) - 1);
	const char *start = string_skip_bom(buffer);

	*strchrnul(buffer, '\n') = '\0';
	if (kind == SINK_TIMELINE)
		return string_after(start, CSV_WIDE_START);
	if (kind == SINK_PICTURE)
		return string_after(start, "<?xml") || starts_with_stack(start);
	/* The third is how hwtally itself starts JSON, so that a damaged report counts too. */
	return string_after(start, BANNER_START) || string_after(start, REPORT_CSV_START) ||
	       string_after(start, "{\"job\":") || is_json_report(path);
}

/* The mode alone does not tell, since on some file systems every file is executable. */
static bool holds_program(const struct output_file *sink)
{
	char start[SELFMAG + 1] = "";

	host_read_start(host_linux(), sink->path, start, SELFMAG);
	return sink->before.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) &&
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
static const char *find_use(const struct output_file *sink, const struct args *args)
{
	const struct stat *file = &sink->before;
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
		    !holds_kind(sink->path, sink->kind))
			return "named in the command";
	}
	return NULL;
}

int guard_check(const struct output_file *sink, const struct args *args, struct error *err)
{
	if (sink->stream || !sink->before.st_size)
		return 0;
	const char *use = find_use(sink, args);

	/* As in "run --flamegraph ./solver input", where the option's file was forgotten. */
	if (!use && holds_program(sink))
		use = "a program";
	if (!use && sink->kind != SINK_REPORT && holds_kind(sink->path, SINK_REPORT))
		use = "a saved report";
	return use ? error_mistake(err, "usage",
				   "%s is %s, so it is not replaced; write the %s to another file",
				   sink->path, use,
				   sink->kind == SINK_REPORT	 ? "report"
				   : sink->kind == SINK_TIMELINE ? "timeline"
								 : "profile")
		   : 0;
}

bool guard_was_taken(const struct output_file *sink)
{
	const struct stat *before = &sink->before;
	struct stat now;

	if (stat(sink->path, &now) < 0 || !S_ISREG(now.st_mode) || !now.st_size)
		return false;
	bool changed = !files_are_one(&now, before) || now.st_size != before->st_size ||
		       now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
		       now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;

	return changed && !holds_kind(sink->path, sink->kind);
}
