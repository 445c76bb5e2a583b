// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks this program's own stack, with the registers that a signal handler is given. */
#include "tests/unit/unit.h"

#include <alloca.h>
#include <execinfo.h>
#include <sys/mman.h>

#include "libimage/identity.h"
#include "libutil/scoped.h"
#include "tests/tools/snapshot.h"
#include "tests/tools/space.h"

#define MAX_FRAMES 128
#define NOINLINE __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static struct snapshot snapshot;
static struct space space;
static struct unwind_frame frames[MAX_FRAMES];
static bool complete;

static void *expected[MAX_FRAMES];
static size_t n_expected;
static volatile int sixteen = 16;

static size_t walk(size_t capacity)
{
	struct unwind_space view = { .find = space_find, .context = &space };

	space.pid = getpid();
	return unwind_stack(&snapshot.input, &view, frames, capacity, &complete);
}

/* The C library's unwinder says who called this. */
static NOINLINE void innermost(void)
{
	void *caller = __builtin_return_address(0);

	n_expected = (size_t)backtrace(expected, MAX_FRAMES);
	while (n_expected && expected[0] != caller)
		memmove(expected, expected + 1, --n_expected * sizeof(*expected));
	if (!snapshot_take(&snapshot))
		skip();
	USE(__builtin_frame_address(0));
}

/* Each of these has a frame record. */
static NOINLINE void descend(int depth)
{
	USE(alloca(sixteen));
	USE(__builtin_frame_address(0));
	if (depth)
		descend(depth - 1);
	else
		innermost();
	USE(depth);
}

/* Returns how many frames from the caller of innermost() on there are, all of which are right. */
static size_t assert_expected(size_t count)
{
	size_t first = 0;

	while (first < count && frames[first].address != (uintptr_t)expected[0])
		first++;
	assert_in_range(count - first, 0, n_expected);
	for (size_t i = first; i < count; i++)
		assert_int_equal(frames[i].address, (uintptr_t)expected[i - first]);
	assert_int_equal(complete, count - first == n_expected);
	return count - first;
}

static void agrees_with_backtrace(OP_UNUSED void **state)
{
	descend(20);

	size_t count = walk(MAX_FRAMES);

	assert_int_equal(assert_expected(count), n_expected);
	assert_true(n_expected > 20 && !frames[0].is_return && frames[1].is_return);
	assert_true(walk(count) == count && complete);
	assert_true(walk(count - 1) == count - 1 && !complete);
}

static void a_short_copy_never_gives_a_wrong_caller(OP_UNUSED void **state)
{
	descend(20);
	for (; snapshot.input.stack_bytes; snapshot.input.stack_bytes--)
		assert_expected(walk(MAX_FRAMES));
}

static void frame_pointers_lead_past_the_copy(OP_UNUSED void **state)
{
	descend(60);
	while (assert_expected(walk(MAX_FRAMES)) > 10)
		snapshot.input.stack_bytes -= 8;
	snapshot.input.chain_len = snapshot.chain_len;
	assert_in_range(assert_expected(walk(MAX_FRAMES)), 62, n_expected);

	/* A chain that is not of this stack. */
	snapshot.chain[2]++;
	assert_int_equal(assert_expected(walk(MAX_FRAMES)), 10);
}

/* Overwrites parts of the headers and the unwind information of a copy of this program. */
static void damage(uint8_t *bytes, size_t len, const struct op_binary *binary, uint64_t *seed)
{
	for (uint64_t n = 1 + unit_random(seed) % 8; n > 0; n--) {
		const struct op_load *load = &binary->loads[unit_random(seed) % binary->n_loads];
		size_t places[] = { unit_random(seed) % 1024, len - 1 - unit_random(seed) % 4096 };

		bytes[places[unit_random(seed) % 2]] = (uint8_t)unit_random(seed);
		for (uint64_t i = unit_random(seed) % (load->bytes / 32 + 1); i > 0; i--)
			bytes[load->offset + unit_random(seed) % load->bytes] =
				(uint8_t)unit_random(seed);
	}
}

static void damaged_files_and_stacks_are_harmless(OP_UNUSED void **state)
{
	OP_SCOPED(op_buffer_release) struct op_buffer original = { 0 };
	OP_SCOPED(op_drop_fd) int fd = memfd_create("damaged", MFD_CLOEXEC);
	uint64_t seed = unit_seed();
	size_t n_complete = 0, n_rounds = 300;
	struct op_binary binary;
	struct op_error err;

	descend(20);

	struct space_mapping *own = (struct space_mapping *)frames[walk(MAX_FRAMES) - 1].mapping;
	struct unwind_table *intact = own->mapping.table;

	assert_ok(image_identify(own->fd, &binary, &err));
	assert_ok(op_read_file(AT_FDCWD, own->path, OP_GIB, &original, &err));
	assert_true(op_write_all(fd, original.bytes, original.len));

	uint8_t *bytes = mmap(NULL, original.len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	assert_true(bytes != MAP_FAILED);
	for (size_t round = 0; round < n_rounds; round++) {
		assert_int_equal(ftruncate(fd, (off_t)original.len), 0);
		memcpy(bytes, original.bytes, original.len);
		damage(bytes, original.len, &binary, &seed);
		assert_ok(unwind_table_create(fd, &binary, &own->mapping.table, &err));
		walk(1 + unit_random(&seed) % 8);
		if (round % 4 == 0)
			assert_int_equal(ftruncate(fd, unit_random(&seed) % original.len), 0);
		if (round % 16 == 15)
			snapshot.stack[unit_random(&seed) % snapshot.input.stack_bytes] ^= 0x18;
		assert_in_range(walk(MAX_FRAMES), 1, MAX_FRAMES);
		n_complete += complete;
		unwind_table_destroy(own->mapping.table);
	}
	own->mapping.table = intact;
	munmap(bytes, original.len);
	assert_true(n_complete < n_rounds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_backtrace),
		cmocka_unit_test(a_short_copy_never_gives_a_wrong_caller),
		cmocka_unit_test(frame_pointers_lead_past_the_copy),
		cmocka_unit_test(damaged_files_and_stacks_are_harmless),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	space_release(&space);
	return failures;
}
