// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/unwind_source.h"

#include "libimage/go_locate.h"
#include "libutil/scoped.h"

#define MAX_SECTIONS_SEARCHED 4096
/* How far back a function's prologue is looked for. */
#define MAX_FUNCTION_BYTES (32 * OP_KIB)
#define PIECE_BYTES 512

/* Puts the section for each of @names in @ret, where there is one. */
static void find_sections(struct unwind_source *source, const struct elf_headers *headers,
			  const char *const *names, size_t count, const Elf64_Shdr **ret)
{
	if (headers->names_index >= headers->n_sections)
		return;

	uint64_t names_offset = headers->sections[headers->names_index].sh_offset;

	for (size_t i = 0; i < OP_MIN(headers->n_sections, MAX_SECTIONS_SEARCHED); i++) {
		char name[32] = "";

		paged_file_read_some(&source->file, names_offset + headers->sections[i].sh_name,
				     name, sizeof(name) - 1);
		for (size_t j = 0; j < count; j++)
			if (!ret[j] && !strcmp(name, names[j]))
				ret[j] = &headers->sections[i];
	}
}

void unwind_source_open(struct unwind_source *source)
{
	enum {
		EH_FRAME,
		DEBUG_FRAME,
		FIRST_OF_GO
	};
	static const char *const names[] = { ".eh_frame", ".debug_frame", GO_SECTION_NAMES };
	const Elf64_Shdr *sections[OP_COUNT(names)] = { 0 };
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };
	struct cfi_layout layout = { .file = &source->file,
				     .binary = &source->binary,
				     .inflater = source->inflater };
	struct op_error ignored; /* Whoever names the samples reports a damaged file. */

	source->is_open = true;
	if (!elf_headers_read(source->file.fd, &headers, &ignored))
		return;
	source->binary.word_bytes = (uint8_t)elf_headers_word_bytes(&headers);
	source->entry_address = headers.file.e_entry;

	const struct unwind_arch *arch = unwind_arch_get(source->binary.word_bytes == 4);

	if (arch->call_before && arch->machine == headers.file.e_machine)
		source->arch = arch;

	for (size_t i = 0; i < headers.n_segments; i++)
		if (headers.segments[i].p_type == PT_GNU_EH_FRAME)
			layout.eh_frame_hdr = &headers.segments[i];
	if (elf_headers_read_sections(source->file.fd, &headers, &ignored))
		find_sections(source, &headers, names, OP_COUNT(names), sections);
	layout.eh_frame = sections[EH_FRAME];
	go_locate(&source->go, &source->file, source->binary.word_bytes, sections + FIRST_OF_GO);
	/* Go's .debug_frame says less than its table, and is large. */
	if (!source->go.n_functions)
		layout.debug_frame = sections[DEBUG_FRAME];
	cfi_file_open(&source->cfi, &layout);
}

void unwind_source_release(struct unwind_source *source)
{
	cfi_file_close(&source->cfi);
	paged_file_release(&source->file);
}

bool unwind_source_function(struct unwind_source *source, uint64_t address, uint64_t *start,
			    uint64_t *size)
{
	int64_t budget = INT64_MAX;
	struct cfi_function function;
	struct go_function go;

	if (!source->is_open)
		unwind_source_open(source);
	if (go_table_find(&source->go, address, &go)) {
		*start = go.start;
		*size = go.size;
		return true;
	}
	if (cfi_file_find(&source->cfi, address, &budget, &function) != CFI_FOUND)
		return false;
	*start = function.fde.start;
	*size = function.fde.size;
	return true;
}

uint64_t unwind_source_name_offset(struct unwind_source *source, uint64_t address)
{
	struct go_function go;

	if (!source->is_open)
		unwind_source_open(source);
	return go_table_find(&source->go, address, &go) ? go.name_offset : 0;
}

/* One address in the file. */
struct site {
	uint64_t offset;
	uint64_t address;
	bool is_return;
};

/* A call may end its function, so a return address belongs to the instruction before it. */
static uint64_t instruction_of(const struct site *site)
{
	return site->address - site->is_return;
}

