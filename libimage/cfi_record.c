// SPDX-License-Identifier: LGPL-2.1-or-later
/* The framing of call frame information: records, their headers, and encoded pointers. */
#include "libimage/cfi_record.h"

#define LONG_LENGTH UINT32_MAX

/* DW_EH_PE: the low half of the byte gives the form, and the high half what it is relative to. */
enum {
	FORM_WORD = 0x00,
	FORM_ULEB = 0x01,
	FORM_U16 = 0x02,
	FORM_U32 = 0x03,
	FORM_U64 = 0x04,
	FORM_SLEB = 0x09,
	FORM_S16 = 0x0a,
	FORM_S32 = 0x0b,
	FORM_S64 = 0x0c,
	FORM_MASK = 0x0f,
	FROM_ITSELF = 0x10,
	FROM_HEADER = 0x30,
};

static uint64_t read_form(struct op_cursor *cursor, uint8_t encoding, uint8_t word_bytes)
{
	switch (encoding & FORM_MASK) {
	case FORM_WORD:
		return op_cursor_uint(cursor, word_bytes == 4 ? 4 : 8);
	case FORM_ULEB:
		return op_cursor_uleb(cursor);
	case FORM_U16:
		return op_cursor_u16(cursor);
	case FORM_U32:
		return op_cursor_u32(cursor);
	case FORM_SLEB:
		return (uint64_t)op_cursor_sleb(cursor);
	case FORM_S16:
		return (uint64_t)(int16_t)op_cursor_u16(cursor);
	case FORM_S32:
		return (uint64_t)(int32_t)op_cursor_u32(cursor);
	case FORM_U64:
	case FORM_S64:
		return op_cursor_u64(cursor);
	default:
		op_cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_pointer(struct op_cursor *cursor, const struct cfi_cie *cie, uint64_t position)
{
	uint64_t value = read_form(cursor, cie->pointer_encoding, cie->word_bytes);
	uint8_t base = cie->pointer_encoding & ~FORM_MASK;

	if (base == FROM_ITSELF)
		value += position;
	else if (base)
		op_cursor_fail(cursor);
	return cie->word_bytes == 4 ? (uint32_t)value : value;
}

uint64_t cfi_record_bytes(const void *bytes, size_t len)
{
	struct op_cursor cursor = op_cursor_over(bytes, len);
	uint64_t length = op_cursor_u32(&cursor);

	if (length == LONG_LENGTH)
		length = op_cursor_u64(&cursor);
	if (!length || length > INT64_MAX)
		return 0;
	return length + (len - op_cursor_left(&cursor));
}

bool cfi_read_record(struct cfi_format format, const void *bytes, size_t len, uint64_t position,
		     struct cfi_record *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, len);
	uint64_t length = op_cursor_u32(&cursor);
	bool is_long = length == LONG_LENGTH;
	size_t id_bytes = is_long && format.is_debug_frame ? 8 : 4;
	uint64_t id_position = position + (is_long ? 12 : 4);
	uint64_t id;

	ret->body = op_cursor_slice(&cursor, is_long ? op_cursor_u64(&cursor) : length);
	id = op_cursor_uint(&ret->body, id_bytes);
	ret->body_position = id_position + id_bytes;
	if (format.is_debug_frame) {
		ret->is_cie = id == (is_long ? UINT64_MAX : UINT32_MAX);
		ret->cie_position = id;
	} else {
		ret->is_cie = !id;
		ret->cie_position = id_position - id;
	}
	return !ret->body.failed;
}

static bool read_augmentation(const char *letters, struct op_cursor data, struct cfi_cie *cie)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = op_cursor_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'L': /* The encoding of exception tables. */
			op_cursor_u8(&data);
			break;
		case 'P': /* The personality routine. */
			read_form(&data, op_cursor_u8(&data), cie->word_bytes);
			break;
		case 'B': /* ARM64: which key signs return addresses. */
		case 'G': /* ARM64: the frame has memory tags. */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

bool cfi_read_cie(struct cfi_format format, const struct cfi_record *record, struct cfi_cie *ret)
{
	struct op_cursor body = record->body;
	uint8_t version = op_cursor_u8(&body);
	const char *letters = op_cursor_string(&body);
	uint64_t return_register;

	*ret = (struct cfi_cie){ .word_bytes = format.word_bytes };
	if (!record->is_cie || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4 && (op_cursor_u8(&body) != format.word_bytes || op_cursor_u8(&body)))
		return false;
	ret->code_factor = op_cursor_uleb(&body);
	ret->data_factor = op_cursor_sleb(&body);
	return_register = version == 1 ? op_cursor_u8(&body) : op_cursor_uleb(&body);
	ret->return_register = (uint8_t)return_register;

	struct op_cursor data = { 0 };

	ret->has_augmentation = *letters == 'z';
	if (ret->has_augmentation)
		data = op_cursor_slice(&body, op_cursor_uleb(&body));
	ret->program = body;
	return read_augmentation(letters + ret->has_augmentation, data, ret) && !body.failed &&
	       return_register < CFI_REGISTERS;
}

bool cfi_read_fde(const struct cfi_record *record, const struct cfi_cie *cie, struct cfi_fde *ret)
{
	struct op_cursor body = record->body;

	ret->start = cfi_read_pointer(&body, cie, record->body_position);
	ret->size = read_form(&body, cie->pointer_encoding, cie->word_bytes);
	if (cie->has_augmentation)
		op_cursor_bytes(&body, op_cursor_uleb(&body));
	ret->program = body;
	ret->program_position = record->body_position + (uint64_t)(body.at - record->body.at);
	return !record->is_cie && !body.failed;
}

bool cfi_read_search_table(const void *bytes, size_t len, uint64_t address, uint8_t word_bytes,
			   struct cfi_search_table *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, len);
	uint8_t version = op_cursor_u8(&cursor);
	uint8_t section_encoding = op_cursor_u8(&cursor);
	uint8_t count_encoding = op_cursor_u8(&cursor);
	uint8_t table_encoding = op_cursor_u8(&cursor);

	read_form(&cursor, section_encoding, word_bytes);
	ret->count = read_form(&cursor, count_encoding, word_bytes);
	ret->position = address + (len - op_cursor_left(&cursor));
	return !cursor.failed && version == 1 && table_encoding == (FROM_HEADER | FORM_S32);
}
