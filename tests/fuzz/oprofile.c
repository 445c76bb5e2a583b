// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * OProfile's session: a sample file's path, the abi file and a statistic, each ended by a NUL, and
 * then the sample file. It must keep its samples when it is rewritten, and convert to a segment.
 */
#include <libgen.h>

#include "libdb/oprofile_path.h"
#include "libdb/oprofile_session.h"
#include "libdb/segment.h"
#include "libutil/draft.h"
#include "libutil/path.h"
#include "tests/fuzz/fuzz.h"

static uint64_t sum_of(struct oprofile_file file)
{
	struct oprofile_node node;
	uint64_t sum = 0;

	while (oprofile_file_next(&file, &node))
		sum += node.key * node.count;
	return sum;
}

static void check_file(struct op_cursor in, const struct oprofile_abi *abi)
{
	OP_SCOPED(op_buffer_release) struct op_buffer native = { 0 };
	struct oprofile_file file, again;
	struct op_error err = { 0 };

	if (!fuzz_result(oprofile_file_parse(in.at, op_cursor_left(&in), abi, &file, &err), &err))
		return;
	fuzz_touch_text(oprofile_cpu_name(&file));
	oprofile_cpu_khz(&file);
	oprofile_file_rewrite(file, &native);
	expect(oprofile_file_parse(native.bytes, native.len, NULL, &again, &err));
	expect(sum_of(again) == sum_of(file));
}

static bool put(const char *name, const void *bytes, size_t len)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join("old", name), *dir = strdup(path);
	struct op_error err;

	return !strstr(name, "..") && op_make_dirs(dirname(dir), 0700, &err) &&
	       op_write_file(AT_FDCWD, path, 0600, bytes, len, &err);
}

static void convert(const struct oprofile_abi *abi)
{
	OP_SCOPED(oprofile_session_release) struct oprofile_session session = { 0 };
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_drop_fd) int fd = fuzz_open("segment", "", 0);
	struct op_error err = { 0 };

	if (!fuzz_result(oprofile_session_load(&session, "old", abi, &fuzz_notices, &err), &err))
		return;
	expect(oprofile_session_load_stats(&session, "old/" OPROFILE_STATS_DIR));
	if (fuzz_result(oprofile_session_write(&session, fd, &err), &err))
		expect(odb_segment_read(fd, 0, &segment, &err) && !segment->n_damaged);
}

void fuzz_oprofile(uint8_t *data, size_t len)
{
	struct op_cursor in = op_cursor_over(data, len);
	const char *name = op_cursor_string(&in), *layout = op_cursor_string(&in);
	const char *statistic = op_cursor_string(&in);
	OP_SCOPED(op_drop_memory) char *pieces = strdup(name), *abi_text = strdup(layout);
	struct oprofile_abi storage, *abi = &storage;
	struct op_error err = { 0 };
	struct oprofile_path path;

	if (!fuzz_result(oprofile_abi_parse(abi_text, abi, &err), &err))
		abi = NULL;
	if (in.failed)
		return;
	check_file(in, abi);
	if (!oprofile_path_parse(pieces, &path))
		return;
	expect(path.application.name && path.code.name && path.event);
	if (put(name, in.at, op_cursor_left(&in)) &&
	    put(OPROFILE_STATS_DIR "/event_lost_overflow", statistic, strlen(statistic)))
		convert(abi);
	fuzz_remove("old");
}
