// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/unit.h"

#include <dwarf.h>

/* The operand of an attribute. libdw would check offsets against sections that it is not shown. */
static struct op_cursor operand(const struct unit *unit, const Dwarf_Attribute *attribute)
{
	const uint8_t *end = unit->file->parts[DWARF_INFO].end;

	return (struct op_cursor){ .at = OP_MIN(attribute->valp, end), .end = end };
}

static bool offset_of(const struct unit *unit, const Dwarf_Attribute *attribute, uint64_t *ret)
{
	struct op_cursor in = operand(unit, attribute);
	const unsigned form = attribute->form;

	if (form != DW_FORM_sec_offset && form != DW_FORM_data4 && form != DW_FORM_data8)
		return false;
	*ret = op_cursor_uint(&in, form == DW_FORM_sec_offset ? unit->offset_bytes
				   : form == DW_FORM_data4    ? 4
							      : 8);
	return !in.failed;
}

bool unit_offset(const struct unit *unit, Dwarf_Die *die, unsigned name, uint64_t *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, name, &attribute) && offset_of(unit, &attribute, ret);
}

/* UINT64_MAX, which is never code, if there is no such entry. */
static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
	struct op_cursor in = dwarf_file_at(unit->linked, DWARF_ADDR,
					    unit->addresses_offset + index * unit->address_bytes);
	const uint64_t address = op_cursor_uint(&in, unit->address_bytes);

	return in.failed ? UINT64_MAX : address;
}

static bool address_of(const struct unit *unit, const Dwarf_Attribute *attribute, uint64_t *ret)
{
	struct op_cursor in = operand(unit, attribute);
	const unsigned form = attribute->form;

	if (form == DW_FORM_addr)
		*ret = op_cursor_uint(&in, unit->address_bytes);
	else if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*ret = indexed_address(unit, op_cursor_uleb(&in));
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*ret = indexed_address(unit, op_cursor_uint(&in, form - DW_FORM_addrx1 + 1));
	else
		return false;
	return !in.failed;
}

static bool read_header(struct unit *unit, Dwarf_CU *cu)
{
	return !dwarf_cu_info(cu, &unit->version, NULL, &unit->root, NULL, NULL,
			      &unit->address_bytes, &unit->offset_bytes) &&
	       (unit->address_bytes == 4 || unit->address_bytes == 8);
}

bool unit_init(struct unit *unit, const struct dwarf_file *file, Dwarf_CU *cu,
	       struct code_bounds bounds)
{
	Dwarf_Attribute low;

	*unit = (struct unit){ .file = file, .linked = file, .bounds = bounds };
	if (!read_header(unit, cu))
		return false;
	if (!unit_offset(unit, &unit->root, DW_AT_addr_base, &unit->addresses_offset) &&
	    unit->version < 5)
		unit_offset(unit, &unit->root, DW_AT_GNU_addr_base, &unit->addresses_offset);
	unit_offset(unit, &unit->root, DW_AT_rnglists_base, &unit->ranges_offset);
	if (dwarf_attr(&unit->root, DW_AT_low_pc, &low))
		address_of(unit, &low, &unit->base_address);
	return true;
}

bool unit_init_split(struct unit *unit, const struct dwarf_file *file, Dwarf_CU *cu,
		     const struct unit *skeleton)
{
	Dwarf_Die root = skeleton->root;

	*unit = *skeleton;
	unit->file = file;
	if (!read_header(unit, cu))
		return false;
	/* Version 5 has its own lists, after a header; version 4 uses the binary's. */
	unit->ranges_offset = unit->version < 5 ? 0 : unit->offset_bytes == 4 ? 12 : 20;
	if (unit->version < 5)
		unit_offset(skeleton, &root, DW_AT_GNU_ranges_base, &unit->ranges_offset);
	return true;
}

struct sink {
	const struct unit *unit;
	struct spans *spans;
	uint32_t value;
	bool failed;
};

static void add(struct sink *sink, uint64_t start, uint64_t end)
{
	if (code_bounds_hold(sink->unit->bounds, start) &&
	    !spans_add(sink->spans, start, end, sink->value))
		sink->failed = true;
}

/* A base outside the code is a discarded section's, unless the unit simply has no base. */
static void add_relative(struct sink *sink, uint64_t base, bool is_default, uint64_t start,
			 uint64_t end)
{
	if (code_bounds_hold(sink->unit->bounds, base) || is_default)
		add(sink, base + start, base + end);
}

