// SPDX-License-Identifier: LGPL-2.1-or-later
/* Encodes what a segment defines as tagged fields, alike in both forms. Needs only libc. */
#pragma once

#include "libdb/format.h"
#include "libdb/model.h"
#include "libutil/arena.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"

/* Each stands for the struct of its name in model.h. */
enum odb_definition_type {
	ODB_DEFINE_ORIGIN = 1,
	ODB_DEFINE_METRIC = 2,
	ODB_DEFINE_IMAGE = 3,
	ODB_DEFINE_CONTEXT = 4,
	ODB_DEFINE_NAME = 5,
	ODB_DEFINE_RATIO = 6,
	ODB_DEFINE_LIMIT,
};

/* No definition is longer. */
#define ODB_MAX_DEFINITION_BYTES (32 * ODB_MAX_TEXT_BYTES)

size_t odb_definition_struct_bytes(enum odb_definition_type type);

/* Appends the whole record: header, fields and padding. */
void odb_definition_write(struct op_buffer *out, enum odb_definition_type type, uint32_t number,
			  const void *item);

/* Steps over one record. False if it is damaged. */
bool odb_definition_next(struct op_cursor *in, struct odb_definition *header,
			 struct op_cursor *fields);

/* Fills the zeroed @item. Bad fields fail @fields; false means that @arena could not grow. */
OP_MUST_USE bool odb_definition_read(struct op_cursor *fields, enum odb_definition_type type,
				     void *item, struct op_arena *arena);
