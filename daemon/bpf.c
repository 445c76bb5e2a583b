// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bpf.h"

#include <linux/btf.h>
#include <string.h>

#include "broker/bpf_program.h"
#include "broker/broker.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define MAX_PROGRAM_BYTES (64 * OP_MIB)

/* The name of the type numbered @number, or "". */
static const char *btf_name(const void *btf, size_t len, uint32_t number)
{
	/* By kind: the bytes that follow a type's header, once and for each of its members. */
	static const uint8_t once[] = { [1] = 4, [3] = 12, [14] = 4, [17] = 4, [19] = 0 };
	static const uint8_t each[] = {
		[4] = 12, [5] = 12, [6] = 8, [13] = 8, [15] = 12, [19] = 12
	};
	const struct btf_header *header = btf;
	struct op_cursor types = op_cursor_over(btf, len), names = types;

	op_cursor_bytes(&types, (uint64_t)header->hdr_len + header->type_off);
	for (; number > 1 && !types.failed; number--) {
		uint32_t info = op_cursor_u64(&types) >> 32, kind = BTF_INFO_KIND(info);

		if (kind >= OP_COUNT(each))
			return "";
		op_cursor_bytes(&types, 4 + once[kind] + each[kind] * BTF_INFO_VLEN(info));
	}
	op_cursor_bytes(&names,
			(uint64_t)header->hdr_len + header->str_off + op_cursor_u32(&types));
	return types.failed ? "" : op_cursor_string(&names);
}

static void list_program(const struct broker_bpf_program *program, size_t btf_bytes,
			 bpf_found *found, void *context)
{
	for (size_t i = 0; i < OP_MIN(program->info.nr_jited_ksyms, BROKER_MAX_BPF_FUNCTIONS);
	     i++) {
		struct op_cursor tag = op_cursor_over(program->tags[i], BPF_TAG_SIZE);
		const char *own = i ? "" : program->info.name;
		char name[256];

		if (btf_bytes >= sizeof(struct btf_header) && i < program->info.nr_func_info)
			own = btf_name(program->btf, btf_bytes, program->functions[i].type_id);
		snprintf(name, sizeof(name), "bpf_prog_%016llx%s%s",
			 (unsigned long long)__builtin_bswap64(op_cursor_u64(&tag)),
			 *own ? "_" : "", own);
		if (program->starts[i] && program->sizes[i])
			found(context, name, program->starts[i],
			      program->starts[i] + program->sizes[i]);
	}
}

void bpf_list_functions(bpf_found *found, void *context)
{
	OP_SCOPED(op_buffer_release) struct op_buffer bytes = { 0 };

	for (uint32_t id = 0;;) {
		OP_SCOPED(op_drop_fd) int fd = broker_describe_bpf(id);
		const struct broker_bpf_program *program;
		struct op_error ignored;

		if (!op_read_rest(fd, "a BPF program", MAX_PROGRAM_BYTES, &bytes, &ignored) ||
		    bytes.len < sizeof(*program))
			return;
		program = (const void *)bytes.bytes;
		list_program(program, bytes.len - sizeof(*program), found, context);
		id = program->info.id;
	}
}
