// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/retention.h"

#include <fcntl.h>

#include "control/kept.h"
#include "libdb/merge.h"
#include "libdb/origin.h"
#include "libdb/session.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

#define PASS_NS (250 * OP_NS_PER_MS)
/* Epochs stay as they are for this many, or for a quarter of --keep. */
#define FINE_EPOCHS 1440
/* Merging takes some 30 times the files' size in memory. */
#define MERGE_BYTES_PER_CPU (512 * OP_KIB)
#define MAX_MERGE_BYTES (8 * OP_MIB)
#define MAX_MERGE_FILES 64

/* From the coarsest. A width is in epochs, and an age in times the age of the first merge. */
static const struct {
	unsigned width, age;
} levels[] = { { 1440, 48 }, { 360, 12 }, { 60, 2 }, { 10, 1 } };

struct epoch_file {
	const struct odb_listed *listed;
	const struct segment_facts *facts;
	uint64_t age_ns; /* Since its end. */
};

struct pass {
	struct retention *retention;
	const struct epoch_settings *limits;
	struct retention_clock clock;
	int dir;
	struct odb_listing listing;
	struct epoch_file *files; /* The youngest first. Other segments have the age 0. */
	size_t count;
};

static void release_pass(struct pass *pass)
{
	op_drop_fd(&pass->dir);
	odb_listing_release(&pass->listing);
	free(pass->files);
}

struct retention_clock retention_clock_now(void)
{
	char boot_id[ODB_BOOT_ID_BYTES];

	return (struct retention_clock){ op_hash_text(0, odb_boot_id(boot_id)), op_now_ns(),
					 op_clock_ns(CLOCK_REALTIME) };
}

void retention_release(struct retention *retention)
{
	catalog_release(&retention->catalog);
	op_map_release(&retention->idle_images);
}

/* The same trouble will come up in every pass. */
static void tell(struct retention *retention, const struct op_error *err)
{
	uint64_t hash = op_hash_mix(err->code, (uint64_t)err->os_errno);

	if (hash != retention->told_hash)
		op_warn(retention->notices, "cannot merge or remove old epochs: %s", err->text);
	retention->told_hash = hash;
}

static uint64_t since(uint64_t now_ns, uint64_t then_ns)
{
	return now_ns - OP_MIN(now_ns, then_ns);
}

/* A clock that is set forward by mistake must not cost the history, so it ages nothing. */
static uint64_t age_of(const struct pass *pass, const struct epoch_file *file)
{
	const struct retention_clock *first = &pass->retention->first;
	const uint64_t running_ns = pass->clock.now_ns - first->now_ns;
	const uint64_t real_ns = OP_MIN(pass->clock.real_ns, first->real_ns + running_ns);
	const struct segment_facts *facts = file->facts;

	if (!file->listed->epochs.series)
		return 0;
	if (facts->is_damaged || facts->is_forbidden)
		return since(real_ns, file->listed->bounds.start_ns);
	if (facts->boot_key == pass->clock.boot_key)
		return since(pass->clock.now_ns, facts->end_ns);
	return OP_MAX(since(real_ns, facts->span.end_ns), running_ns);
}

static int compare_ages(const void *a_file, const void *b_file)
{
	const struct epoch_file *a = a_file, *b = b_file;

	return OP_COMPARE(a->age_ns, b->age_ns) ?: OP_COMPARE(b->listed, a->listed);
}

static void tell_of_forbidden(struct retention *retention, const char *name)
{
	if (retention->has_warned_of_forbidden)
		return;
	op_warn(retention->notices,
		"the collector may not read %s, perhaps because it has a second hard link; such a "
		"file is not merged, and no kept binary is removed until it has expired; remove the "
		"other link and restart the daemon",
		name);
	retention->has_warned_of_forbidden = true;
}

