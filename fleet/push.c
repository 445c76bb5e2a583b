// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/push.h"

#include <sys/stat.h>

#include "fleet/ledger.h"
#include "fleet/saves.h"
#include "fleet/schema.h"
#include "libdb/session.h"
#include "libpp/jit.h"
#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Two changes to a directory within this time may leave it with one time stamp. */
#define STAMP_GRAIN_NS OP_NS_PER_S

struct fleet_pusher {
	struct fleet_client *client;
	const struct pp_spec *spec;
	const struct fleet_sender *sender;
	struct image_search search;
	struct op_strings kept_dirs;
	struct fleet_binaries binaries;
	struct op_map done; /* Hashes of the paths of the files that need no second look. */
	struct odb_epochs latest;
	struct op_map series; /* Those that the current session has had. */
	struct op_strings watched;
	uint64_t stamp;	     /* Of those directories. */
	uint64_t changed_ns; /* When it was first seen. */
	bool is_settled;     /* Nothing is to be done until it changes. */
};

/* A sealed segment that the fleet may lack. */
struct candidate {
	size_t index;
	uint64_t start_real_ns;
	struct odb_epochs epochs;
};

/* One look at the session. */
struct pass {
	struct fleet_pusher *pusher;
	struct fleet_push_counts *counts;
	struct pp_spec spec; /* The pusher's, perhaps with these sessions: */
	struct op_strings sessions;
	struct pp_source *source;
	struct candidate *candidates;
	size_t n_candidates, capacity;
	struct op_buffer series;
	uint16_t first_day;
	struct fleet_ledger ledger;
	struct fleet_batch batch;
	size_t n_settled; /* Candidates before the batch in hand. */
};

static void release_pass(struct pass *pass)
{
	fleet_batch_release(&pass->batch);
	fleet_ledger_release(&pass->ledger);
	op_buffer_release(&pass->series);
	free(pass->candidates);
	pp_source_close(pass->source);
	op_strings_release(&pass->sessions);
}

static bool check_spec(const struct pp_spec *spec, struct op_error *err)
{
	for (enum pp_tag tag = PP_TAG_IMAGE; tag < PP_N_TAGS; tag++)
		if (spec->items[tag].count && tag != PP_TAG_SINCE && tag != PP_TAG_UNTIL)
			return op_fail(
				err, OP_ERR_INVALID,
				"epochs are pushed whole, so %s%s%s cannot select among their "
				"samples; use it with opreport --fleet",
				pp_tag_name(tag), tag == PP_TAG_NONE ? "" : ":",
				pp_spec_value(spec, tag));
	return !pp_spec_value(spec, PP_TAG_FLEET) ||
	       op_fail(err, OP_ERR_INVALID, "only a session can be pushed, not fleet:");
}

bool fleet_pusher_create(struct fleet_client *client, const struct pp_spec *spec,
			 const struct fleet_sender *sender, struct fleet_pusher **ret,
			 struct op_error *err)
{
	if (!check_spec(spec, err))
		return false;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return op_fail_memory(err);
	**ret = (struct fleet_pusher){ .client = client, .spec = spec, .sender = sender };
	return true;
}

void fleet_pusher_destroy(struct fleet_pusher *pusher)
{
	if (!pusher)
		return;
	fleet_binaries_release(&pusher->binaries);
	op_strings_release(&pusher->kept_dirs);
	op_strings_release(&pusher->watched);
	op_map_release(&pusher->series);
	op_map_release(&pusher->done);
	free(pusher);
}

static uint64_t key_of(const struct pass *pass, size_t index)
{
	return op_hash_text(0, pp_source_home(pass->source, index).path);
}

/* Without the memory for it, the file is looked at again. */
static void set_done(struct op_map *done, uint64_t key)
{
	OP_UNUSED bool ok = op_map_add(done, key, true);
}

static bool is_no_file(const char *path)
{
	struct stat st;

	return op_ends_with(path, ODB_SEGMENT_SUFFIX) && !stat(path, &st) && !S_ISREG(st.st_mode);
}

/* @ret is NULL for a segment that is gone, not wanted or damaged. */
static bool read_segment(struct pass *pass, size_t index, unsigned flags, struct odb_segment **ret,
			 struct op_error *err)
{
	if (pp_source_read(pass->source, index, flags, ret, err))
		return true;
	if (err->code != OP_ERR_CORRUPT && err->code != OP_ERR_VERSION &&
	    !is_no_file(pp_source_home(pass->source, index).path))
		return false;
	op_warn(pass->pusher->client->notices, "%s; it is not pushed", err->text);
	pass->counts->n_damaged++;
	set_done(&pass->pusher->done, key_of(pass, index));
	return true;
}

