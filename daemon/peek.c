// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/peek.h"

#include "broker/broker.h"
#include "daemon/procfs.h"
#include "daemon/quota.h"
#include "libutil/scoped.h"

bool peek_thread(uint32_t pid, uint32_t tid, void *room, size_t room_bytes,
		 struct unwind_input *ret)
{
	OP_SCOPED(op_drop_fd) int stack = -1;
	struct quota_turn turn;
	bool is_asleep;

	*ret = (struct unwind_input){ .stack = room, .in_kernel = true };
	if (!quota_has_spare_time(pid) || !quota_begin(&turn, pid))
		return false;
	errno = 0;
	is_asleep = procfs_read_position(pid, tid, &ret->sp, &ret->pc);
	stack = is_asleep ? broker_read_memory(tid, ret->sp, room_bytes) : -1;
	quota_end(&turn, stack < 0 && errno == ETIME);
	if (stack >= 0) {
		const ssize_t got = read(stack, room, room_bytes);

		ret->stack_bytes = (size_t)OP_MAX(got, 0);
	}
	return is_asleep;
}