static bool locate(struct unwind_source *source, uint64_t offset, bool is_return, struct site *ret)
{
	if (!source->is_open)
		unwind_source_open(source);
	if (!source->arch || !op_binary_address(&source->binary, offset - is_return, &ret->address))
		return false;
	ret->offset = offset;
	ret->address += is_return;
	ret->is_return = is_return;
	return true;
}

/* Reads around @address, which is in the same segment as @site or else gives nonsense. */
static void read_code(struct unwind_source *source, const struct site *site, uint64_t address,
		      struct unwind_code *ret)
{
	uint64_t offset = site->offset + (address - site->address);

	*ret = (struct unwind_code){ .address = address };
	paged_file_read_some(&source->file, offset - UNWIND_CODE_REACH, ret->bytes,
			     sizeof(ret->bytes));
}

static const struct unwind_pattern *match_code(struct unwind_source *source,
					       const struct site *site, uint64_t address,
					       const struct unwind_pattern *patterns)
{
	struct unwind_code code;

	read_code(source, site, address, &code);
	return unwind_pattern_find(patterns, &code);
}

/* With @planted_only, the code has rules of its own if it was reached in the usual way. */
static bool rule_from_pattern(struct unwind_source *source, const struct site *site,
			      bool planted_only, struct unwind_rule *rule)
{
	const struct unwind_pattern *pattern;
	struct unwind_code code;
	uint64_t target;

	read_code(source, site, site->address, &code);
	pattern = unwind_pattern_find(source->arch->patterns, &code);
	if (!pattern || (planted_only && !pattern->is_planted))
		return false;
	if (site->is_return && !pattern->is_planted && !pattern->follows_call)
		return false;
	/*
	 * These are common instructions; what marks a trampoline is a return to them without a
	 * call.
	 */
	if (pattern->kind == UNWIND_ROOT && pattern->is_planted &&
	    (!site->is_return || source->arch->call_before(&code, &target) != UNWIND_CALL_NONE))
		return false;
	*rule = (struct unwind_rule){ .kind = pattern->kind,
				      .cfa_offset = pattern->cfa_offset,
				      .return_offset = -source->arch->word_bytes,
				      .is_planted = pattern->is_planted };
	return true;
}

/* A program's first instructions, where they have no rules to say that nothing called them. */
static bool is_entry_point(struct unwind_source *source, const struct site *site, int64_t *budget)
{
	uint64_t distance = instruction_of(site) - source->entry_address;
	const struct unwind_pattern *pattern;
	struct cfi_function function;

	if (distance > UINT8_MAX)
		return false;
	pattern = match_code(source, site, source->entry_address, source->arch->entry_points);
	return pattern && distance < pattern->span &&
	       cfi_file_find(&source->cfi, source->entry_address, budget, &function) == CFI_ABSENT;
}

/*
 * How many bytes at the end of @code, which sets a frame pointer up, come after the last to do so.
 */
static size_t bytes_after_prologue(const struct unwind_arch *arch, const uint8_t *code, size_t len)
{
	size_t clear = 0;

	/* No step is shorter than an ARM64 instruction. */
	for (size_t step = PIECE_BYTES / 2; step >= 4; step /= 2)
		if (clear + step <= len && !arch->sets_fp(code + len - clear - step, clear + step))
			clear += step;
	return clear;
}

/* Looks for a prologue in the code without rules that runs from @gap_start to @site. */
static void rule_from_gap(struct unwind_source *source, const struct site *site, uint64_t gap_start,
			  int64_t *budget, struct unwind_rule *rule)
{
	uint64_t gap_bytes = OP_MIN(site->address - gap_start, site->offset);
	uint64_t reach = OP_MIN(gap_bytes, MAX_FUNCTION_BYTES);
	uint8_t code[PIECE_BYTES];

	/* The pieces overlap, because an instruction may cross from one into the next. */
	for (uint64_t done = 0; done < reach; done += sizeof(code) - 4) {
		size_t len = OP_MIN(reach - done, sizeof(code));

		*budget -= (int64_t)len;
		if (paged_file_read(&source->file, site->offset - done - len, code, len) &&
		    source->arch->sets_fp(code, len)) {
			rule->cfa_offset =
				(int32_t)(done + bytes_after_prologue(source->arch, code, len));
			return;
		}
	}
	rule->kind = UNWIND_NO_RECORD;
	/* In a long gap, a call to far back is more likely an old one to another function. */
	rule->cfa_offset = (int32_t)(reach == gap_bytes ? reach : PIECE_BYTES);
}

