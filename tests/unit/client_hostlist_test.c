/* Lists of hosts, expanded and folded. Nothing here connects or looks a name up. */
#include "client/fetch/hosts/hostlist.h"
#include "tests/support/check.h"

static struct error err;

static char *join(char *const *items, size_t n)
{
	struct text out = { 0 };

	for (size_t i = 0; i < n; i++)
		text_printf(&out, "%s%s", i ? " " : "", items[i]);
	return text_take(&out);
}

static void lists_expand_as_in_slurm(void **state)
{
	static const char *const cases[][3] = {
		{ "n[08-10]", "n08 n09 n10", "n08:7460 n09:7460 n10:7460" },
		{ "n[9-10,3],gpu", "n9 n10 n3 gpu" },
		{ "r[1-2]n[1,5]-ib", "r1n1-ib r1n5-ib r2n1-ib r2n5-ib" },
		{ "\xef\xbb\xbfn1\r\n\r\nn2 ,n3,", "n1 n2 n3" },
		{ "n[1-2],n2,http://n1:7460,N1", "n1 n2" },
		{ "# rack 1\nn1 # the new one, n9\r#n2\nn3", "n1 n3" },
		{ "n[1-2,1-2,1-2,1-2]:[1,1,1,1,1,1,1,1,1]/[0,0,0,0,0,0,0,0][0,0,0,0,0,0,0,0]",
		  "n1:1/00 n2:1/00" },
		{ "127.0.0.[1-2]:[80-81]", "127.0.0.1:80 127.0.0.1:81 127.0.0.2:80 127.0.0.2:81" },
		{ "[::1],[::1]:[1-2]", "[::1] [::1]:1 [::1]:2", "[::1]:7460 [::1]:1 [::1]:2" },
		{ "https://me:secret@n[1]/x", "n1/x", "https://me:secret@n1:7460/x" },
		{ "unix:/a[1-2]", "unix:/a1 unix:/a2", "unix:/a1 unix:/a2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct hostlist list;

		assert_ok(hostlist_parse(&list, cases[i][0], &err));
		char *names = join(list.names.list, list.names.n);
		char *urls = join(list.urls, list.names.n);

		assert_string_equal(names, cases[i][1]);
		if (cases[i][2])
			assert_string_equal(urls, cases[i][2]);
		free(names);
		free(urls);
		hostlist_free(&list);
	}
}

static void each_mistake_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ " ,", "the list is empty" },
		{ "n1,n[1-4", "'n[1-4' lacks a closing ]" },
		{ "n[]", "needs numbers" },
		{ "n[1,]", "needs numbers" },
		{ "n[1-]", "needs numbers" },
		{ "n[a-c]", "needs numbers" },
		{ "n[1[2]]", "needs numbers" },
		{ "n[1-9999999999]", "needs numbers" },
		{ "n[4-1]", "runs backwards" },
		{ "n1]", "is not HOST" },
		{ "n1:[65535-65536]", "is not HOST" },
		{ "ftp://me:secret@n1", "'@n1' is not HOST" },
		{ "n[0-999999999][0-999999999]", "more than 4096 hosts" },
		{ "n[1-4097]", "more than 4096 hosts" },
		{ "n[1][1][1][1][1][1][1][1][1]", "too many brackets" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct hostlist list;

		assert_fails(hostlist_parse(&list, cases[i][0], &err), cases[i][1]);
		assert_non_null(err.code);
		hostlist_free(&list);
	}
}

static void folding_gives_the_list_back(void **state)
{
	static const char *const cases[] = { "n1",	     "n[01-16,20],gpu[9-11]-ib,login",
					     "n[9,010,11]",  "n[099-101]",
					     "n1:[80-81]",   "[::1],[::2]",
					     "n[0001-4096]", "n[3,2,1]" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct text folded = { 0 };
		struct hostlist list;

		assert_ok(hostlist_parse(&list, cases[i], &err));
		hostlist_fold(&list.names, &folded);
		assert_string_equal(folded.data, cases[i]);
		text_free(&folded);
		hostlist_free(&list);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_expand_as_in_slurm),
		cmocka_unit_test(each_mistake_is_named),
		cmocka_unit_test(folding_gives_the_list_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
