// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/sources.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

#include "libimage/identity.h"
#include "libimage/keep.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define OTHER_BUILD "it is not the build that was sampled"

void sources_release(struct sources *sources)
{
	for (size_t i = 0; i < sources->n_files; i++) {
		if (elf_file_was_overwritten(sources->files[i]))
			op_warn(sources->notices,
				"%s was written to while in use, so its names may be wrong; "
				"run the command again",
				sources->files[i]->path);
		elf_file_close(sources->files[i]);
	}
	free(sources->files);
	elf_file_close(sources->touched);
	op_strings_release(&sources->tried);
	free(sources->problem);
}

/* Takes *@file. */
static void adopt(struct sources *sources, struct elf_file **file)
{
	if (!op_reserve(sources->files, sources->capacity, sources->n_files + 1)) {
		op_warn(sources->notices, "cannot read %s: out of memory", sources->path);
		return;
	}
	if (sources->id.kind == OP_ID_NONE)
		sources->id = (*file)->build_id;
	op_debug(sources->notices, "%s: using %s", sources->path,
		 (*file)->path ? (*file)->path : "memory");
	sources->files[sources->n_files++] = op_take(*file);
}

static bool has_our_id(const struct sources *sources, struct elf_file *file)
{
	struct op_binary binary;
	struct op_error ignored;

	if (sources->id.kind != OP_ID_HASH)
		return op_id_equal(&file->build_id, &sources->id);
	return file->len == sources->binary->file_bytes &&
	       image_identify(elf_file_fd(file), &binary, &ignored) &&
	       op_id_equal(&binary.id, &sources->id);
}

/* A debug file cannot show the hash of its binary, so its name in a kept directory must do. */
static bool is_kept_for_us(const struct sources *sources, struct elf_file *file)
{
	return sources->id.kind == OP_ID_HASH || has_our_id(sources, file);
}

/* Opens each path once, so that a damaged file gets one warning. */
static struct elf_file *open_once(struct sources *sources, const char *path)
{
	struct elf_file *file = NULL;
	struct op_error err;

	if (op_strings_contain(&sources->tried, path))
		return NULL;
	if (!op_strings_add(&sources->tried, path)) {
		op_warn(sources->notices, "cannot use %s: out of memory", path);
		return NULL;
	}
	/* A copy of a binary that was damaged when it ran is no news. */
	if (!elf_file_open(path, &file, &err) &&
	    !(sources->problem && op_ends_with(sources->problem, err.text)))
		op_warn(sources->notices, "cannot use %s: %s", path, err.text);
	return file;
}

static void adopt_matching(struct sources *sources, struct op_strings *found,
			   bool (*matches)(const struct sources *, struct elf_file *))
{
	for (size_t i = 0; i < found->count; i++) {
		OP_SCOPED(elf_file_drop)
		struct elf_file *file = open_once(sources, found->items[i]);

		if (file && matches(sources, file))
			adopt(sources, &file);
	}
	op_strings_release(found);
}

static void search_named(struct sources *sources)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };

	if (!sources->debug_path || !*sources->debug_path)
		return;
	finder_find_checked(sources->finder, &found, "%s", sources->debug_path);
	for (size_t i = 0; i < found.count && !sources->n_files; i++) {
		OP_SCOPED(elf_file_drop) struct elf_file *file = open_once(sources, found.items[i]);

		if (file && (sources->id.kind == OP_ID_NONE || has_our_id(sources, file)))
			adopt(sources, &file);
		else if (file)
			op_warn(sources->notices, "cannot use %s: " OTHER_BUILD, file->path);
	}
}

static bool has_our_time(const struct sources *sources, const struct elf_file *file)
{
	const uint64_t recorded_ns = sources->binary->mtime_ns;

	return !recorded_ns || recorded_ns / OP_NS_PER_S == (uint64_t)file->st.st_mtim.tv_sec;
}

/* Without an ID there is only the time to go by, and copying changes that, so it only warns. */
static void adopt_unidentified(struct sources *sources, struct elf_file **file)
{
	if (sources->kind == IMAGE_FILE && !has_our_time(sources, *file))
		op_warn(sources->notices,
			"%s has been modified since it was sampled, so its names may be wrong",
			(*file)->path);
	adopt(sources, file);
}

static void note_problem(struct sources *sources, const char *path, const char *reason)
{
	if (!sources->problem && asprintf(&sources->problem, "cannot use %s: %s", path, reason) < 0)
		sources->problem = NULL;
}

