// SPDX-License-Identifier: GPL-2.0-or-later
/* Scenes with known calls, for the tracer. The first argument names one. */
#include <dlfcn.h>
#include <fcntl.h>
#include <optrace.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define UNTRACED __attribute__((no_instrument_function))

static char **arguments;
static volatile int sink;

static CALLED void leaf(void)
{
	sink++;
}

static CALLED void nap(int ms)
{
	usleep(ms * 1000);
}

INLINED void inlined(void)
{
	leaf();
}

static CALLED void glue(int ms)
{
	usleep(ms * 1000);
	leaf();
}

static CALLED void request(int ms)
{
	nap(ms);
	/* Its last arguments are still on the stack when the next hook is called. */
	sink = snprintf(NULL, 0, "%d%d%d%d%d%d%d%d", ms, ms, ms, ms, ms, ms, ms, sink);
	inlined();
	inlined();
}

static CALLED void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	sink++;
}

static CALLED int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static CALLED void basic(void)
{
	int pair[] = { 2, 1 };

	request(1);
	request(150);
	request(1);
	glue(20);
	recurse(5);
	qsort(pair, 2, sizeof(*pair), compare);
}

static CALLED void many(void)
{
	for (int i = atoi(arguments[0]); i > 0; i--)
		leaf();
	nap(20);
}

static CALLED void deep(void)
{
	recurse(atoi(arguments[0]));
}

static CALLED void *worker(void *quits)
{
	for (int i = 0; i < 1000; i++)
		leaf();
	if (quits)
		pthread_exit(NULL);
	return NULL;
}

static CALLED void threads(void)
{
	pthread_t ids[4];

	for (int round = 0; round < 5; round++) {
		for (int i = 0; i < 4; i++)
			pthread_create(&ids[i], NULL, worker, i ? NULL : ids);
		for (int i = 0; i < 4; i++)
			pthread_join(ids[i], NULL);
	}
}

static CALLED void in_child(void)
{
	leaf();
	_exit(0);
}

/* The second fork runs no pthread_atfork() handler. */
static CALLED void forks(void)
{
	if (!fork())
		in_child();
	if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
		in_child();
	while (wait(NULL) > 0)
		leaf();
	execl("/proc/self/exe", "scenes", "deep", "2", NULL);
}

static CALLED void modules(void)
{
	for (char **path = arguments; *path; path++) {
		void *module = dlopen(*path, RTLD_NOW);

		unlink(*path);
		((void (*)(void))dlsym(module, "module_main"))();
		dlclose(module);
	}
}

/* The file has to grow after its descriptor's number has gone to another. */
static CALLED void closes(void)
{
	printf("%d\n", open("/dev/null", O_RDONLY));
	fflush(stdout);
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	for (int fd = open("victim", O_RDWR | O_CREAT, 0600), to = 4; to < 1000; to++)
		dup2(fd, to);
	recurse(3000);
}

static CALLED void doomed(void)
{
	usleep(50000);
	if (!strcmp(arguments[0], "_exit"))
		_exit(7);
	raise(atoi(arguments[0]));
}

static CALLED void dies(void)
{
	leaf();
	doomed();
}

static sigjmp_buf landing;

static CALLED void jumper(int depth)
{
	if (depth)
		jumper(depth - 1);
	else if (sink >= 0)
		siglongjmp(landing, 1);
	sink++;
}

static CALLED void large_frame(void)
{
	volatile char room[8192];

	room[sink & 1] = 0;
	sink += room[0] & 0;
}

static CALLED void jumps(void)
{
	for (volatile int i = 0; i < 100; i++)
		if (!sigsetjmp(landing, 0))
			jumper(2);
	usleep(50000);
	large_frame();
	if (!sigsetjmp(landing, 0))
		jumper(2);
}

INLINED void inlined_jumper(void)
{
	jumper(0);
}

