// SPDX-License-Identifier: LGPL-2.1-or-later
/* Lists the files that an archive needs for an image, each under a name that the finder tries. */
#include "libimage/image_parts.h"
#include "libimage/keep.h"
#include "libutil/array.h"
#include "libutil/path.h"

/* @mirror_path and @id may be NULL or unset. */
static bool add(struct image *image, const char *path, const char *mirror_path,
		const struct op_id *id, const char *suffix)
{
	struct image_file file = { .path = path, .mirror_path = mirror_path };
	char hex[OP_ID_TEXT_BYTES];

	for (size_t i = 0; path && i < image->n_files; i++)
		if (image->files[i].path == path)
			return true;
	if (!path || (!mirror_path && id->kind == OP_ID_NONE))
		return true;
	if (id->kind != OP_ID_NONE) {
		file.kept_name =
			op_arena_printf(&image->arena, "%s%s", op_id_format(id, hex), suffix);
		if (!file.kept_name)
			return false;
	}
	if (!op_reserve(image->files, image->files_capacity, image->n_files + 1))
		return false;
	image->files[image->n_files++] = file;
	return true;
}

/* A path that is safe to put after an archive's own. */
static const char *if_plain(const char *path)
{
	return path[0] == '/' && !strstr(path, "/../") && strcmp(op_base_name(path), "..") != 0
		       ? path
		       : NULL;
}

static bool add_binary(struct image *image, const struct elf_file *file)
{
	const struct sources *sources = &image->sources;
	const char *place = sources->kind == IMAGE_FILE ? sources->path : sources->debug_path;

	if (!file)
		return true;
	if (file == sources->names_only)
		return add(image, file->path, NULL, &image->binary.id, IMAGE_KEPT_NAMES);
	return add(image, file->path, if_plain(place), &image->binary.id, IMAGE_KEPT_WHOLE);
}

/* An object that was made from a perf map has no code, but is looked for under that name. */
static bool is_kept_whole(const struct image *image, const struct elf_file *file)
{
	char hex[OP_ID_TEXT_BYTES];

	return file->path &&
	       !strcmp(op_base_name(file->path), op_id_format(&image->binary.id, hex));
}

static bool add_debug_file(struct image *image, const struct elf_file *binary,
			   const struct elf_file *file)
{
	const char *path = image->sources.path, *place = NULL;
	struct debug_link link;

	if (!file || file == image->sources.names_only || (!binary && is_kept_whole(image, file)))
		return add_binary(image, file);
	/* Kept names have no segments, and would fail the check of the link's CRC. */
	if (binary && file->header.e_phnum && if_plain(path) && sources_debug_link(binary, &link)) {
		place = op_arena_printf(&image->arena, "%.*s.debug/%s",
					(int)(op_base_name(path) - path), path, link.name);
		if (!place)
			return false;
	} else if (!binary) {
		place = if_plain(image->sources.debug_path);
	}
	return add(image, file->path, place, &image->sources.id, IMAGE_KEPT_DEBUG);
}

static bool add_companion(void *context, const struct elf_file *file, const struct op_id *id,
			  const char *suffix)
{
	return add(context, file->path, NULL, id, suffix);
}

static bool add_all(struct image *image)
{
	struct sources *sources = &image->sources;
	const struct elf_file *binary = sources_find(sources, NEED_CODE);
	const struct elf_file *debug = sources_find(sources, NEED_DWARF);
	const struct elf_file *symbols = sources_find(sources, NEED_FULL_SYMBOLS);

	binary = binary ? binary : sources_find(sources, NEED_LINKAGE);
	/* A file with DWARF has the symbols too, and two debug files would want the same name. */
	return add(image, image->kept_symbols_path, NULL, &image->binary.id, IMAGE_KEPT_SYMBOLS) &&
	       add_binary(image, binary) &&
	       add_debug_file(image, binary, debug ? debug : symbols) &&
	       (!debug || !image_debug_info(image) ||
		debug_info_companions(image->debug, add_companion, image));
}

bool image_files(struct image *image, const struct image_file **ret, size_t *count,
		 struct op_error *err)
{
	if (!add_all(image))
		return op_fail_memory(err);
	*ret = image->files;
	*count = image->n_files;
	return true;
}
