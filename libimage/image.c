// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/image.h"

#include <fcntl.h>

#include "libimage/image_parts.h"
#include "libimage/keep.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static bool is_kernel_code(const struct image *image)
{
	return image->sources.kind == IMAGE_KERNEL || image->sources.kind == IMAGE_MODULE;
}

static void open_kept_symbols(struct image *image)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };

	finder_find_kept(image->sources.finder, &found, &image->binary.id, IMAGE_KEPT_SYMBOLS);
	for (size_t i = 0; i < found.count && !image->kept_symbols.map; i++) {
		OP_SCOPED(op_drop_fd)
		int fd = op_open_regular(AT_FDCWD, found.items[i], O_NOFOLLOW, NULL);
		struct op_error err;

		if (fd < 0)
			op_error_set_os(&err, "cannot open it");
		if (fd < 0 || !syms_file_open(&image->kept_symbols, fd, &err))
			op_warn(image->sources.notices, "cannot use %s: %s", found.items[i],
				err.text);
		else
			image->kept_symbols_path = op_arena_text(&image->arena, found.items[i]);
	}
}

/* What to add to our addresses to get the files'. A server may supply vmlinux late. */
static uint64_t file_bias(struct image *image)
{
	if (image->sources.kind == IMAGE_KERNEL && !image->text_located && image->sources.n_files) {
		image->text_located = true;
		image->text = elf_file_kernel_text(image->sources.files[0]);
	}
	return image->text - image->base;
}

static bool was_deleted(const char *path)
{
	return op_ends_with(path, " (deleted)") || op_after_prefix(path, "/memfd:");
}

static void warn_unusable(const struct image *image)
{
	const struct sources *sources = &image->sources;

	if (sources->problem)
		op_warn(image->sources.notices,
			"%s; its samples have no names unless --image-path or --root leads to a copy",
			sources->problem);
	else if (!was_deleted(sources->path))
		op_warn(image->sources.notices,
			"cannot find %s; its samples have no names unless --image-path or --root "
			"leads to a copy",
			sources->path);
}

static void locate(struct image *image)
{
	const struct elf_file *file;

	if (is_kernel_code(image)) {
		open_kept_symbols(image);
		sources_find_nearby(&image->sources, NEED_ANYTHING);
		image->base = file_bias(image);
		return;
	}
	if (!sources_find(&image->sources, NEED_ANYTHING)) {
		if (image->sources.kind == IMAGE_FILE)
			warn_unusable(image);
		return;
	}
	file = image->binary.n_loads ? NULL : sources_find(&image->sources, NEED_CODE);
	if (file)
		elf_file_describe(file, &image->binary);
}

bool image_open(struct image_finder *finder, const struct image_request *request,
		struct image **ret, struct op_error *err)
{
	struct image *image = calloc(1, sizeof(*image));

	if (!image)
		return op_fail_memory(err);
	image->binary = *request->binary;
	image->namer.sources = &image->sources;
	image->sources = (struct sources){
		.finder = finder,
		.notices = request->notices ?: finder_notices(finder),
		.kind = request->kind,
		.path = op_arena_text(&image->arena, request->path),
		.debug_path = op_arena_text(&image->arena,
					    request->debug_path ? request->debug_path : ""),
		.binary = &image->binary,
	};
	if (!image->sources.path || !image->sources.debug_path) {
		image_close(image);
		return op_fail_memory(err);
	}
	locate(image);
	*ret = image;
	return true;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	debug_info_close(image->debug);
	namer_release(&image->namer);
	sources_release(&image->sources);
	syms_file_close(&image->kept_symbols);
	free(image->files);
	op_arena_release(&image->arena);
	free(image);
}

void image_set_notices(struct image *image, const struct op_notices *notices)
{
	image->sources.notices = notices ?: finder_notices(image->sources.finder);
}

uint64_t image_address(struct image *image, uint64_t offset)
{
	uint64_t address;

	if (is_kernel_code(image))
		return image->base + offset;
	return op_binary_address(&image->binary, offset, &address) ? address : offset;
}

/* Where kernel addresses were hidden, every sample is at offset 0, which says nothing. */
static bool is_hidden(const struct image *image, uint64_t address)
{
	return image->sources.kind == IMAGE_KERNEL && image->binary.id.kind == OP_ID_NONE &&
	       address == image->base;
}

bool image_symbol_at(struct image *image, uint64_t address, struct image_symbol *ret)
{
	/* The running kernel's own list is the authority on where it put things. */
	if (syms_file_find(&image->kept_symbols, address - image->base, ret)) {
		ret->address += image->base;
		return true;
	}
	if (is_hidden(image, address) || (image->kept_symbols.map && !image->sources.n_files) ||
	    !sources_find(&image->sources, NEED_ANYTHING) ||
	    !namer_find(&image->namer, address + file_bias(image), ret))
		return false;
	ret->address -= file_bias(image);
	return true;
}

/* Kept names, of the binary or its debug file, still have the headers of what was left out. */
static bool had_dwarf(const struct sources *sources)
{
	for (size_t f = 0; f < sources->n_files; f++) {
		const struct elf_file *file = sources->files[f];

		for (size_t i = 1; !file->header.e_phnum && i < file->n_sections; i++)
			if (op_ends_with(file->sections[i].name, "debug_info"))
				return true;
	}
	return false;
}

struct debug_info *image_debug_info(struct image *image)
{
	struct elf_file *file;

	if (image->debug_opened)
		return image->debug;
	image->debug_opened = true;
	file = sources_find(&image->sources, NEED_DWARF);
	if (file)
		image->debug = debug_info_open(&image->sources, file);
	else if (had_dwarf(&image->sources))
		op_warn(image->sources.notices,
			"%s has changed or gone and only its names were kept, so it has no lines; "
			"to keep them, record with --keep-images=whole",
			image->sources.path);
	return image->debug;
}

bool image_line_at(struct image *image, uint64_t address, struct image_location *ret)
{
	return !is_hidden(image, address) && image_debug_info(image) &&
	       debug_info_line(image->debug, address + file_bias(image), ret);
}

size_t image_locations_at(struct image *image, uint64_t address, struct image_location *out,
			  size_t capacity)
{
	if (is_hidden(image, address) || !image_debug_info(image))
		return 0;
	return debug_info_locations(image->debug, address + file_bias(image), out, capacity);
}

const char *image_code_path(struct image *image)
{
	const struct elf_file *file = sources_find(&image->sources, NEED_CODE);

	return file ? file->path : NULL;
}

const char *image_debug_path(struct image *image)
{
	const struct elf_file *file = sources_find(&image->sources, NEED_DWARF);

	return file ? file->path : NULL;
}

bool image_read_code(struct image *image, uint64_t address, void *out, size_t len)
{
	const struct elf_file *file = sources_find(&image->sources, NEED_CODE);
	struct op_cursor code;
	const void *bytes;

	if (!file)
		return false;
	code = elf_file_memory(file, address + file_bias(image));
	bytes = op_cursor_bytes(&code, len);
	if (bytes)
		memcpy(out, bytes, len);
	return bytes;
}

const char *image_fetch_source(struct image *image, const char *file)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };

	/* A server knows sources only by their absolute paths. */
	if (file[0] == '/')
		server_fetch(finder_server(image->sources.finder),
			     (struct server_request){ SERVER_SOURCE, &image->sources.id, file },
			     &found);
	return found.count ? op_arena_text(&image->arena, found.items[0]) : NULL;
}
