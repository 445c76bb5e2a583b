/* Allocations in awkward places: hard SCENE. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <opmem.h>

#include "scene.h"

FUNCTION void leaf(size_t bytes)
{
	free(KEEP(malloc(bytes)));
	KEEP(0);
}

/* These two have equal frames, so only their return addresses tell their stacks apart. */
FUNCTION void middle(size_t bytes)
{
	leaf(bytes);
	KEEP(0);
}

FUNCTION void left(void)
{
	middle(1);
	KEEP(1);
}

FUNCTION void right(void)
{
	middle(1000);
	KEEP(2);
}

FUNCTION void stretchy(size_t bytes)
{
	memset(KEEP(alloca(bytes)), 0, bytes);
	leaf(2);
	KEEP(0);
}

FUNCTION void realigned(size_t bytes)
{
	_Alignas(256) char aligned[256];

	KEEP(&aligned[0]);
	KEEP(alloca(bytes));
	stretchy(bytes);
	KEEP(0);
}

FUNCTION void huge_frame(void)
{
	char room[128 << 10];

	KEEP(&room[0]);
	leaf(3);
	KEEP(0);
}

FUNCTION void recursive(int depth, size_t bytes)
{
	if (depth)
		recursive(depth - 1, bytes);
	else
		leaf(bytes);
	KEEP(0);
}

FUNCTION void handler(int number)
{
	leaf(number);
	KEEP(0);
}

FUNCTION void coroutine(void)
{
	leaf(6);
	KEEP(0);
}

FUNCTION void stacks(void)
{
	static ucontext_t outer, inner;
	static char stack[32 << 10];

	for (int i = 1; i <= 100; i++) {
		left();
		right();
		stretchy(16 * (i % 7 + 1));
		realigned(16 * (i % 5 + 1));
	}
	huge_frame();
	recursive(5000, 4);
	recursive(10000, 5);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
	KEEP(0);
}

/* For a while, it is like the first function of a hand-made coroutine. */
FUNCTION void called_by(const void *nothing)
{
	const void *volatile *record = __builtin_frame_address(0);
	const void *caller = record[1];

	record[1] = nothing;
	for (int i = 0; i < 500; i++)
		leaf(1);
	record[1] = caller;
}

static void dead_ends(void)
{
	called_by(NULL);
	called_by(&errno);
}

#ifdef __x86_64__
/* Generated code that calls leaf(bytes) with a frame pointer, or with @junk in its place. */
static void (*generated)(size_t bytes, void (*leaf)(size_t), uintptr_t junk);
static char *stack_end;

static void with_junk(void)
{
	for (int i = -64; i < 64; i++)
		generated(7, leaf, (uintptr_t)stack_end + i);
	for (uintptr_t junk = 1; junk; junk *= 2)
		generated(7, leaf, junk);
}

