// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/source_files.h"

#include <fcntl.h>
#include <string.h>

#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_SOURCE_BYTES OP_GIB
#define MAX_NAMED_FILES 5
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void pp_source_file_forget(struct pp_source_file *file)
{
	op_buffer_release(&file->text);
	free(op_take(file->starts));
	file->n_lines = 0;
	file->was_read = false;
}

void pp_source_files_release(struct pp_source_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		pp_source_file_forget(files->items[i]);
	free(files->items);
	op_map_release(&files->by_pointer);
	op_map_release(&files->by_name);
	op_arena_release(&files->arena);
}

/* Each part comes after a slash. The ".." that have nothing to undo are counted in @ups. */
static void add_plain_parts(struct op_buffer *out, const char *name, size_t *ups)
{
	for (size_t len; *name; name += len + (name[len] == '/')) {
		len = strcspn(name, "/");
		if (len == 2 && !memcmp(name, "..", 2)) {
			*ups += !out->len;
			while (out->len && out->bytes[--out->len] != '/')
				;
		} else if (len > 1 || (len && *name != '.')) {
			op_buffer_add(out, "/", 1);
			op_buffer_add(out, name, len);
		}
	}
}

const char *pp_place_inside(struct op_arena *arena, const char *name)
{
	OP_SCOPED(op_buffer_release) struct op_buffer parts = { 0 };
	size_t ups = 0;

	add_plain_parts(&parts, name, &ups);
	if (!parts.len)
		op_buffer_add_text(&parts, "/unnamed");
	return parts.failed ? NULL : op_arena_copy(arena, parts.bytes, parts.len);
}

static const char *tidy(struct op_arena *arena, const char *given)
{
	OP_SCOPED(op_buffer_release) struct op_buffer parts = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer name = { 0 };
	size_t ups = 0;

	add_plain_parts(&parts, given, &ups);
	for (; *given != '/' && ups; ups--)
		op_buffer_add_text(&name, "../");
	op_buffer_add_text(&name, parts.len ? op_buffer_text(&parts) + (*given != '/') : given);
	op_buffer_text(&name);
	return parts.failed || name.failed ? NULL : op_arena_text(arena, (const char *)name.bytes);
}

/* A relative name, such as "main.c", says too little to be the same file in two images. */
static struct pp_source_file *intern(struct pp_source_files *files, const struct pp_image *image,
				     const char *given)
{
	const char *name = tidy(&files->arena, given);
	uint64_t hash = op_hash_text(0, name);
	struct op_map_probe probe = op_map_probe(&files->by_name, hash);
	struct pp_source_file *file;

	if (!name)
		return NULL;
	while ((file = op_map_next_pointer(&probe)))
		if (!strcmp(file->name, name) &&
		    (*name == '/' || !strcmp(file->image->name, image->name)))
			return file;
	file = op_arena_array(&files->arena, 1, sizeof(*file));
	if (!file || !op_reserve(files->items, files->capacity, files->count + 1) ||
	    !op_map_add(&files->by_name, hash, (uintptr_t)file))
		return NULL;
	*file = (struct pp_source_file){ .index = files->count,
					 .name = name,
					 .place = pp_place_inside(&files->arena, name),
					 .given = given,
					 .image = image,
					 .built_ns = UINT64_MAX };
	files->items[files->count++] = file;
	return file->place ? file : NULL;
}

struct pp_source_file *pp_source_files_get(struct pp_source_files *files,
					   const struct pp_image *image, const char *given)
{
	struct pp_source_file *file = op_map_get_pointer(&files->by_pointer, (uintptr_t)given);
	uint64_t built_ns = image->record.binary.mtime_ns ?: files->profile->end_real_ns;

	if (!file) {
		file = intern(files, image, given);
		if (!file || !op_map_add(&files->by_pointer, (uintptr_t)given, (uintptr_t)file))
			return NULL;
	}
	if (built_ns)
		file->built_ns = OP_MIN(file->built_ns, built_ns);
	return file;
}

struct hunt {
	struct pp_source_files *files;
	struct pp_source_file *file;
	bool out_of_memory;
};

/* Takes @path, which is NULL with errno set if it could not be made. True ends the hunt. */
static bool try_path(struct hunt *hunt, char *path)
{
	struct pp_source_file *file = hunt->file;
	OP_SCOPED(op_drop_fd) int fd = path ? op_open_regular(AT_FDCWD, path, 0, &file->st) : -1;

	if (fd >= 0)
		file->path = op_arena_text(&hunt->files->arena, path);
	else if (errno != ENOENT && errno != ENOTDIR)
		file->os_errno = errno;
	hunt->out_of_memory = fd >= 0 ? !file->path : errno == ENOMEM;
	free(path);
	return fd >= 0 || hunt->out_of_memory;
}

