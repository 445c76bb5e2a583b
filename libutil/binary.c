// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/binary.h"

#include <string.h>

bool op_id_equal(const struct op_id *a, const struct op_id *b)
{
	return a->kind == b->kind && a->len == b->len && !memcmp(a->bytes, b->bytes, a->len);
}

const char *op_id_format(const struct op_id *id, char out[static OP_ID_TEXT_BYTES])
{
	static const char digits[] = "0123456789abcdef";
	char *at = out;

	if (id->kind == OP_ID_HASH)
		*at++ = 'h';
	for (size_t i = 0; i < id->len; i++) {
		*at++ = digits[id->bytes[i] >> 4];
		*at++ = digits[id->bytes[i] & 15];
	}
	*at = '\0';
	return out;
}

bool op_binary_address(const struct op_binary *binary, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < binary->n_loads; i++) {
		const struct op_load *load = &binary->loads[i];

		if (offset - load->offset < load->bytes) {
			*address = load->address + (offset - load->offset);
			return true;
		}
	}
	return false;
}
