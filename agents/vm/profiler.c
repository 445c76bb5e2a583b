// SPDX-License-Identifier: LGPL-2.1-or-later
/* Profilers and their states, through forks and the ends of threads. */
#include "agents/vm/profiler.h"

#include <errno.h>
#include <stdlib.h>

#include "libutil/scoped.h"

#define DEFAULT_FREQUENCY_HZ 997
#define DEFAULT_DEPTH 1024
#define DEFAULT_BUFFER_BYTES OP_MIB
#define MAX_BUFFER_BYTES OP_GIB

struct vm_profiler *vm_profilers;

/* Taken within the agent's lock, and across a fork, so that the child finds nothing half done. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t process_serial;
static pthread_key_t thread_key;
static bool has_thread_key;

static struct vm_profiler *profiler_of(struct opvm *shared)
{
	return (struct vm_profiler *)shared;
}

static bool run(struct vm_profiler *vm)
{
	vm->thread = pthread_self();
	if (vm->tid != (uint32_t)gettid())
		vm->results.context = 0;
	vm->tid = gettid();
	if (!vm_sampler_start(vm))
		return false;
	if (has_thread_key)
		pthread_setspecific(thread_key, &thread_key);
	vm->shared.is_counting = vm->options.count_calls;
	vm->state = OPVM_RUNNING;
	return true;
}

static void halt(struct vm_profiler *vm)
{
	vm->shared.is_counting = false;
	vm_sampler_stop(vm);
	vm->state = OPVM_PAUSED;
}

static void start_afresh_in_child(void)
{
	vm_timer_forget_all();
	vm_helper_forget();
	for (struct vm_profiler *vm = vm_profilers; vm; vm = vm->next) {
		vm_sampler_forget(vm);
		vm_tally_release(vm);
		if (vm->state != OPVM_RUNNING)
			continue;
		vm->shared.is_counting = false;
		vm->state = OPVM_PAUSED;
		if (pthread_equal(vm->thread, pthread_self()) && !run(vm))
			agent_warn("%s is not profiled after fork(): %m", vm->label);
	}
}

bool vm_lock(void)
{
	bool is_new_process;

	if (!agent_lock())
		return false;
	is_new_process = process_serial != agent_process_serial();
	process_serial = agent_process_serial();
	if (is_new_process)
		pthread_mutex_init(&mutex, NULL);
	pthread_mutex_lock(&mutex);
	if (is_new_process)
		start_afresh_in_child();
	return true;
}

void vm_unlock(void)
{
	pthread_mutex_unlock(&mutex);
	agent_unlock();
}

static int unlock_and_return(int status)
{
	int cause = errno;

	vm_unlock();
	if (status == OPVM_ERR_SYSTEM || status == OPVM_ERR_SESSION)
		errno = cause;
	return status;
}

static void before_fork(void)
{
	pthread_mutex_lock(&mutex);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&mutex);
}

static void after_fork_in_child(void)
{
	if (vm_lock())
		vm_unlock();
}

static void end_thread(OP_UNUSED void *value)
{
	if (!vm_lock())
		return;
	for (struct vm_profiler *vm = vm_profilers; vm; vm = vm->next)
		if (vm->state == OPVM_RUNNING && vm->options.clock != OPVM_NO_SAMPLING &&
		    pthread_equal(vm->thread, pthread_self()))
			halt(vm);
	vm_unlock();
}

static void watch_forks_and_threads(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	has_thread_key = !pthread_key_create(&thread_key, end_thread);
}

/* Counters go on, for other destructors and other threads. */
__attribute__((destructor)) static void end_process(void)
{
	if (!vm_profilers || !vm_lock())
		return;
	for (struct vm_profiler *vm = vm_profilers; vm; vm = vm->next)
		if (vm->state == OPVM_RUNNING)
			vm_sampler_stop(vm);
	vm_unlock();
}

AGENT_EXPORT const char *opvm_strerror(int status)
{
	static const char *const texts[] = {
		[-OPVM_OK] = "success",
		[-OPVM_ERR_STATE] = "the profiler is not in a state that allows this",
		[-OPVM_ERR_ARGUMENT] = "an argument is missing or out of range",
		[-OPVM_ERR_MEMORY] = "out of memory",
		[-OPVM_ERR_SYSTEM] = "the sampler's timer or thread cannot be started",
		[-OPVM_ERR_SESSION] = "the session directory cannot be written",
	};

	return status <= 0 && status > -(int)OP_COUNT(texts) ? texts[-status] : "unknown error";
}

/* Takes a structure from a program that was built against any release. */
static bool copy_sized(void *to, size_t known_bytes, const void *from, size_t bytes)
{
	if (bytes < sizeof(size_t))
		return false;
	for (size_t i = known_bytes; i < bytes; i++)
		if (((const char *)from)[i])
			return false;
	memcpy(to, from, OP_MIN(bytes, known_bytes));
	return true;
}

