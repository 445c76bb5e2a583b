// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The keys of a user binary are file offsets, or offsets from the start of its code's mapping, and
 * no header says which. The two differ if the code does not start in the file's first page. Samples
 * fall only on instructions, so the keys themselves usually rule one reading out.
 */
#include <fcntl.h>

#include "libimage/elf_file.h"
#include "libpp/oprofile.h"
#include "libutil/scoped.h"

/* A reading is ruled out by this many times the other's misfits, which allows for a few strays. */
#define DECISIVE_RATIO 8
/* A function may be unknown and an instruction rare, so one odd key shows little. */
#define MIN_ODD 2

struct trial {
	struct oprofile_image *image;
	bool is_found;
	uint64_t shift; /* 0 if the readings agree. */
	enum pp_old_keys verdict;
};

static enum pp_old_keys weigh(size_t against_file, size_t against_mapping, size_t least)
{
	if (against_file >= least && against_file > DECISIVE_RATIO * against_mapping)
		return PP_OLD_KEYS_MAPPING;
	if (against_mapping >= least && against_mapping > DECISIVE_RATIO * against_file)
		return PP_OLD_KEYS_FILE;
	return PP_OLD_KEYS_UNKNOWN;
}

static size_t count_outside(const struct op_map *keys, uint64_t shift, const GElf_Phdr *code)
{
	size_t count = 0;

	op_map_for_each(slot, keys)
		count += slot->key + shift - code->p_offset >= code->p_filesz;
	return count;
}

/* These bytes are common inside x86 instructions, and compilers start none with them. */
static bool is_inside_instruction(const struct elf_file *file, uint64_t offset)
{
	struct op_cursor code = op_cursor_over(file->bytes, file->len);
	uint16_t start;

	op_cursor_bytes(&code, offset);
	start = op_cursor_u16(&code);
	return (file->header.e_machine == EM_X86_64 || file->header.e_machine == EM_386) &&
	       (!(start & 0xff) || start == 0xffff);
}

static size_t count_odd(const struct op_map *keys, uint64_t shift, const struct elf_file *file,
			struct image *image)
{
	struct image_symbol symbol;
	size_t count = 0;

	op_map_for_each(slot, keys)
		count += is_inside_instruction(file, slot->key + shift) ||
			 !image_symbol_at(image, image_address(image, slot->key + shift), &symbol);
	return count;
}

/* The largest executable segment. */
static bool find_code(const struct elf_file *file, GElf_Phdr *ret)
{
	GElf_Phdr segment;

	*ret = (GElf_Phdr){ 0 };
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    segment.p_filesz > ret->p_filesz)
			*ret = segment;
	return ret->p_filesz;
}

static void judge(struct trial *trial, struct image *image, bool asks_keys)
{
	const struct oprofile_image *old = trial->image;
	const struct op_map *keys = old->sampled.count ? &old->sampled : &old->returns;
	OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
	const char *path = image_code_path(image);
	struct op_error ignored;
	uint64_t page_bytes;
	GElf_Phdr code;

	if (!path || !elf_file_open(path, &file, &ignored) || !find_code(file, &code))
		return;
	trial->is_found = true;
	page_bytes = file->header.e_machine == EM_PPC64 ? 64 * OP_KIB : 4 * OP_KIB;
	trial->shift = code.p_offset / page_bytes * page_bytes;
	if (!trial->shift || !asks_keys)
		return;
	trial->verdict =
		weigh(count_outside(keys, 0, &code), count_outside(keys, trial->shift, &code), 1);
	if (trial->verdict == PP_OLD_KEYS_UNKNOWN)
		trial->verdict = weigh(count_odd(keys, 0, file, image),
				       count_odd(keys, trial->shift, file, image), MIN_ODD);
}

static bool try_image(struct trial *trial, struct image_finder *finder, bool asks_keys,
		      struct op_error *err)
{
	const struct odb_image *record = &trial->image->record;
	const struct image_request request = { IMAGE_FILE, record->path,
					       .binary = &record->binary };
	struct image *image;

	if (!image_open(finder, &request, &image, err))
		return false;
	judge(trial, image, asks_keys);
	image_close(image);
	return true;
}

/* One release wrote the whole session, so binaries that can tell speak for those that cannot. */
static enum pp_old_keys common_verdict(const struct trial *trials, size_t count)
{
	unsigned seen = 0;

	for (size_t i = 0; i < count; i++)
		seen |= trials[i].verdict;
	return seen == PP_OLD_KEYS_FILE || seen == PP_OLD_KEYS_MAPPING ? seen : PP_OLD_KEYS_UNKNOWN;
}

static void settle(const struct trial *trial, enum pp_old_keys common,
		   const struct op_notices *notices)
{
	const enum pp_old_keys keys = trial->verdict ?: common;
	struct odb_image *record = &trial->image->record;

	if (keys == PP_OLD_KEYS_FILE || (trial->is_found && !trial->shift))
		return;
	if (trial->is_found && keys == PP_OLD_KEYS_MAPPING) {
		trial->image->shift = trial->shift;
		return;
	}
	/* If it were left a file, a copy of the segment could one day meet the binary. */
	record->kind = ODB_IMAGE_UNKNOWN;
	if (!trial->is_found)
		op_warn(notices,
			"cannot find or read %s; its samples have no names unless --image-path or "
			"--root leads to a copy",
			record->path);
	else
		op_warn(notices,
			"the samples of %s have no names, because they do not show whether operf "
			"1.4 or an earlier one wrote them; convert the session with \"opimport "
			"--offsets=file\" for 1.4 or opcontrol, or \"--offsets=mapping\" otherwise",
			record->path);
}

bool pp_settle_old_keys(const struct pp_old_session *from, struct oprofile_session *session,
			struct image_finder *finder, struct op_error *err)
{
	OP_SCOPED(op_drop_memory)
	struct trial *trials = calloc(session->n_images + 1, sizeof(*trials));
	enum pp_old_keys common = from->options.keys;
	size_t count = 0;

	/* operf came with 0.9.8. */
	if (common == PP_OLD_KEYS_FILE || (!common && session->version == OPROFILE_VERSION_0_9_7))
		return true;
	if (!trials)
		return op_fail_memory(err);
	for (size_t i = 0; i < session->n_images; i++) {
		struct oprofile_image *image = session->images[i];

		if (image->record.kind != ODB_IMAGE_FILE || image->is_jit || !image->has_offsets)
			continue;
		trials[count].image = image;
		if (!try_image(&trials[count++], finder, !common, err))
			return false;
	}
	common = common ?: common_verdict(trials, count);
	if (!common && session->version == OPROFILE_VERSION_0_9_9)
		common = from->usual_keys;
	for (size_t i = 0; i < count; i++)
		settle(&trials[i], common, from->search->notices);
	return true;
}