static bool survey(struct pass *pass, struct op_error *err)
{
	struct retention *retention = pass->retention;

	if (!odb_listing_read(&pass->listing, pass->dir, ".", err))
		return false;
	pass->files = calloc(pass->listing.count + 1, sizeof(*pass->files));
	if (!pass->files)
		return op_fail_memory(err);
	for (size_t i = 0; i < pass->listing.count; i++) {
		struct epoch_file file = { .listed = &pass->listing.files[i] };

		if (file.listed->replacement)
			continue;
		file.facts = catalog_look(&retention->catalog, pass->dir, file.listed->name);
		if (!file.facts)
			continue;
		if (file.facts->is_forbidden)
			tell_of_forbidden(retention, file.listed->name);
		/* There may have been no room to seal it in its time. */
		if (!file.facts->is_sealed && file.listed->epochs.series)
			odb_session_seal(pass->dir, file.listed->name, 0, retention->notices);
		file.age_ns = age_of(pass, &file);
		pass->files[pass->count++] = file;
	}
	op_sort(pass->files, pass->count, sizeof(*pass->files), compare_ages);
	return true;
}

/* Each image counts once, for the first to need it. */
static uint64_t claim_images(struct op_map *unclaimed, const struct segment_facts *facts)
{
	uint64_t bytes = 0;

	for (size_t i = 0; unclaimed->count && i < facts->n_images; i++) {
		uintptr_t more = op_map_get(unclaimed, facts->image_keys[i]);

		if (more)
			op_map_remove(unclaimed, facts->image_keys[i], more);
		bytes += more;
	}
	return bytes;
}

/* How many of the youngest files are within --max-size. Images cannot take the samples' half. */
static bool count_fitting(const struct pass *pass, size_t *ret, struct op_error *err)
{
	OP_SCOPED(op_map_release) struct op_map unclaimed = { 0 };
	const uint64_t max_bytes = pass->limits->max_bytes;
	uint64_t sample_bytes = 0, image_bytes = 0;

	*ret = pass->count;
	if (!max_bytes)
		return true;
	if (!kept_measure(pass->retention->directory, &unclaimed, err))
		return false;
	for (*ret = 0; *ret < pass->count; ++*ret) {
		sample_bytes += pass->files[*ret].facts->disk_bytes;
		image_bytes += claim_images(&unclaimed, pass->files[*ret].facts);
		if (sample_bytes + OP_MIN(image_bytes, max_bytes / 2) > max_bytes)
			break;
	}
	return true;
}

/* The parts of a merged file would count again without it. */
static bool remove_file(const struct pass *pass, const struct odb_listed *file, bool has_parts,
			struct op_error *err)
{
	for (size_t i = 0; has_parts && i < pass->listing.count; i++)
		if (pass->listing.files[i].replacement == file &&
		    !remove_file(pass, &pass->listing.files[i], false, err))
			return false;
	return !unlinkat(pass->dir, file->name, 0) || errno == ENOENT ||
	       op_fail_os(err, "cannot remove %s", file->name);
}

static void tell_of_size(const struct pass *pass, const struct epoch_file *removed)
{
	char size[16], age[OP_TIME_TEXT_BYTES];

	if (pass->retention->has_warned_of_size)
		return;
	op_inform(pass->retention->notices,
		  "the session has reached --max-size=%s, so epochs now expire after about %s",
		  op_format_bytes(pass->limits->max_bytes, size),
		  op_format_interval(removed->age_ns / OP_NS_PER_S * OP_NS_PER_S, age));
	pass->retention->has_warned_of_size = true;
}

/* From the oldest, so that what is left has no hole at any moment. */
static bool expire(struct pass *pass, size_t n_fitting, struct op_error *err)
{
	const uint64_t keep_ns = pass->limits->keep_ns ?: UINT64_MAX;
	const bool has_parts = pass->count < pass->listing.count;

	for (; pass->count; pass->count--) {
		const struct epoch_file *file = &pass->files[pass->count - 1];

		if ((file->age_ns <= keep_ns && pass->count <= n_fitting) ||
		    !file->listed->epochs.series ||
		    odb_session_is_written(pass->dir, file->listed->name))
			break;
		if (file->age_ns <= keep_ns)
			tell_of_size(pass, file);
		if (!remove_file(pass, file->listed, has_parts, err))
			return false;
	}
	return true;
}

