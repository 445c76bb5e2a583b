// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bpf.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <string.h>
#include <sys/syscall.h>

#include "libutil/cursor.h"
#include "libutil/scoped.h"

/* The verifier's limit. */
#define MAX_FUNCTIONS 256

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MAX_FUNCTIONS];
};

/* Fills @info for the object that @get_fd finds under @id. */
static bool get_info(enum bpf_cmd get_fd, uint32_t id, void *info, size_t len)
{
	OP_SCOPED(op_drop_fd) int fd = -1;
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	fd = (int)syscall(SYS_bpf, get_fd, &attr, sizeof(attr));
	attr.info.bpf_fd = fd;
	attr.info.info_len = len;
	attr.info.info = (uintptr_t)info;
	return fd >= 0 && !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
}

/* The program's type information, which has its functions' full names; NULL if it has none. */
static void *read_btf(uint32_t id, size_t *len)
{
	struct bpf_btf_info info = { 0 };
	OP_SCOPED(op_drop_memory) void *bytes = NULL;

	if (!id || !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		return NULL;
	*len = info.btf_size;
	bytes = calloc(1, *len + sizeof(struct btf_header));
	info = (struct bpf_btf_info){ .btf = (uintptr_t)bytes, .btf_size = *len };
	return bytes && get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)) ? op_take(bytes)
										: NULL;
}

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

static bool read_program(uint32_t id, struct program *program)
{
	program->info = (struct bpf_prog_info){ .nr_jited_ksyms = MAX_FUNCTIONS,
						.jited_ksyms = (uintptr_t)program->starts,
						.nr_jited_func_lens = MAX_FUNCTIONS,
						.jited_func_lens = (uintptr_t)program->sizes,
						.nr_prog_tags = MAX_FUNCTIONS,
						.prog_tags = (uintptr_t)program->tags,
						.nr_func_info = MAX_FUNCTIONS,
						.func_info_rec_size = sizeof(*program->functions),
						.func_info = (uintptr_t)program->functions };
	/* The kernel clears a pointer when it withholds what belongs there. */
	return get_info(BPF_PROG_GET_FD_BY_ID, id, &program->info, sizeof(program->info)) &&
	       program->info.jited_ksyms && program->info.jited_func_lens;
}

void bpf_list_functions(void (*found)(void *context, const char *name, uint64_t start,
				      uint64_t end),
			void *context)
{
	union bpf_attr cursor;

	memset(&cursor, 0, sizeof(cursor));
	for (; !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &cursor, sizeof(cursor));
	     cursor.start_id = cursor.next_id) {
		OP_SCOPED(op_drop_memory) void *btf = NULL;
		struct program program = { 0 };
		size_t btf_bytes = 0;

		if (!read_program(cursor.next_id, &program))
			continue;
		btf = read_btf(program.info.btf_id, &btf_bytes);
		for (size_t i = 0; i < OP_MIN(program.info.nr_jited_ksyms, MAX_FUNCTIONS); i++) {
			struct op_cursor tag = op_cursor_over(program.tags[i], BPF_TAG_SIZE);
			const char *own = i ? "" : program.info.name;
			char name[256];

			if (btf && i < program.info.nr_func_info)
				own = btf_name(btf, btf_bytes, program.functions[i].type_id);
			snprintf(name, sizeof(name), "bpf_prog_%016llx%s%s",
				 (unsigned long long)__builtin_bswap64(op_cursor_u64(&tag)),
				 *own ? "_" : "", own);
			if (program.starts[i] && program.sizes[i])
				found(context, name, program.starts[i],
				      program.starts[i] + program.sizes[i]);
		}
	}
}