/* After each jump, the next call is lower on the stack than those that were left. */
static CALLED void lands(void)
{
	int pair[] = { 2, 1 };

	if (!sigsetjmp(landing, 0))
		inlined_jumper();
	qsort(pair, 2, sizeof(*pair), compare);
	if (!sigsetjmp(landing, 0))
		jumper(1);
	*(volatile char *)__builtin_alloca(4096 + (sink & 1)) = 0;
	leaf();
}

static ucontext_t home, coroutines[2];

static CALLED void yield(int index)
{
	swapcontext(&coroutines[index], &home);
}

static CALLED void coroutine(int index)
{
	for (int i = 0; i < 10; i++) {
		yield(index);
		leaf();
	}
}

static CALLED void resume(int index)
{
	swapcontext(&home, &coroutines[index]);
}

/* One stack is above the caller's frames, and the other far below. */
static CALLED void switches(void)
{
	static char below[16384];
	char above[sizeof(below)];

	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ i ? above : below, 0, sizeof(below) };
		coroutines[i].uc_link = &home;
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int i = 0; i < 22; i++)
		resume(i % 2);
	nap(0);
}

static volatile int n_signals;
static int handler_jumps;

static CALLED void handler(int number)
{
	n_signals++;
	if (handler_jumps)
		siglongjmp(landing, number);
}

/* Most signals interrupt a hook. They are taken on a stack above the one that they interrupt. */
static CALLED void signals(void)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	struct itimerval often = { { 0, 100 }, { 0, 100 } }, never = { 0 };
	static volatile long n_calls;
	char stack[65536];

	handler_jumps = arguments[0] != NULL;
	sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	sigaction(SIGALRM, &action, NULL);
	if (!sigsetjmp(landing, 1))
		setitimer(ITIMER_REAL, &often, NULL);
	while (n_signals < 1000) {
		errno = EDOM;
		leaf();
		n_calls++;
		if (errno != EDOM)
			abort();
	}
	setitimer(ITIMER_REAL, &never, NULL);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	recurse(1);
	printf("%ld %d\n", n_calls, n_signals);
}

static CALLED void api(void)
{
	printf("%d\n", optrace_is_present());
	recurse(7);
	optrace_start();
	recurse(3);
	optrace_reset();
	leaf();
	optrace_pause();
	leaf();
	nap(300);
	optrace_start();
	leaf();
	optrace_pause();
	nap(300);
}

static CALLED size_t glue_enter(const char *name)
{
	return optrace_enter(optrace_name("[toy]", name, "dir/a.toy", 3));
}

static CALLED void named(void)
{
	size_t outer;

	optrace_hide("glue*");
	outer = glue_enter("outer");
	glue(0);
	glue_enter("tail; call");
	leaf();
	optrace_leave(outer);
	optrace_leave(optrace_resume(optrace_name("[toy]", "outer", "dir/a.toy", 3)));
	recurse(1);
}

static CALLED void forks_once(void)
{
	if (!fork()) {
		nap(50);
		_exit(0);
	}
}

static CALLED void starts(int is_first)
{
	optrace_start();
	usleep(is_first ? 50000 : 0);
}

static CALLED void pauses(void)
{
	usleep(1000);
	optrace_pause();
	optrace_start();
	usleep(1000);
}

/* Each of these functions has one call that is counted, and a part that is continued. */
static CALLED void continues(void)
{
	starts(1);
	starts(0);
	pauses();
	forks_once();
	wait(NULL);
}

/* Makes one call for each line that it reads, and then answers. */
static CALLED void serves(void)
{
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		leaf();
		puts("done");
		fflush(stdout);
	}
}

UNTRACED int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "basic", basic },	    { "many", many },	    { "deep", deep },
		{ "threads", threads },	    { "forks", forks },	    { "modules", modules },
		{ "closes", closes },	    { "dies", dies },	    { "jumps", jumps },
		{ "switches", switches },   { "signals", signals }, { "api", api },
		{ "named", named },	    { "serves", serves },   { "lands", lands },
		{ "continues", continues },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
