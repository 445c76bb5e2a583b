// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/oprofile_session.h"

#include <fcntl.h>
#include <inttypes.h>

#include "libdb/oprofile_path.h"
#include "libdb/writer.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define JIT_SUFFIX ".jo"

/* How well a mention of an image tells its kind. */
enum {
	AS_APPLICATION = 1, /* The header is about another image. */
	AS_CALLEE,	    /* Even a module may be filed under {root}. */
	AS_CODE,
};

/* The keys of a file are offsets from @base. */
struct side {
	struct oprofile_image *image;
	uint64_t base;
};

/* One sample file. */
struct oprofile_table {
	struct oprofile_path path;
	struct side application, code, callee;
	struct oprofile_node *nodes;
	size_t n_nodes;
};

struct walk {
	struct oprofile_session *session;
	const struct oprofile_abi *abi;
	const struct op_notices *notices;
	size_t top_len; /* Of the session's path and a slash. */
	struct op_buffer bytes;
};

void oprofile_session_release(struct oprofile_session *session)
{
	for (size_t i = 0; i < session->n_images; i++) {
		op_map_release(&session->images[i]->sampled);
		op_map_release(&session->images[i]->returns);
	}
	free(session->images);
	free(session->tables);
	free(session->counters);
	op_map_release(&session->by_name);
	op_arena_release(&session->arena);
}

static const char *const trees[] = { OPROFILE_KERNEL_DIR, OPROFILE_ROOT_DIR };

static bool has_type(const char *path, mode_t type)
{
	struct stat st;

	return !lstat(path, &st) && (st.st_mode & S_IFMT) == type;
}

bool oprofile_is_session(const char *path)
{
	for (size_t i = 0; i < OP_COUNT(trees); i++) {
		OP_SCOPED(op_drop_memory) char *tree = op_path_join(path, trees[i]);

		if (tree && has_type(tree, S_IFDIR))
			return true;
	}
	return false;
}

static struct oprofile_image *intern_image(struct oprofile_session *session,
					   const struct odb_image *record)
{
	const uint64_t hash = op_hash_mix(op_hash_text(record->tgid, record->path), record->start);
	struct op_map_probe probe = op_map_probe(&session->by_name, hash);
	struct oprofile_image *image;

	while ((image = op_map_next_pointer(&probe)))
		if (!strcmp(image->record.path, record->path) &&
		    image->record.tgid == record->tgid && image->record.start == record->start &&
		    image->record.end == record->end)
			return image;
	image = op_arena_array(&session->arena, 1, sizeof(*image));
	if (!image)
		return NULL;
	image->record = *record;
	image->record.path = op_arena_text(&session->arena, record->path);
	if (!image->record.path ||
	    !op_reserve(session->images, session->images_capacity, session->n_images + 1) ||
	    !op_map_add(&session->by_name, hash, (uintptr_t)image))
		return NULL;
	return session->images[session->n_images++] = image;
}

static enum odb_image_kind kind_of(const struct oprofile_place *place, bool is_kernel,
				   unsigned certainty)
{
	const char *name = place->name;
	const bool is_bare = !strchr(name + 1, '/');

	if (!is_kernel && place->home != OPROFILE_HOME_KERNEL)
		return ODB_IMAGE_FILE;
	if (!strcmp(name, "/no-vmlinux") || !strcmp(name, OPROFILE_KALLSYMS))
		return ODB_IMAGE_UNKNOWN;
	if (op_after_prefix(name, "/vmlinux"))
		return ODB_IMAGE_KERNEL;
	if (place->home == OPROFILE_HOME_KERNEL || op_ends_with(name, ".ko") ||
	    (is_bare && certainty == AS_CALLEE))
		return ODB_IMAGE_MODULE;
	return ODB_IMAGE_KERNEL;
}

/* The start is taken from the path, because OProfile's opimport cut the header's to 32 bits. */
static struct side anonymous_side(struct walk *walk, const char *file,
				  const struct oprofile_place *place)
{
	const char *dep = strstr(file + walk->top_len, "/{dep}/{");
	struct odb_image record = { .kind = ODB_IMAGE_ANONYMOUS,
				    .path = place->name,
				    .tgid = place->tgid,
				    .start = place->start,
				    .end = place->end };
	struct side side = { .base = place->start };
	char object[PATH_MAX];
	int dir_len =
		snprintf(object, sizeof(object), "%.*s/{dep}/{anon:anon}", (int)(dep - file), file);
	bool is_jit = !strcmp(place->name, "anon") && dir_len < PATH_MAX - 16 &&
		      has_type(object, S_IFDIR);

	if (is_jit) {
		snprintf(object + dir_len, 16, "/%" PRIu32 JIT_SUFFIX, place->tgid);
		is_jit = has_type(object, S_IFREG);
	}
	if (is_jit)
		record = (struct odb_image){ .kind = ODB_IMAGE_FILE, .path = object };
	side.image = intern_image(walk->session, &record);
	if (side.image)
		side.image->is_jit = is_jit;
	return side;
}

