/* Signal handlers that jump, on stacks of their own. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "scene.h"

#define AUTODISARM (1U << 31)
#define HANDLER __attribute__((no_instrument_function)) static

static sigjmp_buf landing;
static volatile int n_signals;

FUNCTION void leaf(void)
{
	free(KEEP(malloc(1)));
}

/* Each level is a new stack, for which an agent blocks signals. */
FUNCTION void sink(void)
{
	leaf();
	sink();
	KEEP(0);
}

FUNCTION void sink_below(size_t bytes)
{
	KEEP(alloca(bytes));
	sink();
	KEEP(0);
}

/* Its depth makes all of those stacks new again. */
FUNCTION void sink_anew(int depth, size_t bytes)
{
	if (depth)
		sink_anew(depth - 1, bytes);
	else
		sink_below(bytes);
	KEEP(0);
}

HANDLER void jump_out(int number)
{
	siglongjmp(landing, number);
}

static void handle(int number, void (*handler)(int), stack_t stack)
{
	CHECK(!sigaltstack(&stack, NULL));
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
}

static void overflows(void)
{
	static char stack[64 << 10];

	leaf();
	handle(SIGSEGV, jump_out, (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) });
	CHECK(!setrlimit(RLIMIT_STACK, &(struct rlimit){ 256 << 10, 256 << 10 }));
	sigsetjmp(landing, 1);
	if (++n_signals <= 20)
		sink_anew(n_signals, (220 << 10) + 16 * n_signals);
	puts("recovered");
}

HANDLER void jump_within(int number)
{
	if (!sigsetjmp(landing, 0))
		siglongjmp(landing, number);
	n_signals++;
}

/* The handler's stack is above the one that it interrupts, and the kernel does not show it. */
static void stays(void)
{
	const struct itimerval often = { { 0, 300 }, { 0, 300 } };
	char stack[64 << 10];
	long n_calls = 0;

	handle(SIGALRM, jump_within, (stack_t){ stack, AUTODISARM, sizeof(stack) });
	setitimer(ITIMER_REAL, &often, NULL);
	for (; n_signals < 500; n_calls++)
		leaf();
	signal(SIGALRM, SIG_IGN);
	printf("%ld\n", n_calls);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "overflows", overflows }, { "stays", stays } };

	return run_scene(scenes, argv[argc - 1]);
}
