// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/cfi_file.h"

#include <stdlib.h>

#include "libutil/array.h"

/* Bounds on what a file can make us spend. Beyond them, code has no rules. */
#define MAX_RECORD_BYTES OP_MIB
#define MAX_CIE_BYTES 512
#define MAX_SECTION_BYTES (256 * OP_MIB)
#define MAX_INFLATED_BYTES (32 * OP_MIB)
#define MAX_INDEXED (1U << 20)

/* One step of indexing takes a millisecond or two. */
#define SCAN_BYTES (256 * OP_KIB)

struct cfi_entry {
	uint64_t start;
	uint32_t size;
	uint32_t at; /* The FDE's offset in its section. */
};

struct cfi_run {
	struct cfi_entry *entries;
	size_t count;
	size_t capacity;
};

/* The opposite of op_binary_address(). */
static bool find_offset(const struct op_binary *binary, uint64_t address, uint64_t *offset)
{
	for (size_t i = 0; i < binary->n_loads; i++) {
		const struct op_load *load = &binary->loads[i];

		if (address - load->address < load->bytes) {
			*offset = address - load->address + load->offset;
			return true;
		}
	}
	return false;
}

static void end_stream(struct cfi_source *source)
{
	if (source->stream)
		source->inflater->close(source->stream);
	source->stream = NULL;
}

static void inflate_to(struct cfi_source *source, uint64_t end)
{
	struct op_buffer *inflated = &source->inflated;

	if (!source->stream || end <= inflated->len)
		return;

	size_t wanted = OP_MIN(OP_ROUND_UP(end, 16 * OP_KIB), source->bytes) - inflated->len;
	void *room = op_buffer_extend(inflated, wanted);
	size_t got = room ? source->inflater->read(source->stream, room, wanted) : 0;

	if (room)
		inflated->len -= wanted - got;
	if (got < wanted || inflated->len == source->bytes)
		end_stream(source);
}

static size_t read_source(struct cfi_source *source, uint64_t position, void *out, size_t len)
{
	uint64_t at = position - source->start, offset;

	/* A search table can point anywhere, and the file needs no section headers. */
	if (!source->bytes)
		return find_offset(source->binary, position, &offset)
			       ? paged_file_read_some(source->file, offset, out, len)
			       : 0;
	if (at >= source->bytes)
		return 0;
	len = OP_MIN(len, source->bytes - at);
	if (!source->inflater)
		return paged_file_read_some(source->file, source->offset + at, out, len);

	if (at <= source->inflated.len + MAX_RECORD_BYTES)
		inflate_to(source, at + len);
	if (at >= source->inflated.len)
		return 0;
	len = OP_MIN(len, source->inflated.len - at);
	memcpy(out, source->inflated.bytes + at, len);
	return len;
}

static bool read_record(struct cfi_source *source, uint64_t position, size_t max_bytes,
			struct op_buffer *storage, struct cfi_record *ret)
{
	uint8_t head[CFI_LENGTH_BYTES];
	uint64_t len = cfi_record_bytes(head, read_source(source, position, head, sizeof(head)));

	storage->len = 0;
	if (storage->failed)
		op_buffer_release(storage);
	return len && len <= max_bytes && op_buffer_extend(storage, len) &&
	       read_source(source, position, storage->bytes, len) == len &&
	       cfi_read_record(source->format, storage->bytes, len, position, ret);
}

static bool read_fde(struct cfi_source *source, const struct cfi_record *record,
		     struct cfi_fde *ret)
{
	struct cfi_record cie;

	if (record->is_cie)
		return false;
	if (!source->has_cie || source->cie_position != record->cie_position) {
		source->cie_position = record->cie_position;
		source->has_cie = read_record(source, record->cie_position, MAX_CIE_BYTES,
					      &source->cie_bytes, &cie) &&
				  cfi_read_cie(source->format, &cie, &source->cie);
	}
	return source->has_cie && cfi_read_fde(record, &source->cie, ret);
}

