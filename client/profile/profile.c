/* Keeps each name, frame and stack of a profile once, within fixed limits. */
#include "client/profile/profile.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define OTHER "[other]"
#define KEY_SIZE 96

/* The frames that every profile starts with. */
enum {
	OTHER_LIBRARY,
	OTHER_OWN,
	SHORTENED,
};

/* Replaces *name with the profile's copy. False if there is no room for it. */
static bool keep_name(struct profile *profile, const char **name)
{
	struct text clean = { 0 };

	if (!*name)
		return true;
	text_add_printable(&clean, *name);
	text_add(&clean, "");
	if (clean.length > PROFILE_LONGEST_NAME) {
		clean.length = PROFILE_LONGEST_NAME - strlen("...");
		while ((clean.data[clean.length] & 0xc0) == 0x80)
			clean.length--;
		text_add(&clean, "...");
	}
	size_t index = strset_find(&profile->names, clean.data);

	if (index == SIZE_MAX && profile->name_bytes < PROFILE_MOST_NAME_BYTES) {
		index = strset_add(&profile->names, clean.data);
		profile->name_bytes += clean.length + 1;
	}
	text_free(&clean);
	*name = index == SIZE_MAX ? NULL : profile->names.list[index];
	return *name != NULL;
}

uint32_t profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
	struct profile_frame kept = *frame;
	char key[KEY_SIZE];

	if (keep_name(profile, &kept.function) && keep_name(profile, &kept.library) &&
	    keep_name(profile, &kept.path)) {
		snprintf(key, sizeof(key), "%p %p %p %u %d", kept.function, kept.library, kept.path,
			 kept.line, kept.kind);
		if (profile->n_frames < PROFILE_MOST_FRAMES &&
		    strset_add_new(&profile->frame_keys, key))
			*ARRAY_PUSH(profile->frames, profile->n_frames) = kept;
		if (strset_has(&profile->frame_keys, key))
			return (uint32_t)strset_find(&profile->frame_keys, key);
	}
	profile->shortened = true;
	return frame->kind == FRAME_OWN ? OTHER_OWN : OTHER_LIBRARY;
}

struct profile *profile_new(void)
{
	struct profile *profile = xzalloc(sizeof(*profile));

	profile_add_frame(profile, &(struct profile_frame){ .function = OTHER, .library = OTHER });
	profile_add_frame(
		profile,
		&(struct profile_frame){ .function = OTHER, .library = OTHER, .kind = FRAME_OWN });
	profile_add_frame(
		profile, &(struct profile_frame){ .function = "[shortened]", .kind = FRAME_LABEL });
	strset_add(&profile->node_keys, "root");
	*ARRAY_PUSH(profile->nodes, profile->n_nodes) = (struct stack_node){ 0 };
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	strset_free(&profile->names);
	strset_free(&profile->frame_keys);
	strset_free(&profile->node_keys);
	strset_free(&profile->source_keys);
	free(profile->frames);
	free(profile->nodes);
	free(profile->source);
	free(profile->detail);
	free(profile);
}

/* False, with nothing changed, if the tree would grow beyond the limit. */
static bool insert(struct profile *profile, const uint32_t *frames, size_t n, double seconds,
		   size_t limit)
{
	uint32_t parent = 0;

	for (size_t i = 0; i < n; i++) {
		char key[KEY_SIZE];

		snprintf(key, sizeof(key), "%x %x", parent, frames[i]);
		size_t node = strset_find(&profile->node_keys, key);

		if (node == SIZE_MAX) {
			if (profile->n_nodes + (n - i) > limit)
				return false;
			node = strset_add(&profile->node_keys, key);
			*ARRAY_PUSH(profile->nodes, profile->n_nodes) =
				(struct stack_node){ .parent = parent, .frame = frames[i] };
		}
		parent = (uint32_t)node;
	}
	profile->nodes[parent].seconds += seconds;
	return true;
}