static struct side side_of(struct walk *walk, const char *file, const struct oprofile_place *place,
			   bool is_kernel, unsigned certainty)
{
	struct oprofile_image *image;

	if (place->home == OPROFILE_HOME_ANONYMOUS)
		return anonymous_side(walk, file, place);
	image = intern_image(walk->session, &(struct odb_image){ .path = place->name });
	if (image && image->certainty < certainty) {
		image->certainty = certainty;
		image->record.kind = kind_of(place, is_kernel, certainty);
		image->record.debug_path =
			image->record.kind == ODB_IMAGE_KERNEL ? image->record.path : NULL;
	}
	return (struct side){ .image = image };
}

/* Files may be about several builds. The oldest time lets the reader see that it has changed. */
static void note_mtime(struct oprofile_image *image, uint64_t seconds)
{
	uint64_t *known = &image->record.binary.mtime_ns;

	if (image->certainty && seconds && seconds < UINT64_MAX / OP_NS_PER_S &&
	    (!*known || seconds * OP_NS_PER_S < *known))
		*known = seconds * OP_NS_PER_S;
}

static bool note_origin(struct oprofile_session *session, const struct oprofile_file *file,
			const struct stat *st)
{
	const uint64_t real_ns = op_timespec_ns(st->st_mtim);
	struct odb_origin *origin = &session->origin;

	session->version = OP_MAX(session->version, file->header[OPROFILE_VERSION]);
	session->last_real_ns = OP_MAX(session->last_real_ns, real_ns);
	if (!origin->start_real_ns || real_ns < origin->start_real_ns)
		origin->start_real_ns = real_ns;
	if (!origin->cpu_khz)
		origin->cpu_khz = oprofile_cpu_khz(file);
	if (!origin->cpu_name)
		origin->cpu_name =
			oprofile_cpu_name(file)
				?: op_arena_printf(&session->arena, "OProfile's CPU type %" PRIu64,
						   file->header[OPROFILE_CPU_TYPE]);
	return origin->cpu_name;
}

static bool add_to_set(struct op_map *set, uint64_t key)
{
	return op_map_get(set, key) || op_map_add(set, key, 1);
}

static bool add_nodes(struct oprofile_session *session, struct oprofile_table *table,
		      struct oprofile_file *file)
{
	const struct side *code = &table->code;
	struct oprofile_node node;

	table->nodes = op_arena_array(&session->arena,
				      op_cursor_left(&file->nodes) / file->abi.node_bytes + 1,
				      sizeof(node));
	while (table->nodes && oprofile_file_next(file, &node)) {
		if (!node.count)
			continue;
		table->nodes[table->n_nodes++] = node;
		if (table->callee.image
			    ? !add_to_set(&code->image->returns, code->base + (node.key >> 32))
			    : !add_to_set(&code->image->sampled, code->base + node.key))
			return false;
	}
	return table->nodes;
}

static bool add_table(struct walk *walk, const char *path, const struct oprofile_path *parsed,
		      struct oprofile_file *file)
{
	struct oprofile_session *session = walk->session;
	struct oprofile_table table = { .path = *parsed };
	const bool has_callee = parsed->callee.home != OPROFILE_HOME_NONE;

	table.application = side_of(walk, path, &parsed->application, false, AS_APPLICATION);
	table.code = side_of(walk, path, &parsed->code, file->header[OPROFILE_IS_KERNEL], AS_CODE);
	if (has_callee)
		table.callee = side_of(walk, path, &parsed->callee,
				       file->header[OPROFILE_CALLEE_IS_KERNEL], AS_CALLEE);
	if (!table.application.image || !table.code.image || (has_callee && !table.callee.image) ||
	    !add_nodes(session, &table, file) ||
	    !op_reserve(session->tables, session->tables_capacity, session->n_tables + 1))
		return false;
	table.code.image->has_offsets = true;
	if (has_callee)
		table.callee.image->has_offsets = true;
	note_mtime(table.code.image, file->header[OPROFILE_MTIME]);
	session->tables[session->n_tables++] = table;
	return true;
}

static bool load_file(struct walk *walk, const char *path, const struct stat *st,
		      struct op_error *err)
{
	char *pieces = op_arena_text(&walk->session->arena, path + walk->top_len);
	struct oprofile_path parsed;
	struct oprofile_file file;

	if (!pieces)
		return op_fail_memory(err);
	if (!oprofile_path_parse(pieces, &parsed))
		return op_fail(err, OP_ERR_CORRUPT, "%s: no sample file has such a name", path);
	if (!oprofile_file_read(path, O_NOFOLLOW, walk->abi, &walk->bytes, &file, err))
		return false;
	return (note_origin(walk->session, &file, st) && add_table(walk, path, &parsed, &file)) ||
	       op_fail_memory(err);
}

static bool visit(struct walk *walk, const char *dir, const char *name, struct op_error *err);

static bool load_dir(struct walk *walk, const char *path, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!op_list_dir(AT_FDCWD, path, &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++)
		if (!visit(walk, path, names.items[i], err))
			return false;
	return true;
}

