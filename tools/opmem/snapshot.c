// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the agent's tables of live blocks out of its process, so that a program which sleeps can be
 * looked at too. The result is a segment of its own, which has only a timeline.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/uio.h>

#include "agents/mem/table.h"
#include "libdb/session.h"
#include "libdb/writer.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/opmem/opmem.h"

/* If this command is killed, the program is held up for no longer. */
#define FREEZE_NS OP_NS_PER_S
/* A thread that has been stopped never lets go of its shard. */
#define MAX_LOCK_WAITS 200
#define MAX_SLOTS (1U << 28)
#define CHUNK_BYTES (256 * OP_KIB)

struct subject {
	pid_t pid;
	uint64_t tables; /* Their address in it. */
	struct table *copy;
	struct block *blocks;
	size_t n_blocks, capacity;
	size_t ends[ODB_RESOURCE_POOL + 1]; /* Of each resource's blocks. */
};

static void release_subject(struct subject *subject)
{
	free(subject->copy);
	free(subject->blocks);
}

static bool fetch(const struct subject *subject, uint64_t address, void *to, size_t bytes)
{
	errno = EFAULT;
	return process_vm_readv(subject->pid, &(struct iovec){ to, bytes }, 1,
				&(struct iovec){ (void *)(uintptr_t)address, bytes }, 1,
				0) == (ssize_t)bytes;
}

static bool freeze(const struct subject *subject, uint64_t table, uint64_t until_ns)
{
	uintptr_t address = table + offsetof(struct table, frozen_until_ns);

	return process_vm_writev(subject->pid, &(struct iovec){ &until_ns, sizeof(until_ns) }, 1,
				 &(struct iovec){ (void *)address, sizeof(until_ns) }, 1, 0) > 0;
}

static bool read_shard(struct subject *subject, uint64_t table, size_t index)
{
	struct shard *shard = &subject->copy->shards[index];
	struct block *slots;

	for (int i = 0; shard->lock && i < MAX_LOCK_WAITS; i++) {
		poll(NULL, 0, 1);
		if (!fetch(subject, table + offsetof(struct table, shards) + index * sizeof(*shard),
			   shard, sizeof(*shard)))
			return false;
	}
	if (!shard->count)
		return true;
	errno = ENOMEM;
	if (shard->n_slots > MAX_SLOTS ||
	    !op_reserve(subject->blocks, subject->capacity, subject->n_blocks + shard->n_slots))
		return false;
	slots = &subject->blocks[subject->n_blocks];
	if (!freeze(subject, table, op_now_ns() + FREEZE_NS) ||
	    !fetch(subject, (uintptr_t)shard->slots, slots, shard->n_slots * sizeof(*slots)))
		return false;
	for (uint32_t i = 0; i < shard->n_slots; i++)
		if (slots[i].address)
			subject->blocks[subject->n_blocks++] = slots[i];
	return true;
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(((const struct block *)a)->address, ((const struct block *)b)->address);
}

static bool read_table(struct subject *subject, enum odb_resource resource)
{
	uint64_t table = subject->tables + resource * sizeof(struct table);
	size_t first = subject->n_blocks;
	bool ok = freeze(subject, table, op_now_ns() + FREEZE_NS) &&
		  fetch(subject, table, subject->copy, sizeof(*subject->copy));
	int saved;

	for (size_t i = 0; ok && i < TABLE_SHARDS; i++)
		ok = read_shard(subject, table, i);
	saved = errno;
	freeze(subject, table, 0);
	errno = saved;
	subject->ends[resource] = subject->n_blocks;
	if (subject->n_blocks)
		op_sort(subject->blocks + first, subject->n_blocks - first, sizeof(struct block),
			compare_addresses);
	return ok;
}

static bool read_subject(struct subject *subject, const struct odb_segment *segment,
			 struct op_error *err)
{
	uint64_t mark = 0;

	subject->copy = aligned_alloc(_Alignof(struct table), sizeof(*subject->copy));
	if (!subject->copy)
		return op_fail_memory(err);
	if (!fetch(subject, subject->tables, &mark, sizeof(mark)) && errno == EPERM)
		return op_fail(
			err, OP_ERR_PERMISSION,
			"the memory of process %d may not be read; that takes the right to debug "
			"it, so use sudo",
			subject->pid);
	if (mark != odb_segment_counter(segment, 0, TABLES_MARK_COUNTER))
		return op_fail(
			err, OP_ERR_NOT_FOUND,
			"process %d is not the one that is recording; take the snapshot in its container",
			subject->pid);
	return (read_table(subject, ODB_RESOURCE_HEAP) && read_table(subject, ODB_RESOURCE_POOL)) ||
	       op_fail_os(err, "cannot read the blocks of process %d", subject->pid);
}

