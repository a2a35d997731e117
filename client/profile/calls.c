/*
 * Decodes x86-64 calls, and follows them through the PLT and through tail jumps. It looks for
 * jumps at every byte, and call-frame information weeds out those that are part of something else.
 */
#include "client/profile/calls.h"

#include "base/alloc.h"
#include "client/profile/cfi.h"
#include "client/profile/image.h"

#include <string.h>
#include <sys/param.h>

#define CACHE_SIZE 2039
#define MOST_FUNCTIONS 24
#define LONGEST_FUNCTION (256 << 10)
#define LONGEST_STUB 64 /* of the code without call-frame information that is searched */
#define LONGEST_CALL 7
#define ENDBR64 "\xf3\x0f\x1e\xfa"

/* The functions that a call can end up in, without a further frame. */
struct call_targets {
	uint64_t target, version; /* target is a function, or the slot that holds its address */
	bool with_jumps;	  /* tail jumps were followed, which is slow and seldom needed */
	bool anywhere;		  /* some jump has an unknown target */
	const struct image *ifunc_file; /* the target is an IFUNC: any function of this file */
	size_t n;
	uint64_t functions[MOST_FUNCTIONS];
};

/* The middle bits of the byte after 0xff. */
enum {
	INDIRECT_CALL = 2,
	INDIRECT_JUMP = 4,
};

static const uint8_t *code_at(const struct code_location *near, uint64_t address, size_t n)
{
	return near->image ? image_code(near->image, address - near->bias, n) : NULL;
}

/* For an instruction whose last four bytes are an offset from its end. */
static uint64_t target_of(const uint8_t *end, uint64_t end_address)
{
	int32_t offset;

	memcpy(&offset, end - sizeof(offset), sizeof(offset));
	return end_address + (uint64_t)(int64_t)offset;
}

/* The length of an indirect call or jump without its prefixes, or 0. Reads three bytes. */
static size_t indirect_length(const uint8_t *code, int kind)
{
	int mode = code[1] >> 6, base = code[1] & 7;
	size_t length = 2;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != kind)
		return 0;
	if (mode != 3 && base == 4)
		base = code[length++] & 7;
	return length + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* code is the LONGEST_CALL bytes before a return address. */
static bool ends_in_indirect_call(const uint8_t *code)
{
	uint8_t padded[LONGEST_CALL + 1] = { 0 };

	memcpy(padded, code, LONGEST_CALL);
	for (size_t length = 2; length <= LONGEST_CALL; length++)
		if (indirect_length(padded + LONGEST_CALL - length, INDIRECT_CALL) == length)
			return true;
	return false;
}

static bool ends_in_direct_call(const struct code_location *after, const uint8_t *code)
{
	return code[LONGEST_CALL - 5] == 0xe8 &&
	       code_at(after, target_of(code + LONGEST_CALL, after->address), 1);
}

bool calls_precede(const struct code_location *return_address)
{
	const uint8_t *code =
		code_at(return_address, return_address->address - LONGEST_CALL, LONGEST_CALL);

	return code && (ends_in_direct_call(return_address, code) || ends_in_indirect_call(code));
}

/* Call-frame information may start only after this instruction. */
static uint64_t skip_landing_pad(const struct code_location *location)
{
	const uint8_t *code = code_at(location, location->address, strlen(ENDBR64));
	bool pad = code && memcmp(code, ENDBR64, strlen(ENDBR64)) == 0;

	return location->address + (pad ? strlen(ENDBR64) : 0);
}

/* The function around a location, in the process's addresses. */
static struct address_range function_of(const struct code_location *location)
{
	struct address_range function =
		image_function(location->image, skip_landing_pad(location) - location->bias);

	function.start += location->bias;
	function.end = MAX(function.end, function.end + location->bias);
	return function;
}

static bool has_function(const struct call_targets *targets, uint64_t start)
{
	for (size_t i = 0; i < targets->n; i++)
		if (targets->functions[i] == start)
			return true;
	return false;
}

static void enter(struct resolver *resolver, struct call_targets *targets,
		  const struct code_location *target);

static void add_ifunc(struct call_targets *targets, const struct image *image)
{
	targets->anywhere |= targets->ifunc_file && targets->ifunc_file != image;
	targets->ifunc_file = image;
}

/* Any file that defines the name will do, since the order of ld.so's search is not known. */
static void follow_slot(struct resolver *resolver, struct call_targets *targets,
			const struct code_location *from, uint64_t slot)
{
	const char *name = image_import(from->image, slot - from->bias);
	bool found = name && !*name;
	GElf_Sym symbols[4];

	if (found)
		add_ifunc(targets, from->image);
	for (size_t i = 0; name && *name && i < resolver->maps->n; i++) {
		struct code_location file =
			resolver_locate(resolver, resolver->maps->mappings[i].start);
		size_t n = file.image
				   ? image_exports(file.image, name, symbols, ARRAY_SIZE(symbols))
				   : 0;

		for (size_t j = 0; j < n; j++) {
			file.address = file.bias + symbols[j].st_value;
			if (GELF_ST_TYPE(symbols[j].st_info) == STT_GNU_IFUNC)
				add_ifunc(targets, file.image);
			else
				enter(resolver, targets, &file);
			found = true;
		}
	}
	targets->anywhere |= !found;
}

