/* Writes a profile's tables of hot spots and its stacks. Only the stacks are read back. */
#include "client/profile/profile_json.h"

#include "client/fetch/reply.h"
#include "client/profile/hotspots.h"
#include "client/to_json.h"

#include <math.h>
#include <string.h>

#define MOST_ROWS 200
#define LARGEST_NUMBER 1e15

static const char *const view_keys[] = { "libraries", "functions", "lines", "callers" };

static json_t *hotspot_json(const struct hotspot *spot, enum hotspot_view view)
{
	json_t *row = json_object();

	if (view >= BY_LINE) {
		json_object_set_new(row, "file",
				    to_json_text(spot->path ? basename(spot->path) : NULL));
		json_object_set_new(row, "line",
				    spot->line ? json_integer(spot->line) : json_null());
		json_object_set_new(row, "path", to_json_text(spot->path));
	}
	if (view != BY_LIBRARY)
		json_object_set_new(row, "function", to_json_text(spot->function));
	json_object_set_new(row, "library", to_json_text(spot->library));
	json_object_set_new(row, "share", json_real(spot->share));
	if (view == BY_FUNCTION)
		json_object_set_new(row, "inclusive", json_real(spot->inclusive));
	if (view == BY_CALLER) {
		json_object_set_new(row, "callee", to_json_text(spot->callee));
		json_object_set_new(row, "inferred", json_real(spot->inferred));
	}
	return row;
}

static json_t *view_json(const struct profile *profile, enum hotspot_view view)
{
	struct hotspots spots = hotspots_find(profile, view);
	json_t *rows = json_array();

	for (size_t i = 0; i < spots.n && i < MOST_ROWS; i++)
		json_array_append_new(rows, hotspot_json(&spots.list[i], view));
	free(spots.list);
	return rows;
}

static json_t *name_number(struct strset *names, const char *name)
{
	return name ? json_integer((json_int_t)strset_add(names, name)) : json_null();
}

static json_t *stacks_json(const struct profile *profile)
{
	json_t *frames = json_array(), *nodes = json_array(), *source = json_array();
	struct strset names = { 0 };

	ARRAY_FOR_EACH(frame, profile->frames, profile->n_frames) {
		const char *parts[] = { frame->function, frame->library, frame->path };
		json_t *row = json_pack("[iI]", frame->kind, (json_int_t)frame->line);

		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			json_array_append_new(row, name_number(&names, parts[i]));
		json_array_append_new(frames, row);
	}
	for (size_t i = 1; i < profile->n_nodes; i++)
		json_array_append_new(nodes, json_pack("[iif]", profile->nodes[i].parent,
						       profile->nodes[i].frame,
						       profile->nodes[i].seconds));
	for (size_t i = 0; i < profile->n_source; i++)
		json_array_append_new(
			source,
			json_pack("[oIs]", name_number(&names, profile->source[i].path),
				  (json_int_t)profile->source[i].line, profile->source[i].text));
	json_t *list = to_json_names(&names);

	strset_free(&names);
	return json_pack("{so so so so}", "names", list, "frames", frames, "nodes", nodes, "source",
			 source);
}

json_t *profile_to_json(const struct profile *profile)
{
	json_t *json = json_pack("{so so so sf sf sb}", "samples", to_json_number(profile->samples),
				 "lost", to_json_number(profile->lost), "reread",
				 to_json_number(profile->reread), "seconds", profile->seconds,
				 "mkl_logging_seconds", profile->mkl_logging, "shortened",
				 profile->shortened);

	for (enum hotspot_view view = 0; view < N_HOTSPOT_VIEWS; view++)
		json_object_set_new(json, view_keys[view],
				    profile->reason ? json_null() : view_json(profile, view));
	if (profile->reason) {
		json_object_set_new(json, "reason", json_string(reason_name(profile->reason)));
		json_object_set_new(json, "detail", json_string(profile->detail));
	} else {
		json_object_set_new(json, "stacks", stacks_json(profile));
	}
	return json;
}

static bool take_index(const json_t *row, size_t column, size_t limit, uint32_t *out)
{
	double number = reply_number(json_array_get(row, column));
	bool sound = number >= 0 && number < (double)limit;

	*out = sound ? (uint32_t)number : 0;
	return sound;
}