static const char *without_base(const struct pp_source_dirs *dirs, const char *name)
{
	const char *shortest = name;

	for (size_t i = 0; i < dirs->base.count; i++) {
		const char *rest = op_after_prefix(name, dirs->base.items[i]);

		if (rest && rest > shortest && (*rest == '/' || rest[-1] == '/'))
			shortest = rest + strspn(rest, "/");
	}
	return shortest;
}

/* A name from an archive may not lead out of a directory that the user named. */
static bool try_under(struct hunt *hunt, const char *dir, const char *name, bool confined)
{
	OP_SCOPED(op_drop_memory) char *top = confined ? op_absolute_path(dir) : NULL;

	if (!confined)
		return try_path(hunt, op_path_join(dir, name));
	return try_path(hunt, top ? op_path_in_root(strcmp(top, "/") ? top : "", name) : NULL);
}

static bool try_dirs(struct hunt *hunt, bool confined)
{
	const struct pp_source_dirs *dirs = hunt->files->dirs;
	const char *name = hunt->file->name, *rest = without_base(dirs, name);

	for (size_t i = 0; i < dirs->search.count; i++)
		if (try_under(hunt, dirs->search.items[i], rest, confined) ||
		    (rest != name && try_under(hunt, dirs->search.items[i], name, confined)))
			return true;
	return rest != name && !dirs->search.count && try_under(hunt, ".", rest, confined);
}

static bool try_nearby(struct hunt *hunt)
{
	const struct image_search *search = pp_source_search(hunt->files->profile->source);
	const struct pp_source_file *file = hunt->file;

	if ((hunt->files->dirs && try_dirs(hunt, search->archive)) ||
	    (search->archive && try_under(hunt, search->archive, file->place, true)) ||
	    (search->root && try_under(hunt, search->root, file->place, search->archive)))
		return true;
	/* What ".." undoes may be a link, or a build directory that is gone. */
	return !search->archive &&
	       (try_path(hunt, strdup(file->given)) ||
		(strcmp(file->given, file->name) != 0 && try_path(hunt, strdup(file->name))));
}

bool pp_source_file_find(struct pp_source_files *files, struct pp_source_file *file)
{
	struct hunt hunt = { files, file, false };
	const char *fetched;

	if (file->was_sought)
		return true;
	file->was_sought = true;
	file->os_errno = ENOENT;
	if (try_nearby(&hunt)) {
		/* In whole seconds, which is all that some sessions and archives keep. */
		file->is_newer = file->path && file->st.st_mtim.tv_sec > 0 &&
				 (uint64_t)file->st.st_mtim.tv_sec > file->built_ns / OP_NS_PER_S;
		return !hunt.out_of_memory;
	}
	fetched = file->image->reader ? image_fetch_source(file->image->reader, file->given) : NULL;
	if (fetched)
		try_path(&hunt, strdup(fetched));
	return !hunt.out_of_memory;
}

/* Compilers end a line at a lone CR too. After the last line's start comes the end of the text. */
static bool index_lines(struct pp_source_file *file)
{
	const char *text = op_buffer_text(&file->text);
	size_t at = op_after_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	size_t len = file->text.len, capacity = 0;

	for (;; file->n_lines++) {
		if (!op_reserve(file->starts, capacity, file->n_lines + 1))
			return false;
		file->starts[file->n_lines] = OP_MIN(at, len);
		if (at >= len)
			return true;
		while ((at += strcspn(text + at, "\r\n")) < len && !text[at])
			at++;
		at += text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1;
	}
}

bool pp_source_file_read(struct pp_source_files *files, struct pp_source_file *file)
{
	struct op_error err = { .code = OP_ERR_LIMIT };

	if (!pp_source_file_find(files, file))
		return false;
	if (file->was_read || !file->path)
		return true;
	file->was_read = true;
	if ((uint64_t)file->st.st_size <= MAX_SOURCE_BYTES &&
	    op_read_file(AT_FDCWD, file->path, MAX_SOURCE_BYTES, &file->text, &err))
		return !file->text.failed && index_lines(file);
	op_buffer_release(&file->text);
	file->path = NULL;
	file->os_errno = err.os_errno ?: EFBIG;
	return err.code != OP_ERR_MEMORY;
}

bool pp_source_file_line(const struct pp_source_file *file, size_t number,
			 struct pp_source_text *ret)
{
	const char *start, *end;
	bool has_lf;