/* The system's limit on the length of a path limits the depth. */
static bool visit(struct walk *walk, const char *dir, const char *name, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, name);
	struct stat st;

	if (!path)
		return op_fail_memory(err);
	if (lstat(path, &st) < 0) {
		if (errno == ENOENT)
			return true;
		op_error_set_os(err, "%s", path);
	} else if (S_ISDIR(st.st_mode)
			   ? load_dir(walk, path, err)
			   : op_ends_with(name, JIT_SUFFIX) || load_file(walk, path, &st, err)) {
		return true;
	}
	if (err->code == OP_ERR_MEMORY || err->os_errno == EACCES)
		return false;
	op_warn(walk->notices, "%s; its samples are left out", err->text);
	walk->session->n_skipped++;
	return true;
}

bool oprofile_session_load(struct oprofile_session *session, const char *path,
			   const struct oprofile_abi *abi, const struct op_notices *notices,
			   struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *top = op_path_join(path, "");
	struct walk walk = { session, abi, notices, .top_len = top ? strlen(top) : 0 };
	bool ok = top || op_fail_memory(err);

	session->origin.writer = OPROFILE_WRITER;
	for (size_t i = 0; ok && i < OP_COUNT(trees); i++)
		ok = visit(&walk, top, trees[i], err);
	op_buffer_release(&walk.bytes);
	if (ok && session->n_skipped && !session->n_tables)
		return op_fail(err, OP_ERR_CORRUPT, "%s has no sound sample file", path);
	return ok;
}

static uint32_t write_metric(struct odb_writer *writer, const struct oprofile_path *path,
			     enum odb_shape shape)
{
	const struct odb_metric metric = {
		.name = path->event,
		.count = path->count,
		.unit_mask = path->unit_mask,
		.unit_mask_description = path->unit_mask ? "as recorded" : NULL,
		.shape = shape,
		.n_columns = 2,
		.columns = { { .name = ODB_COLUMN_WEIGHT,
			       .unit = path->count ? "events" : "count" },
			     { .name = ODB_COLUMN_SAMPLES, .unit = "count" } },
	};

	return odb_writer_metric(writer, &metric);
}

static struct odb_frame frame_of(const struct side *side, uint64_t key, bool is_return)
{
	return (struct odb_frame){ .offset = side->base + key + side->image->shift,
				   .image = side->image->number,
				   .flags = is_return ? ODB_FRAME_RETURN : 0 };
}

/* Nothing in an arc says whether its callee was interrupted or had made a call in its turn. */
static struct odb_frame callee_frame(const struct side *side, uint32_t key)
{
	return frame_of(side, key,
			op_map_get(&side->image->returns, side->base + key) &&
				!op_map_get(&side->image->sampled, side->base + key));
}

static bool write_table(struct odb_writer *writer, const struct oprofile_table *table)
{
	const bool is_arcs = table->callee.image;
	struct odb_context context = table->path.context;
	struct odb_frame frames[2];
	uint64_t values[2];
	struct odb_sample sample = { .frames = frames, .n_frames = 1 + is_arcs, .values = values };

	context.application = context.program = table->application.image->number;
	sample.context = odb_writer_context(writer, &context);
	sample.metric = write_metric(writer, &table->path, ODB_SHAPE_FLAT);
	if (sample.metric && is_arcs)
		sample.metric = write_metric(writer, &table->path, ODB_SHAPE_ARCS);
	if (!sample.context || !sample.metric)
		return false;
	for (size_t i = 0; i < table->n_nodes; i++) {
		const struct oprofile_node *node = &table->nodes[i];

		if (is_arcs) {
			frames[0] = callee_frame(&table->callee, (uint32_t)node->key);
			frames[1] = frame_of(&table->code, node->key >> 32, true);
		} else {
			frames[0] = frame_of(&table->code, node->key, false);
		}
		values[0] = node->count * (table->path.count ?: 1);
		values[1] = node->count;
		if (!odb_writer_add(writer, &sample))
			return false;
	}
	return true;
}

static bool write_all(struct oprofile_session *session, struct odb_writer *writer)
{
	for (size_t i = 0; i < session->n_images; i++) {
		session->images[i]->number = odb_writer_image(writer, &session->images[i]->record);
		if (!session->images[i]->number)
			return false;
	}
	for (size_t i = 0; i < session->n_tables; i++)
		if (!write_table(writer, &session->tables[i]))
			return false;
	for (size_t i = 0; i < session->n_counters; i++)
		if (!odb_writer_count(writer, 0, session->counters[i].name,
				      session->counters[i].value))
			return false;
	odb_writer_set_end(writer, session->last_real_ns - session->origin.start_real_ns);
	return true;
}

bool oprofile_session_write(struct oprofile_session *session, int fd, struct op_error *err)
{
	struct odb_writer *writer;
	bool ok;

	if (!odb_writer_create(fd, &session->origin, &writer, err))
		return false;
	ok = write_all(session, writer);
	if (!ok) {
		errno = odb_writer_error(writer);
		op_error_set_os(err, "cannot convert OProfile's samples");
	}
	odb_writer_destroy(writer);
	return ok;
}
