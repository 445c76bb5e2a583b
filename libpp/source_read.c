// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a source's segments, converting those of OProfile and freezing live ones for a copy. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "libdb/counters.h"
#include "libdb/session.h"
#include "libdb/timeline.h"
#include "libpp/source_parts.h"
#include "libpp/window.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define SMALL_EPOCH_BYTES (256 * OP_KIB)

static bool exists(const struct pp_source *source, const char *dir, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = pp_archive_resolve(&source->archive, dir, name);

	return path;
}

/* Of the two collectors of 0.9.8 and 0.9.9, only operf left out the mapping's offset. */
static enum pp_old_keys keys_by_log(const struct pp_source *source, const char *session)
{
	const bool by_operf = exists(source, session, "../operf.log");

	if (by_operf == exists(source, session, "../oprofiled.log"))
		return PP_OLD_KEYS_UNKNOWN;
	return by_operf ? PP_OLD_KEYS_MAPPING : PP_OLD_KEYS_FILE;
}

/* OProfile's archives hold modules where they were, which no sample file records. */
static bool search_module_trees(struct pp_source *source)
{
	static const char *const usual[] = { "lib/modules", "usr/lib/modules" };
	const struct op_strings *given = source->search.trees;

	if (!source->archive.root || given == &source->trees)
		return true;
	source->search.trees = &source->trees;
	for (size_t i = 0; i < (given->count ?: OP_COUNT(usual)); i++) {
		const char *tree = given->count ? given->items[i] : usual[i];
		OP_SCOPED(op_drop_memory)
		char *inside = tree[0] == '/' || !given->count
				       ? op_path_in_root(source->archive.root, tree)
				       : NULL;

		if ((inside || given->count) &&
		    !op_strings_contain(&source->trees, inside ?: tree) &&
		    !op_strings_add(&source->trees, inside ?: tree))
			return false;
	}
	return true;
}

static bool convert(struct pp_source *source, struct pp_source_entry *entry, struct op_error *err)
{
	struct pp_archive *archive = &source->archive;
	OP_SCOPED(op_drop_memory)
	char *abi_path = pp_archive_resolve(archive, entry->path, "../../abi");
	OP_SCOPED(op_drop_memory)
	char *stats = pp_archive_resolve(archive, entry->path, OPROFILE_STATS_DIR);
	OP_SCOPED(op_drop_fd) int fd = memfd_create("session", MFD_CLOEXEC);
	struct pp_old_session old = { .path = entry->path,
				      .options = source->options.old,
				      .usual_keys = keys_by_log(source, entry->path),
				      .counts_damage = source->options.is_for_copy,
				      .search = &source->search,
				      .scratch = &source->made,
				      .kept_dirs = &source->kept_dirs };
	struct oprofile_abi abi;

	if (fd < 0)
		return op_fail_os(err, "cannot convert %s", entry->name);
	if (!search_module_trees(source))
		return op_fail_memory(err);
	if (!stats && archive->root)
		stats = pp_archive_stats(archive, op_base_name(entry->path));
	old.stats = stats;
	if (!old.options.abi && abi_path) {
		if (oprofile_abi_read(abi_path, &abi, err))
			old.options.abi = &abi;
		else
			op_warn(source->search.notices, "%s; going by the sample files", err->text);
	}
	if (!pp_convert_old_session(&old, fd, err))
		return false;
	entry->held = op_take_fd(&fd);
	return true;
}

static int open_entry(const struct pp_source_entry *entry, struct op_error *err)
{
	int fd = entry->held >= 0 ? fcntl(entry->held, F_DUPFD_CLOEXEC, 0)
				  : op_open_regular(AT_FDCWD, entry->path, 0, NULL);

	if (fd < 0)
		op_error_set_os(err, "cannot open %s", entry->name);
	return fd;
}

int pp_source_open_segment(const struct pp_source *source, size_t index, struct op_error *err)
{
	return open_entry(&source->entries[index], err);
}

bool pp_source_timeline_is_sound(struct pp_source *source, size_t index,
				 const struct op_notices *notices)
{
	struct pp_source_entry *entry = &source->entries[index];
	struct op_error err;
	OP_SCOPED(op_drop_fd) int fd = entry->is_timeline_checked ? -1 : open_entry(entry, &err);

	/* Any other failure is for the reading that follows to tell. */
	if (fd >= 0 && !odb_timeline_check(fd, &err) && err.code == OP_ERR_CORRUPT) {
		op_warn(notices, "cannot read %s: %s; its timeline is left out", entry->name,
			err.text);
		entry->is_timeline_damaged = true;
	}
	entry->is_timeline_checked = true;
	return !entry->is_timeline_damaged;
}

