// SPDX-License-Identifier: GPL-2.0-or-later
/* A clerk's work on BPF programs: the kernel judges each question by who asks it. */
#include <string.h>
#include <sys/syscall.h>

#include "broker/bpf_program.h"
#include "broker/clerk.h"
#include "libutil/scoped.h"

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

static void add_btf(struct op_buffer *out, uint32_t id)
{
	struct bpf_btf_info info = { 0 };
	uint32_t len;

	if (!id || !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		return;
	len = info.btf_size;
	info = (struct bpf_btf_info){ .btf = (uintptr_t)op_buffer_extend(out, len),
				      .btf_size = len };
	if (info.btf && !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		out->len -= len;
}

static bool read_program(uint32_t id, struct broker_bpf_program *program)
{
	memset(program, 0, sizeof(*program));
	program->info = (struct bpf_prog_info){ .nr_jited_ksyms = BROKER_MAX_BPF_FUNCTIONS,
						.jited_ksyms = (uintptr_t)program->starts,
						.nr_jited_func_lens = BROKER_MAX_BPF_FUNCTIONS,
						.jited_func_lens = (uintptr_t)program->sizes,
						.nr_prog_tags = BROKER_MAX_BPF_FUNCTIONS,
						.prog_tags = (uintptr_t)program->tags,
						.nr_func_info = BROKER_MAX_BPF_FUNCTIONS,
						.func_info_rec_size = sizeof(*program->functions),
						.func_info = (uintptr_t)program->functions };
	return get_info(BPF_PROG_GET_FD_BY_ID, id, &program->info, sizeof(program->info));
}

int clerk_describe_bpf(uint32_t after)
{
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	struct broker_bpf_program program;
	union bpf_attr cursor;

	memset(&cursor, 0, sizeof(cursor));
	for (cursor.start_id = after;
	     !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &cursor, sizeof(cursor));
	     cursor.start_id = cursor.next_id) {
		if (!read_program(cursor.next_id, &program))
			continue;
		op_buffer_add(&out, &program, sizeof(program));
		add_btf(&out, program.info.btf_id);
		errno = ENOMEM;
		return out.failed ? -1 : clerk_wrap(out.bytes, out.len);
	}
	return -1;
}
