// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/pack.h"

#include <inttypes.h>
#include <string.h>

#include "libdb/session.h"
#include "libpp/bundle.h"
#include "libpp/selection.h"
#include "libpp/source_files.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

struct packer {
	const struct pp_pack_options *options;
	const struct pp_spec *spec;
	struct pp_profile *profile;
	struct pp_bundle bundle;
	const char *session_dir; /* In the copy. */
	struct op_map listed;	 /* Of paths. */
	struct op_map copied;	 /* By the hash of a place, the path of its original. */
	struct op_arena arena;
};

static void release_packer(struct packer *packer)
{
	pp_bundle_close(&packer->bundle);
	pp_profile_destroy(packer->profile);
	op_map_release(&packer->listed);
	op_map_release(&packer->copied);
	op_arena_release(&packer->arena);
}

static bool has_text(const struct op_map *map, const char *key, const char *text)
{
	struct op_map_probe probe = op_map_probe(map, op_hash_text(0, key));
	const char *known;

	while ((known = op_map_next_pointer(&probe)))
		if (!strcmp(known, text))
			return true;
	return false;
}

static bool add_text(struct packer *packer, struct op_map *map, const char *key, const char *text,
		     struct op_error *err)
{
	const char *copy = op_arena_text(&packer->arena, text);

	return (copy && op_map_add(map, op_hash_text(0, key), (uintptr_t)copy)) ||
	       op_fail_memory(err);
}

static bool list(struct packer *packer, const char *path, struct op_error *err)
{
	if (!packer->options->list || has_text(&packer->listed, path, path))
		return true;
	packer->options->list(packer->options->context, path);
	return add_text(packer, &packer->listed, path, path, err);
}

/* Whether @place can take the file @path, or has it already. */
static bool can_place(const struct packer *packer, const char *place, const char *path)
{
	return !packer->options->output || has_text(&packer->copied, place, path) ||
	       pp_bundle_is_free(&packer->bundle, place);
}

static bool copy(struct packer *packer, const char *place, const char *path, struct op_error *err)
{
	if (!place)
		return op_fail_memory(err);
	if (!list(packer, path, err))
		return false;
	if (!packer->options->output || !pp_bundle_is_free(&packer->bundle, place))
		return true;
	if (pp_bundle_copy(&packer->bundle, place, path, err))
		return add_text(packer, &packer->copied, place, path, err);
	if (err->code != OP_ERR_NOT_FOUND)
		return false;
	op_warn(packer->options->notices, "%s; it is left out", err->text);
	return true;
}

static const char *segment_place(struct packer *packer, size_t index,
				 const struct odb_segment *segment)
{
	const struct pp_segment_home home = pp_source_home(packer->profile->source, index);
	const char *name = op_base_name(home.path), *place;
	const char *dir =
		op_arena_printf(&packer->arena, "%s/" ODB_SAMPLES_DIR "/%s", packer->session_dir,
				packer->options->session_name ?: home.session_name);

	place = dir ? op_arena_printf(&packer->arena, "%s/%s", dir, name) : NULL;
	if (!place || (name[0] != '.' && op_ends_with(name, ODB_SEGMENT_SUFFIX) &&
		       pp_bundle_is_free(&packer->bundle, place)))
		return place;
	return op_arena_printf(&packer->arena, "%s/%019" PRIu64 "-copy%zu" ODB_SEGMENT_SUFFIX, dir,
			       segment->origin.start_real_ns, index);
}

static bool write_segment(struct packer *packer, size_t index, const struct odb_segment *segment,
			  struct op_error *err)
{
	const char *place = segment_place(packer, index, segment);
	OP_SCOPED(op_drop_fd) int fd = -1, from = -1;

	if (!place)
		return op_fail_memory(err);
	if (segment->has_timeline &&
	    (from = pp_source_open_segment(packer->profile->source, index, err)) < 0)
		return false;
	fd = pp_bundle_create_file(&packer->bundle, place,
				   pp_source_home(packer->profile->source, index).path, err);
	if (fd < 0)
		return false;
	if (!odb_segment_write_with_timeline(segment, from, fd, err))
		return op_fail_within(
			err, "%s",
			err->code == OP_ERR_CORRUPT
				? pp_source_segment_name(packer->profile->source, index)
				: packer->options->output);
	return pp_bundle_finish_file(&packer->bundle, fd, err);
}

static size_t count_rows(const struct odb_segment *segment)
{
	size_t count = 0;

	for (size_t i = 0; i < segment->n_tables; i++)
		count += segment->tables[i].n_rows;
	return count;
}

/* A timeline tells of everything in its segment, by numbers that narrowing changes. */
static bool narrow(struct packer *packer, size_t index, struct odb_segment **segment,
		   struct op_error *err)
{
	size_t n_rows = count_rows(*segment);

	if (!pp_narrow_segment(*segment, packer->spec, packer->options->exclude_dependent))
		return op_fail_memory(err);
	(*segment)->origin.is_excerpt |= count_rows(*segment) < n_rows;
	if (!(*segment)->has_timeline)
		return true;
	if (count_rows(*segment) == n_rows) {
		odb_segment_destroy(op_take(*segment));
		return pp_source_read(packer->profile->source, index, 0, segment, err);
	}
	if ((*segment)->n_tables)
		op_warn(packer->options->notices,
			"the timeline of %s is left out; to copy it, select all of its samples",
			pp_source_segment_name(packer->profile->source, index));
	(*segment)->has_timeline = false;
	return true;
}

