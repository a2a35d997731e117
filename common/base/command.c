/* Quotes a command's words for a shell, and cuts the line to a size. */
#include "base/command.h"

#include "base/text.h"

#include <string.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"

/* As a line's first word, a shell takes these for its own syntax, and not for a program. */
static bool is_shell_syntax(const char *word)
{
	static const char *const reserved[] = { "case",	    "coproc", "do",	"done", "elif",
						"else",	    "esac",   "fi",	"for",	"if",
						"function", "in",     "select", "then", "time",
						"until",    "while" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (strcmp(word, reserved[i]) == 0)
			return true;
	return *word == '%' || strchr(word, '=');
}

static bool is_printable(const char *word)
{
	for (size_t n; *word; word += n)
		if (!(n = string_printable_length(word)))
			return false;
	return true;
}

/* POSIX.1-2024's dollar-single-quotes. Octal escapes, unlike \x, have a fixed length. */
static void add_dollar_quoted(struct text *line, const char *word)
{
	text_add(line, "$'");
	while (*word) {
		size_t n = string_printable_length(word);

		if (*word == '\n' || *word == '\t')
			text_add(line, *word == '\n' ? "\\n" : "\\t");
		else if (*word == '\'' || *word == '\\')
			text_printf(line, "\\%c", *word);
		else if (n)
			text_add_bytes(line, word, n);
		else
			text_printf(line, "\\%03o", (unsigned char)*word);
		word += n ? n : 1;
	}
	text_add(line, "'");
}

static void add_single_quoted(struct text *line, const char *word)
{
	text_add(line, "'");
	for (; *word; word++)
		if (*word == '\'')
			text_add(line, "'\\''");
		else
			text_add_bytes(line, word, 1);
	text_add(line, "'");
}

static void add_word(struct text *line, const char *word, bool first)
{
	/* zsh expands a word that starts with "=". */
	if (*word && *word != '=' && !word[strspn(word, PLAIN_CHARACTERS)] &&
	    !(first && is_shell_syntax(word)))
		text_add(line, word);
	else if (!is_printable(word))
		add_dollar_quoted(line, word);
	else if (strchr(word, '\'') && !strpbrk(word, "\"$`\\!"))
		text_printf(line, "\"%s\"", word);
	else
		add_single_quoted(line, word);
}

char *command_spell(char *const *words)
{
	struct text line = { 0 };

	for (size_t i = 0; words[i]; i++) {
		text_add(&line, i ? " " : "");
		add_word(&line, words[i], i == 0);
	}
	return text_take(&line);
}

/* As setproctitle(3) makes one: "slurmstepd: [4711.batch]". It needs no quotes to be harmless. */
static bool is_plain_title(const char *word)
{
	return string_after(word + strcspn(word, " :"), ": ") &&
	       !word[strspn(word, PLAIN_CHARACTERS " []")];
}

char *command_from_cmdline(const char *bytes, size_t n)
{
	struct text copy = { 0 };
	char **words = NULL;
	size_t n_words = 0, n_empty = 0;

	text_add_bytes(&copy, bytes, n);
	for (char *word = copy.data; word < copy.data + n; word += strlen(word) + 1) {
		*ARRAY_PUSH(words, n_words) = word;
		n_empty += !*word;
	}
	*ARRAY_PUSH(words, n_words) = NULL;
	/* A process that has set a title fills the room of its arguments with NULs or spaces. */
	bool alone = *copy.data && n_words == n_empty + 2;

	if (alone && (n_empty > 1 || strchr(copy.data, ' '))) {
		words[0] = string_trim(words[0]);
		words[1] = NULL;
	}
	char *line = alone && is_plain_title(words[0]) ? xstrdup(words[0]) : command_spell(words);

	free(words);
	text_free(&copy);
	return line;
}

char *command_cut(const char *command, size_t limit)
{
	if (strnlen(command, limit + 1) <= limit)
		return xstrdup(command);
	size_t kept = limit - strlen(TEXT_CUT_MARK);

	while (kept && (command[kept] & 0xc0) == 0x80) /* within a UTF-8 character */
		kept--;
	return xasprintf("%.*s" TEXT_CUT_MARK, (int)kept, command);
}