static bool read_function(struct cfi_source *source, uint64_t position, uint64_t address,
			  int64_t *budget, struct cfi_function *ret)
{
	struct cfi_record record;
	bool found = read_record(source, position, MAX_RECORD_BYTES, &source->fde_bytes, &record) &&
		     read_fde(source, &record, &ret->fde);

	*budget -= (int64_t)source->fde_bytes.len;
	ret->cie = source->cie;
	if (!found || address < ret->fde.start)
		return false;
	ret->gap_start = OP_MAX(ret->gap_start, ret->fde.start + ret->fde.size);
	return address - ret->fde.start < ret->fde.size;
}

static bool search_table(struct cfi_file *cfi, uint64_t address, uint64_t *position)
{
	int64_t wanted = (int64_t)(address - cfi->header_address);
	uint64_t low = 0, high = cfi->table_count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		uint32_t pair[2];

		if (!paged_file_read(cfi->eh_frame.file, cfi->table_offset + middle * sizeof(pair),
				     pair, sizeof(pair)))
			return false;
		if ((int32_t)le32toh(pair[0]) <= wanted) {
			*position = cfi->header_address + (uint64_t)(int32_t)le32toh(pair[1]);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low > 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct cfi_entry *a = left, *b = right;

	return OP_COMPARE(a->start, b->start);
}

/* Adds the record at @at to @run if it is a function's. False if the scan cannot go on. */
static bool scan_record(struct cfi_source *source, uint64_t at, struct cfi_run *run)
{
	struct cfi_record record;
	struct cfi_fde fde;

	if (!read_record(source, source->start + at, MAX_RECORD_BYTES, &source->fde_bytes, &record))
		return false;
	/* A linker leaves the FDE of a function that it discards, and gives it the address 0. */
	if (!read_fde(source, &record, &fde) || !fde.start || !fde.size || fde.size > UINT32_MAX)
		return true;
	if (source->n_indexed == MAX_INDEXED ||
	    !op_reserve(run->entries, run->capacity, run->count + 1))
		return false;
	run->entries[run->count++] = (struct cfi_entry){ fde.start, fde.size, at };
	source->n_indexed++;
	return true;
}

static void scan_run(struct cfi_source *source, struct cfi_run *run)
{
	uint64_t end = OP_MIN(source->scanned_bytes + SCAN_BYTES, source->bytes);

	while (source->scanned_bytes < end) {
		if (scan_record(source, source->scanned_bytes, run))
			source->scanned_bytes += source->fde_bytes.len;
		else
			source->scanned_bytes = source->bytes;
	}
	op_sort(run->entries, run->count, sizeof(*run->entries), compare_entries);
}

static const struct cfi_entry *search_run(const struct cfi_run *run, uint64_t address,
					  uint64_t *gap_start)
{
	size_t low = 0, high = run->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (run->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;

	const struct cfi_entry *entry = &run->entries[low - 1];

	*gap_start = OP_MAX(*gap_start, entry->start + entry->size);
	return address - entry->start < entry->size ? entry : NULL;
}

static enum cfi_outcome search_index(struct cfi_source *source, uint64_t address, int64_t *budget,
				     struct cfi_function *ret)
{
	const struct cfi_entry *entry = NULL;

	for (size_t i = 0; !entry; i++) {
		if (i == source->n_runs) {
			uint64_t before = source->scanned_bytes;

			if (before >= source->bytes)
				return CFI_ABSENT;
			if (*budget <= 0 || !op_reserve(source->runs, source->runs_capacity, i + 1))
				return CFI_PENDING;
			source->runs[source->n_runs++] = (struct cfi_run){ 0 };
			scan_run(source, &source->runs[i]);
			*budget -= (int64_t)(source->scanned_bytes - before);
		}
		entry = search_run(&source->runs[i], address, &ret->gap_start);
	}
	return read_function(source, source->start + entry->at, address, budget, ret) ? CFI_FOUND
										      : CFI_ABSENT;
}

enum cfi_outcome cfi_file_find(struct cfi_file *cfi, uint64_t address, int64_t *budget,
			       struct cfi_function *ret)
{
	enum cfi_outcome outcome = CFI_ABSENT;
	uint64_t position = 0;

	ret->gap_start = 0;
	if (!cfi->table_count)
		outcome = search_index(&cfi->eh_frame, address, budget, ret);
	else if (search_table(cfi, address, &position) &&
		 read_function(&cfi->eh_frame, position, address, budget, ret))
		outcome = CFI_FOUND;
	if (outcome == CFI_ABSENT)
		outcome = search_index(&cfi->debug_frame, address, budget, ret);
	return outcome;
}

static void open_table(struct cfi_file *cfi, const struct cfi_layout *layout)
{
	const Elf64_Phdr *segment = layout->eh_frame_hdr;
	struct cfi_search_table table;
	uint8_t head[24];
	size_t len = paged_file_read_some(layout->file, segment->p_offset, head, sizeof(head));

	if (!cfi_read_search_table(head, len, segment->p_vaddr, layout->binary->word_bytes,
				   &table) ||
	    table.count > UINT32_MAX)
		return;
	cfi->header_address = segment->p_vaddr;
	cfi->table_offset = segment->p_offset + (table.position - segment->p_vaddr);
	cfi->table_count = table.count;
}

static void open_stream(struct cfi_source *source, const Elf64_Shdr *section,
			const struct unwind_inflater *inflater)
{
	size_t word_bytes = source->format.word_bytes == 4 ? 4 : 8;
	size_t head_bytes = 3 * word_bytes;
	uint8_t head[sizeof(Elf64_Chdr)];
	struct op_cursor cursor = op_cursor_over(
		head, paged_file_read_some(source->file, section->sh_offset, head, head_bytes));
	uint32_t type = (uint32_t)op_cursor_uint(&cursor, word_bytes);
	uint64_t bytes = op_cursor_uint(&cursor, word_bytes);

	if (!inflater || section->sh_size < head_bytes)
		return;
	source->stream = inflater->open(type, source->file->fd, section->sh_offset + head_bytes,
					section->sh_size - head_bytes);
	if (source->stream) {
		source->inflater = inflater;
		source->bytes = OP_MIN(bytes, MAX_INFLATED_BYTES);
	}
}

static void open_source(struct cfi_source *source, const struct cfi_layout *layout,
			const Elf64_Shdr *section, bool is_debug_frame)
{
	source->format = (struct cfi_format){ is_debug_frame, layout->binary->word_bytes };
	source->file = layout->file;
	source->binary = layout->binary;
	if (!section || section->sh_type == SHT_NOBITS)
		return;
	source->start = is_debug_frame ? 0 : section->sh_addr;
	source->offset = section->sh_offset;
	if (section->sh_flags & SHF_COMPRESSED)
		open_stream(source, section, layout->inflater);
	else
		source->bytes = OP_MIN(section->sh_size, MAX_SECTION_BYTES);
}

void cfi_file_open(struct cfi_file *cfi, const struct cfi_layout *layout)
{
	if (layout->eh_frame_hdr)
		open_table(cfi, layout);
	open_source(&cfi->eh_frame, layout, cfi->table_count ? NULL : layout->eh_frame, false);
	open_source(&cfi->debug_frame, layout, layout->debug_frame, true);
}

static void close_source(struct cfi_source *source)
{
	end_stream(source);
	for (size_t i = 0; i < source->n_runs; i++)
		free(source->runs[i].entries);
	free(source->runs);
	op_buffer_release(&source->inflated);
	op_buffer_release(&source->cie_bytes);
	op_buffer_release(&source->fde_bytes);
}

void cfi_file_close(struct cfi_file *cfi)
{
	close_source(&cfi->eh_frame);
	close_source(&cfi->debug_frame);
}