static bool pack_segment(struct packer *packer, size_t index, struct op_error *err)
{
	struct pp_source *source = packer->profile->source;
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;

	/* Loading the profile has warned of a damaged one. */
	if (!pp_source_read(source, index, 0, &segment, err))
		return err->code == OP_ERR_CORRUPT || err->code == OP_ERR_VERSION;
	if (!segment || !pp_spec_takes_origin(packer->spec, &segment->origin))
		return true;
	if (!narrow(packer, index, &segment, err))
		return false;
	if (!segment)
		return true;
	if (segment->has_timeline && packer->options->output)
		segment->has_timeline =
			pp_source_timeline_is_sound(source, index, packer->options->notices);
	/* One that is left without samples still tells of its time and its losses. */
	return list(packer, pp_source_home(source, index).path, err) &&
	       (!packer->options->output || write_segment(packer, index, segment, err));
}

static bool pack_logs(struct packer *packer, struct op_error *err)
{
	static const char *const logs[] = { ODB_SAMPLES_DIR "/operf.log",
					    ODB_SAMPLES_DIR "/oprofiled.log" };

	for (size_t i = 0; i < OP_COUNT(logs); i++) {
		OP_SCOPED(op_drop_memory)
		char *path = pp_source_file(packer->profile->source, logs[i]);

		if (path && !access(path, R_OK) &&
		    !copy(packer,
			  op_arena_printf(&packer->arena, "%s/%s", packer->session_dir, logs[i]),
			  path, err))
			return false;
	}
	return true;
}

/* A file among the sessions could be taken for a part of them. */
static bool can_mirror(const struct packer *packer, const char *place, const char *path)
{
	return place && !packer->options->as_session_dir &&
	       !op_after_prefix(place, ODB_SYSTEM_DIR "/" ODB_SAMPLES_DIR) &&
	       can_place(packer, place, path) &&
	       !pp_bundle_must_spare(&packer->bundle, place, path);
}

/* A reader would take an earlier archive's file for this one, so that is no mere warning. */
static bool leave_out(const struct packer *packer, const char *place, const char *path,
		      struct op_error *err)
{
	if (place && pp_bundle_must_spare(&packer->bundle, place, path))
		return op_fail(
			err, OP_ERR_INVALID,
			"the other sessions in %s need another version of %s; choose another "
			"name",
			packer->options->output, place);
	op_warn(packer->options->notices,
		"%s is left out, because another file is in the place of %s", path, place);
	return true;
}

static bool pack_image_file(struct packer *packer, const struct image_file *file,
			    struct op_error *err)
{
	if (can_mirror(packer, file->mirror_path, file->path))
		return copy(packer, file->mirror_path, file->path, err);
	if (file->kept_name)
		return copy(packer,
			    op_arena_printf(&packer->arena, "%s/" ODB_IMAGES_DIR "/%s",
					    packer->session_dir, file->kept_name),
			    file->path, err);
	return packer->options->as_session_dir ||
	       leave_out(packer, file->mirror_path, file->path, err);
}

static bool pack_image(struct packer *packer, const struct pp_image *image, struct op_error *err)
{
	const struct image_file *files;
	size_t count;

	if (!image_files(image->reader, &files, &count, err))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!pack_image_file(packer, &files[i], err))
			return false;
	return true;
}

/* Those without an ID go first: their paths are the only places where they can be found. */
static bool pack_images(struct packer *packer, bool with_id, struct op_error *err)
{
	for (size_t i = 0; i < packer->profile->n_images; i++) {
		const struct pp_image *image = packer->profile->images[i];

		if (!image->reader || (image->record.binary.id.kind != OP_ID_NONE) != with_id ||
		    (packer->options->as_session_dir && !with_id))
			continue;
		op_notify(packer->options->notices, OP_NOTICE_PROGRESS, "copying %.60s",
			  image->short_name);
		if (!pack_image(packer, image, err))
			return false;
	}
	return true;
}

static bool pack_source(void *context, const char *place, const char *path, struct op_error *err)
{
	struct packer *packer = context;

	if (can_mirror(packer, place, path))
		return copy(packer, place, path, err);
	return leave_out(packer, place, path, err);
}

bool pp_pack(const struct pp_spec *spec, const struct pp_pack_options *options,
	     struct op_error *err)
{
	OP_SCOPED(release_packer)
	struct packer packer = { options, spec,
				 .session_dir = options->as_session_dir ? "" : ODB_SYSTEM_DIR };
	struct pp_source_options source = options->source;
	const struct pp_load_options load = { .wants = PP_WANT_CALLERS | PP_WANT_SYMBOLS,
					      .exclude_dependent = options->exclude_dependent,
					      .source = &source,
					      .notices = options->notices };

	source.is_for_copy = true;
	if ((options->output &&
	     !pp_bundle_open(&packer.bundle, options->output, !options->as_session_dir, err)) ||
	    !pp_profile_load(spec, &load, &packer.profile, err))
		return false;
	for (size_t i = 0; i < pp_source_count(packer.profile->source); i++)
		if (!pack_segment(&packer, i, err))
			return false;
	if (!pack_logs(&packer, err) || !pack_images(&packer, false, err) ||
	    !pack_images(&packer, true, err) ||
	    (options->with_source &&
	     !pp_list_source_files(packer.profile, pack_source, &packer, err)))
		return false;
	op_notify(options->notices, OP_NOTICE_PROGRESS, "%s", "");
	return !options->output || pp_bundle_commit(&packer.bundle, options->notices, err);
}