static int snapshot_fd = -1;

static int get_snapshot_fd(uint64_t file_bytes OP_UNUSED)
{
	return snapshot_fd;
}

static bool write_blocks(const struct subject *subject, struct odb_writer *writer, uint64_t now_ns)
{
	struct odb_block_event event = { ODB_BLOCK_SEEN, .time_ns = now_ns }, last;
	struct odb_chunk chunk = { 0 };

	for (size_t i = 0; i < subject->n_blocks; i++) {
		if (!odb_chunk_has_room(&chunk)) {
			if (!odb_writer_chunk(writer, ODB_TIMELINE_BLOCKS, 0, CHUNK_BYTES, &chunk))
				return false;
			last = (struct odb_block_event){ 0 };
		}
		event.resource = i < subject->ends[ODB_RESOURCE_HEAP] ? ODB_RESOURCE_HEAP
								      : ODB_RESOURCE_POOL;
		event.address = subject->blocks[i].address;
		event.bytes = subject->blocks[i].bytes;
		odb_block_event_write(&chunk, &event, &last);
	}
	return true;
}

/* It has its subject's origin, so times count from that one's start. */
static bool store(const struct subject *subject, const struct odb_segment *segment, int dir,
		  uint64_t now_ns, struct op_error *err)
{
	OP_SCOPED(odb_live_close) struct odb_live live = { 0 };

	if (!odb_live_create(&live, dir, 0666, &segment->origin, err))
		return false;
	snapshot_fd = live.fd;
	odb_writer_pin(live.writer, get_snapshot_fd);
	odb_writer_set_end(live.writer, now_ns);
	if (odb_writer_count(live.writer, 0, ODB_COUNTER_SNAPSHOT, subject->pid) &&
	    write_blocks(subject, live.writer, now_ns))
		return odb_live_seal(&live, err);
	unlinkat(dir, live.name, 0);
	errno = odb_writer_error(live.writer);
	return op_fail_os(err, "cannot store the snapshot");
}

static bool take_one(const struct odb_segment *segment, int dir, const struct op_notices *notices,
		     struct op_error *err)
{
	OP_SCOPED(release_subject)
	struct subject subject = {
		.pid = (pid_t)odb_segment_counter(segment, 0, ODB_COUNTER_PID),
		.tables = odb_segment_counter(segment, 0, TABLES_ADDRESS_COUNTER),
	};
	uint64_t now_ns = op_now_ns(), bytes = 0;

	if (odb_segment_counter(segment, 0, ODB_COUNTER_PARTIAL))
		return op_fail(
			err, OP_ERR_UNSUPPORTED,
			"process %d records only some of its blocks, and the others would look like "
			"holes; run it without --sample, --delay and limits of size",
			subject.pid);
	if (!read_subject(&subject, segment, err) || !store(&subject, segment, dir, now_ns, err))
		return false;
	for (size_t i = 0; i < subject.ends[ODB_RESOURCE_HEAP]; i++)
		bytes += subject.blocks[i].bytes;
	op_inform(notices, "process %d has %zu blocks (%s); see opreport --fragmentation",
		  subject.pid, subject.ends[ODB_RESOURCE_HEAP],
		  op_format_bytes(bytes, (char[16]){ 0 }));
	return true;
}

bool snapshot_take(const char *session_dir, uint64_t pid, const struct op_notices *notices,
		   struct op_error *err)
{
	OP_SCOPED(op_drop_memory)
	char *path = op_path_join(session_dir, ODB_SAMPLES_DIR "/" ODB_CURRENT);
	OP_SCOPED(op_drop_fd) int dir = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	bool has_tried = false, has_taken = false;

	if (dir < 0) {
		op_error_set_os(err, "cannot open the session in %s", session_dir);
		return op_fail_advising(
			err, "name the directory that opmem records in with --session-dir");
	}
	if (!odb_session_list(dir, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
		struct op_error ignored;
		uint64_t writer;

		if (!odb_session_is_written(dir, names.items[i]) ||
		    !odb_session_read(dir, names.items[i], ODB_READ_NO_SAMPLES, &segment, &ignored))
			continue;
		writer = odb_segment_counter(segment, 0, ODB_COUNTER_PID);
		if (!writer || (pid && writer != pid))
			continue;
		if (has_tried && !has_taken)
			op_warn(notices, "%s", err->text);
		if (take_one(segment, dir, notices, err))
			has_taken = true;
		else if (has_taken)
			op_warn(notices, "%s", err->text);
		has_tried = true;
	}
	if (!has_tried)
		return op_fail(err, OP_ERR_NOT_FOUND, "%s is recording allocations in %s now",
			       pid ? "no such process" : "no process", session_dir);
	return has_taken;
}