AGENT_EXPORT int opvm_create(const struct opvm_host *host, struct opvm **ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static uint32_t last_lane;
	struct opvm_host copy = { 0 };
	struct vm_profiler *vm;
	size_t label_bytes;

	if (!host || !ret || !copy_sized(&copy, sizeof(copy), host, host->size) || !copy.name)
		return OPVM_ERR_ARGUMENT;
	pthread_once(&once, watch_forks_and_threads);
	if (!vm_lock())
		return OPVM_ERR_MEMORY;
	label_bytes = strlen(copy.name) + sizeof("[]");
	vm = calloc(1, sizeof(*vm) + label_bytes);
	if (!vm)
		return unlock_and_return(OPVM_ERR_MEMORY);
	snprintf(vm->label, label_bytes, "[%s]", copy.name);
	vm->host = copy;
	vm->lane = ++last_lane;
	vm->link = &vm_profilers;
	vm->next = vm_profilers;
	if (vm->next)
		vm->next->link = &vm->next;
	vm_profilers = vm;
	*ret = &vm->shared;
	return unlock_and_return(OPVM_OK);
}

AGENT_EXPORT void opvm_destroy(struct opvm *shared)
{
	struct vm_profiler *vm = profiler_of(shared);

	if (!vm || !vm_lock())
		return;
	if (vm->state == OPVM_RUNNING)
		halt(vm);
	vm_sampler_release(vm);
	vm_tally_release(vm);
	*vm->link = vm->next;
	if (vm->next)
		vm->next->link = vm->link;
	free(vm);
	vm_unlock();
}

AGENT_EXPORT enum opvm_state opvm_state(struct opvm *shared)
{
	enum opvm_state state;

	if (!shared || !vm_lock())
		return OPVM_INACTIVE;
	state = profiler_of(shared)->state;
	vm_unlock();
	return state;
}

static bool read_options(const struct opvm_options *given, struct opvm_options *options)
{
	*options = (struct opvm_options){ 0 };
	if (given && !copy_sized(options, sizeof(*options), given, given->size))
		return false;
	options->frequency_hz = options->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	options->max_depth = options->max_depth ?: DEFAULT_DEPTH;
	options->buffer_bytes = options->buffer_bytes ?: DEFAULT_BUFFER_BYTES;
	return (unsigned)options->clock <= OPVM_NO_SAMPLING &&
	       options->frequency_hz <= OPVM_MAX_FREQUENCY_HZ &&
	       options->max_depth <= OPVM_MAX_DEPTH && options->buffer_bytes <= MAX_BUFFER_BYTES;
}

static int start(struct vm_profiler *vm, const struct opvm_options *options)
{
	int status;

	if (vm->state != OPVM_INACTIVE)
		return OPVM_ERR_STATE;
	if (!read_options(options, &vm->options))
		return OPVM_ERR_ARGUMENT;
	if (!vm_session_open())
		return OPVM_ERR_SESSION;
	status = vm_sampler_prepare(vm);
	if (!status && !run(vm))
		status = OPVM_ERR_SYSTEM;
	if (status)
		vm_sampler_release(vm);
	return status;
}

static int stop(struct vm_profiler *vm, OP_UNUSED const struct opvm_options *options)
{
	if (vm->state != OPVM_RUNNING)
		return OPVM_ERR_STATE;
	halt(vm);
	return OPVM_OK;
}

static int resume(struct vm_profiler *vm, OP_UNUSED const struct opvm_options *options)
{
	if (vm->state != OPVM_PAUSED)
		return OPVM_ERR_STATE;
	return run(vm) ? OPVM_OK : OPVM_ERR_SYSTEM;
}

static int reset(struct vm_profiler *vm, OP_UNUSED const struct opvm_options *options)
{
	if (vm->state == OPVM_RUNNING)
		return OPVM_ERR_STATE;
	vm_sampler_release(vm);
	vm_session_withdraw(vm);
	vm_tally_release(vm);
	vm->state = OPVM_INACTIVE;
	return OPVM_OK;
}

static int change_state(struct opvm *shared,
			int (*change)(struct vm_profiler *vm, const struct opvm_options *options),
			const struct opvm_options *options)
{
	struct vm_profiler *vm = profiler_of(shared);
	int status;

	if (!vm)
		return OPVM_ERR_ARGUMENT;
	if (!vm_lock())
		return OPVM_ERR_MEMORY;
	status = unlock_and_return(change(vm, options));
	if (!status && vm->timer)
		vm_timer_unblock();
	return status;
}

AGENT_EXPORT int opvm_start(struct opvm *shared, const struct opvm_options *options)
{
	return change_state(shared, start, options);
}

AGENT_EXPORT int opvm_stop(struct opvm *shared)
{
	return change_state(shared, stop, NULL);
}

AGENT_EXPORT int opvm_resume(struct opvm *shared)
{
	return change_state(shared, resume, NULL);
}

AGENT_EXPORT int opvm_reset(struct opvm *shared)
{
	return change_state(shared, reset, NULL);
}