static bool take_name(const json_t *row, size_t column, const json_t *names, const char **out)
{
	uint32_t number;

	*out = take_index(row, column, json_array_size(names), &number)
		       ? json_string_value(json_array_get(names, number))
		       : NULL;
	return *out || json_is_null(json_array_get(row, column));
}

static bool take_amount(const json_t *json, double *out)
{
	*out = reply_number(json);
	return *out >= 0 && *out < LARGEST_NUMBER;
}

static bool take_frames(struct profile *profile, const json_t *rows, const json_t *names,
			uint32_t *numbers)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct profile_frame frame;
		uint32_t kind;

		if (!take_index(row, 0, N_FRAME_KINDS, &kind) ||
		    !take_index(row, 1, INT32_MAX, &frame.line) ||
		    !take_name(row, 2, names, &frame.function) ||
		    !take_name(row, 3, names, &frame.library) ||
		    !take_name(row, 4, names, &frame.path))
			return false;
		frame.kind = kind;
		numbers[i] = profile_add_frame(profile, &frame);
	}
	return true;
}

static bool take_nodes(struct profile *profile, const json_t *rows, const uint32_t *numbers,
		       size_t n_frames)
{
	size_t n = json_array_size(rows);
	struct profile tree = { .nodes = xcalloc(n + 1, sizeof(*tree.nodes)) };
	size_t *depths = xcalloc(n + 1, sizeof(*depths));
	uint32_t frames[PROFILE_DEEPEST_STACK];
	bool sound = true;

	for (size_t i = 1; i <= n && sound; i++) {
		const json_t *row = json_array_get(rows, i - 1);
		struct stack_node *node = &tree.nodes[i];

		sound = take_index(row, 0, i, &node->parent) &&
			take_index(row, 1, n_frames, &node->frame) &&
			take_amount(json_array_get(row, 2), &node->seconds) &&
			depths[node->parent] < PROFILE_DEEPEST_STACK;
		depths[i] = depths[node->parent] + 1;
		node->frame = numbers[node->frame];
		if (sound && node->seconds > 0)
			profile_add_stack(profile, frames, profile_get_stack(&tree, i, frames),
					  node->seconds);
	}
	free(depths);
	free(tree.nodes);
	return sound;
}

static bool take_source(struct profile *profile, const json_t *rows, const json_t *names)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const char *path, *text = json_string_value(json_array_get(row, 2));
		uint32_t line;

		if (!take_name(row, 0, names, &path) || !take_index(row, 1, INT32_MAX, &line) ||
		    !path || !text)
			return false;
		profile_add_source(profile, path, line, text);
	}
	return true;
}

static bool take_stacks(struct profile *profile, const json_t *stacks)
{
	const json_t *names = json_object_get(stacks, "names");
	const json_t *frames = json_object_get(stacks, "frames");
	const json_t *nodes = json_object_get(stacks, "nodes");
	size_t n_frames = json_array_size(frames);

	if (n_frames > PROFILE_MOST_FRAMES || json_array_size(nodes) > 2 * PROFILE_MOST_NODES)
		return false;
	uint32_t *numbers = xcalloc(n_frames + 1, sizeof(*numbers));
	bool sound = take_frames(profile, frames, names, numbers) &&
		     take_source(profile, json_object_get(stacks, "source"), names) &&
		     take_nodes(profile, nodes, numbers, n_frames);

	free(numbers);
	return sound && profile->seconds > 0 && profile->samples >= 1;
}

struct profile *profile_from_json(const json_t *json)
{
	const char *word = reply_string(json, "reason"), *detail = reply_string(json, "detail");
	enum reason reason = word ? reason_from_name(word) : REASON_NONE;
	const json_t *logging = json_object_get(json, "mkl_logging_seconds");
	struct profile *profile = profile_new();

	profile->shortened = json_is_true(json_object_get(json, "shortened"));
	if (reason)
		profile_set_missing(profile, reason, detail ? detail : reason_detail(reason));
	if (take_amount(json_object_get(json, "samples"), &profile->samples) &&
	    take_amount(json_object_get(json, "lost"), &profile->lost) &&
	    take_amount(json_object_get(json, "reread"), &profile->reread) &&
	    (!logging || take_amount(logging, &profile->mkl_logging)) &&
	    (reason || take_stacks(profile, json_object_get(json, "stacks"))))
		return profile;
	profile_free(profile);
	return NULL;
}
