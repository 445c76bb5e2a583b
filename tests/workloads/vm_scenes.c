// SPDX-License-Identifier: GPL-2.0-or-later
/* Uses libopvm as VMs do: "vm_scenes SCENE" exits with 0 if all that the scene checks holds. */
#include <errno.h>
#include <opvm.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OPTIONS(...) (&(struct opvm_options){ .size = sizeof(struct opvm_options), __VA_ARGS__ })
#define MS 1000000ULL

/* Its stack is @depth frames of one function. */
struct machine {
	struct opvm *vm;
	volatile uint32_t code;
	volatile size_t depth;
};

static size_t read_stack(void *context, struct opvm_frame *frames, size_t capacity)
{
	const struct machine *machine = context;
	size_t depth = machine->depth;

	for (size_t i = 0; depth != OPVM_LATER && i < depth && i < capacity; i++)
		frames[i] = (struct opvm_frame){ machine->code, 7 };
	return depth;
}

static uint32_t code_named(const char *name)
{
	return opvm_code_add(&(struct opvm_code_info){ .name = name, .object = (void *)name });
}

static void boot(struct machine *machine, const char *function)
{
	const struct opvm_host host = { sizeof(host), "test", machine, read_stack, 1, NULL };

	*machine = (struct machine){ .code = code_named(function), .depth = 1 };
	CHECK(!opvm_create(&host, &machine->vm));
}

static uint64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void burn(uint64_t ns)
{
	for (uint64_t end = cpu_ns() + ns; cpu_ns() < end;)
		for (volatile int i = 0; i < 5000; i++)
			;
}

static struct opvm_result totals(const struct machine *machine)
{
	struct opvm_result *result, copy;

	CHECK(!opvm_result(machine->vm, &result));
	copy = *result;
	opvm_result_free(result);
	return copy;
}

static struct opvm_entry entry_of(const struct machine *machine, const char *name)
{
	struct opvm_entry found = { 0 };
	struct opvm_result *result;

	CHECK(!opvm_result(machine->vm, &result));
	for (size_t i = 0; i < result->n_entries; i++)
		if (!strcmp(result->entries[i]->name, name))
			found = *result->entries[i];
	opvm_result_free(result);
	return found;
}

static void burn_until_sampled(const struct machine *machine)
{
	for (uint64_t before = totals(machine).ns; totals(machine).ns < before + 5 * MS;)
		burn(2 * MS);
}

static void states(void)
{
	struct machine m;

	boot(&m, "f");
	CHECK(opvm_stop(m.vm) == OPVM_ERR_STATE && opvm_resume(m.vm) == OPVM_ERR_STATE);
	CHECK(opvm_start(m.vm, OPTIONS(.frequency_hz = 10001)) == OPVM_ERR_ARGUMENT);
	OPVM_COUNT_CALL(m.vm, m.code);
	CHECK(opvm_state(m.vm) == OPVM_INACTIVE && !opvm_start(m.vm, OPTIONS(.count_calls = 1)));
	CHECK(opvm_start(m.vm, NULL) == OPVM_ERR_STATE && opvm_resume(m.vm) == OPVM_ERR_STATE);
	CHECK(opvm_reset(m.vm) == OPVM_ERR_STATE && opvm_set_session_dir("x") == OPVM_ERR_STATE);
	OPVM_COUNT_CALL(m.vm, m.code);
	CHECK(opvm_state(m.vm) == OPVM_RUNNING && !opvm_stop(m.vm));
	OPVM_COUNT_CALL(m.vm, m.code);
	CHECK(opvm_stop(m.vm) == OPVM_ERR_STATE && opvm_start(m.vm, NULL) == OPVM_ERR_STATE);
	CHECK(opvm_state(m.vm) == OPVM_PAUSED && !opvm_resume(m.vm));
	OPVM_COUNT_TAIL_CALL(m.vm, m.code);
	OPVM_COUNT_CALL(m.vm, 12345678);
	CHECK(entry_of(&m, "f").calls == 2 && entry_of(&m, "f").tail_calls == 1);
	CHECK(entry_of(&m, "[unknown]").calls == 1);
	burn_until_sampled(&m);
	CHECK(!opvm_stop(m.vm) && !opvm_reset(m.vm) && opvm_state(m.vm) == OPVM_INACTIVE);
	CHECK(!totals(&m).n_entries && !totals(&m).samples);

	m.code = code_named("after_reset");
	CHECK(!opvm_start(m.vm, NULL));
	burn_until_sampled(&m);
	opvm_destroy(m.vm);
}

/* Each run is far shorter than a tick. */
static void short_runs(void)
{
	struct machine m;

	boot(&m, "f");
	CHECK(!opvm_start(m.vm, NULL) && !opvm_stop(m.vm));
	for (int i = 0; i < 1000; i++) {
		CHECK(!opvm_resume(m.vm));
		burn(MS / 5);
		CHECK(!opvm_stop(m.vm));
		burn(MS / 9);
	}
	CHECK(totals(&m).ns > 100 * MS && totals(&m).ns < 290 * MS);
}

static void late(void)
{
	struct machine m;

	boot(&m, "f");
	m.depth = OPVM_LATER;
	CHECK(!opvm_start(m.vm, NULL));
	burn(200 * MS);
	CHECK(opvm_sample_is_due(m.vm) && !totals(&m).samples);
	opvm_sample(m.vm, &(struct opvm_frame){ m.code, 1 }, 1);
	CHECK(totals(&m).ns > 150 * MS && totals(&m).ns < 220 * MS);
	burn(150 * MS);
	CHECK(!opvm_stop(m.vm) && totals(&m).lost_samples > 10);
}

