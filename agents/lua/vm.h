// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The inside of the Lua module. A tick, in a signal handler or on the helper thread, finds the
 * coroutines that are running and arms a hook on them. The hook takes the sample, and disarms.
 */
#pragma once

#include "agents/lua/layout.h"
#include "agents/vm/opvm.h"
#include "libutil/arena.h"
#include "libutil/buffer.h"
#include "libutil/map.h"

/* Lua refuses to nest C calls much deeper, and each resume is one. */
#define OPLUA_MAX_RUNNING 256
#define OPLUA_MAX_DIRS 16
#define OPLUA_N_RECENT 8
#define OPLUA_ANONYMOUS "anonymous"

struct oplua_thread {
	lua_State *L;
	size_t index;
	unsigned idle_ticks;
};

/*
 * Every thread of a VM. Ticks look at the first @n_awake. The others are asleep: not running, and
 * with their hook armed, so that they wake themselves when they next run.
 */
struct oplua_threads {
	struct oplua_thread **all;
	size_t count, capacity, n_awake;
	size_t next_checked;
	struct oplua_thread *recent[OPLUA_N_RECENT]; /* The last to be woken, or NULL. */
	size_t n_woken;
	struct op_map by_state;
};

/* What the last tick saw. */
struct oplua_sighting {
	lua_State *running[OPLUA_MAX_RUNNING]; /* The innermost, and then who resumed it. */
	size_t n_running;
	const uint32_t *pc;
	bool is_stepping;
};

struct oplua_function {
	uint32_t code; /* 0 for those of this module, which are not shown. */
	bool has_trace_id;
	uintptr_t trace_id; /* 0 if it is not shown there. */
	const char *name, *file;
	uint32_t line;
	lua_CFunction native; /* NULL for a Lua function. */
};

struct oplua_functions {
	struct op_arena arena;
	struct op_map by_key;  /* Of a prototype or a C function. */
	struct op_map by_name; /* Code that is loaded again is the same function. */
	struct op_map sources;
	char *dirs[OPLUA_MAX_DIRS]; /* Where the process has been seen. They outlive a reset. */
	size_t n_dirs;		    /* Ever noted. */
};

/* One lua_newstate(). It is for the thread that runs that, except for what the lock guards. */
struct oplua_vm {
	struct oplua_vm *next;
	void *global;	/* NULL once the state is closed; the structure is then kept for another. */
	bool is_locked; /* Ticks never wait for it. */

	struct opvm *profiler;
	struct opvm_options options;
	struct opvm_frame *frames;
	struct oplua_functions functions;
	bool is_traced;
	lua_CFunction interpreter; /* Under oplua, the stock interpreter's main function. */
	bool is_launched;	   /* Started by oplua, and not by the program. */
	unsigned standing_mask;	   /* The events that are always hooked: to count or trace. */

	/* The lock guards these, and the hooks of the threads. */
	lua_State *main_thread;
	lua_Alloc allocator;
	struct oplua_threads threads;
	struct oplua_sighting sighting;
	lua_State *spared; /* The program is at its hook, so ticks leave it alone. */
	unsigned spared_ticks;
};

/* vm.c */

/* The VM that has this global state, or NULL. */
struct oplua_vm *oplua_vm_find(const void *global);
/* NULL for want of memory. */
struct oplua_vm *oplua_vm_create(lua_State *L);
void oplua_vm_destroy(struct oplua_vm *vm); /* Accepts NULL. */
/* Hooks the events that counting and tracing need now, on every thread. */
void oplua_vm_set_standing(struct oplua_vm *vm);

OP_MUST_USE bool oplua_try_lock(struct oplua_vm *vm);
void oplua_lock(struct oplua_vm *vm);
void oplua_unlock(struct oplua_vm *vm);
/* One turn of a loop that waits for a tick to end. *@since_ns starts as 0. */
void oplua_wait(uint64_t *since_ns);

/* threads.c. All but the first need the lock. */

/* Finds the threads that there are, and follows them from now on. May raise a memory error. */
OP_MUST_USE bool oplua_threads_follow(struct oplua_vm *vm, lua_State *L);
/* False once the host has changed the allocator: any thread but the main one may then be gone. */
bool oplua_threads_are_followed(const struct oplua_vm *vm);
/* Adds it if it is new. False for want of memory. */
bool oplua_threads_wake(struct oplua_threads *threads, lua_State *L);
void oplua_threads_forget(struct oplua_vm *vm, const lua_State *L);
void oplua_threads_release(struct oplua_threads *threads);
/* Fills @vm->sighting.running. Async-signal-safe. */
void oplua_threads_look(struct oplua_vm *vm);
/* Whether there are so many awake that the VM would be elsewhere by the end of a look. */
bool oplua_threads_are_crowded(const struct oplua_vm *vm);
/* Arms those that are not running, so that each is recent once it runs. False if all were armed. */
bool oplua_threads_arm_idle(struct oplua_vm *vm);
/* Arms the main thread and the recent ones, if they are running. False if all were armed. */
bool oplua_threads_arm_recent(struct oplua_vm *vm);
bool oplua_is_running(lua_State *L);