static bool freeze(struct pp_source_entry *entry, const struct odb_segment *segment,
		   struct op_error *err)
{
	OP_SCOPED(op_drop_memory)
	struct odb_counter *counters = calloc(segment->n_counters + 1, sizeof(*counters));
	OP_SCOPED(op_drop_fd) int fd = memfd_create("segment", MFD_CLOEXEC);
	OP_SCOPED(op_drop_fd) int from = segment->has_timeline ? open_entry(entry, err) : -1;
	struct odb_segment copy = *segment;

	if (segment->has_timeline && from < 0)
		return false;
	if (!counters || fd < 0)
		return op_fail_os(err, "cannot copy %s", entry->name);
	for (size_t i = 0; i < segment->n_counters; i++)
		counters[i] = segment->counters[i];
	copy.counters = counters;
	if (segment->n_damaged)
		counters[copy.n_counters++] =
			(struct odb_counter){ odb_count_info(ODB_COUNT_DAMAGED)->name, 0,
					      segment->n_damaged };
	if (!odb_segment_write_with_timeline(&copy, from, fd, err))
		return false;
	entry->held = op_take_fd(&fd);
	return true;
}

bool pp_source_reads_ahead(const struct pp_source *source)
{
	for (size_t i = 0; i < source->n_entries; i++)
		if (source->entries[i].is_old)
			return false;
	return source->has_epochs && !source->options.window && !source->options.is_for_copy;
}

void pp_source_read_ahead(struct pp_source *source, size_t index, unsigned flags)
{
	struct pp_source_entry *entry = &source->entries[index];
	struct op_error ignored;

	if (entry->pin.bytes && entry->pin.len <= SMALL_EPOCH_BYTES && !entry->ahead &&
	    odb_pin_read(&entry->pin, flags, &entry->ahead, &ignored))
		entry->ahead_flags = flags;
}

static bool read_file(struct pp_source_entry *entry, unsigned flags, struct odb_segment **ret,
		      struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *ahead = op_take(entry->ahead);

	if (ahead && entry->ahead_flags == flags) {
		*ret = op_take(ahead);
		return true;
	}
	if (!entry->pin.is_open)
		return odb_session_read(AT_FDCWD, entry->path, flags, ret, err);
	return odb_pin_read(&entry->pin, flags, ret, err) ||
	       op_fail_within(err, "cannot read %s", entry->path);
}

static bool read_entry(struct pp_source *source, struct pp_source_entry *entry, unsigned flags,
		       struct odb_segment **ret, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	const bool is_for_copy = source->options.is_for_copy;

	if (entry->is_old && entry->held < 0 && !convert(source, entry, err))
		return false;
	if (entry->held >= 0)
		return odb_segment_read(entry->held, flags, ret, err);
	if (source->options.window)
		return pp_window_read(source->options.window, entry->path, flags, ret, err);
	if (!read_file(entry, is_for_copy ? 0 : flags, &segment, err) ||
	    (is_for_copy && !segment->sealed && !freeze(entry, segment, err)))
		return false;
	*ret = op_take(segment);
	return true;
}

static void apply_range(struct pp_source *source, struct pp_source_entry *entry,
			struct odb_segment **segment)
{
	const struct odb_span span = odb_segment_span(*segment);

	if (!pp_range_takes(&source->range, span)) {
		pp_coverage_leave(&source->coverage, &source->range, span);
		odb_segment_destroy(op_take(*segment));
	} else if (!entry->is_placed) {
		pp_coverage_take(&source->coverage, span);
		entry->is_placed = true;
	}
}

bool pp_source_read(struct pp_source *source, size_t index, unsigned flags,
		    struct odb_segment **ret, struct op_error *err)
{
	struct pp_source_entry *entry = &source->entries[index];

	if (read_entry(source, entry, flags, ret, err)) {
		if (*ret)
			apply_range(source, entry, ret);
		return true;
	}
	*ret = NULL;
	if (err->os_errno == EACCES && !entry->is_old)
		return pp_source_fail_permission(entry->path, err);
	if (entry->is_old)
		return false;
	if (err->os_errno == ENOENT && op_is_link(entry->path))
		return op_fail(err, OP_ERR_CORRUPT, "%s is a broken link", entry->name);
	if (err->os_errno != ENOENT)
		return false;
	if (!source->options.window && !source->has_lost_files)
		op_warn(source->search.notices,
			"%s was reset or saved while it was being read, so samples may be missing; run the command again",
			pp_source_name(source));
	source->has_lost_files = true;
	return true;
}

bool pp_source_start(struct pp_source *source, size_t index, uint64_t *ret_real_ns)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	const struct odb_span bounds = source->entries[index].bounds;
	struct op_error ignored;

	*ret_real_ns = bounds.start_ns;
	if (bounds.end_ns != UINT64_MAX)
		return pp_range_takes(&source->range, bounds);
	if (!pp_source_read(source, index, ODB_READ_NO_SAMPLES, &segment, &ignored) || !segment)
		return false;
	*ret_real_ns = segment->origin.start_real_ns;
	return true;
}
