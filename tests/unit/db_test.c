// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "libdb/format.h"
#include "libdb/session.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"
#include "tests/unit/db_model.h"

#define PAGE_BYTES 4096

static struct odb_live create_live(void)
{
	OP_SCOPED(op_drop_fd) int dir = open(".", O_RDONLY | O_DIRECTORY);
	struct odb_live live;
	struct op_error err;

	assert_ok(odb_live_create(&live, dir, 0600, &model_origin, &err));
	return live;
}

static struct odb_segment *read_segment(const char *name, unsigned flags)
{
	struct odb_segment *segment;
	struct op_error err;

	assert_ok(odb_session_read(AT_FDCWD, name, flags, &segment, &err));
	return segment;
}

static void play(uint64_t seed, uint64_t steps, struct odb_writer *writer, struct model *model)
{
	struct script script = { .random = seed };

	while (script.step < steps)
		assert_true(script_step(&script, writer, model));
}

static void assert_file_holds(const char *name, uint64_t seed, uint64_t steps)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = read_segment(name, 0);
	struct model model = { 0 };

	play(seed, steps, NULL, &model);
	assert_segment_equals(segment, &model);
}

static struct op_buffer contents_of(const char *name)
{
	struct op_buffer bytes = { 0 };
	struct op_error err;

	assert_ok(op_read_file(AT_FDCWD, name, OP_GIB, &bytes, &err));
	return bytes;
}

static void both_forms_agree_with_the_model(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	uint64_t seed = unit_seed();
	struct op_error err;

	play(seed, 100000, live.writer, NULL);
	assert_true(odb_writer_count(live.writer, 2, "received", 7));
	assert_true(odb_writer_count(live.writer, 2, "received", UINT64_MAX));
	odb_writer_set_end(live.writer, 99);
	for (int sealed = 0; sealed < 2; sealed++) {
		OP_SCOPED(odb_drop_segment)
		struct odb_segment *flat = read_segment(live.name, ODB_READ_NO_CALLERS);

		assert_file_holds(live.name, seed, 100000);
		assert_int_equal(flat->sealed, sealed);
		assert_int_equal(segment_total(flat), 100000);
		assert_int_equal(flat->n_nodes, ODB_FIRST_NODE);
		assert_int_equal(flat->end_ns, 99);
		assert_int_equal(odb_segment_counter(flat, 2, "received"), UINT64_MAX);
		if (!sealed)
			assert_ok(odb_live_seal(&live, &err));
	}
}

static void every_definition_comes_back(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_drop_memory) char *long_name = calloc(1, 2 * ODB_MAX_TEXT_BYTES);
	struct odb_image image = { .kind = ODB_IMAGE_NAMED,
				   .path = "/a {b}\n\xff",
				   .end = UINT64_MAX };
	struct odb_metric metric = { .name = "M", .excludes_user = true, .n_columns = 1 };
	struct odb_frame frame = { .image = 1, .offset = 1, .detail = 12 };
	uint64_t large = 3ULL << 61;
	struct odb_sample sample = {
		.metric = 1, .frames = &frame, .n_frames = 1, .values = &large
	};
	struct op_error err;

	image.binary = (struct op_binary){ .id = { OP_ID_BUILD, OP_ID_MAX_BYTES, { 0, 1, 2 } },
					   .n_loads = OP_MAX_LOADS,
					   .loads[OP_MAX_LOADS - 1] = { 1, 2, UINT64_MAX } };
	memset(long_name, 'n', 2 * ODB_MAX_TEXT_BYTES - 1);
	assert_int_equal(odb_writer_metric(live.writer, &metric), 1);
	assert_int_equal(odb_writer_image(live.writer, &image), 1);
	assert_int_equal(odb_writer_image(live.writer, &image), 1);
	assert_int_equal(odb_writer_name(live.writer, &(struct odb_name){ long_name, "x.lua", 9 }),
			 1);
	assert_int_equal(
		odb_writer_ratio(live.writer, &(struct odb_ratio){ "r", "", "%", 1, 1, 5 }), 1);
	assert_true(odb_writer_add(live.writer, &sample));
	assert_true(odb_writer_add(live.writer, &sample));
	assert_ok(odb_live_seal(&live, &err));
	segment = read_segment(live.name, 0);
	assert_string_equal(segment->images[1].path, image.path);
	assert_string_equal(segment->images[1].symbol, "");
	assert_int_equal(segment->images[1].end, UINT64_MAX);
	assert_true(op_id_equal(&segment->images[1].binary.id, &image.binary.id));
	assert_memory_equal(segment->images[1].binary.loads, image.binary.loads,
			    sizeof(image.binary.loads));
	assert_int_equal(strlen(segment->names[1].name), ODB_MAX_TEXT_BYTES);
	assert_int_equal(segment->names[1].line, 9);
	assert_true(segment->metrics[1].excludes_user);
	assert_int_equal(segment->ratios[0].scale_milli, 5);
	assert_int_equal(segment_total(segment), 2 * large);
}

