// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Merging and expiry: what they keep, under a clock that the test sets, and when they are cut
 * short.
 */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "daemon/epochs.h"
#include "daemon/pace.h"
#include "daemon/retention.h"
#include "libdb/format.h"
#include "libdb/merge.h"
#include "libdb/session.h"
#include "libdb/writer.h"
#include "libpp/source.h"
#include "libpp/window.h"
#include "libutil/draft.h"
#include "libutil/scoped.h"
#include "libutil/times.h"
#include "tests/unit/unit.h"

#define S OP_NS_PER_S
#define CURRENT "samples/current"
#define BOOT "this boot"
/* What real time is ahead of CLOCK_MONOTONIC in that boot. */
#define OFFSET_NS (1080000000 * S)

static uint64_t random_state;
static int steps_to_live = -1;

/* Whatever changes the directory, or makes a change durable, is a place to be killed at. */
static void step(void)
{
	if (steps_to_live >= 0 && !steps_to_live--)
		raise(SIGKILL);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names. */
#define MORTAL(name, parameters, call)                                                             \
	int __real_##name parameters;                                                              \
	int __wrap_##name parameters;                                                              \
	int __wrap_##name parameters                                                               \
	{                                                                                          \
		step();                                                                            \
		return call;                                                                       \
	}

MORTAL(unlinkat, (int dir, const char *name, int flags), __real_unlinkat(dir, name, flags))
MORTAL(renameat, (int a, const char *from, int b, const char *to), __real_renameat(a, from, b, to))
MORTAL(fsync, (OP_UNUSED int fd), 0)
MORTAL(fdatasync, (OP_UNUSED int fd), 0)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static uint32_t pick(uint32_t count)
{
	return (uint32_t)(unit_random(&random_state) % count);
}

/* Things are defined as they are met, so each epoch numbers them in its own way. */
static struct odb_frame random_frame(struct odb_writer *writer)
{
	static const char *const words[] = { "a", "b", "c" };
	const struct odb_image image = { .kind = pick(3) ? ODB_IMAGE_FILE : ODB_IMAGE_NAMED,
					 .path = words[pick(3)] };
	struct odb_frame frame = { pick(2), odb_writer_image(writer, &image), pick(2), pick(2) };

	if (image.kind == ODB_IMAGE_NAMED)
		frame.offset =
			odb_writer_name(writer, &(struct odb_name){ .name = words[pick(3)] });
	return frame;
}

static void add_samples(struct odb_writer *writer, uint8_t image_id)
{
	const struct odb_image program = {
		.kind = ODB_IMAGE_FILE, .binary.id = { OP_ID_BUILD, 4, { 0xaa, 0, 0, image_id } }
	};

	for (int i = 0; i < 40; i++) {
		const struct odb_metric metric = { .name = pick(2) ? "TIMER" : "WALL_TIME",
						   .n_columns = 1 };
		const struct odb_frame frames[] = { random_frame(writer), random_frame(writer),
						    random_frame(writer) };
		const struct odb_context context = { .program = odb_writer_image(writer, &program),
						     .cgroup = pick(2) ? "/x" : "/y" };
		const struct odb_sample sample = { odb_writer_metric(writer, &metric),
						   odb_writer_context(writer, &context),
						   frames,
						   1 + pick(3),
						   pick(2),
						   &(uint64_t){ 1 + pick(1000) } };

		assert_true(odb_writer_add(writer, &sample));
		assert_true(odb_writer_count(writer, sample.metric, "received", pick(99)));
	}
}

/* Epoch N of a series runs from second N - 1 to N, and needs the kept file aa0000NN. */
static void write_epochs(uint64_t series, uint32_t first, uint32_t last, const char *boot)
{
	OP_SCOPED(op_drop_fd) int dir = open(CURRENT, O_RDONLY | O_CLOEXEC);
	struct op_error err;

	for (uint32_t n = first; n <= last; n++) {
		const struct odb_origin origin = { .boot_id = boot,
						   .start_ns = (n - 1) * S,
						   .start_real_ns = (n - 1) * S + OFFSET_NS,
						   .epochs = { series, n, n } };
		OP_SCOPED(odb_live_close) struct odb_live live = { 0 };

		assert_ok(odb_live_create(&live, dir, 0600, &origin, &err));
		add_samples(live.writer, (uint8_t)n);
		odb_writer_set_end(live.writer, n * S);
		assert_ok(odb_live_seal(&live, &err));
	}
}

static uint64_t hash_frame(const struct odb_segment *segment, uint64_t hash, struct odb_node frame)
{
	const struct odb_image *image = &segment->images[frame.image];

	hash = op_hash_text(op_hash_mix(hash, frame.detail << 1 | frame.flags), image->path);
	return image->kind == ODB_IMAGE_NAMED
		       ? op_hash_text(hash, segment->names[frame.offset].name)
		       : op_hash_mix(hash, frame.offset);
}

/* It adds up over segments, and depends on all that a row means but not on its numbers. */
static uint64_t digest(const struct odb_segment *segment)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < segment->n_counters; i++)
		sum += segment->counters[i].value *
		       op_hash_text(1, segment->metrics[segment->counters[i].metric].name);
	for (const struct odb_table *table = segment->tables;
	     table < segment->tables + segment->n_tables; table++) {
		for (size_t r = 0; r < table->n_rows; r++) {
			const struct odb_row *row = &table->rows[r];
			const struct odb_context *context = &segment->contexts[row->context];
			uint64_t hash =
				op_hash_text(segment->images[context->program].binary.id.bytes[3],
					     context->cgroup);
			uint32_t node = row->caller;

			hash = hash_frame(segment,
					  op_hash_text(hash, segment->metrics[table->metric].name),
					  (struct odb_node){ row->offset, 0, table->image,
							     row->detail, row->flags });
			for (; node >= ODB_FIRST_NODE; node = segment->nodes[node].parent)
				hash = hash_frame(segment, hash, segment->nodes[node]);
			sum += op_hash_mix(hash, node) * table->values[r];
		}
	}
	return sum;
}

