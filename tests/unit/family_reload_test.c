/* Each run makes the daemon read the admin's files anew, but not the shipped ones. */
#include "source/cpu/family.h"
#include "tests/support/check.h"
#include "tests/support/fake_host.h"

static void only_custom_files_are_read_again(void **state)
{
	struct fake_host *fake = fake_host_new();
	struct family_files all = { 0 };

	family_files_reload(&all, &fake->host, "/custom");
	size_t n_shipped = all.n;
	const struct family_file *first_shipped = all.files[0];

	fake_host_set(fake, "# nothing yet\n", "/custom/site.ini");
	family_files_reload(&all, &fake->host, "/custom");
	assert_int_equal(all.n, n_shipped + 1);
	assert_string_equal(all.files[0]->name, "site");
	assert_ptr_equal(all.files[1], first_shipped);

	fake_host_set(fake, "nonsense\n", "/custom/site.ini");
	family_files_reload(&all, &fake->host, "/custom");
	assert_int_equal(all.n, n_shipped);
	assert_int_equal(all.n_faults, 1);

	family_files_reload(&all, &fake->host, NULL);
	assert_int_equal(all.n_faults, 0);
	assert_ptr_equal(all.files[0], first_shipped);
	family_files_free(&all);
	fake_host_free(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_custom_files_are_read_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
