/* Cells, and the words and numbers of the kernel's text files. */
#include "source/node/reading.h"

#include <string.h>

struct node_cell *reading_cells(struct reading *reading)
{
	return &reading->cells[reading->input->member * reading->table->spec->n_columns];
}

struct node_cell *reading_cell(struct reading *reading)
{
	return reading_cells(reading) + __builtin_ctz(reading->input->columns);
}

struct node_cell *reading_meet(struct reading *reading, const char *name)
{
	size_t member = strset_find(&reading->table->names, name);

	if (member == SIZE_MAX || reading->met[member])
		return NULL;
	reading->met[member] = true;
	return &reading->cells[member * reading->table->spec->n_columns];
}

void cell_add(struct node_cell *cell, uint64_t value)
{
	cell->value += value;
	cell->filled = true;
}

void cell_fail(struct node_cell *cell, enum reason reason)
{
	cell->reason = cell->reason ?: reason;
	cell->filled = true;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\n';
}

char *take_line(char **text)
{
	char *line = *text, *end = strchrnul(line, '\n');

	if (!*line)
		return NULL;
	*text = *end ? end + 1 : end;
	while (!*end && end > line && !is_blank(end[-1]))
		*--end = '\0';
	*end = '\0';
	return line;
}

char *take_word(char **text)
{
	char *word = *text;

	while (is_blank(*word))
		word++;
	char *end = word;

	while (*end && !is_blank(*end))
		end++;
	*text = *end ? end + 1 : end;
	*end = '\0';
	return word;
}

bool take_number(char **text, uint64_t *number)
{
	char *c = *text;

	while (is_blank(*c))
		c++;
	bool valid = *c;

	for (*number = 0; *c && !is_blank(*c); c++)
		valid = valid && *c >= '0' && *c <= '9' &&
			!__builtin_mul_overflow(*number, 10, number) &&
			!__builtin_add_overflow(*number, *c - '0', number);
	*text = c;
	return valid;
}

unsigned int take_numbers(char **text, uint64_t *numbers, size_t n)
{
	unsigned int found = 0;

	for (size_t i = 0; i < n; i++)
		found |= take_number(text, &numbers[i]) ? COLUMN(i) : 0;
	return found;
}

void cell_add_numbers(struct node_cell *cell, const uint64_t *numbers, unsigned int found,
		      unsigned int wanted)
{
	if (wanted & ~found)
		cell_fail(cell, REASON_LOST);
	for (; wanted; wanted &= wanted - 1)
		cell_add(cell, numbers[__builtin_ctz(wanted)]);
}

bool find_number(const char *text, const char *key, uint64_t *number)
{
	size_t length = strlen(key);

	for (char *at = strstr(text, key); at; at = strstr(at + length, key)) {
		char *rest = at + length;

		if ((at != text && !is_blank(at[-1])) || (*rest != ' ' && key[length - 1] != '='))
			continue;
		/* A number that the text ends with may be cut short. */
		return rest[strspn(rest, " ")] != '\n' && take_number(&rest, number) && *rest;
	}
	return false;
}

void cell_add_key(struct node_cell *cell, const char *text, const char *key)
{
	uint64_t number;

	if (find_number(text, key, &number))
		cell_add(cell, number);
}

void parse_number(struct reading *reading, char *text)
{
	const struct input *input = reading->input;
	struct node_cell *cell = reading_cell(reading);
	uint64_t number;

	if (string_after(text, "N/A"))
		cell_fail(cell, REASON_UNSUPPORTED);
	else if (!take_number(&text, &number) || number == UINT64_MAX ||
		 (input->maximum && number == input->maximum))
		cell_fail(cell, REASON_LOST);
	else
		cell_add(cell, number * (input->factor ?: 1));
}
