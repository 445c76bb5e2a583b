// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/oprofile.h"

#include <fcntl.h>

#include "libdb/counters.h"
#include "libimage/elf_file.h"
#include "libimage/finder.h"
#include "libimage/identity.h"
#include "libimage/keep.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_KALLSYMS_BYTES (256 * OP_MIB)

struct conversion {
	const struct pp_old_session *from;
	struct image_finder *finder; /* A silent one: the report will say what is missing. */
};

static void release_conversion(struct conversion *conversion)
{
	image_finder_destroy(conversion->finder);
}

/* Stands in for the identity of a file that has none, or that libimage cannot find out. */
static struct op_id id_of_bytes(const struct op_buffer *bytes)
{
	struct op_id id = { .kind = OP_ID_HASH };
	struct op_buffer out = op_buffer_over(id.bytes, sizeof(id.bytes));

	op_buffer_add_uint(&out, op_crc32(0, bytes->bytes, bytes->len), 4);
	op_buffer_add_uint(&out, bytes->len, 4);
	id.len = (uint8_t)out.len;
	return id;
}

/* An archive can keep a file that has no path of its own only under its ID. */
static void identify(struct odb_image *record, const char *path)
{
	OP_SCOPED(op_drop_fd) int fd = path ? op_open_regular(AT_FDCWD, path, 0, NULL) : -1;
	struct op_binary binary;
	struct op_error ignored;

	if (fd >= 0 && image_identify(fd, &binary, &ignored))
		record->binary = binary;
}

static bool open_kept(const struct pp_old_session *from, const struct op_id *id, const char *suffix,
		      struct op_draft *draft, struct op_error *err)
{
	char hex[OP_ID_TEXT_BYTES], path[2 * PATH_MAX];

	if (!op_scratch_create(from->scratch, NULL, err))
		return false;
	if (!op_strings_contain(from->kept_dirs, from->scratch->path) &&
	    !op_strings_add(from->kept_dirs, from->scratch->path))
		return op_fail_memory(err);
	snprintf(path, sizeof(path), "%s/%s%s", from->scratch->path, op_id_format(id, hex), suffix);
	return op_draft_open(draft, AT_FDCWD, path, 0600, err);
}

static void locate_jit_object(const struct conversion *conversion, struct odb_image *record)
{
	const char *archive = conversion->from->search->archive;
	const size_t len = archive ? strlen(archive) : 0;

	identify(record, record->path);
	if (len > 1 && !strncmp(record->path, archive, len) && record->path[len] == '/')
		record->path += len;
	/* That is where it is, whatever --root says. */
	record->debug_path = record->path;
	record->binary.n_loads = 1;
	record->binary.loads[0] = (struct op_load){ .bytes = UINT64_MAX };
}

static bool locate_kernel_code(const struct conversion *conversion, struct oprofile_image *old,
			       struct op_error *err)
{
	struct odb_image *record = &old->record;
	const bool is_module = record->kind == ODB_IMAGE_MODULE;
	/* A plain file is looked for at its path and in the trees, and a bare name with ".ko". */
	const bool is_bare = is_module && !op_ends_with(record->path, ".ko");
	const struct image_request request = { is_bare ? IMAGE_MODULE : IMAGE_FILE, record->path,
					       .binary = &record->binary };
	OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
	const struct elf_section *text;
	struct op_error ignored;
	struct image *image;

	if (!image_open(conversion->finder, &request, &image, err))
		return false;
	if (image_code_path(image) && elf_file_open(image_code_path(image), &file, &ignored)) {
		text = elf_file_section(file, ".text");
		if (text)
			old->shift =
				text->header.sh_addr - (is_module ? 0 : elf_file_kernel_text(file));
	}
	image_close(image);
	if (!file) {
		op_warn(conversion->from->search->notices,
			"cannot find %s; its samples have no names unless --image-path%s leads to a "
			"copy",
			is_module ? op_base_name(record->path) : record->path,
			is_module ? "" : " or --root");
		if (!is_module)
			record->kind = ODB_IMAGE_UNKNOWN;
		return true;
	}
	if (record->binary.mtime_ns &&
	    record->binary.mtime_ns / OP_NS_PER_S != (uint64_t)file->st.st_mtim.tv_sec)
		op_warn(conversion->from->search->notices,
			"%s has been modified since it was sampled, so its names may be wrong",
			file->path);
	identify(record, file->path);
	if (!is_bare || record->binary.id.kind == OP_ID_NONE)
		record->debug_path = record->path;
	return true;
}

struct kallsyms {
	struct op_buffer text;
	struct image_kernel_symbol *symbols; /* Their offsets are addresses at first. */
	size_t count, capacity;
	uint64_t start;
};

static void release_kallsyms(struct kallsyms *list)
{
	op_buffer_release(&list->text);
	free(list->symbols);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct image_kernel_symbol *a = left, *b = right;

	return OP_COMPARE(a->offset, b->offset) ?: strcmp(a->name, b->name);
}