static struct pp_source *open_source(struct pp_spec *spec)
{
	struct pp_source *source;
	struct op_error err;

	assert_ok(pp_spec_set(spec, PP_TAG_SESSION_DIR, ".", &err));
	assert_ok(pp_source_open(spec, NULL, NULL, &source, &err));
	return source;
}

/* Closes it. */
static uint64_t digest_source(struct pp_source *source)
{
	struct op_error err;
	uint64_t sum = 0;

	for (size_t i = 0; i < pp_source_count(source); i++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;

		assert_ok(pp_source_read(source, i, 0, &segment, &err) && segment);
		sum += digest(segment);
	}
	pp_source_close(source);
	return sum;
}

static uint64_t digest_session(void)
{
	OP_SCOPED(pp_spec_release) struct pp_spec spec = { 0 };

	return digest_source(open_source(&spec));
}

/* The epochs of each file in the directory, such as "1-10 11 12"; "?" stands for another file. */
static void assert_files(const char *wanted)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_error err;

	assert_ok(op_list_dir(AT_FDCWD, CURRENT, &names, &err));
	for (size_t i = 0; i < names.count; i++) {
		struct odb_epoch_name name;

		op_buffer_add_text(&text, i ? " " : "");
		if (!odb_epoch_parse(names.items[i], &name))
			op_buffer_add_text(&text, "?");
		else if (name.epochs.first == name.epochs.last)
			op_buffer_printf(&text, "%u", name.epochs.first);
		else
			op_buffer_printf(&text, "%u-%u", name.epochs.first, name.epochs.last);
	}
	assert_string_equal(op_buffer_text(&text), wanted);
}

struct fixture {
	void *scratch;
	struct directory directory;
	struct retention retention;
};

static int set_up(void **state)
{
	static struct fixture fixture;
	struct op_error err;

	fixture = (struct fixture){ .retention.directory = &fixture.directory };
	*state = &fixture;
	return unit_enter_scratch(&fixture.scratch) || !op_make_dirs(CURRENT, 0700, &err) ||
	       !directory_open(&fixture.directory, ".", 0, &err);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	retention_release(&fixture->retention);
	directory_close(&fixture->directory);
	return unit_leave_scratch(&fixture->scratch);
}

/* At that second of the boot, with the real-time clock wrong by @error_s. */
static void tidy(struct fixture *fixture, struct epoch_settings limits, uint64_t second,
		 int64_t error_s)
{
	const struct retention_clock clock = { op_hash_text(0, BOOT), second * S,
					       (second + (uint64_t)error_s) * S + OFFSET_NS };

	limits.length_ns = S;
	while (!retention_run(&fixture->retention, &limits, clock))
		;
}

static const struct epoch_settings two_minutes = { .keep_ns = 120 * S };

static void old_epochs_merge_and_then_expire(void **state)
{
	uint64_t before;

	write_epochs(7, 1, 73, BOOT);
	before = digest_session();
	tidy(*state, two_minutes, 99, 0);
	assert_files("1-10 11-20 21-30 31-40 41-50 51-60 61 62 63 64 65 66 67 68 69 70 71 72 73");
	tidy(*state, two_minutes, 120, 0);
	assert_files("1-60 61-70 71-73");
	assert_int_equal(digest_session(), before);
	tidy(*state, two_minutes, 180, 0);
	assert_files("1-60 61-73");
	tidy(*state, two_minutes, 181, 0);
	assert_files("61-73");
}