static bool consider(struct pass *pass, size_t index, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct candidate candidate = { .index = index };

	if (!read_segment(pass, index, ODB_READ_NO_SAMPLES | ODB_READ_NO_CALLERS, &segment, err))
		return false;
	if (!segment || !segment->sealed) {
		pass->counts->n_live += !!segment;
		return true;
	}
	if (segment->origin.is_excerpt)
		return op_fail(
			err, OP_ERR_INVALID,
			"%s has only some of its samples, and would keep the others out of the fleet for good; push the session, or an archive of all of it",
			pp_source_segment_name(pass->source, index));
	candidate.start_real_ns = segment->origin.start_real_ns;
	candidate.epochs = fleet_epochs_of(segment);
	if (!op_reserve(pass->candidates, pass->capacity, pass->n_candidates + 1))
		return op_fail_memory(err);
	pass->candidates[pass->n_candidates++] = candidate;
	pass->first_day = OP_MIN(pass->first_day, fleet_day(segment->origin.start_real_ns));
	fleet_add_u64(&pass->series, candidate.epochs.series);
	return true;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(a->start_real_ns, b->start_real_ns) ?: OP_COMPARE(a->index, b->index);
}

/* Oldest first. Also forgets the files that have gone. */
static bool find_candidates(struct pass *pass, struct op_error *err)
{
	OP_SCOPED(op_map_release) struct op_map were_done = pass->pusher->done;

	pass->pusher->done = (struct op_map){ 0 };
	for (size_t i = 0; i < pp_source_count(pass->source); i++) {
		if (op_map_get(&were_done, key_of(pass, i)))
			set_done(&pass->pusher->done, key_of(pass, i));
		else if (!consider(pass, i, err))
			return false;
	}
	op_sort(pass->candidates, pass->n_candidates, sizeof(*pass->candidates),
		compare_candidates);
	return true;
}

static bool is_same_list(const struct op_strings *a, const struct op_strings *b)
{
	for (size_t i = 0; i < a->count; i++)
		if (!op_strings_contain(b, a->items[i]))
			return false;
	return a->count == b->count;
}

static bool copy_list(struct op_strings *to, const struct op_strings *from, struct op_error *err)
{
	op_strings_release(to);
	for (size_t i = 0; i < from->count; i++)
		if (!op_strings_add(to, from->items[i]))
			return op_fail_memory(err);
	return true;
}

/*
 * Binaries stay open for longer than a source does, so they get a copy of where it says to look.
 * An archive, or a session of OProfile's, is somewhere else each time.
 */
static bool find_binaries(struct pass *pass, struct op_error *err)
{
	const struct image_search *search = pp_source_search(pass->source);
	struct fleet_pusher *pusher = pass->pusher;

	if (pusher->binaries.finder && !search->archive &&
	    is_same_list(search->kept_dirs, &pusher->kept_dirs))
		return true;
	fleet_binaries_release(&pusher->binaries);
	if (!copy_list(&pusher->kept_dirs, search->kept_dirs, err))
		return false;
	pusher->search = *search;
	pusher->search.kept_dirs = &pusher->kept_dirs;
	return image_finder_create(&pusher->search, &pusher->binaries.finder, err);
}

/* Pushes the batch, which settles all candidates before @end. */
static bool flush(struct pass *pass, size_t end, struct op_error *err)
{
	struct fleet_pusher *pusher = pass->pusher;

	if (pass->batch.n_epochs) {
		fleet_binaries_sweep(&pusher->binaries);
		if (!fleet_batch_push(&pass->batch, pusher->client, err))
			return false;
	}
	pass->counts->n_pushed += pass->batch.n_epochs;
	fleet_batch_release(&pass->batch);
	while (pass->n_settled < end)
		set_done(&pusher->done, key_of(pass, pass->candidates[pass->n_settled++].index));
	return true;
}

static void warn_of_gap(struct pass *pass, const struct odb_epochs *epochs,
			const struct odb_epochs *run)
{
	struct odb_epochs *latest = &pass->pusher->latest;
	uint32_t last = latest->series == epochs->series ? latest->last : 0;

	last = OP_MAX(last, run ? run->last : 0);
	if (last && last + 1 < epochs->first && !pp_range_is_set(&pass->pusher->spec->range) &&
	    !pass->counts->n_damaged)
		op_warn(pass->pusher->client->notices,
			"%u epochs are missing from the session, and were never pushed; if they "
			"expired rather than were reset, raise --keep or --max-size",
			epochs->first - last - 1);
	*latest = *epochs;
}