static void overflow(void)
{
	struct machine m;

	boot(&m, "f");
	m.depth = 100;
	CHECK(!opvm_start(m.vm, OPTIONS(.buffer_bytes = 256, .max_depth = 50)));
	while (!totals(&m).lost_samples)
		burn(2 * MS);
	m.depth = 3;
	burn_until_sampled(&m);
	CHECK(!opvm_stop(m.vm) && entry_of(&m, "f").total_samples == totals(&m).samples);
}

static void collected(void)
{
	static int moved;
	struct machine m;
	uint32_t first;

	boot(&m, "old");
	first = m.code;
	CHECK(!opvm_start(m.vm, OPTIONS(.count_calls = 1)));
	OPVM_COUNT_CALL(m.vm, first);
	burn_until_sampled(&m);
	opvm_code_move(first, &moved);
	CHECK(entry_of(&m, "old").object == &moved);
	m.depth = 0;
	opvm_code_remove(first);
	m.code = code_named("new");
	m.depth = 1;
	burn_until_sampled(&m);
	CHECK(entry_of(&m, "old").samples && entry_of(&m, "old").calls == 1);
	CHECK(!entry_of(&m, "old").object && entry_of(&m, "new").samples);
	CHECK(!entry_of(&m, "new").calls && !opvm_stop(m.vm) && !opvm_reset(m.vm));
	CHECK(code_named("next") == first);
}

static void *run_thread(void *name)
{
	struct machine *m = calloc(2, sizeof(*m));

	boot(&m[0], name);
	boot(&m[1], "discarded");
	CHECK(!opvm_start(m[0].vm, OPTIONS(.count_calls = 1)));
	for (int round = 0; round < 3; round++) {
		CHECK(!opvm_start(m[1].vm, OPTIONS(.clock = OPVM_WALL_TIME, .count_calls = 1)));
		for (int i = 0; i < 100000; i++) {
			OPVM_COUNT_CALL(m[0].vm, m[0].code);
			OPVM_COUNT_CALL(m[1].vm, m[0].code);
		}
		burn_until_sampled(&m[0]);
		burn_until_sampled(&m[1]);
		CHECK(!opvm_stop(m[1].vm) && !opvm_reset(m[1].vm));
	}
	CHECK(totals(&m[0]).n_entries == 1 && totals(&m[0]).calls == 300000);
	return m;
}

static void threads(void)
{
	static char names[][4] = { "t0", "t1", "t2", "t3" };
	pthread_t ids[4];

	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&ids[i], NULL, run_thread, names[i]));
	for (int i = 0; i < 4; i++) {
		struct machine *m;

		CHECK(!pthread_join(ids[i], (void **)&m) && opvm_state(m->vm) == OPVM_PAUSED);
	}
}

static void forks(void)
{
	struct machine m;
	int status;

	boot(&m, "shared");
	CHECK(!opvm_start(m.vm, OPTIONS(.count_calls = 1)));
	OPVM_COUNT_CALL(m.vm, m.code);
	burn_until_sampled(&m);
	if (!fork()) {
		CHECK(!totals(&m).calls && opvm_state(m.vm) == OPVM_RUNNING);
		OPVM_COUNT_CALL(m.vm, m.code);
		OPVM_COUNT_CALL(m.vm, m.code);
		m.code = code_named("child");
		while (!entry_of(&m, "child").samples)
			burn(2 * MS);
		raise(SIGKILL);
	}
	CHECK(wait(&status) > 0 && WIFSIGNALED(status) && totals(&m).calls == 1);
	burn_until_sampled(&m);
	execlp("sh", "sh", "-c", "i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done", NULL);
	CHECK(!"exec");
}

static volatile sig_atomic_t n_signals[NSIG];

static void note_signal(int number)
{
	n_signals[number]++;
}

static void host_signals(void)
{
	const struct itimerval often = { { 0, 4000 }, { 0, 4000 } };
	struct machine m;

	boot(&m, "f");
	signal(SIGPROF, note_signal);
	signal(SIGURG, note_signal);
	CHECK(!setitimer(ITIMER_PROF, &often, NULL) && !opvm_start(m.vm, NULL));
	while (n_signals[SIGPROF] < 10 || totals(&m).samples < 10)
		burn(2 * MS);
	CHECK(!n_signals[SIGURG] && !raise(SIGURG) && n_signals[SIGURG] == 1);
}

static void sleeps(void)
{
	struct machine m;

	boot(&m, "f");
	CHECK(!opvm_start(m.vm, OPTIONS(.clock = OPVM_WALL_TIME)));
	for (int i = 0; i < 50; i++)
		CHECK(!poll(NULL, 0, 2) && !usleep(2000));
	burn_until_sampled(&m);
	CHECK(totals(&m).ns >= 190 * MS);
}

static void blocked(void)
{
	struct machine m;
	sigset_t all;

	boot(&m, "f");
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	CHECK(!opvm_start(m.vm, NULL));
	burn_until_sampled(&m);
	sigprocmask(SIG_BLOCK, &all, NULL);
	burn(150 * MS);
	CHECK(!opvm_stop(m.vm) && totals(&m).lost_samples > 10);
}

static void unwritable(void)
{
	struct machine m;

	boot(&m, "f");
	CHECK(!opvm_set_session_dir("/dev/null/session"));
	CHECK(opvm_start(m.vm, NULL) == OPVM_ERR_SESSION && errno == ENOTDIR);
	CHECK(!opvm_set_session_dir(NULL) && !opvm_start(m.vm, NULL));
	burn_until_sampled(&m);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { { "states", states },
		       { "short_runs", short_runs },
		       { "late", late },
		       { "overflow", overflow },
		       { "collected", collected },
		       { "threads", threads },
		       { "forks", forks },
		       { "sleeps", sleeps },
		       { "host_signals", host_signals },
		       { "blocked", blocked },
		       { "unwritable", unwritable } };

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