static void a_merge_crosses_no_hole_series_or_damage(void **state)
{
	char name[ODB_SEGMENT_NAME_BYTES], path[PATH_MAX];

	write_epochs(7, 1, 2, BOOT);
	write_epochs(7, 4, 8, BOOT);
	write_epochs(8, 9, 10, BOOT);
	write_epochs(0, 1, 1, BOOT);
	odb_epoch_format(
		&(struct odb_origin){ .start_real_ns = 5 * S + OFFSET_NS, .epochs = { 7, 6, 6 } },
		name);
	snprintf(path, sizeof(path), CURRENT "/%s", name);
	assert_int_equal(truncate(path, 100), 0);
	tidy(*state, two_minutes, 50, 0);
	assert_files("1-2 4-5 6 7-8 9-10 ?");
	tidy(*state, two_minutes, 500, 0);
	assert_files("?");
}

static void a_wrong_clock_neither_ages_nor_preserves(void **state)
{
	const int64_t year_s = 365L * 86400;

	write_epochs(7, 1, 1, "an earlier boot");
	write_epochs(8, 2, 2, BOOT);
	tidy(*state, two_minutes, 5, 0);
	tidy(*state, two_minutes, 6, year_s);
	assert_files("1 2");
	tidy(*state, two_minutes, 130, -year_s);
	assert_files("");
}

static void the_oldest_make_room_with_their_images(void **state)
{
	static const uint8_t bytes[40 * OP_KIB] = { 1 };
	uint64_t bytes_before;
	struct op_error err;

	write_epochs(7, 1, 4, BOOT);
	for (char name[] = "images/aa000001"; name[14] <= '4'; name[14]++)
		assert_ok(op_write_file(AT_FDCWD, name, 0600, bytes, sizeof(bytes), &err));
	/* A report that has just read an epoch still needs its images. */
	tidy(*state, two_minutes, 122, 0);
	assert_int_equal(access("images/aa000001", F_OK), 0);
	tidy(*state, two_minutes, 122, 0);
	assert_int_equal(access("images/aa000001", F_OK), -1);
	assert_files("2-4");

	bytes_before = op_tree_bytes(AT_FDCWD, CURRENT);
	write_epochs(8, 101, 103, BOOT);
	tidy(*state,
	     (struct epoch_settings){ .max_bytes =
					      op_tree_bytes(AT_FDCWD, CURRENT) - bytes_before },
	     122, 0);
	assert_files("101 102 103");
	assert_int_equal(access("images/aa000004", F_OK), -1);
}

/* What a reader that knows nothing of merging takes; false if it would complain of a file. */
static bool digest_naively(uint64_t *sum)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd) int dir = open(CURRENT, O_RDONLY | O_CLOEXEC);
	struct op_error err;

	*sum = 0;
	assert_ok(op_list_dir(dir, ".", &names, &err));
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_fd) int fd = openat(dir, names.items[i], O_RDONLY | O_CLOEXEC);
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
		struct odb_file_header header;

		if (names.items[i][0] == '.')
			continue;
		assert_true(op_read_at(fd, &header, sizeof(header), 0));
		if (header.form != ODB_FORM_SEALED)
			return false;
		assert_ok(odb_segment_read(fd, 0, &segment, &err));
		*sum += digest(segment);
	}
	return true;
}

static pid_t tidy_in_child(struct fixture *fixture, int steps, uint64_t first_second,
			   uint64_t last_second)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	steps_to_live = steps;
	for (uint64_t second = first_second; second <= last_second; second += 10)
		tidy(fixture, (struct epoch_settings){ .keep_ns = 2000 * S }, second, 0);
	_exit(0);
}

static void a_kill_at_any_step_loses_and_repeats_nothing(void **state)
{
	int status = 1, steps = 0;
	struct op_error err;

	for (; status; steps++) {
		OP_SCOPED(op_drop_fd) int dir = -1;
		uint64_t before, naive;

		assert_ok(op_remove_tree(AT_FDCWD, CURRENT, &err) &&
			  op_make_dirs(CURRENT, 0700, &err));
		write_epochs(7, 8, 13, BOOT);
		before = digest_session();
		waitpid(tidy_in_child(*state, steps, 600, 600), &status, 0);
		assert_int_equal(digest_session(), before);
		assert_true(!digest_naively(&naive) || naive == before);

		dir = open(CURRENT, O_RDONLY | O_CLOEXEC);
		odb_session_recover(dir, NULL);
		assert_true(digest_naively(&naive) && naive == before);
		tidy(*state, (struct epoch_settings){ .keep_ns = 2000 * S }, 600, 0);
		assert_files("8-10 11-13");
		assert_int_equal(digest_session(), before);
	}
	assert_in_range(steps, 12, 30);
}