static bool parse_kallsyms(struct kallsyms *list)
{
	struct op_lines lines = { .at = (char *)list->text.bytes };

	for (char *line; (line = op_lines_next(&lines));) {
		struct image_kernel_symbol symbol = { .offset = strtoull(line, &line, 16) };

		/* A tab is followed by a module's name. */
		if (strlen(line) < sizeof(" T ") || strchr(line, '\t'))
			continue;
		symbol.type = line[1];
		symbol.name = line + strlen(" T ");
		if (!strcmp(symbol.name, "_stext") ||
		    (!list->start && !strcmp(symbol.name, "_text")))
			list->start = symbol.offset;
		if (!op_reserve(list->symbols, list->capacity, list->count + 1))
			return false;
		list->symbols[list->count++] = symbol;
	}
	op_sort(list->symbols, list->count, sizeof(*list->symbols), compare_symbols);
	return true;
}

/* Each function reaches to the next symbol of any type; the last symbol is only an end. */
static void keep_functions(struct kallsyms *list)
{
	size_t n_kept = 0;

	for (size_t i = 0, next = 0; i < list->count; i++) {
		struct image_kernel_symbol symbol = list->symbols[i];

		for (next = OP_MAX(next, i);
		     next < list->count && list->symbols[next].offset == symbol.offset;)
			next++;
		if (next == list->count || symbol.offset < list->start ||
		    !strchr("tTwW", symbol.type))
			continue;
		symbol.size = list->symbols[next].offset - symbol.offset;
		symbol.offset -= list->start;
		list->symbols[n_kept++] = symbol;
	}
	list->count = n_kept;
}

/* Nothing shows that the running kernel is the sampled one, so the user must say where it is. */
static bool locate_kallsyms(const struct conversion *conversion, struct odb_image *record,
			    struct op_error *err)
{
	const struct image_search *search = conversion->from->search;
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	OP_SCOPED(release_kallsyms) struct kallsyms list = { 0 };
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct op_id id = { 0 };
	struct stat st;

	if (search->archive || search->root)
		finder_find(conversion->finder, &found, OPROFILE_KALLSYMS);
	finder_find_in_trees(conversion->finder, &found, op_base_name(OPROFILE_KALLSYMS));
	if (found.count && !stat(found.items[0], &st) && S_ISREG(st.st_mode) &&
	    op_read_file(AT_FDCWD, found.items[0], MAX_KALLSYMS_BYTES, &list.text, err)) {
		id = id_of_bytes(&list.text);
		if (!parse_kallsyms(&list))
			return op_fail_memory(err);
	}
	if (!list.start) {
		op_warn(search->notices,
			"the kernel's samples have no names because OProfile kept none; give "
			"--image-path a directory with that kernel's \"kallsyms\", copied by root");
		return true;
	}
	keep_functions(&list);
	record->kind = ODB_IMAGE_KERNEL;
	record->binary.id = id;
	return open_kept(conversion->from, &id, IMAGE_KEPT_SYMBOLS, &draft, err) &&
	       image_keep_symbols(list.symbols, list.count, draft.fd, err) &&
	       op_draft_commit(&draft, false, err);
}

static bool locate(const struct conversion *conversion, struct oprofile_image *image,
		   struct op_error *err)
{
	struct odb_image *record = &image->record;

	if (!image->has_offsets)
		return true;
	if (image->is_jit)
		locate_jit_object(conversion, record);
	if (record->kind == ODB_IMAGE_KERNEL || record->kind == ODB_IMAGE_MODULE)
		return locate_kernel_code(conversion, image, err);
	return record->kind != ODB_IMAGE_UNKNOWN || strcmp(record->path, OPROFILE_KALLSYMS) != 0 ||
	       locate_kallsyms(conversion, record, err);
}

bool pp_convert_old_session(const struct pp_old_session *from, int fd, struct op_error *err)
{
	OP_SCOPED(oprofile_session_release) struct oprofile_session session = { 0 };
	OP_SCOPED(release_conversion) struct conversion conversion = { .from = from };
	struct image_search silent = *from->search;

	silent.notices = NULL;
	if (!oprofile_session_load(&session, from->path, from->options.abi, from->search->notices,
				   err) ||
	    !image_finder_create(&silent, &conversion.finder, err))
		return false;
	if ((from->stats && !oprofile_session_load_stats(&session, from->stats)) ||
	    (from->counts_damage &&
	     !oprofile_session_count(&session, odb_count_info(ODB_COUNT_DAMAGED)->name,
				     session.n_skipped)))
		return op_fail_memory(err);
	for (size_t i = 0; i < session.n_images; i++)
		if (!locate(&conversion, session.images[i], err))
			return false;
	return pp_settle_old_keys(from, &session, conversion.finder, err) &&
	       oprofile_session_write(&session, fd, err);
}