/* Where a jump or conditional jump at this address goes, or 0. It reads six bytes. */
static uint64_t direct_jump(const uint8_t *code, uint64_t address)
{
	if (code[0] == 0xe9)
		return target_of(code + 5, address + 5);
	if (code[0] == 0x0f && code[1] >> 4 == 8)
		return target_of(code + 6, address + 6);
	if (code[0] == 0xeb || code[0] >> 4 == 7)
		return address + 2 + (uint64_t)(int64_t)(int8_t)code[1];
	return 0;
}

static void follow_jump(struct resolver *resolver, struct call_targets *targets,
			const struct code_location *jump, const uint8_t *code,
			struct address_range function)
{
	bool indirect = indirect_length(code, INDIRECT_JUMP);
	struct code_location to = *jump;

	to.address = direct_jump(code, jump->address);
	if (!indirect && ((to.address >= function.start && to.address < function.end) ||
			  !code_at(jump, to.address, 1)))
		return;
	/* The cold part of a function is entered with the frame in place. */
	if (function.value && (indirect || function_of(&to).start != to.address) &&
	    !cfi_is_bare(image_rule(jump->image, jump->address - jump->bias)))
		return;
	if (!indirect)
		enter(resolver, targets, &to);
	else if (code[1] == 0x25)
		follow_slot(resolver, targets, jump, target_of(code + 6, jump->address + 6));
	else
		targets->anywhere = true;
}

static void follow_jumps(struct resolver *resolver, struct call_targets *targets,
			 const struct code_location *entry, struct address_range function)
{
	uint64_t start = function.value ? function.start : entry->address;
	size_t size = MIN(function.end - start, function.value ? LONGEST_FUNCTION : LONGEST_STUB);
	const uint8_t *code = code_at(entry, start, size);
	struct code_location jump = *entry;

	for (size_t i = 0; code && i < size; i++) {
		uint8_t instruction[6] = { 0 };
		uint8_t next = i + 1 < size ? code[i + 1] : 0;

		/* A short jump can leave the function only near its ends. */
		if (code[i] != 0xe9 && !(code[i] == 0x0f && next >> 4 == 8) &&
		    !(code[i] == 0xff && (next >> 3 & 7) == INDIRECT_JUMP) && i > INT8_MAX &&
		    size - i > INT8_MAX)
			continue;
		memcpy(instruction, code + i, MIN(sizeof(instruction), size - i));
		jump.address = start + i;
		follow_jump(resolver, targets, &jump, instruction, function);
	}
}

static void enter(struct resolver *resolver, struct call_targets *targets,
		  const struct code_location *target)
{
	if (!code_at(target, target->address, 1))
		return;
	uint64_t first = skip_landing_pad(target);
	const uint8_t *code = code_at(target, first, 7);
	size_t prefix = code && code[0] == 0xf2;
	bool stub = code && code[prefix] == 0xff && code[prefix + 1] == 0x25;
	struct address_range function = function_of(target);

	/* One entry of call-frame information covers all the stubs of a PLT. */
	if (has_function(targets, stub ? first : function.start))
		return;
	if (targets->n + 2 > MOST_FUNCTIONS) {
		targets->anywhere = true;
		return;
	}
	targets->functions[targets->n++] = function.start;
	if (stub) {
		targets->functions[targets->n++] = first;
		follow_slot(resolver, targets, target,
			    target_of(code + prefix + 6, first + prefix + 6));
	} else if (targets->with_jumps) {
		follow_jumps(resolver, targets, target, function);
	}
}

static void explore(struct resolver *resolver, struct call_targets *targets,
		    const struct code_location *target, bool direct, bool with_jumps)
{
	*targets = (struct call_targets){ .target = target->address,
					  .version = resolver->version,
					  .with_jumps = with_jumps };
	if (direct)
		enter(resolver, targets, target);
	else
		follow_slot(resolver, targets, target, target->address);
}

enum call_match calls_check(struct call_cache *calls, struct resolver *resolver,
			    const struct code_location *return_address,
			    const struct code_location *callee)
{
	const uint8_t *code =
		code_at(return_address, return_address->address - LONGEST_CALL, LONGEST_CALL);
	struct code_location target = *return_address;

	if (!code)
		return CALL_WRONG;
	bool direct = ends_in_direct_call(return_address, code);

	if (!direct && (code[LONGEST_CALL - 6] != 0xff || code[LONGEST_CALL - 5] != 0x15))
		return ends_in_indirect_call(code) ? CALL_POSSIBLE : CALL_WRONG;
	target.address = target_of(code + LONGEST_CALL, return_address->address);
	if (!calls->cache)
		calls->cache = xcalloc(CACHE_SIZE, sizeof(*calls->cache));

	struct call_targets *targets = &calls->cache[target.address % CACHE_SIZE];
	uint64_t function = callee->image ? function_of(callee).start : 0;

	if (targets->target != target.address || targets->version != resolver->version)
		explore(resolver, targets, &target, direct, false);
	if (!has_function(targets, function) && !targets->with_jumps)
		explore(resolver, targets, &target, direct, true);
	if (callee->image && has_function(targets, function))
		return CALL_PROVEN;
	/* libc chooses functions of the vDSO too. */
	if (targets->ifunc_file && callee->image &&
	    (targets->ifunc_file == callee->image || callee->image->path[0] == '['))
		return CALL_POSSIBLE;
	return targets->anywhere ? CALL_POSSIBLE : CALL_WRONG;
}

void calls_free(struct call_cache *calls)
{
	free(calls->cache);
	calls->cache = NULL;
}