	if (!number || number > file->n_lines)
		return false;
	start = (const char *)file->text.bytes + file->starts[number - 1];
	end = (const char *)file->text.bytes + file->starts[number];
	has_lf = end[-1] == '\n';
	end -= has_lf;
	ret->has_cr = has_lf && end > start && end[-1] == '\r';
	end -= end > start && end[-1] == '\r';
	ret->bytes = start;
	ret->len = (size_t)(end - start);
	return true;
}

void pp_source_files_warn(const struct pp_source_files *files)
{
	const struct op_notices *notices = files->profile->options.notices;
	size_t n_newer = 0;

	for (size_t i = 0; i < files->count; i++) {
		const struct pp_source_file *file = files->items[i];

		if (file->path && file->is_newer)
			op_notify(notices,
				  n_newer++ < MAX_NAMED_FILES ? OP_NOTICE_WARNING : OP_NOTICE_DEBUG,
				  "%s is newer than %s, so samples may be beside the wrong lines",
				  file->path,
				  file->image->record.binary.mtime_ns ? file->image->name
								      : "the recording");
		else if (file->was_sought && !file->path)
			op_notify(notices,
				  file->os_errno == ENOENT ? OP_NOTICE_DEBUG : OP_NOTICE_WARNING,
				  "cannot read %s: %s", file->name,
				  file->os_errno == EINVAL ? "it is not a regular file"
							   : strerror(file->os_errno));
	}
	if (n_newer > MAX_NAMED_FILES)
		op_warn(notices, "so are %zu more source files; --verbose=all names them",
			n_newer - MAX_NAMED_FILES);
}

static bool note(struct pp_source_files *files, const struct pp_image *image, const char *given)
{
	return !given || pp_source_files_get(files, image, given);
}

/* Source between instructions comes from all of a function, sampled or not. */
static bool note_function(struct pp_source_files *files, const struct pp_symbol *symbol)
{
	struct image *reader = symbol->image->reader;
	struct image_location at;

	if (!reader || !image_debug_path(reader))
		return note(files, symbol->image, symbol->file);
	for (uint64_t i = 0; i < symbol->size; i++)
		if (image_line_at(reader, symbol->address + i, &at) &&
		    !note(files, symbol->image, at.file))
			return false;
	return true;
}

static bool note_place(struct pp_source_files *files, const struct pp_place *place)
{
	const struct pp_frame *frame = &files->profile->frames[place->first_frame];
	const struct pp_image *image = frame->symbol->image;
	struct image_location chain[IMAGE_MAX_LOCATIONS];
	size_t count =
		image->reader ? image_locations_at(image->reader, frame->address - place->is_return,
						   chain, IMAGE_MAX_LOCATIONS)
			      : 0;

	while (count)
		if (!note(files, image, chain[--count].file))
			return false;
	return true;
}

static bool note_all(struct pp_source_files *files)
{
	const struct pp_profile *profile = files->profile;
	OP_SCOPED(op_drop_memory)
	bool *seen = calloc(profile->n_places + profile->n_symbols, sizeof(*seen));

	for (size_t i = 0; seen && i < profile->n_entries; i++) {
		const struct pp_place *place = &profile->places[profile->entries[i].place];
		const struct pp_symbol *symbol = profile->frames[place->first_frame].symbol;
		bool *has_place = &seen[profile->entries[i].place];
		bool *has_symbol = &seen[profile->n_places + symbol->index];

		if ((!*has_place && !note_place(files, place)) ||
		    (!*has_symbol && !note_function(files, symbol)))
			return false;
		*has_place = *has_symbol = true;
	}
	return seen;
}

bool pp_list_source_files(struct pp_profile *profile,
			  bool (*each)(void *context, const char *place, const char *path,
				       struct op_error *err),
			  void *context, struct op_error *err)
{
	OP_SCOPED(pp_source_files_release) struct pp_source_files files = { .profile = profile };
	const struct pp_source_file *missing = NULL;
	size_t n_missing = 0;

	if (!note_all(&files))
		return op_fail_memory(err);
	for (size_t i = 0; i < files.count; i++) {
		struct pp_source_file *file = files.items[i];

		if (!pp_source_file_find(&files, file))
			return op_fail_memory(err);
		if (file->path && !each(context, file->place, file->path, err))
			return false;
		if (!file->path && !n_missing++)
			missing = file;
	}
	pp_source_files_warn(&files);
	if (missing)
		op_warn(profile->options.notices,
			"cannot find %zu of %zu source files, such as %s; --verbose=all names them",
			n_missing, files.count, missing->name);
	return true;
}