static void rule_from_go(const struct unwind_arch *arch, enum go_role role, int32_t depth,
			 struct unwind_rule *rule)
{
	bool has_link = arch->link != UNWIND_UNUSED;

	if (role == GO_ROOT) {
		rule->kind = UNWIND_ROOT;
	} else if (role == GO_SWITCHES_STACK) {
		rule->kind = depth ? UNWIND_NO_RULE : UNWIND_STOP;
	} else if (role == GO_INJECTED && has_link) {
		/* The interrupted function's link register is out of the rules' reach. */
		rule->kind = UNWIND_STOP;
	} else {
		rule->kind = has_link && !depth ? UNWIND_FROM_LINK : UNWIND_FROM_SP;
		rule->cfa_offset = has_link ? depth : depth + arch->word_bytes;
		rule->return_offset = has_link ? -depth : -arch->word_bytes;
		rule->has_record = depth && arch->word_bytes == 8;
		rule->fp_offset = rule->has_record ? -8 : 0;
		rule->interrupts = role == GO_INJECTED;
	}
}

/* False if @row says more than a compact rule can. */
static bool compact_row(const struct unwind_arch *arch, const struct cfi_row *row,
			struct unwind_rule *rule)
{
	const struct cfi_rule *ra = &row->registers[row->return_register];
	const struct cfi_rule *fp = &row->registers[arch->fp];
	bool from_sp = row->cfa.number == arch->sp;
	int64_t fp_offset = (int64_t)fp->offset - ra->offset;

	if (row->cfa.kind != CFI_IS_REGISTER || (!from_sp && row->cfa.number != arch->fp) ||
	    row->registers[arch->sp].kind != CFI_SAME || row->is_signal_frame)
		return false;
	rule->cfa_offset = row->cfa.offset;
	if (ra->kind == CFI_SAME) {
		rule->kind = UNWIND_FROM_LINK;
		return from_sp && row->return_register == arch->link && fp->kind == CFI_SAME;
	}
	rule->kind = from_sp ? UNWIND_FROM_SP : UNWIND_FROM_FP;
	rule->return_offset = ra->offset;
	if (ra->kind != CFI_AT_OFFSET || fp->kind == CFI_SAME)
		return ra->kind == CFI_AT_OFFSET;
	if (fp->kind != CFI_AT_OFFSET || fp_offset != (int16_t)fp_offset)
		return false;
	if (from_sp && (int64_t)row->cfa.offset + fp->offset < 0 && cfi_was_popped(row, fp->offset))
		return true;

	/* With a link register, compilers keep a record and still reckon from the stack pointer. */
	bool points_at_slot =
		from_sp ? arch->link != UNWIND_UNUSED : (int64_t)row->cfa.offset + fp->offset == 0;

	rule->fp_offset = (int16_t)fp_offset;
	rule->has_record = fp_offset == -arch->word_bytes && points_at_slot;
	return true;
}

static bool ends_at(const struct cfi_function *function, uint64_t address)
{
	return address - function->fde.start == function->fde.size;
}

/* A signal trampoline's entry should start a byte early. Where it does not, this changes @site. */
static enum cfi_outcome find_function(struct unwind_source *source, struct site *site,
				      int64_t *budget, struct cfi_function *ret)
{
	enum cfi_outcome outcome = cfi_file_find(&source->cfi, instruction_of(site), budget, ret);

	if (!site->is_return || (outcome == CFI_FOUND && !ends_at(ret, site->address)))
		return outcome;
	if (cfi_file_find(&source->cfi, site->address, budget, ret) == CFI_FOUND &&
	    ret->cie.is_signal_frame) {
		site->is_return = false;
		return CFI_FOUND;
	}
	return cfi_file_find(&source->cfi, instruction_of(site), budget, ret);
}