/* The stretch of real time into which a file is due to be merged; empty if there is none. */
static struct odb_span target_of(const struct epoch_settings *limits, const struct epoch_file *file)
{
	const uint64_t keep_ns = limits->keep_ns ?: UINT64_MAX;
	const uint64_t fine_ns = OP_MIN(FINE_EPOCHS * limits->length_ns, keep_ns / 4);
	/* A week is never coarser than its hours. */
	const uint64_t max_width_ns = OP_MIN(keep_ns / 2, OP_MAX(OP_NS_PER_HOUR, keep_ns / 168));
	const struct odb_span span = file->facts->span;
	const uint64_t middle_ns = span.start_ns + (span.end_ns - span.start_ns) / 2;

	for (size_t i = 0; file->facts->is_sealed && i < OP_COUNT(levels); i++) {
		const uint64_t width_ns = levels[i].width * limits->length_ns;
		const uint64_t start_ns = middle_ns / width_ns * width_ns;

		if (width_ns <= max_width_ns &&
		    since(file->age_ns + span.end_ns, start_ns + width_ns) >=
			    levels[i].age * fine_ns)
			return (struct odb_span){ start_ns, start_ns + width_ns };
	}
	return (struct odb_span){ 0 };
}

static int compare_epochs(const void *a, const void *b)
{
	return odb_epochs_compare(&((const struct epoch_file *)a)->listed->epochs,
				  &((const struct epoch_file *)b)->listed->epochs);
}

/* Fills @names with the files from @first on that belong together, and returns their number. */
static size_t gather(const struct pass *pass, size_t first, uint64_t max_bytes,
		     const char *names[static MAX_MERGE_FILES])
{
	const struct epoch_file *files = &pass->files[first];
	const struct odb_span target = target_of(pass->limits, files);
	uint64_t bytes = files[0].facts->file_bytes;
	size_t count = 1;

	names[0] = files[0].listed->name;
	for (; target.end_ns && first + count < pass->count && count < MAX_MERGE_FILES; count++) {
		const struct epoch_file *next = &files[count];
		const struct odb_span other = target_of(pass->limits, next);

		bytes += next->facts->file_bytes;
		if (other.start_ns != target.start_ns || other.end_ns != target.end_ns ||
		    bytes > max_bytes ||
		    !odb_epochs_precede(&next[-1].listed->epochs, &next->listed->epochs))
			break;
		names[count] = next->listed->name;
	}
	return count;
}

/* False if time ran out. */
static bool merge(struct pass *pass)
{
	const uint64_t n_cpus = (uint64_t)OP_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	const uint64_t max_bytes = OP_MIN(n_cpus * MERGE_BYTES_PER_CPU, MAX_MERGE_BYTES);
	const uint64_t deadline_ns = op_now_ns() + PASS_NS;
	const char *names[MAX_MERGE_FILES];
	struct op_error err;

	op_sort(pass->files, pass->count, sizeof(*pass->files), compare_epochs);
	for (size_t first = 0, count; first < pass->count; first += count) {
		count = gather(pass, first, max_bytes, names);
		if (count < 2)
			continue;
		if (!odb_merge_epochs(pass->dir, names, count, &err)) {
			tell(pass->retention, &err);
			odb_merge_recover(pass->dir, NULL);
			if (err.code != OP_ERR_INVALID && err.code != OP_ERR_CORRUPT)
				break;
		} else if (op_now_ns() > deadline_ns) {
			return false;
		}
	}
	return true;
}

bool retention_run(struct retention *retention, const struct epoch_settings *limits,
		   struct retention_clock clock)
{
	OP_SCOPED(release_pass)
	struct pass pass = { retention, limits, clock,
			     .dir = openat(retention->directory->samples, ODB_CURRENT,
					   O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	bool is_done = true, is_short_of_room = false;
	struct op_error err;
	size_t n_fitting;

	if (!retention->first.now_ns)
		retention->first = clock;
	if (pass.dir < 0)
		return true;
	if (survey(&pass, &err) && count_fitting(&pass, &n_fitting, &err)) {
		is_short_of_room = n_fitting < pass.count;
		if (!expire(&pass, n_fitting, &err))
			tell(retention, &err);
		is_done = merge(&pass);
	} else {
		tell(retention, &err);
	}
	if (is_done && !kept_sweep(retention->directory, &retention->catalog,
				   is_short_of_room ? NULL : &retention->idle_images, &err))
		tell(retention, &err);
	if (is_done)
		catalog_sweep(&retention->catalog);
	return is_done;
}