static void add_old_list(struct sink *sink, struct op_cursor in)
{
	const size_t word = sink->unit->address_bytes;
	uint64_t base = sink->unit->base_address;

	while (!sink->failed) {
		const uint64_t start = op_cursor_uint(&in, word), end = op_cursor_uint(&in, word);

		if (!start && !end)
			return;
		if (start == UINT64_MAX >> (64 - 8 * word))
			base = end;
		else /* Some compilers reset the base to 0 before absolute pairs. */
			add_relative(sink, base, !base, start, end);
	}
}

static uint64_t list_address(const struct unit *unit, struct op_cursor *in, bool is_index)
{
	return is_index ? indexed_address(unit, op_cursor_uleb(in))
			: op_cursor_uint(in, unit->address_bytes);
}

static void add_list(struct sink *sink, struct op_cursor in)
{
	const struct unit *unit = sink->unit;
	uint64_t base = unit->base_address, start;
	bool is_default = true;

	while (!sink->failed) {
		const uint8_t kind = op_cursor_u8(&in);

		switch (kind) {
		case DW_RLE_base_address:
		case DW_RLE_base_addressx:
			base = list_address(unit, &in, kind == DW_RLE_base_addressx);
			is_default = false;
			break;
		case DW_RLE_start_end:
		case DW_RLE_startx_endx:
			start = list_address(unit, &in, kind == DW_RLE_startx_endx);
			add(sink, start, list_address(unit, &in, kind == DW_RLE_startx_endx));
			break;
		case DW_RLE_start_length:
		case DW_RLE_startx_length:
			start = list_address(unit, &in, kind == DW_RLE_startx_length);
			add(sink, start, start + op_cursor_uleb(&in));
			break;
		case DW_RLE_offset_pair:
			start = op_cursor_uleb(&in);
			add_relative(sink, base, is_default, start, op_cursor_uleb(&in));
			break;
		default:
			return;
		}
	}
}

static void add_lists(struct sink *sink, const Dwarf_Attribute *attribute)
{
	const struct unit *unit = sink->unit;
	uint64_t offset;

	if (attribute->form == DW_FORM_rnglistx) {
		struct op_cursor index = operand(unit, attribute);
		struct op_cursor entry = dwarf_file_at(
			unit->file, DWARF_RNGLISTS,
			unit->ranges_offset + op_cursor_uleb(&index) * unit->offset_bytes);

		offset = unit->ranges_offset + op_cursor_uint(&entry, unit->offset_bytes);
		if (entry.failed)
			return;
	} else if (!offset_of(unit, attribute, &offset)) {
		return;
	}
	if (unit->version >= 5)
		add_list(sink, dwarf_file_at(unit->file, DWARF_RNGLISTS, offset));
	else
		add_old_list(sink, dwarf_file_at(unit->linked, DWARF_RANGES,
						 unit->ranges_offset + offset));
}

struct range_attributes {
	Dwarf_Attribute low;
	Dwarf_Attribute high;
	Dwarf_Attribute ranges;
};

static int pick_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct range_attributes *picked = context;

	if (attribute->code == DW_AT_low_pc)
		picked->low = *attribute;
	else if (attribute->code == DW_AT_high_pc)
		picked->high = *attribute;
	else if (attribute->code == DW_AT_ranges)
		picked->ranges = *attribute;
	return picked->ranges.code || (picked->low.code && picked->high.code) ? DWARF_CB_ABORT
									      : DWARF_CB_OK;
}

bool unit_add_ranges(const struct unit *unit, Dwarf_Die *die, uint32_t value, struct spans *spans)
{
	struct sink sink = { .unit = unit, .spans = spans, .value = value };
	struct range_attributes picked = { 0 };
	uint64_t start, end;
	Dwarf_Word size;

	dwarf_getattrs(die, pick_attribute, &picked, 0);
	if (picked.ranges.code) {
		add_lists(&sink, &picked.ranges);
	} else if (picked.low.code && picked.high.code && address_of(unit, &picked.low, &start)) {
		if (address_of(unit, &picked.high, &end))
			add(&sink, start, end);
		else if (!dwarf_formudata(&picked.high, &size))
			add(&sink, start, start + size);
	}
	return !sink.failed;
}
