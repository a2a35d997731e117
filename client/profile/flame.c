/* Joins the stacks that differ only in lines, and writes the tree that remains. */
#include "client/profile/flame.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define WIDTH 1200
#define MARGIN 10
#define TOP 64
#define ROW 17
#define LETTER_WIDTH 7.3
#define LEAST_SHARE 1e-4

struct flame_box {
	const struct profile_frame *frame; /* NULL for the root */
	size_t parent, depth;
	size_t first_child, next_sibling; /* 0 if there is none */
	double self, total;
};

struct flame_tree {
	struct flame_box *boxes;
	size_t n;
	double sample_seconds;
};

static const char *name_of(const struct flame_box *box)
{
	return !box->frame ? "all" : box->frame->function ? box->frame->function : "[unknown]";
}

static int last_name_first(const void *left, const void *right)
{
	const struct flame_box *a = *(struct flame_box *const *)left,
			       *b = *(struct flame_box *const *)right;
	int order = strcmp(name_of(b), name_of(a));

	return order ? order : (a < b) - (a > b);
}

static void link_children(struct flame_tree *tree)
{
	struct flame_box **sorted = xcalloc(tree->n, sizeof(struct flame_box *));

	for (size_t i = tree->n - 1; i > 0; i--) {
		tree->boxes[tree->boxes[i].parent].total += tree->boxes[i].total;
		sorted[i - 1] = &tree->boxes[i];
	}
	qsort(sorted, tree->n - 1, sizeof(struct flame_box *), last_name_first);
	for (size_t i = 0; i + 1 < tree->n; i++) {
		sorted[i]->next_sibling = tree->boxes[sorted[i]->parent].first_child;
		tree->boxes[sorted[i]->parent].first_child = (size_t)(sorted[i] - tree->boxes);
	}
	free(sorted);
}

static struct flame_tree build_tree(const struct profile *profile)
{
	struct flame_tree tree = { xcalloc(profile->n_nodes, sizeof(struct flame_box)), 1,
				   profile->seconds / profile->samples };
	size_t *box_of = xcalloc(profile->n_nodes, sizeof(*box_of));
	struct strset keys = { 0 };

	strset_add(&keys, "root");
	for (size_t i = 1; i < profile->n_nodes; i++) {
		const struct stack_node *node = &profile->nodes[i];
		const struct profile_frame *frame = &profile->frames[node->frame];
		size_t parent = box_of[node->parent];
		char key[80];

		snprintf(key, sizeof(key), "%zu %p %p", parent, frame->function, frame->library);
		box_of[i] = strset_add(&keys, key);
		if (box_of[i] == tree.n)
			tree.boxes[tree.n++] =
				(struct flame_box){ .frame = frame,
						    .parent = parent,
						    .depth = tree.boxes[parent].depth + 1 };
		tree.boxes[box_of[i]].self += node->seconds;
		tree.boxes[box_of[i]].total += node->seconds;
	}
	link_children(&tree);
	strset_free(&keys);
	free(box_of);
	return tree;
}

static void fold_children(struct text *out, const struct flame_tree *tree, size_t parent,
			  struct text *path)
{
	size_t length = path->length;

	for (size_t i = tree->boxes[parent].first_child; i; i = tree->boxes[i].next_sibling) {
		text_add(path, parent ? ";" : "");
		for (const char *c = name_of(&tree->boxes[i]); *c; c++)
			text_add_bytes(path, *c == ';' ? ":" : c, 1);
		if (tree->boxes[i].self > 0)
			text_printf(out, "%s %.0f\n", path->data,
				    fmax(1, tree->boxes[i].self / tree->sample_seconds));
		fold_children(out, tree, i, path);
		path->length = length;
		path->data[length] = '\0';
	}
}

void flame_add_folded(struct text *out, const struct profile *profile)
{
	struct flame_tree tree = build_tree(profile);
	struct text path = { 0 };

	text_clear(&path);
	fold_children(out, &tree, 0, &path);
	text_free(&path);
	free(tree.boxes);
}

/* Adds at most that many characters. */
static void add_xml(struct text *out, const char *string, size_t most)
{
	struct text printable = { 0 };

	text_clear(&printable);
	text_add_printable(&printable, string);
	for (const char *c = printable.data; *c; c++) {
		if ((*c & 0xc0) != 0x80 && most-- == 0)
			break;
		if (strchr("<>&\"'", *c)) {
			text_printf(out, "&#%d;", *c);
		} else if (string_after(c, "\xef\xbf\xbe") || string_after(c, "\xef\xbf\xbf")) {
			text_add(out, "?"); /* XML has no way to spell U+FFFE and U+FFFF */
			c += 2;
		} else {
			text_add_bytes(out, c, 1);
		}
	}
	text_free(&printable);
}

static unsigned hash_of(const char *name)
{
	unsigned hash = 0;

	for (; name && *name; name++)
		hash = hash * 31 + (unsigned char)*name;
	return hash;
}

/* The user's code is warm, and each library has a cool hue of its own. */
static void add_colour(struct text *out, const struct flame_box *box)
{
	const struct profile_frame *frame = box->frame;
	unsigned shade = hash_of(name_of(box));

	if (!frame || frame->kind > FRAME_OWN)
		text_add(out, "#ddd");
	else if (frame->kind == FRAME_OWN)
		text_printf(out, "hsl(%u,90%%,%u%%)", 22 + shade % 22, 62 + shade % 9);
	else
		text_printf(out, "hsl(%u,50%%,%u%%)", 130 + hash_of(frame->library) % 140,
			    70 + shade % 11);
}

