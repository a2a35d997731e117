/* Formulas, including those that name themselves. */
#include "model/formula.h"
#include "tests/support/fuzz.h"

static int look_up(void *text, const void *context, const char *name,
		   struct formula_meaning *meaning, struct error *err)
{
	if (*name == 'z')
		meaning->formula = text;
	else
		meaning->operand = name;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const double values[FORMULA_MAX_OPERANDS] = { 1, -2, 1e300 };
	char *text = fuzz_string(data, size);
	struct formula *formula;
	struct error err;

	if (formula_compile(text, look_up, text, NULL, &formula, &err) == 0) {
		formula_evaluate(formula, values, NULL);
		formula_free(formula);
	}
	free(text);
	return 0;
}