FUNCTION void without_rules(void)
{
	/* push %rbp; mov %rsp,%rbp; test %rdx,%rdx; cmovne %rdx,%rbp; call *%rsi; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\x85\xd2\x48\x0f\x45\xea\xff\xd6\x5d\xc3";
	static ucontext_t outer, inner;
	const size_t bytes = 64 << 10;
	char *area = mmap(NULL, 3 * bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	stack_end = area + bytes;
	generated = memcpy(area + 2 * bytes, code, sizeof(code));
	CHECK(!mprotect(stack_end, bytes, PROT_NONE) &&
	      !mprotect(area + 2 * bytes, bytes, PROT_READ | PROT_EXEC));
	for (int i = 0; i < 1000; i++)
		generated(1, leaf, 0);
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = area, .ss_size = bytes };
	inner.uc_link = &outer;
	makecontext(&inner, with_junk, 0);
	swapcontext(&outer, &inner);
	KEEP(0);
}
#else
#define without_rules abort
#endif

static volatile sig_atomic_t n_signals;

FUNCTION void on_alarm(int number)
{
	int saved = errno;
	void *frames[8];

	(void)number;
	close(open("/dev/null", O_RDONLY));
	backtrace(frames, 8);
	n_signals++;
	errno = saved;
}

/* Prints how many blocks it has allocated, and how many descriptors its handler has opened. */
FUNCTION void signals(void)
{
	const struct itimerval often = { { 0, 300 }, { 0, 300 } };
	long n_blocks = 0;
	void *frames[8];

	backtrace(frames, 8);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (; n_signals < 1000; n_blocks++) {
		errno = EDOM;
		recursive(n_blocks % 300, 1 + n_blocks % 3000);
		CHECK(errno == EDOM);
	}
	signal(SIGALRM, SIG_IGN);
	printf("%ld %d\n", n_blocks, n_signals);
}

static void *churn(void *argument)
{
	for (;;)
		leaf(8);
	return argument;
}

FUNCTION void in_child(void)
{
	KEEP(malloc(321));
}

static sigjmp_buf landing;
static volatile bool is_done;

static void jump_away(int number)
{
	if (++n_signals == 1000 && getenv("EXITS"))
		exit(0);
	siglongjmp(landing, number);
}

/* No handler may jump out of malloc(), but one may out of a pool's own code. */
FUNCTION void reuse_pool(size_t first)
{
	static char pool[4096];

	for (size_t i = first; i < sizeof(pool); i += 32)
		opmem_pool_alloc(pool + i, 16);
	for (size_t i = first; i < sizeof(pool); i += 32)
		opmem_pool_free(pool + i);
}

static void *share_pool(void *argument)
{
	while (!is_done)
		reuse_pool(16);
	return argument;
}

static pthread_t sharer;

FUNCTION void afterwards(void)
{
	is_done = true;
	pthread_join(sharer, NULL);
	for (int i = 0; i < 10000; i++)
		leaf(5);
}

/* The other thread needs the locks that this one holds when it is interrupted. */
static void jumps(void)
{
	const struct itimerval often = { { 0, 300 }, { 0, 300 } };
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	CHECK(!pthread_create(&sharer, NULL, share_pool, NULL));
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	atexit(afterwards);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = jump_away }, NULL);
	if (!sigsetjmp(landing, 1))
		setitimer(ITIMER_REAL, &often, NULL);
	while (n_signals < 1000)
		reuse_pool(0);
	signal(SIGALRM, SIG_IGN);
}

/* The child is shut in before its first block, and its own child from the start. */
static void jails(void)
{
	int status;

	if (!fork()) {
		CHECK(!chroot("jail") && !chdir("/"));
		in_child();
		if (!fork()) {
			in_child();
			_exit(0);
		}
	}
	CHECK(wait(&status) > 0 && !status);
}

static void forks(void)
{
	void *inherited = KEEP(malloc(123));
	pthread_t id;
	int status;

	CHECK(!pthread_create(&id, NULL, churn, NULL));
	for (int i = 0; i < 10; i++) {
		if (!fork()) {
			free(inherited);
			in_child();
			if (i)
				_exit(0);
			execl("/proc/self/exe", "hard", "in_child", NULL);
		}
		CHECK(wait(&status) > 0 && !status);
	}
}

/* It makes the file grow after its descriptor has gone. */
static void closes_all(void)
{
	leaf(1);
	closefrom(3);
	CHECK(open("own", O_CREAT | O_WRONLY, 0644) == 3);
	for (int depth = 0; depth < 2000; depth++)
		recursive(depth, 1);
}

static void ends(void)
{
	const char *number = getenv("SIGNAL");

	in_child();
	if (!number)
		_exit(3);
	raise(atoi(number));
}

/* The second module takes the addresses of the first. */
static void modules(void)
{
	static const char *const names[][2] = { { "./first.so", "first" },
						{ "./other.so", "other" } };

	for (int i = 0; i < 6; i++) {
		void *module = dlopen(names[i % 2][0], RTLD_NOW);

		CHECK(module && !dlerror());
		CHECK(((int (*)(void))dlsym(module, names[i % 2][1]))());
		dlclose(module);
	}
}

static void *drop(void *block)
{
	free(block);
	return NULL;
}

/* It takes the smallest blocks off every free list, and so trips over any that was overwritten. */
static void reuses(void)
{
	pthread_t id;

	for (int i = 0; i < 20; i++) {
		CHECK(!pthread_create(&id, NULL, drop, malloc(8)) && !pthread_join(id, NULL));
		leaf(8);
	}
	for (int i = 0; i < 16; i++)
		KEEP(malloc(8));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "stacks", stacks },	      { "signals", signals },
		{ "forks", forks },	      { "in_child", in_child },
		{ "closes_all", closes_all }, { "ends", ends },
		{ "modules", modules },	      { "reuses", reuses },
		{ "dead_ends", dead_ends },   { "without_rules", without_rules },
		{ "jumps", jumps },	      { "jails", jails },
	};

	return run_scene(scenes, argv[argc - 1]);
}
