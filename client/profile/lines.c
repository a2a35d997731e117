/*
 * Indexes a file's units and functions by address. libdw's own lookups need .debug_aranges, which
 * LLVM leaves out, and walk a whole unit for each address.
 */
#include "client/profile/lines.h"

#include "base/text.h"
#include "client/profile/demangle.h"
#include "client/profile/ranges.h"

#include <dwarf.h>
#include <string.h>

#define DEEPEST_NESTING 64

struct compile_unit {
	Dwarf_Die die;	 /* with the line table */
	Dwarf_Die split; /* with the functions: the same, or that of a .dwo file */
	bool indexed;
	struct address_ranges functions; /* each value is an index into dies */
	Dwarf_Die *dies;
	size_t n_dies;
};

struct line_index {
	struct address_ranges ranges; /* each value is an index into units */
	struct compile_unit *units;
	size_t n_units;
	Dwarf_Addr bias;
};

/* Returns whether the entry has any code. */
static bool add_ranges(struct address_ranges *ranges, Dwarf_Die *die, size_t value)
{
	Dwarf_Addr base, start, end;
	size_t before = ranges->n;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		ranges_add(ranges, start, end, value);
	return ranges->n > before;
}

struct line_index *lines_new(Dwfl_Module *module)
{
	struct line_index *lines = xzalloc(sizeof(*lines));
	Dwarf *dwarf = dwfl_module_getdwarf(module, &lines->bias);
	Dwarf_Die die;

	for (Dwarf_CU *cu = NULL;
	     dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);)
		if (die.addr && add_ranges(&lines->ranges, &die, lines->n_units))
			*ARRAY_PUSH(lines->units, lines->n_units) =
				(struct compile_unit){ .die = die, .split = die };
	ranges_sort(&lines->ranges);
	return lines;
}

/* Functions lie in modules, namespaces and classes, and in Fortran inside one another. */
static void index_children(struct compile_unit *unit, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > DEEPEST_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && add_ranges(&unit->functions, &die, unit->n_dies))
			*ARRAY_PUSH(unit->dies, unit->n_dies) = die;
		if (tag != DW_TAG_inlined_subroutine)
			index_children(unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(struct compile_unit *unit)
{
	Dwarf_Die split;
	uint8_t type;

	if (!dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
	    type == DW_UT_skeleton && split.addr)
		unit->split = split;
	index_children(unit, &unit->split, 0);
	ranges_sort(&unit->functions);
	unit->indexed = true;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* A mangled name has the class or module too. Any other only adds the linker's underscores. */
static char *name_function(Dwarf_Die *die, const char *symbol)
{
	const char *plain = die ? string_of(die, DW_AT_name) : NULL;
	const char *linked = die ? string_of(die, DW_AT_linkage_name) : NULL;

	linked = linked ? linked : symbol;
	char *name = linked ? demangle_symbol(linked) : NULL;

	if (plain && !(name && strpbrk(name, ":(")))
		string_replace(&name, xstrdup(plain));
	return name;
}

static char *full_path(struct compile_unit *unit, const char *path)
{
	const char *folder = string_of(&unit->die, DW_AT_comp_dir);

	if (!path || *path == '/' || !folder || (*folder != '/' && string_after(path, folder)))
		return xstrdup(path);
	return xasprintf("%s/%s", folder, path + (string_after(path, "./") ? 2 : 0));
}

/* Moves to the inlined call within the scope that has the address, if there is one. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address, int depth)
{
	Dwarf_Die die;

	if (depth > DEEPEST_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);
		Dwarf_Die inner = die;

		/* A block may have no ranges of its own. */
		if (tag == DW_TAG_inlined_subroutine
			    ? dwarf_haspc(&die, address) > 0
			    : tag == DW_TAG_lexical_block &&
				      enter_inlined(&inner, address, depth + 1)) {
			*scope = inner;
			return true;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static void take_call_site(struct compile_unit *unit, Dwarf_Die *call, struct source_frame *caller)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		caller->path = full_path(
			unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL));
	caller->line = caller->path ? (uint32_t)number_of(call, DW_AT_call_line) & INT32_MAX : 0;
}

size_t lines_find(struct line_index *lines, uint64_t address, const char *symbol,
		  struct source_frame out[LINES_MOST_INLINED])
{
	uint64_t pc = address - lines->bias;
	const struct address_range *range = ranges_find(&lines->ranges, pc);
	struct compile_unit *unit = range ? &lines->units[range->value] : NULL;
	Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, pc) : NULL;
	const char *path = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
	size_t n = 1;
	int line;

	if (!path || dwarf_lineno(row, &line))
		return 0;
	if (!unit->indexed)
		index_unit(unit);
	range = ranges_find(&unit->functions, pc);

	Dwarf_Die scope = range ? unit->dies[range->value] : unit->die;

	out[0] = (struct source_frame){ .function = name_function(range ? &scope : NULL, symbol) };
	while (range && enter_inlined(&scope, pc, 0)) {
		/* Past the limit, each inlined function replaces the one before. */
		if (n < LINES_MOST_INLINED)
			take_call_site(unit, &scope, &out[n++ - 1]);
		else
			free(out[n - 1].function);
		out[n - 1] = (struct source_frame){ .function = name_function(&scope, NULL) };
	}
	out[n - 1].path = full_path(unit, path);
	out[n - 1].line = (uint32_t)line & INT32_MAX;
	return n;
}

void source_frames_free(struct source_frame *frames, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		free(frames[i].function);
		free(frames[i].path);
	}
}

bool lines_exist(const struct line_index *lines)
{
	return lines->n_units > 0;
}

void lines_free(struct line_index *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->n_units; i++) {
		free(lines->units[i].functions.list);
		free(lines->units[i].dies);
	}
	free(lines->units);
	free(lines->ranges.list);
	free(lines);
}