size_t profile_find_caller(const struct profile *profile, const uint32_t *frames, size_t n)
{
	for (size_t i = n; i-- > 0;)
		if (profile->frames[frames[i]].kind == FRAME_OWN)
			return i;
	return n;
}

void profile_add_stack(struct profile *profile, const uint32_t *frames, size_t n, double seconds)
{
	profile->seconds += seconds;
	if (n <= PROFILE_DEEPEST_STACK && insert(profile, frames, n, seconds, PROFILE_MOST_NODES))
		return;
	size_t caller = profile_find_caller(profile, frames, n), depth = 1;
	uint32_t kept[4] = { SHORTENED };

	/* Without a caller, the frame before the last tells whose time in the kernel it is. */
	for (size_t i = 0; i < n; i++)
		if (i == n - 1 || (caller < n ? i == caller || i == caller + 1 : i == n - 2))
			kept[depth++] = frames[i];
	profile->shortened = true;
	if (!insert(profile, kept, depth, seconds, 2 * PROFILE_MOST_NODES))
		insert(profile, &(uint32_t){ OTHER_LIBRARY }, 1, seconds, SIZE_MAX);
}

size_t profile_get_stack(const struct profile *profile, size_t node, uint32_t *frames)
{
	size_t depth = 0;

	for (size_t at = node; at; at = profile->nodes[at].parent)
		depth++;
	for (size_t at = node, i = depth; at; at = profile->nodes[at].parent)
		frames[--i] = profile->nodes[at].frame;
	return depth;
}

void profile_add_source(struct profile *profile, const char *path, uint32_t line, const char *text)
{
	char key[KEY_SIZE];

	if (profile->n_source >= PROFILE_MOST_SOURCE_LINES || !keep_name(profile, &path) ||
	    !keep_name(profile, &text))
		return;
	snprintf(key, sizeof(key), "%zu %u", strset_find(&profile->names, path), line);
	if (strset_add_new(&profile->source_keys, key))
		*ARRAY_PUSH(profile->source, profile->n_source) =
			(struct source_line){ .path = path, .text = text, .line = line };
}

const char *profile_get_source(const struct profile *profile, const char *path, uint32_t line)
{
	char key[KEY_SIZE];

	snprintf(key, sizeof(key), "%zu %u", strset_find(&profile->names, path), line);
	size_t index = strset_find(&profile->source_keys, key);

	return index == SIZE_MAX ? NULL : profile->source[index].text;
}

void profile_set_missing(struct profile *profile, enum reason reason, const char *detail)
{
	profile->reason = reason;
	string_replace(&profile->detail, xstrdup(detail));
}

void profile_merge(struct profile *into, const struct profile *from)
{
	uint32_t *numbers = xcalloc(from->n_frames, sizeof(*numbers));
	uint32_t frames[PROFILE_DEEPEST_STACK];

	for (size_t i = 0; i < from->n_frames; i++)
		numbers[i] = profile_add_frame(into, &from->frames[i]);
	for (size_t i = 0; i < from->n_source; i++)
		profile_add_source(into, from->source[i].path, from->source[i].line,
				   from->source[i].text);
	for (size_t node = 1; node < from->n_nodes; node++) {
		if (from->nodes[node].seconds <= 0)
			continue;
		size_t n = profile_get_stack(from, node, frames);

		for (size_t i = 0; i < n; i++)
			frames[i] = numbers[frames[i]];
		profile_add_stack(into, frames, n, from->nodes[node].seconds);
	}
	into->samples += from->samples;
	into->lost += from->lost;
	into->reread += from->reread;
	into->mkl_logging += from->mkl_logging;
	into->shortened |= from->shortened;
	if (into->seconds > 0)
		profile_set_missing(into, REASON_NONE, NULL);
	else if (!into->reason)
		profile_set_missing(into, from->reason, from->detail);
	free(numbers);
}
