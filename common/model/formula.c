/* Compiles formulas to postfix steps by recursive descent, and evaluates them. */
#include "model/formula.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
	STEP_NUMBER = 'n',
	STEP_OPERAND = 'o',
	STEP_MIN = 'm',
	STEP_MAX = 'M',
};

struct formula_step {
	char kind;  /* one of the above, or an operator */
	bool ratio; /* a division by more than a constant */
	size_t operand;
	double number;
};

/* Parsing functions return one of these, or a negative errno. */
enum degree {
	DEGREE_CONSTANT,
	DEGREE_LINEAR,
	DEGREE_OTHER,
};

struct formula_parser {
	struct formula *formula;
	formula_lookup_fn *lookup;
	void *user;
	struct error *err;
	const char *text, *cursor;
	const void *context;
	int depth;
	bool mean;
};

static int parse_binary(struct formula_parser *parser, size_t precedence);

static int expected(const struct formula_parser *parser, const char *what)
{
	if (!*parser->cursor)
		return error_mistake(parser->err, "bad_formula",
				     "expected %s at the end of '%.200s'", what, parser->text);
	return error_mistake(parser->err, "bad_formula", "expected %s before '%.40s' in '%.200s'",
			     what, parser->cursor, parser->text);
}

static int too_large(const struct formula_parser *parser, int limit, const char *what)
{
	return error_mistake(parser->err, "bad_formula", "the formula has more than %d %s", limit,
			     what);
}

static char peek(struct formula_parser *parser)
{
	while (isspace((unsigned char)*parser->cursor))
		parser->cursor++;
	return *parser->cursor;
}

static bool take(struct formula_parser *parser, char wanted)
{
	if (peek(parser) != wanted)
		return false;
	parser->cursor++;
	return true;
}

static int emit(struct formula_parser *parser, struct formula_step step, int degree)
{
	struct formula *formula = parser->formula;

	if (formula->n_steps == FORMULA_MAX_STEPS)
		return too_large(parser, FORMULA_MAX_STEPS, "numbers, names and operators");
	*ARRAY_PUSH(formula->steps, formula->n_steps) = step;
	return degree;
}

static int emit_operator(struct formula_parser *parser, char kind, int left, int right)
{
	int degree = left || right ? DEGREE_OTHER : DEGREE_CONSTANT;

	if (((kind == '+' || kind == '-') && left == right) ||
	    ((kind == '*' || kind == '/') && right == DEGREE_CONSTANT))
		degree = left;
	else if (kind == '*' && left == DEGREE_CONSTANT)
		degree = right;
	return emit(parser,
		    (struct formula_step){ .kind = kind,
					   .ratio = kind == '/' && right != DEGREE_CONSTANT },
		    degree);
}

static int emit_operand(struct formula_parser *parser, const char *name)
{
	struct formula *formula = parser->formula;
	size_t i = 0;

	while (i < formula->n_operands && (formula->operands[i].mean != parser->mean ||
					   strcmp(formula->operands[i].name, name) != 0))
		i++;
	if (i == FORMULA_MAX_OPERANDS)
		return too_large(parser, FORMULA_MAX_OPERANDS, "different operands");
	if (i == formula->n_operands)
		formula->operands[formula->n_operands++] =
			(struct formula_operand){ xstrdup(name), parser->mean };
	return emit(parser, (struct formula_step){ .kind = STEP_OPERAND, .operand = i },
		    parser->mean ? DEGREE_OTHER : DEGREE_LINEAR);
}

/* An expression and the character that must follow it, which may be the end of the text. */
static int parse_until(struct formula_parser *parser, char end)
{
	if (parser->depth == FORMULA_MAX_DEPTH)
		return too_large(parser, FORMULA_MAX_DEPTH, "levels, or it refers to itself");
	parser->depth++;
	int degree = parse_binary(parser, 0);

	parser->depth--;
	if (degree < 0 || take(parser, end))
		return degree;
	return expected(parser, end == ')' ? "')'" : end == ',' ? "','" : "an operator");
}

static int parse_call(struct formula_parser *parser, const char *name)
{
	if (strcasecmp(name, "avg") == 0) {
		bool outer = parser->mean;

		parser->mean = true;
		int degree = parse_until(parser, ')');

		parser->mean = outer;
		return degree;
	}
	if (strcasecmp(name, "min") != 0 && strcasecmp(name, "max") != 0)
		return error_mistake(parser->err, "bad_formula",
				     "unknown function '%.80s'; there are min, max and avg", name);
	int left = parse_until(parser, ',');
	int right = left < 0 ? left : parse_until(parser, ')');

	if (right < 0)
		return right;
	return emit_operator(parser, strcasecmp(name, "min") ? STEP_MAX : STEP_MIN, left, right);
}

static int parse_reference(struct formula_parser *parser, const char *name)
{
	struct formula_meaning meaning = { 0 };
	int status = parser->lookup(parser->user, parser->context, name, &meaning, parser->err);

	if (status < 0)
		return status;
	if (meaning.operand)
		return emit_operand(parser, meaning.operand);

	struct formula_parser inner = *parser;

	inner.text = inner.cursor = meaning.formula;
	inner.context = meaning.context;
	return parse_until(&inner, '\0');
}