static void a_report_beside_merges_has_each_sample_once(void **state)
{
	OP_SCOPED(pp_spec_release) struct pp_spec spec = { 0 };
	struct pp_source *early;
	uint64_t before;
	int status;
	pid_t pid;

	/* More than one read of the directory gives. */
	write_epochs(7, 1, 600, BOOT);
	before = digest_session();
	early = open_source(&spec);
	pid = tidy_in_child(*state, -1, 500, 1600);
	while (!waitpid(pid, &status, WNOHANG))
		assert_int_equal(digest_session(), before);
	assert_int_equal(status, 0);
	assert_files("1-60 61-120 121-180 181-240 241-300 301-360 361-420 421-480 481-540 541-600");
	assert_int_equal(digest_source(early), before);
}

static void a_step_of_the_clock_ends_the_series(OP_UNUSED void **state)
{
	struct odb_origin origin = { .start_ns = 10 * S, .start_real_ns = 10 * S + OFFSET_NS };
	struct epochs epochs = { .length_ns = 60 * S };
	uint64_t series;

	epochs_begin(&epochs, &origin);
	series = origin.epochs.series;
	assert_false(epochs_is_over(&epochs, 59 * S, 59 * S + OFFSET_NS + OP_NS_PER_MS));
	assert_true(epochs_is_over(&epochs, 60 * S, 60 * S + OFFSET_NS));
	assert_true(epochs_is_over(&epochs, 20 * S, 19 * S + OFFSET_NS));
	assert_true(epochs_is_over(&epochs, 20 * S, 21 * S + OFFSET_NS));

	origin = (struct odb_origin){ .start_ns = 60 * S, .start_real_ns = 60 * S + OFFSET_NS - 9 };
	epochs_begin(&epochs, &origin);
	assert_true(origin.epochs.series == series && origin.epochs.first == 2);
	assert_int_equal(origin.start_real_ns, 60 * S + OFFSET_NS);

	origin = (struct odb_origin){ .start_ns = 70 * S, .start_real_ns = 45 * S + OFFSET_NS };
	epochs_begin(&epochs, &origin);
	assert_true(origin.epochs.series != series && origin.epochs.first == 1);
	assert_int_equal(epochs.due_ns, 85 * S);
}

static void a_stream_of_processes_is_napped_through(OP_UNUSED void **state)
{
	const size_t ring_bytes = OP_MIB;
	struct pace pace = { .nap_ns = S / 4 };
	uint64_t now_ns = 100 * S;
	int n_wakeups = 0;

	for (; !pace.nap_until_ns; n_wakeups++)
		pace_note_drain(&pace, now_ns += OP_NS_PER_MS, 100, ring_bytes);
	assert_in_range(n_wakeups, 60, 70);
	assert_int_equal(pace.nap_until_ns - now_ns, S / 4);
	pace_note_drain(&pace, now_ns = pace.nap_until_ns, ring_bytes / 2, ring_bytes);
	assert_int_equal(pace.nap_until_ns - now_ns, S / 8);
	pace.nap_until_ns = 0;
	pace_note_drain(&pace, now_ns + 2 * S, 100, ring_bytes);
	assert_int_equal(pace.nap_until_ns, 0);
}

static void a_window_begins_anew_after_a_save(OP_UNUSED void **state)
{
	OP_SCOPED(op_drop_fd) int dir = open(CURRENT, O_RDONLY | O_CLOEXEC);
	OP_SCOPED(odb_live_close) struct odb_live live = { 0 };
	OP_SCOPED(pp_window_release)
	struct pp_window window = { .session = CURRENT, .length_ns = 3600 * S };
	uint64_t between_ns;
	struct op_error err;
	bool has_news;

	assert_ok(odb_live_create(&live, dir, 0600, &(struct odb_origin){ 0 }, &err));
	assert_ok(pp_window_step(&window, &has_news, &err));
	poll(NULL, 0, 20);
	between_ns = op_now_ns();
	assert_ok(pp_window_step(&window, &has_news, &err));
	assert_int_equal(rename(CURRENT, "samples/saved"), 0);
	assert_ok(pp_window_step(&window, &has_news, &err));
	assert_in_range(window.span_ns, 1, op_now_ns() - between_ns);
}

#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SESSION(old_epochs_merge_and_then_expire),
		IN_SESSION(a_merge_crosses_no_hole_series_or_damage),
		IN_SESSION(a_wrong_clock_neither_ages_nor_preserves),
		IN_SESSION(the_oldest_make_room_with_their_images),
		IN_SESSION(a_kill_at_any_step_loses_and_repeats_nothing),
		IN_SESSION(a_report_beside_merges_has_each_sample_once),
		IN_SESSION(a_window_begins_anew_after_a_save),
		cmocka_unit_test(a_step_of_the_clock_ends_the_series),
		cmocka_unit_test(a_stream_of_processes_is_napped_through),
	};

	random_state = unit_seed();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
