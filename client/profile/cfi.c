/* Evaluates the rules that libdw gives for a frame, on a sample's registers and stack. */
#include "client/profile/cfi.h"

#include "base/alloc.h"

#include <dwarf.h>
#include <string.h>

#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* Arm signs a pointer in the rest */

struct dwarf_machine {
	const struct stack_sample *sample;
	const struct unwind_cursor *cursor;
	uint64_t cfa, used;
	uint64_t stack[8];
	size_t depth;
	uint64_t wanted; /* the address of the last read if that lay beyond the copy, or 0 */
};

static bool push(struct dwarf_machine *machine, uint64_t value)
{
	if (machine->depth == ARRAY_SIZE(machine->stack))
		return false;
	machine->stack[machine->depth++] = value;
	return true;
}

static bool push_register(struct dwarf_machine *machine, uint64_t number, uint64_t offset)
{
	if (number >= machine->sample->n_registers)
		return false;
	machine->used |= UINT64_C(1) << number;
	return push(machine, machine->cursor->registers[number] + offset);
}

static bool dereference(struct dwarf_machine *machine, uint64_t *word)
{
	uint64_t address = *word;
	bool read = stack_sample_read(machine->sample, address, word);

	machine->wanted = !read && address >= machine->sample->sp ? address : 0;
	return read;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool operate(struct dwarf_machine *machine, const Dwarf_Op *op)
{
	uint8_t atom = op->atom;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(machine, atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(machine, op->number);
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return push_register(machine, atom - DW_OP_breg0, op->number);
	if (atom == DW_OP_bregx || atom == DW_OP_regx)
		return push_register(machine, op->number, atom == DW_OP_bregx ? op->number2 : 0);
	if (atom == DW_OP_call_frame_cfa)
		return push(machine, machine->cfa);
	if (!machine->depth)
		return false;
	uint64_t *top = &machine->stack[machine->depth - 1];

	if (atom == DW_OP_deref)
		return dereference(machine, top);
	if (atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	if (atom == DW_OP_stack_value)
		return true;
	machine->depth--;
	return atom == DW_OP_drop || (machine->depth && combine(atom, top - 1, *top));
}

static bool evaluate(struct dwarf_machine *machine, const Dwarf_Op *ops, size_t n, uint64_t *out)
{
	machine->depth = 0;
	for (size_t i = 0; i < n; i++)
		if (!operate(machine, &ops[i]))
			return false;
	if (machine->depth)
		*out = machine->stack[machine->depth - 1];
	return machine->depth > 0;
}

static void compile_register(struct cfi_rule *rule, int number)
{
	Dwarf_Op room[3], *ops;
	size_t n;

	if (dwarf_frame_register(rule->frame, number, room, &ops, &n))
		return;
	if (number == rule->link)
		rule->outermost = !n && ops; /* the return address is undefined */
	if (n == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
	    (int16_t)ops[1].number == (int64_t)ops[1].number) {
		rule->saved |= UINT64_C(1) << number;
		rule->offsets[number] = (int16_t)ops[1].number;
	} else if (n && number != RECORD_SP) {
		rule->computed |= UINT64_C(1) << number;
	}
}

bool cfi_compile(Dwarf_Frame *frame, struct cfi_rule *out)
{
	Dwarf_Op *ops;
	size_t n;

	*out = (struct cfi_rule){ frame, .cfa_register = -1 };

	int link = dwarf_frame_info(frame, NULL, NULL, &out->signal);

	if (link < 0 || link > RECORD_PC || dwarf_frame_cfa(frame, &ops, &n))
		return false;
	out->link = (int8_t)link;
	if (n == 1 && ops->atom == DW_OP_bregx && ops->number < RECORD_PC &&
	    ops->number2 <= INT32_MAX) {
		out->cfa_register = (int8_t)ops->number;
		out->cfa_offset = (int32_t)ops->number2;
	}
	for (int i = 0; i <= RECORD_PC; i++)
		compile_register(out, i);
	if (out->cfa_register >= 0 && !out->computed) {
		free(frame);
		out->frame = NULL;
	}
	return true;
}

static bool find_cfa(struct dwarf_machine *machine, const struct cfi_rule *rule)
{
	Dwarf_Op simple = { DW_OP_bregx, (Dwarf_Word)rule->cfa_register,
			    (Dwarf_Word)rule->cfa_offset };
	Dwarf_Op *ops = &simple;
	size_t n = 1;

	return (rule->cfa_register >= 0 || dwarf_frame_cfa(rule->frame, &ops, &n) == 0) &&
	       evaluate(machine, ops, n, &machine->cfa);
}

static bool restore(struct dwarf_machine *machine, const struct cfi_rule *rule, int number,
		    uint64_t *out)
{
	Dwarf_Op room[3], *ops;
	size_t n;

	*out = machine->cfa + (uint64_t)rule->offsets[number];
	if (rule->saved >> number & 1)
		return dereference(machine, out);
	return dwarf_frame_register(rule->frame, number, room, &ops, &n) == 0 &&
	       evaluate(machine, ops, n, out) &&
	       (ops[n - 1].atom == DW_OP_stack_value || ops[n - 1].atom == DW_OP_regx ||
		dereference(machine, out));
}

static enum cfi_result give_up(const struct dwarf_machine *machine, struct unwind_cursor *cursor)
{
	cursor->wanted = machine->wanted;
	return machine->wanted ? STEP_CUT : STEP_FAILED;
}

enum cfi_result cfi_step(const struct cfi_rule *rule, const struct stack_sample *sample,
			 struct unwind_cursor *cursor)
{
	struct dwarf_machine machine = { .sample = sample, .cursor = cursor };
	struct unwind_cursor next = *cursor;
	uint64_t value;

	if (rule->outermost)
		return STEP_OUTERMOST;

	bool found = find_cfa(&machine, rule);

	next.relied = cursor->relied |= machine.used & cursor->guessed;
	next.interrupted = rule->signal;
	if (!found || (machine.cfa < cursor->registers[RECORD_SP] && !rule->signal))
		return give_up(&machine, cursor);
	/* In an epilogue the rules name slots that were popped, whose values are back in place. */
	for (uint64_t left = rule->saved | rule->computed; left; left &= left - 1) {
		int number = __builtin_ctzll(left);

		if (restore(&machine, rule, number, &value)) {
			next.registers[number] = value;
			next.guessed &= ~(UINT64_C(1) << number);
		} else if (number == rule->link && (machine.wanted || number == RECORD_PC)) {
			return give_up(&machine, cursor);
		}
	}
	next.registers[RECORD_SP] = machine.cfa;
	next.pc = next.registers[rule->link] & CODE_ADDRESS_MASK;
	if (next.pc == cursor->pc && machine.cfa == cursor->registers[RECORD_SP])
		return STEP_FAILED;
	*cursor = next;
	return STEP_DONE;
}

bool cfi_is_bare(const struct cfi_rule *rule)
{
	return rule && rule->cfa_register == RECORD_SP && rule->cfa_offset == sizeof(uint64_t);
}
