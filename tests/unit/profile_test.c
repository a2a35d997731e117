/* The parts of stack sampling that need no samples: rings, address spaces and library names. */
#include "client/profile/image.h"
#include "client/profile/mpi_library.h"
#include "client/profile/perf_ring.h"
#include "client/profile/resolver.h"
#include "tests/support/check.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void libraries_are_known_by_their_file_names(void **state)
{
	static const char *const interfaces[] = {
		"/usr/lib/libmpi.so.40.30.4",	 "/usr/lib/libmpi_mpifh.so.40",
		"/usr/lib/libmpich.so.12.2.2",	 "/usr/lib/libmpichfort.so.12",
		"/opt/lib/release/libmpi.so.12", "/opt/lib/libmpifort.so.12 (deleted)",
	};
	static const char *const others[] = { "/usr/lib/libmpir.so.23", "/usr/lib/libmpfr.so.6",
					      "/libmpi.so.12/libc.so.6", "[vdso]", "" };

	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		assert_int_equal(mpi_library_of(interfaces[i]), MPI_LIBRARY_INTERFACE);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(mpi_library_of(others[i]), MPI_LIBRARY_NONE);
	assert_int_equal(mpi_library_of("/usr/lib/libopen-pal.so.40"), MPI_LIBRARY_SUPPORT);
}

static void a_mapping_replaces_only_what_it_covers(void **state)
{
	struct maps maps = { 0 }, child = { 0 };

	maps_map(&maps, &(struct mapping){ 0x1000, 0x9000, 0x100000, "/old" });
	maps_inherit(&child, &maps);
	maps_map(&maps, &(struct mapping){ 0x3000, 0x4000, 0, "/new" });
	maps_map(&maps, &(struct mapping){ 0x4000, 0x5000, 0, "//anon" });

	assert_string_equal(maps_find(&maps, 0x2fff)->path, "/old");
	assert_string_equal(maps_find(&maps, 0x3000)->path, "/new");
	assert_null(maps_find(&maps, 0x4000));
	assert_int_equal(maps_find(&maps, 0x5000)->offset, 0x104000);
	assert_null(maps_find(&maps, 0x9000));
	assert_string_equal(maps.program, "/old");
	assert_string_equal(maps_find(&child, 0x3000)->path, "/old");
	maps_clear(&maps);
	maps_clear(&child);
}

static void missed_mappings_are_read_from_proc(void **state)
{
	struct maps maps = { 0 };

	assert_true(maps_reload(&maps, getpid()));
	assert_string_equal(maps_find(&maps, (uintptr_t)maps_reload)->path, maps.program);
	assert_string_equal(maps_find(&maps, getauxval(AT_SYSINFO_EHDR))->path, "[vdso]");
	assert_null(maps_find(&maps, (uintptr_t)&maps));
	assert_false(maps_reload(&maps, INT32_MAX));
	assert_non_null(maps.program);
	maps_clear(&maps);
}

static void a_record_is_whole_wherever_the_ring_cuts_it(void **state)
{
	const struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		char path[16];
		uint32_t own_pid, own_tid;
		uint64_t time_ns;
	} map = { { PERF_RECORD_MMAP, 0, sizeof(map) },
		  7,
		  8,
		  0x1000,
		  0x2000,
		  0x30,
		  "/lib/a.so",
		  7,
		  8,
		  99 };
	uint8_t data[128];

	for (uint64_t tail = 0; tail < 2 * sizeof(data); tail += 8) {
		struct perf_event_mmap_page control = { .data_tail = tail,
							.data_head = tail + sizeof(map) };
		struct perf_ring ring = { &control, data, sizeof(data) };

		for (size_t i = 0; i < sizeof(map); i++)
			memcpy(&data[(tail + i) % sizeof(data)], (const char *)&map + i, 1);

		const struct perf_record *record = perf_ring_peek(&ring);

		assert_int_equal(record->kind, RECORD_MAP);
		assert_int_equal(record->pid, 7);
		assert_int_equal(record->time_ns, 99);
		assert_int_equal(record->mapping.end, 0x3000);
		assert_string_equal(record->mapping.path, "/lib/a.so");
		perf_ring_pop(&ring);
		assert_null(perf_ring_peek(&ring));
		assert_int_equal(control.data_tail, control.data_head);
		free(ring.joined);
	}
}

static void a_file_that_is_emptied_while_open_reads_as_zeros(void **state)
{
	char path[] = "/tmp/hwtally-image.XXXXXX";
	int copy = mkstemp(path), self = open("/proc/self/exe", O_RDONLY);
	struct images images = { 0 };
	uint64_t bias;

	assert_true(sendfile(copy, self, NULL, INT32_MAX) > 0);

	struct image *image =
		images_get(&images, getpid(), &(struct mapping){ 0x1000, 0x2000, 0, path }, &bias);

	unlink(path);
	check_that(image, "the copy cannot be opened");
	assert_int_equal(ftruncate(copy, 0), 0);
	assert_int_equal(*image_code(image, image->code.list->end - 1, 1), 0);
	assert_null(image_rule(image, image->code.list->end - 1));
	images_close(&images);
	close(copy);
	close(self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libraries_are_known_by_their_file_names),
		cmocka_unit_test(a_mapping_replaces_only_what_it_covers),
		cmocka_unit_test(missed_mappings_are_read_from_proc),
		cmocka_unit_test(a_record_is_whole_wherever_the_ring_cuts_it),
		cmocka_unit_test(a_file_that_is_emptied_while_open_reads_as_zeros),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