static int parse_name(struct formula_parser *parser)
{
	bool quoted = take(parser, '\'');
	const char *start = parser->cursor;

	while (isalnum((unsigned char)*parser->cursor) || *parser->cursor == '_' ||
	       *parser->cursor == '.' || (quoted && *parser->cursor == '-'))
		parser->cursor++;
	if (parser->cursor == start)
		return expected(parser, "a name, a number or '('");

	char *name = xstrndup(start, (size_t)(parser->cursor - start));
	int degree;

	if (quoted && !take(parser, '\''))
		degree = expected(parser, "a closing quote");
	else if (take(parser, '('))
		degree = parse_call(parser, name);
	else
		degree = parse_reference(parser, name);
	free(name);
	return degree;
}

static int emit_number(struct formula_parser *parser, double number)
{
	return emit(parser, (struct formula_step){ .kind = STEP_NUMBER, .number = number },
		    DEGREE_CONSTANT);
}

static int parse_value(struct formula_parser *parser)
{
	char *end;

	if (take(parser, '('))
		return parse_until(parser, ')');
	if (!isdigit((unsigned char)peek(parser)) && peek(parser) != '.')
		return parse_name(parser);
	double number = strtod(parser->cursor, &end);

	if (end == parser->cursor || !isfinite(number))
		return expected(parser, "a finite number");
	parser->cursor = end;
	return emit_number(parser, number);
}

static int parse_signed(struct formula_parser *parser)
{
	bool negative = take(parser, '-');
	int degree = parse_value(parser);

	if (degree < 0 || !negative)
		return degree;
	int factor = emit_number(parser, -1);

	return factor < 0 ? factor : emit_operator(parser, '*', degree, factor);
}

static int parse_binary(struct formula_parser *parser, size_t precedence)
{
	static const char *const operators[] = { "<>", "+-", "*/" };

	if (precedence == ARRAY_SIZE(operators))
		return parse_signed(parser);
	int left = parse_binary(parser, precedence + 1);

	while (left >= 0 && peek(parser) && strchr(operators[precedence], *parser->cursor)) {
		char kind = *parser->cursor++;
		int right = parse_binary(parser, precedence + 1);

		left = right < 0 ? right : emit_operator(parser, kind, left, right);
	}
	return left;
}

int formula_compile(const char *text, formula_lookup_fn *lookup, void *user, const void *context,
		    struct formula **out, struct error *err)
{
	struct formula *formula = xzalloc(sizeof(*formula));
	struct formula_parser parser = { .formula = formula,
					 .lookup = lookup,
					 .user = user,
					 .err = err,
					 .text = text,
					 .cursor = text,
					 .context = context };
	int degree = parse_until(&parser, '\0');

	if (degree >= 0 && formula->n_operands == 0)
		degree = error_mistake(err, "bad_formula", "'%.200s' names no event or metric",
				       text);
	if (degree < 0) {
		formula_free(formula);
		return degree;
	}
	formula->linear = degree == DEGREE_LINEAR;
	*out = formula;
	return 0;
}

void formula_free(struct formula *formula)
{
	if (!formula)
		return;
	for (size_t i = 0; i < formula->n_operands; i++)
		free(formula->operands[i].name);
	free(formula->steps);
	free(formula);
}

static double apply(char kind, double a, double b)
{
	if (isnan(a) || isnan(b))
		return NAN;
	switch (kind) {
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '/':
		return b == 0 ? NAN : a / b;
	case '<':
		return a < b;
	case '>':
		return a > b;
	case STEP_MIN:
		return fmin(a, b);
	default:
		return fmax(a, b);
	}
}

double formula_evaluate(const struct formula *formula, const double *values, double *divisor)
{
	/* The newest value is in top; stack holds those below it. */
	double stack[FORMULA_MAX_STEPS];
	double top = NAN;
	size_t n = 0;

	for (size_t i = 0; i < formula->n_steps; i++) {
		const struct formula_step *step = &formula->steps[i];

		if (step->kind == STEP_NUMBER || step->kind == STEP_OPERAND) {
			stack[n++] = top;
			top = step->kind == STEP_NUMBER ? step->number : values[step->operand];
		} else if (n > 0) {
			if (step->ratio && divisor)
				*divisor = top;
			top = apply(step->kind, stack[--n], top);
		}
	}
	return top;
}

/* Spells the part that ends with the step before *end, and moves *end to where that part begins. */
static char *spell_part(const struct formula *formula, size_t *end, bool outermost)
{
	const struct formula_step *step = &formula->steps[--*end];

	if (step->kind == STEP_NUMBER)
		return xasprintf("%.15g", step->number);
	if (step->kind == STEP_OPERAND)
		return xasprintf(formula->operands[step->operand].mean ? "avg('%s')" : "'%s'",
				 formula->operands[step->operand].name);
	bool call = step->kind == STEP_MIN || step->kind == STEP_MAX;
	char *right = spell_part(formula, end, call), *left = spell_part(formula, end, call);
	char *text =
		call ? xasprintf("%s(%s, %s)", step->kind == STEP_MIN ? "min" : "max", left, right)
		     : xasprintf(outermost ? "%s %c %s" : "(%s %c %s)", left, step->kind, right);

	free(left);
	free(right);
	return text;
}

char *formula_spell(const struct formula *formula)
{
	size_t end = formula->n_steps;

	return spell_part(formula, &end, true);
}

bool formula_only_adds(const struct formula *formula)
{
	double values[FORMULA_MAX_OPERANDS] = { 0 };
	bool adds = formula->linear;

	for (size_t i = 0; i < formula->n_operands && adds; i++) {
		values[i] = 1;
		adds = formula_evaluate(formula, values, NULL) >= 0;
		values[i] = 0;
	}
	return adds;
}
