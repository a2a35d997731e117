/* Parses /proc/self/mountinfo. */
#include "base/mountinfo.h"

#include "base/alloc.h"

#include <string.h>
#include <sys/sysmacros.h>

char *mountinfo_unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++, to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 3;
		} else {
			*to = *from;
		}
	}
	*to = '\0';
	return text;
}

/* "ID PARENT MAJOR:MINOR ROOT FOLDER OPTIONS [TAG..] - TYPE SOURCE OPTIONS" */
static void add_line(struct mountinfo *info, char *line)
{
	char *tail = strstr(line, " - "), *fields[5], *minor;

	if (!tail)
		return;
	*tail = '\0';
	tail += strlen(" - ");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");

	char *type = strsep(&tail, " ");
	char *source = strsep(&tail, " ");

	if (!fields[4] || !source)
		return;
	unsigned int major = (unsigned int)strtoul(fields[2], &minor, 10);

	*ARRAY_PUSH(info->mounts, info->n) = (struct mount){
		.device = makedev(major, (unsigned int)strtoul(minor + (*minor == ':'), NULL, 10)),
		.root = mountinfo_unescape(fields[3]),
		.folder = mountinfo_unescape(fields[4]),
		.type = type,
		.source = mountinfo_unescape(source),
		.options = tail ?: "",
	};
}

void mountinfo_parse(struct mountinfo *info, const char *text)
{
	mountinfo_free(info);
	info->strings = xstrdup(text);
	for (char *rest = info->strings; rest;)
		add_line(info, strsep(&rest, "\n"));
}

void mountinfo_free(struct mountinfo *info)
{
	free(info->mounts);
	free(info->strings);
	*info = (struct mountinfo){ 0 };
}