/* allocator.c: sees threads come and go, and functions go. */

/* Puts itself before the state's allocator for good, and returns itself; NULL if it cannot. */
lua_Alloc oplua_allocator_install(lua_State *L);
/* Differs once @proto has been freed, and now and then without that. */
uint32_t oplua_proto_generation(const void *proto);
/* After this, no CallInfo is freed while another thread is between the next two. */
void oplua_calls_guard(void);
void oplua_calls_pin(void);
void oplua_calls_unpin(void);

/* hooks.c. The program's own hook stays in force. All but the last need the lock. */

bool oplua_hook_is_armed(lua_State *L);
/* Whether the program hooks lines or counts. An armed hook then waits for the next event. */
bool oplua_hook_is_late(lua_State *L);
/* Async-signal-safe, and safe from another thread. It fires within @steps instructions. */
void oplua_hook_arm(lua_State *L, int steps);
/* Lua 5.4 needs this too, or a loop that calls nothing will not notice. */
void oplua_hook_trap(lua_State *L);
/* Leaves only the events in @standing_mask, and the program's. */
void oplua_hook_disarm(lua_State *L, unsigned standing_mask);
/* Makes debug.sethook() and debug.gethook() see only the program's hooks. May raise an error. */
void oplua_hook_hide(lua_State *L);

/* sample.c */

/* The opvm_host's interrupt. */
int oplua_tick(void *vm);
/* In an armed hook. */
void oplua_take_sample(struct oplua_vm *vm, lua_State *L, const lua_Debug *event);

/* functions.c */

/*
 * The function on top of @L's stack, which is that of the call @ar in @thread. It needs 12 free
 * slots, and makes no Lua object, so it runs no finalizer and raises no error. Never NULL.
 */
struct oplua_function *oplua_function_of(struct oplua_vm *vm, lua_State *L, lua_State *thread,
					 lua_Debug *ar);
void oplua_functions_release(struct oplua_functions *functions);

/* sources.c */

/* Remembers the working directory, as one that relative paths may start from. */
void oplua_sources_note_dir(struct oplua_functions *functions);
/*
 * For the Lua function on top of the stack, of which @ar has the "S" fields: writes its file, and
 * if its source is at hand, its name. @word is what its caller calls it, or NULL.
 */
void oplua_sources_find(struct oplua_functions *functions, lua_State *L, const lua_Debug *ar,
			const char *word, struct op_buffer *file, struct op_buffer *name);

/* fingerprints.c */

/* Of the Lua function on top of the stack. It needs a free slot, and makes no Lua object. */
uint64_t oplua_fingerprint(lua_State *L);
/*
 * Compiles @text on a scratch state, and fills @prints for its main chunk and then its functions,
 * in their order. False if it does not compile, or those are not @count in all.
 */
OP_MUST_USE bool oplua_fingerprint_source(const char *text, const char *chunk_name,
					  uint64_t *prints, size_t count);

/* exports.c */

/* Writes the name under which a loaded module or a class has the function on top of the stack. */
bool oplua_find_export(lua_State *L, char *name, size_t capacity);

/* Whether a name from there is that of a function of Lua's own library. */
bool oplua_is_standard(const char *name);

/* trace.c */

/* Does nothing without optrace. May raise a memory error. */
void oplua_trace_start(struct oplua_vm *vm, lua_State *L);
void oplua_trace_event(struct oplua_vm *vm, lua_State *L, const lua_Debug *event);

/* module.c and report.c */

/* Raises an error if the state has been closed. For the module's functions. */
struct oplua_vm *oplua_check_vm(lua_State *L);
bool oplua_is_own(lua_CFunction function);
/* Pushes the module's table, and returns the state's VM. May raise an error. */
struct oplua_vm *oplua_open(lua_State *L);
/* Returns an opvm_status. May raise a memory error. */
int oplua_start(struct oplua_vm *vm, lua_State *L, const struct opvm_options *options);
int oplua_result(lua_State *L);
int oplua_report(lua_State *L);
int oplua_print(lua_State *L);

AGENT_EXPORT int luaopen_opscope(lua_State *L);
/* For embed.c. Raises no error, but returns its gist, or NULL. */
AGENT_EXPORT const char *opscope_attach(lua_State *L);
AGENT_EXPORT int opscope_launch(lua_State *L); /* See launch.h. */