/* x is a share of the whole width. */
static void draw(struct text *out, const struct flame_tree *tree, size_t index, double x,
		 size_t rows)
{
	const struct flame_box *box = &tree->boxes[index];
	double share = box->total / tree->boxes[0].total, span = WIDTH - 2 * MARGIN;
	size_t y = TOP + (rows - 1 - box->depth) * ROW;
	size_t room = (size_t)fmax(0, (share * span - 6) / LETTER_WIDTH);

	if (!(share >= LEAST_SHARE))
		return;
	text_printf(out, "<g data-x=\"%.8f\" data-w=\"%.8f\" data-d=\"%zu\" data-n=\"", x, share,
		    box->depth);
	add_xml(out, name_of(box), SIZE_MAX);
	text_add(out, "\"><title>");
	add_xml(out, name_of(box), SIZE_MAX);
	if (box->frame && box->frame->library) {
		text_add(out, " in ");
		add_xml(out, box->frame->library, SIZE_MAX);
	}
	text_printf(out,
		    ": %.2f%%, %.3f s</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" "
		    "height=\"%d\" fill=\"",
		    100 * share, box->total, MARGIN + x * span, y, share * span, ROW - 1);
	add_colour(out, box);
	text_printf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", MARGIN + x * span + 3, y + 12);
	add_xml(out, name_of(box), room < 3 ? 0 : room);
	text_add(out, "</text></g>\n");
	for (size_t i = box->first_child; i; i = tree->boxes[i].next_sibling) {
		draw(out, tree, i, x, rows);
		x += tree->boxes[i].total / tree->boxes[0].total;
	}
}

static void add_script(struct text *out)
{
	text_printf(out, "<script><![CDATA[\nconst margin = %d, span = %d, letter = %g;\n", MARGIN,
		    WIDTH - 2 * MARGIN, LETTER_WIDTH);
	text_add(
		out,
		"const boxes = [...document.querySelectorAll('g')].map(g => ({\n"
		"  g, x: +g.dataset.x, w: +g.dataset.w, depth: +g.dataset.d, name: g.dataset.n "
		"}));\n"
		"const say = words => document.getElementById('status').textContent = words;\n"
		"function zoom(to) {\n"
		"  for (const box of boxes) {\n"
		"    const [, rect, label] = box.g.children;\n"
		"    const left = Math.max(0, (box.x - to.x) / to.w);\n"
		"    const width = span * (Math.min(1, (box.x + box.w - to.x) / to.w) - left);\n"
		"    const room = Math.floor((width - 6) / letter);\n"
		"    box.g.style.display = width < 0.05 ? 'none' : '';\n"
		"    box.g.style.opacity = box.depth < to.depth ? 0.5 : 1;\n"
		"    rect.setAttribute('x', margin + span * left);\n"
		"    rect.setAttribute('width', Math.max(0, width));\n"
		"    label.setAttribute('x', margin + span * left + 3);\n"
		"    label.textContent = room < 3 ? '' : box.name.slice(0, room);\n"
		"  }\n"
		"}\n"
		"function search(part) {\n"
		"  let share = 0, end = 0;\n"
		"  for (const box of boxes) {\n"
		"    const found = !!part && box.name.toLowerCase().includes(part.toLowerCase());\n"
		"    box.g.classList.toggle('found', found);\n"
		"    if (found && box.x + box.w / 2 > end) { share += box.w; end = box.x + box.w; "
		"}\n"
		"  }\n"
		"  say(part ? `${part}: ${(100 * share).toFixed(2)}% of the time` : '');\n"
		"}\n"
		"for (const box of boxes) {\n"
		"  box.g.onclick = () => zoom(box);\n"
		"  box.g.onmouseover = () => say(box.g.firstChild.textContent);\n"
		"}\n"
		"document.getElementById('search').onclick = () => search(prompt('Part of a "
		"name'));\n"
		"]]></script>\n");
}

void flame_add_svg(struct text *out, const struct profile *profile, const char *title)
{
	struct flame_tree tree = build_tree(profile);
	size_t rows = 1;

	for (size_t i = 0; i < tree.n; i++)
		if (tree.boxes[i].total >= LEAST_SHARE * tree.boxes[0].total)
			rows = MAX(rows, tree.boxes[i].depth + 1);
	size_t height = TOP + (rows + 2) * ROW;

	text_printf(out,
		    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		    "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" "
		    "preserveAspectRatio=\"xMidYMin\" font-family=\"monospace\" font-size=\"12\">\n"
		    "<style>g, #search { cursor: pointer } .found rect { fill: #f6c } "
		    "g:hover rect { stroke: #000 }</style>\n"
		    "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		    "<text x=\"%d\" y=\"24\" font-size=\"16\">",
		    WIDTH, height, MARGIN);
	add_xml(out, title, 110);
	text_printf(out, "</text>\n<text x=\"%d\" y=\"44\" fill=\"#555\">", MARGIN);
	if (profile->reason)
		add_xml(out, profile->detail, SIZE_MAX);
	else
		text_printf(out,
			    "%.0f samples of %.2f s of CPU time. Your code is orange. Click a box "
			    "to zoom in, and the bottom one to zoom out.",
			    profile->samples, profile->seconds);
	if (profile->mkl_logging > 0)
		text_printf(out, " %.2f s of MKL's logging are left out.", profile->mkl_logging);
	text_printf(out,
		    "</text>\n<text id=\"search\" x=\"%d\" y=\"24\" text-anchor=\"end\" "
		    "fill=\"#06c\">Search</text>\n<text id=\"status\" x=\"%d\" y=\"%zu\"></text>\n",
		    WIDTH - MARGIN, MARGIN, height - ROW / 2);
	draw(out, &tree, 0, 0, rows);
	add_script(out);
	text_add(out, "</svg>\n");
	free(tree.boxes);
}