static bool push_candidate(struct pass *pass, size_t position, struct op_error *err)
{
	const struct candidate *candidate = &pass->candidates[position];
	const struct odb_epochs *run = fleet_ledger_find(&pass->ledger, &candidate->epochs);
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct fleet_pusher *pusher = pass->pusher;
	bool has_jit_code;

	if (run && odb_epochs_contain(run, &candidate->epochs)) {
		pass->counts->n_known++;
		return true;
	}
	warn_of_gap(pass, &candidate->epochs, run);
	if (!read_segment(pass, candidate->index, 0, &segment, err))
		return false;
	if (!segment)
		return true;
	if (fleet_batch_is_full(&pass->batch, segment) && !flush(pass, position, err))
		return false;
	op_notify(pusher->client->notices, OP_NOTICE_PROGRESS, "pushing %zu of %zu", position + 1,
		  pass->n_candidates);
	return pp_jit_resolve(pusher->binaries.finder, segment, &has_jit_code, err) &&
	       fleet_batch_add(&pass->batch, segment, pusher->sender, &pusher->binaries, err);
}

/* Unless the user has chosen sessions, those that were saved from the current one count as it. */
static bool open_source(struct pass *pass, struct op_error *err)
{
	struct fleet_pusher *pusher = pass->pusher;
	const struct pp_spec *spec = pusher->spec;
	const bool is_chosen =
		spec->items[PP_TAG_SESSION].count || spec->items[PP_TAG_ARCHIVE].count;
	OP_SCOPED(op_drop_memory)
	char *samples =
		op_path_join(pp_spec_value(spec, PP_TAG_SESSION_DIR) ?: pp_default_session_dir(),
			     ODB_SAMPLES_DIR);

	if (!samples)
		return op_fail_memory(err);
	if (!is_chosen && !fleet_find_saves(samples, &pusher->series, &pass->sessions, err))
		return false;
	pass->spec = *spec;
	if (pass->sessions.count)
		pass->spec.items[PP_TAG_SESSION] = pass->sessions;
	return pp_source_open(&pass->spec, NULL, pusher->client->notices, &pass->source, err) &&
	       copy_list(&pusher->watched, pp_source_sessions(pass->source), err) &&
	       (is_chosen || op_strings_add(&pusher->watched, samples) || op_fail_memory(err));
}

static bool run_pass(struct fleet_pusher *pusher, struct fleet_push_counts *counts,
		     struct op_error *err)
{
	OP_SCOPED(release_pass) struct pass pass = { pusher, counts, .first_day = UINT16_MAX };
	struct fleet_client *client = pusher->client;

	if (!open_source(&pass, err) || !find_candidates(&pass, err))
		return false;
	if (!pass.n_candidates)
		return true;
	if (!fleet_schema_check(client, err) ||
	    !fleet_ledger_fetch(&pass.ledger, client, &pass.series, pass.first_day, err) ||
	    !find_binaries(&pass, err))
		return false;
	for (size_t i = 0; i < pass.n_candidates; i++)
		if (!push_candidate(&pass, i, err))
			return false;
	return flush(&pass, pass.n_candidates, err);
}

/* Sealing and merging rename files, and operf renames the session. */
static uint64_t stamp_of(const struct op_strings *dirs)
{
	uint64_t stamp = 0;
	struct stat st;

	for (size_t i = 0; i < dirs->count; i++)
		if (!stat(dirs->items[i], &st))
			stamp = op_hash_mix(op_hash_mix(stamp, st.st_ino),
					    op_timespec_ns(st.st_ctim));
	return stamp;
}

bool fleet_pusher_run(struct fleet_pusher *pusher, struct fleet_push_counts *counts,
		      struct op_error *err)
{
	const uint64_t stamp = stamp_of(&pusher->watched), now_ns = op_now_ns();

	if (stamp != pusher->stamp) {
		pusher->stamp = stamp;
		pusher->changed_ns = now_ns;
		pusher->is_settled = false;
	}
	if (pusher->is_settled)
		return true;
	if (!run_pass(pusher, counts, err))
		return false;
	pusher->is_settled = stamp && now_ns - pusher->changed_ns > STAMP_GRAIN_NS;
	return true;
}
