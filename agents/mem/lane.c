// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/lane.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/common/roots.h"
#include "libutil/file.h"
#include "libutil/task_stat.h"

/* How many lanes a new thread tries. About one in so many is then idle. */
#define MAX_PROBES 8

const char agent_name[] = "opmem";

AGENT_THREAD_LOCAL struct thread thread;
struct mem_settings settings = MEM_DEFAULT_SETTINGS;

static enum {
	UNSETTLED,
	RECORDING,
	OFF
} state;
static struct recording *recording;

static void read_settings(void *context OP_UNUSED)
{
	struct op_error err;
	bool ok = agent_session_dir();

	if (!ok)
		agent_warn("nothing is recorded: set " AGENT_ENV_SESSION " to a directory");
	agent_clock_init();
	settings.origin_ns = agent_kernel_ns();
	if (ok && !(ok = mem_settings_read(&settings, &err)))
		agent_warn("nothing is recorded: %s", err.text);
	if (!ok)
		settings.resources = 0;
	__atomic_store_n(&state, ok ? RECORDING : OFF, __ATOMIC_RELEASE);
}

bool lane_settle(void)
{
	if (op_unlikely(__atomic_load_n(&state, __ATOMIC_ACQUIRE) == UNSETTLED)) {
		/* The loader may allocate before the C library has started. */
		if (!environ || agent_is_locked() || !agent_lock())
			return false;
		if (state == UNSETTLED)
			agent_run_roomy(read_settings, NULL);
		agent_unlock();
	}
	return state == RECORDING;
}

pid_t lane_process_id(void)
{
	static uint64_t known_epoch, known_serial;
	static pid_t pid;

	if ((!pid || __atomic_load_n(&known_epoch, __ATOMIC_ACQUIRE) != agent_epoch()) &&
	    agent_lock()) {
		if (known_serial != agent_process_serial())
			pid = getpid();
		known_serial = agent_process_serial();
		__atomic_store_n(&known_epoch, agent_epoch(), __ATOMIC_RELEASE);
		agent_unlock();
	}
	return pid;
}

static void *map_zeros(size_t bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	/* Little of it is touched. */
	madvise(start, bytes, MADV_NOHUGEPAGE);
	return start;
}

static void read_first_break(void *ret)
{
	char line[2048];
	const bool is_read = op_read_line(AT_FDCWD, "/proc/thread-self/stat", line, sizeof(line));

	*(uint64_t *)ret = is_read ? op_stat_number(line, OP_STAT_FIRST_BREAK) : 0;
}

static bool start_recording(void)
{
	struct odb_writer *writer = agent_writer();
	struct recording *made = writer ? map_zeros(sizeof(*made)) : NULL;
	uint64_t first_break;

	if (!made)
		return false;
	agent_run_roomy(read_first_break, &first_break);
	made->process_serial = agent_process_serial();
	made->pid = lane_process_id();
	made->tables[0].mark = agent_kernel_ns();
	if (!odb_writer_count(writer, 0, ODB_COUNTER_PID, made->pid) ||
	    !odb_writer_count(writer, 0, ODB_COUNTER_PARTIAL,
			      !mem_takes_all_blocks(&settings) || settings.delay_ns) ||
	    !odb_writer_count(writer, 0, ODB_COUNTER_BREAK, syscall(SYS_brk, 0)) ||
	    !odb_writer_count(writer, 0, ODB_COUNTER_FIRST_BREAK, first_break) ||
	    !odb_writer_count(writer, 0, TABLES_ADDRESS_COUNTER, (uintptr_t)made->tables) ||
	    !odb_writer_count(writer, 0, TABLES_MARK_COUNTER, made->tables[0].mark))
		agent_count(ODB_COUNT_STORE_FULL, 1);
	recording = made;
	return true;
}

/* Asking the kernel takes no destructor, after which a thread would still free memory. */
static struct lane *find_idle_lane(void)
{
	for (unsigned i = 0; i < OP_MIN(recording->n_lanes, MAX_PROBES); i++) {
		struct lane *lane = recording->lanes = recording->lanes->next;

		if (lane->owner && syscall(SYS_tgkill, recording->pid, lane->owner, 0) < 0 &&
		    errno == ESRCH)
			return lane;
	}
	return NULL;
}

static struct lane *create_lane(void)
{
	struct lane *lane = calloc(1, sizeof(*lane)), *last = recording->lanes ?: lane;

	if (!lane || !(lane->walker = walker_create())) {
		free(lane);
		return NULL;
	}
	lane->recording = recording;
	lane->number = recording->n_lanes++;
	lane->next = last->next ?: lane;
	recording->lanes = last->next = lane;
	return lane;
}

static struct lane *take_lane(void)
{
	uint32_t context = agent_context(gettid(), 0);
	struct lane *lane = context ? find_idle_lane() ?: create_lane() : NULL;

	if (!lane) {
		agent_count(context ? ODB_COUNT_NO_MEMORY : ODB_COUNT_STORE_FULL, 1);
		return NULL;
	}
	/* The child of a vfork() leaves the lane to its parent, whose ID it does not know. */
	lane->owner = getpid() == recording->pid ? gettid() : 0;
	spin_owner = gettid();
	if (lane->context && lane->context != context)
		memset(lane->size_rows, 0, sizeof(lane->size_rows));
	lane->context = context;
	walker_reset(lane->walker, op_hash_mix(0, context));
	return lane;
}

static struct lane *adopt(bool may_start)
{
	if (recording && recording->process_serial != agent_process_serial())
		recording = NULL;
	if (!recording && (!may_start || !start_recording()))
		return NULL;
	if (!thread.lane || thread.lane->recording != recording)
		thread.lane = take_lane();
	if (thread.lane && thread.lane->epoch != agent_epoch()) {
		walker_forget_code(thread.lane->walker);
		thread.lane->epoch = agent_epoch();
	}
	thread.epoch = agent_epoch();
	return thread.lane;
}

struct lane *lane_adopt(bool may_start)
{
	struct lane *lane;

	if ((!may_start && !__atomic_load_n(&recording, __ATOMIC_RELAXED)) || !agent_lock())
		return NULL;
	lane = adopt(may_start);
	agent_unlock();
	return lane;
}

bool agent_before_chroot(void)
{
	return lane_settle() && !agent_is_locked() && !thread.busy_sp && lane_get(true);
}

void lane_count_loss(enum odb_count cause)
{
	if (!agent_lock())
		return;
	if (agent_writer())
		agent_count(cause, 1);
	agent_unlock();
}