static void search_original(struct sources *sources)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };

	if (sources->kind != IMAGE_FILE)
		return;
	finder_find(sources->finder, &found, "%s", sources->path);
	for (size_t i = 0; i < found.count && op_strings_add(&sources->tried, found.items[i]);
	     i++) {
		OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
		struct op_error err;

		if (!elf_file_open(found.items[i], &file, &err)) {
			note_problem(sources, found.items[i], err.text);
		} else if (sources->id.kind == OP_ID_NONE) {
			adopt_unidentified(sources, &file);
			return;
		} else if (!has_our_id(sources, file)) {
			note_problem(sources, file->path, OTHER_BUILD);
		} else if (sources->touched || (has_our_time(sources, file) &&
						file->len == sources->binary->file_bytes)) {
			adopt(sources, &file);
		} else {
			sources->touched = op_take(file);
		}
	}
}

/* A kept copy goes before a file that was written since, which may have been patched or damaged. */
static void search_kept(struct sources *sources)
{
	struct op_strings found = { 0 };

	finder_find_kept(sources->finder, &found, &sources->id, IMAGE_KEPT_WHOLE);
	adopt_matching(sources, &found, has_our_id);
	if (sources->touched)
		adopt(sources, &sources->touched);
}

static void search_kept_names(struct sources *sources)
{
	const size_t before = sources->n_files;
	struct op_strings found = { 0 };

	finder_find_kept(sources->finder, &found, &sources->id, IMAGE_KEPT_NAMES);
	adopt_matching(sources, &found, is_kept_for_us);
	if (sources->n_files > before)
		sources->names_only = sources->files[before];
}

static void search_own_vdso(struct sources *sources)
{
	const GElf_Ehdr *header = (const GElf_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
	struct op_error ignored;
	size_t len;

	if (sources->kind != IMAGE_VDSO || sources->id.kind != OP_ID_BUILD || !header ||
	    header->e_ident[EI_CLASS] != ELFCLASS64)
		return;
	len = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	if (elf_file_open_bytes(op_cursor_over(header, len), &file, &ignored) &&
	    has_our_id(sources, file))
		adopt(sources, &file);
}

static void search_debug_dirs(struct sources *sources)
{
	struct image_finder *finder = sources->finder;
	struct op_strings found = { 0 };
	struct utsname system;

	finder_find_by_build_id(finder, &found, &sources->id, ".debug");
	finder_find_by_build_id(finder, &found, &sources->id, "");
	if (sources->kind == IMAGE_KERNEL && sources->id.kind == OP_ID_BUILD && !uname(&system)) {
		const char *release = system.release;

		finder_find_checked(finder, &found, IMAGE_DEBUG_DIR "/boot/vmlinux-%s", release);
		finder_find_checked(finder, &found, IMAGE_DEBUG_DIR "/lib/modules/%s/vmlinux",
				    release);
		finder_find_checked(finder, &found, "/lib/modules/%s/build/vmlinux", release);
	}
	adopt_matching(sources, &found, has_our_id);
}

/* Of several files with the name, only one with the recorded time can be told to be the one. */
static void choose_unidentified(struct sources *sources, const struct op_strings *found)
{
	for (size_t i = 0; i < found->count && !sources->n_files; i++) {
		OP_SCOPED(elf_file_drop)
		struct elf_file *file = open_once(sources, found->items[i]);

		if (file && (found->count == 1 ||
			     (sources->binary->mtime_ns && has_our_time(sources, file))))
			adopt_unidentified(sources, &file);
	}
	if (!sources->n_files && found->count > 1)
		op_warn(sources->notices, "%s could be either %s or %s; narrow --image-path",
			sources->path, found->items[0], found->items[1]);
}

/* A tree may hold anything under the name, so what is not ELF is passed over in silence. */
static void search_trees(struct sources *sources)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	const char *base = op_base_name(sources->path);
	const bool is_module = sources->kind == IMAGE_MODULE && !op_ends_with(base, ".ko");
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s%s", base, is_module ? ".ko" : "");
	finder_find_in_trees(sources->finder, &found, name);
	if (sources->id.kind == OP_ID_NONE) {
		if (!sources->n_files && sources->kind != IMAGE_KERNEL)
			choose_unidentified(sources, &found);
		return;
	}
	for (size_t i = 0; i < found.count; i++) {
		OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
		struct op_error ignored;

		if (!op_strings_contain(&sources->tried, found.items[i]) &&
		    elf_file_open(found.items[i], &file, &ignored) && has_our_id(sources, file))
			adopt(sources, &file);
	}
}

bool sources_debug_link(const struct elf_file *file, struct debug_link *ret)
{
	return debug_link_parse(elf_file_raw(file, elf_file_section(file, ".gnu_debuglink")), ret);
}

static void find_linked(struct sources *sources, const struct elf_file *from, const char *name,
			struct op_strings *found)
{
	const char *path = sources->path;
	const int dir_len = (int)(op_base_name(path) - path);