struct progress {
	char name[ODB_SEGMENT_NAME_BYTES];
	uint64_t steps;
};

/* Starts a process that writes up to @steps samples, and then seals if asked to. */
static pid_t start_writer(uint64_t seed, uint64_t steps, bool seal, struct progress *progress)
{
	struct script script = { .random = seed };
	struct odb_live live;
	struct op_error err;
	pid_t pid;

	progress->steps = 0;
	pid = fork();
	assert_true(pid >= 0);
	if (pid) {
		while (!__atomic_load_n(&progress->steps, __ATOMIC_ACQUIRE))
			sched_yield();
		return pid;
	}
	live = create_live();
	memcpy(progress->name, live.name, sizeof(live.name));
	while (script.step < steps && script_step(&script, live.writer, NULL))
		__atomic_store_n(&progress->steps, script.step, __ATOMIC_RELEASE);
	_exit(script.step < steps || (seal && !odb_live_seal(&live, &err)));
}

static struct progress *share_progress(void)
{
	return mmap(NULL, sizeof(struct progress), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void a_reader_beside_a_growing_writer_misses_nothing(OP_UNUSED void **state)
{
	struct progress *progress = share_progress();
	uint64_t seed = unit_seed();
	pid_t pid = start_writer(seed, 400000, true, progress);
	int status;

	do {
		uint64_t before = __atomic_load_n(&progress->steps, __ATOMIC_ACQUIRE);
		OP_SCOPED(odb_drop_segment)
		struct odb_segment *segment = read_segment(progress->name, 0);

		assert_int_equal(segment->n_damaged, 0);
		assert_in_range(segment_total(segment), before,
				__atomic_load_n(&progress->steps, __ATOMIC_ACQUIRE) + 1);
	} while (!waitpid(pid, &status, WNOHANG));
	assert_int_equal(status, 0);
	assert_file_holds(progress->name, seed, 400000);
}

static void kill_9_at_any_point_loses_nothing(OP_UNUSED void **state)
{
	OP_SCOPED(op_drop_fd) int dir = open(".", O_RDONLY | O_DIRECTORY);
	struct progress *progress = share_progress();
	uint64_t random = unit_seed();
	struct op_error err;

	for (int round = 0; round < 60; round++) {
		OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
		uint64_t seed = unit_random(&random), target = 1 + unit_random(&random) % 12000,
			 total;
		pid_t pid = start_writer(seed, 10000, true, progress);

		/* A target past the last step lands somewhere in sealing. */
		while (__atomic_load_n(&progress->steps, __ATOMIC_ACQUIRE) < OP_MIN(target, 10000))
			;
		if (target > 10000)
			usleep((target - 10000) * 4);
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		segment = read_segment(progress->name, 0);
		total = segment_total(segment);
		assert_int_equal(segment->n_damaged, 0);
		assert_in_range(total, progress->steps, progress->steps + 1);
		odb_session_recover(dir, NULL);
		assert_ok(op_list_dir(dir, ".", &names, &err));
		for (size_t i = 0; i < names.count; i++)
			assert_true(!strcmp(names.items[i], progress->name) ||
				    !op_tree_bytes(dir, names.items[i]));
		/* The sample in hand may have had only its first column added. */
		if (total == progress->steps)
			assert_file_holds(progress->name, seed, total);
		odb_segment_destroy(segment);
		segment = read_segment(progress->name, 0);
		assert_true(segment->sealed);
		assert_int_equal(segment_total(segment), total);
		assert_int_equal(unlink(progress->name), 0);
	}
}

static void recovery_leaves_a_living_writer_alone(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();

	odb_session_recover(live.dir, NULL);
	play(1, 100, live.writer, NULL);
	assert_file_holds(live.name, 1, 100);
}

/*
 * Runs until samples are refused under a limit, lifts it, and checks that just the rest are there.
 */
static void check_growth_under_limit(int resource, rlim_t limit, int expected_errno)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct script script = { .random = unit_seed() };
	struct model model = { .capacity = 100000 };
	size_t refused = 0, taken_since = 0;
	struct rlimit before;

	model.entries = calloc(model.capacity, sizeof(*model.entries));
	assert_true(script_step(&script, live.writer, &model));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(resource, &before);
	setrlimit(resource, &(struct rlimit){ limit, before.rlim_max });
	while (script.step < 30000) {
		bool taken = script_step(&script, live.writer, &model);

		refused += !taken;
		taken_since += taken && refused;
	}
	setrlimit(resource, &before);
	assert_true(refused > 0);
	assert_true(taken_since > 0); /* A row that exists needs no room. */
	assert_int_equal(odb_writer_error(live.writer), expected_errno);
	while (!odb_writer_name(live.writer, &(struct odb_name){ .name = "room again" }))
		usleep(1000);
	for (size_t goal = model.count + 5000; model.count < goal;)
		script_step(&script, live.writer, &model);
	segment = read_segment(live.name, 0);
	assert_segment_equals(segment, &model);
}

static void a_file_that_cannot_grow_stays_intact(OP_UNUSED void **state)
{
	check_growth_under_limit(RLIMIT_FSIZE, 300000, EFBIG);
}

static void a_failed_remap_leaves_the_file_intact(OP_UNUSED void **state)
{
	check_growth_under_limit(RLIMIT_AS, 1, ENOMEM);
}

static struct odb_writer *faulting_writer;

static void rescue(OP_UNUSED int number, siginfo_t *info, OP_UNUSED void *context)
{
	if (!odb_writer_rescue(faulting_writer, info->si_addr))
		abort();
}

static void a_fault_in_the_mapping_is_an_error(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	struct sigaction action = { .sa_sigaction = rescue, .sa_flags = SA_SIGINFO };
	struct script script = { .random = unit_seed() };

	while (script.step < 5001)
		assert_true(script_step(&script, live.writer, NULL));
	faulting_writer = live.writer;
	sigaction(SIGBUS, &action, NULL);
	assert_int_equal(ftruncate(live.fd, 0), 0);
	for (int i = 0; i < 1000; i++)
		assert_false(script_step(&script, live.writer, NULL));
	assert_int_equal(odb_writer_error(live.writer), EIO);
}

/* After a power loss, each sector is as it was at the last sync or at any time since. */
static void what_was_synced_survives_pages_in_any_order(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	struct script script = { .random = unit_seed() };
	OP_SCOPED(op_buffer_release) struct op_buffer synced = { 0 }, later = { 0 }, disk = { 0 };
	OP_SCOPED(odb_drop_segment) struct odb_segment *before = NULL;
	struct op_error err;

	while (script.step < 5000)
		assert_true(script_step(&script, live.writer, NULL));
	synced = contents_of(live.name);
	before = read_segment(live.name, 0);
	while (script.step < 12000)
		assert_true(script_step(&script, live.writer, NULL));
	later = contents_of(live.name);
	for (int round = 0; round < 200; round++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *after = NULL;
		size_t unit = round % 2 ? 512 : PAGE_BYTES, table = 0;

		disk.len = 0;
		op_buffer_add(&disk, later.bytes, round % 3 ? later.len : synced.len);
		for (size_t at = 0; at < disk.len; at += unit)
			if (unit_random(&script.random) % 2 && at < synced.len)
				memcpy(disk.bytes + at, synced.bytes + at, unit);
			else if (unit_random(&script.random) % 2 && at >= synced.len)
				memset(disk.bytes + at, 0, unit);
		assert_ok(odb_segment_parse(disk.bytes, disk.len, 0, &after, &err));
		assert_true(after->n_images >= before->n_images &&
			    after->n_nodes >= before->n_nodes);
		assert_memory_equal(after->nodes, before->nodes,
				    before->n_nodes * sizeof(*after->nodes));
		for (size_t i = 0; i < before->n_tables; i++) {
			const struct odb_table *old = &before->tables[i];

			while (after->tables[table].image != old->image ||
			       after->tables[table].metric != old->metric)
				assert_true(++table < after->n_tables);
			assert_true(after->tables[table].n_rows >= old->n_rows);
			assert_memory_equal(after->tables[table].rows, old->rows,
					    old->n_rows * sizeof(*old->rows));
		}
		assert_in_range(segment_total(after), 5000, 12000);
	}
}

static void damage_is_found_and_never_followed(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	uint64_t random = unit_seed();
	struct op_error err;

	play(random, 600, live.writer, NULL);
	for (int sealed = 0; sealed < 2; sealed++) {
		OP_SCOPED(op_buffer_release) struct op_buffer file = contents_of(live.name);
		size_t noticed = 0;

		for (int round = 0; round < 2000; round++) {
			OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
			size_t header = sizeof(struct odb_file_header);
			size_t at = header + unit_random(&random) % (file.len - header);
			uint8_t flip = round % 10 ? 1 << round % 8 : 0;

			file.bytes[at] ^= flip;
			if (odb_segment_parse(file.bytes, flip ? file.len : at, 0, &segment, &err))
				noticed += segment->n_damaged > 0;
			else
				noticed += err.code == OP_ERR_CORRUPT;
			file.bytes[at] ^= flip;
		}
		/* A live file has unused room, and values that change under no checksum. */
		assert_in_range(noticed, sealed ? 2000 : 400, 2000);
		if (!sealed)
			assert_ok(odb_live_seal(&live, &err));
	}
}

static void later_releases_may_add_sections_but_not_versions(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	OP_SCOPED(op_buffer_release) struct op_buffer file = { 0 }, extended = { 0 };
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct odb_section section = { .type = 77, .codec = 9, .stored_bytes = 3 };
	const size_t header = sizeof(struct odb_file_header);
	struct op_error err;

	play(1, 100, live.writer, NULL);
	assert_ok(odb_live_seal(&live, &err));
	file = contents_of(live.name);
	section.crc = op_crc32(op_crc32(0, &section.type, sizeof(section) - 4), "new", 3);
	op_buffer_add(&extended, file.bytes, header);
	op_buffer_add(&extended, &section, sizeof(section));
	op_buffer_add_text(&extended, "new");
	op_buffer_add(&extended, file.bytes + header, file.len - header);
	assert_ok(odb_segment_parse(extended.bytes, extended.len, 0, &segment, &err));
	assert_int_equal(segment_total(segment), 100);
	file.bytes[offsetof(struct odb_file_header, version)]++;
	assert_false(odb_segment_parse(file.bytes, file.len, 0, &segment, &err));
	assert_int_equal(err.code, OP_ERR_VERSION);
}

static void a_later_release_s_blocks_are_skipped_but_not_sealed_away(OP_UNUSED void **state)
{
	OP_SCOPED(odb_live_close) struct odb_live live = create_live();
	struct odb_block block = { .type = 77, .bytes = sizeof(block) };
	struct odb_file_header header;
	struct op_error err;

	play(1, 100, live.writer, NULL);
	assert_true(op_read_at(live.fd, &header, sizeof(header), 0));
	block.check = odb_block_check(&block, header.used_bytes);
	assert_int_equal(pwrite(live.fd, &block, sizeof(block), header.used_bytes), sizeof(block));
	header.used_bytes += sizeof(block);
	assert_int_equal(pwrite(live.fd, &header, sizeof(header), 0), sizeof(header));
	assert_file_holds(live.name, 1, 100);
	assert_false(odb_live_seal(&live, &err));
	assert_int_equal(err.code, OP_ERR_VERSION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		unit_scratch_test(both_forms_agree_with_the_model),
		unit_scratch_test(every_definition_comes_back),
		unit_scratch_test(a_reader_beside_a_growing_writer_misses_nothing),
		unit_scratch_test(kill_9_at_any_point_loses_nothing),
		unit_scratch_test(recovery_leaves_a_living_writer_alone),
		unit_scratch_test(a_file_that_cannot_grow_stays_intact),
		unit_scratch_test(a_failed_remap_leaves_the_file_intact),
		unit_scratch_test(a_fault_in_the_mapping_is_an_error),
		unit_scratch_test(what_was_synced_survives_pages_in_any_order),
		unit_scratch_test(damage_is_found_and_never_followed),
		unit_scratch_test(later_releases_may_add_sections_but_not_versions),
		unit_scratch_test(a_later_release_s_blocks_are_skipped_but_not_sealed_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