static void rule_from_cfi(struct unwind_source *source, const struct site *site,
			  const struct cfi_function *function, struct unwind_answer *answer)
{
	struct unwind_rule *rule = &answer->rule;
	struct cfi_row row;

	if ((ends_at(function, site->address) || function->cie.is_signal_frame) &&
	    rule_from_pattern(source, site, true, rule))
		return;
	if (!cfi_find_row(&function->cie, &function->fde, instruction_of(site), &row)) {
		rule->kind = UNWIND_STOP;
		return;
	}
	if (!function->cie.is_signal_frame) {
		answer->bytes_before = site->address - row.start;
		answer->bytes_after = row.end - site->address;
	}
	if (row.registers[row.return_register].kind == CFI_UNDEFINED)
		*rule = (struct unwind_rule){ .kind = UNWIND_ROOT };
	else if (!compact_row(source->arch, &row, rule))
		*rule = (struct unwind_rule){ .kind = UNWIND_ROW,
					      .cfa_offset = (int32_t)row.start,
					      .interrupts = row.is_signal_frame,
					      .is_planted = row.is_signal_frame };
}

bool unwind_source_rule(struct unwind_source *source, uint64_t offset, bool is_return,
			int64_t *budget, struct unwind_answer *ret)
{
	struct cfi_function function;
	enum cfi_outcome outcome;
	struct go_function go;
	struct site site;
	int32_t depth;

	*ret = (struct unwind_answer){ .rule.kind = UNWIND_NO_RULE };
	if (!locate(source, offset, is_return, &site))
		return true;
	if (go_table_find(&source->go, instruction_of(&site), &go)) {
		if (!rule_from_pattern(source, &site, true, &ret->rule) &&
		    go_table_depth(&source->go, &go, instruction_of(&site), budget, &depth))
			rule_from_go(source->arch, go.role, depth, &ret->rule);
		return true;
	}

	outcome = find_function(source, &site, budget, &function);
	if (outcome == CFI_FOUND)
		rule_from_cfi(source, &site, &function, ret);
	if (outcome != CFI_ABSENT || rule_from_pattern(source, &site, false, &ret->rule))
		return outcome != CFI_PENDING;
	if (is_entry_point(source, &site, budget))
		ret->rule.kind = UNWIND_ROOT;
	else
		rule_from_gap(source, &site, function.gap_start, budget, &ret->rule);
	return true;
}

bool unwind_source_row(struct unwind_source *source, uint64_t offset, bool is_return,
		       int64_t *budget, struct cfi_row *ret)
{
	struct cfi_function function;
	struct site site;

	return locate(source, offset, is_return, &site) &&
	       find_function(source, &site, budget, &function) == CFI_FOUND &&
	       cfi_find_row(&function.cie, &function.fde, instruction_of(&site), ret);
}

enum unwind_call unwind_source_call(struct unwind_source *source, uint64_t offset, int64_t *budget)
{
	struct cfi_function function;
	struct unwind_code code;
	enum unwind_call call;
	struct site site;
	uint64_t target;

	/* A file that we cannot make out is no better known than code in no file. */
	if (!locate(source, offset, true, &site))
		return UNWIND_CALL_INDIRECT;
	read_code(source, &site, site.address, &code);
	call = source->arch->call_before(&code, &target);
	if (call != UNWIND_CALL_DIRECT)
		return call;
	if (match_code(source, &site, target, source->arch->patterns))
		return UNWIND_CALL_INDIRECT;

	switch (cfi_file_find(&source->cfi, target, budget, &function)) {
	case CFI_FOUND:
		return UNWIND_CALL_TO_RULES;
	case CFI_ABSENT:
		return UNWIND_CALL_DIRECT;
	default:
		return UNWIND_CALL_UNKNOWN;
	}
}

int64_t unwind_source_call_distance(struct unwind_source *source, uint64_t offset)
{
	struct unwind_code code;
	uint64_t target = 0;
	struct site site;

	if (locate(source, offset, true, &site)) {
		read_code(source, &site, site.address, &code);
		code.address = 0;
		source->arch->call_before(&code, &target);
	}
	return (int64_t)target;
}