	if (path[0] == '/') {
		finder_find_checked(sources->finder, found, "%.*s.debug/%s", dir_len, path, name);
		finder_find_checked(sources->finder, found, IMAGE_DEBUG_DIR "%.*s%s", dir_len, path,
				    name);
		finder_find_checked(sources->finder, found, "%.*s%s", dir_len, path, name);
	}
	if (from->path) {
		finder_find_beside(sources->finder, found, from->path, ".debug/%s", name);
		finder_find_beside(sources->finder, found, from->path, "%s", name);
	}
	finder_find_in_trees(sources->finder, found, name);
}

static bool is_linked(const struct elf_file *from, struct elf_file *file, uint32_t crc)
{
	/* This spares a descriptor for each of a system's debug files. */
	if (from->build_id.len && file->build_id.len)
		return op_id_equal(&from->build_id, &file->build_id);
	return debug_link_has_crc(elf_file_fd(file), crc);
}

/* The original goes before a kept copy, which may be only names, and has no dwz file beside it. */
static void search_debug_link(struct sources *sources)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	const size_t before = sources->n_files;
	const struct elf_file *from = NULL;
	struct op_strings kept = { 0 };
	const char *stale = NULL;
	struct debug_link link;

	for (size_t i = 0; i < sources->n_files && !from; i++)
		if (sources_debug_link(sources->files[i], &link))
			from = sources->files[i];
	if (from)
		find_linked(sources, from, link.name, &found);
	for (size_t i = 0; from && i < found.count; i++) {
		OP_SCOPED(elf_file_drop) struct elf_file *file = open_once(sources, found.items[i]);

		if (file && is_linked(from, file, link.crc)) {
			adopt(sources, &file);
			return;
		}
		if (file && !stale)
			stale = found.items[i];
	}
	finder_find_kept(sources->finder, &kept, &sources->id, IMAGE_KEPT_DEBUG);
	adopt_matching(sources, &kept, is_kept_for_us);
	if (stale && sources->n_files == before)
		op_warn(sources->notices, "cannot use %s: it is for another build of %s", stale,
			sources->path);
}

static void ask_server(struct sources *sources, bool for_binary)
{
	const struct server_request request = { for_binary ? SERVER_BINARY : SERVER_DEBUG_FILE,
						&sources->id, sources->path };
	struct op_strings found = { 0 };

	server_fetch(finder_server(sources->finder), request, &found);
	adopt_matching(sources, &found, has_our_id);
}

static bool has_code(const struct elf_file *file)
{
	for (size_t i = 1; i < file->n_sections; i++)
		if (!strcmp(file->sections[i].name, ".text"))
			return file->sections[i].header.sh_type != SHT_NOBITS;
	return true;
}

/* A table shorter than the dynamic one was stripped down to a few chosen symbols. */
static bool has_full_symbols(const struct elf_file *file)
{
	const struct elf_section *full = elf_file_section_of_type(file, SHT_SYMTAB);
	const struct elf_section *dynamic = elf_file_section_of_type(file, SHT_DYNSYM);

	return full && (!dynamic || full->header.sh_size >= dynamic->header.sh_size);
}

static bool meets(const struct sources *sources, const struct elf_file *file, enum need need)
{
	switch (need) {
	case NEED_CODE:
		return has_code(file) && file != sources->names_only;
	case NEED_LINKAGE:
		return has_code(file) || file == sources->names_only;
	case NEED_FULL_SYMBOLS:
		return has_full_symbols(file);
	case NEED_DWARF:
		return elf_file_section(file, ".debug_info");
	case NEED_ANYTHING:
		break;
	}
	return true;
}

static struct elf_file *first_meeting(const struct sources *sources, enum need need)
{
	for (size_t i = 0; i < sources->n_files; i++)
		if (meets(sources, sources->files[i], need))
			return sources->files[i];
	return NULL;
}

static void (*const searches[])(struct sources *) = {
	search_named, search_original,	 search_kept,	    search_own_vdso,
	search_trees, search_kept_names, search_debug_dirs, search_debug_link,
};

/* True the first time that it is called for @search. */
static bool begin(struct sources *sources, size_t search)
{
	const bool done = sources->searches_done >> search & 1;

	if (!sources->searches_done)
		sources->id = sources->binary->id;
	sources->searches_done |= 1U << search;
	return !done;
}

struct elf_file *sources_find_nearby(struct sources *sources, enum need need)
{
	for (size_t i = 0; i < OP_COUNT(searches) && !first_meeting(sources, need); i++)
		if (begin(sources, i))
			searches[i](sources);
	return first_meeting(sources, need);
}

struct elf_file *sources_find(struct sources *sources, enum need need)
{
	const bool for_binary = need == NEED_CODE || need == NEED_LINKAGE;

	if (!sources_find_nearby(sources, need) && begin(sources, OP_COUNT(searches) + for_binary))
		ask_server(sources, for_binary);
	return first_meeting(sources, need);
}
