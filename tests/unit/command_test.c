/* Commands as lines for a shell. tests/cli/report_text.bats has a shell read them back. */
#include "base/command.h"
#include "base/process.h"
#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

#define CMDLINE(bytes, line)                                                                       \
	{                                                                                          \
		bytes, sizeof(bytes) - 1, line                                                     \
	}

static void arguments_are_quoted_and_titles_lose_their_padding(void **state)
{
	static const struct {
		const char *bytes;
		size_t n;
		const char *line;
	} cases[] = {
		CMDLINE("./app\0-n=2\0a b\0\0\0", "./app -n=2 'a b' '' ''"),
		CMDLINE("app\0\0", "app ''"),
		CMDLINE("python\0-c\0print('x')\0", "python -c \"print('x')\""),
		CMDLINE("time\0time\0", "'time' time"),
		CMDLINE("A=b\0", "'A=b'"),
		CMDLINE("/my dir/app\0", "'/my dir/app'"),
		CMDLINE("a\0\033x\n\0", "a $'\\033x\\n'"),
		CMDLINE("slurmstepd: [4711.batch]\0\0\0", "slurmstepd: [4711.batch]"),
		CMDLINE("worker\0\0\0\0", "worker"),
		CMDLINE("title: ;reboot   ", "'title: ;reboot'"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *line = command_from_cmdline(cases[i].bytes, cases[i].n);

		assert_string_equal(line, cases[i].line);
		free(line);
	}
}

static void a_cut_is_between_characters_and_within_the_limit(void **state)
{
	static const char *const cuts[] = { "...", "a...", "a...", "a...", "a€...", "a€bcde" };

	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		char *cut = command_cut("a€bcde", 3 + i);

		assert_string_equal(cut, cuts[i]);
		free(cut);
	}
}

static void a_long_command_of_a_process_has_the_mark(void **state)
{
	struct fake_host *fake = fake_host_new();
	char *word = xasprintf("%05000d", 0);

	fake_host_set(fake, word, "/proc/7/cmdline");
	char *command = process_command(&fake->host, 7);

	assert_string_equal(command + strspn(command, "0"), TEXT_CUT_MARK);
	free(command);
	free(word);
	fake_host_free(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arguments_are_quoted_and_titles_lose_their_padding),
		cmocka_unit_test(a_cut_is_between_characters_and_within_the_limit),
		cmocka_unit_test(a_long_command_of_a_process_has_the_mark),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
