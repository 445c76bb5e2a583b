/* Allocations with known answers: counts SCENE. */
/* NOLINTBEGIN(clang-analyzer-*): these are the odd cases, on purpose. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <opmem.h>
#include <pthread.h>
#include <pty.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "scene.h"

#define N_THREADS 4
#define ROUNDS 20000

FUNCTION void *xmalloc(size_t bytes)
{
	return KEEP(malloc(bytes));
}

FUNCTION void *my_alloc(size_t bytes)
{
	return KEEP(xmalloc(bytes));
}

FUNCTION void brief(void)
{
	for (int i = 0; i < 1000; i++)
		free(KEEP(malloc(24)));
}

FUNCTION void lasting(void)
{
	void *block = KEEP(my_alloc(100000));

	usleep(50000);
	free(block);
}

FUNCTION void growing(void)
{
	void *block = NULL;

	for (size_t bytes = 100; bytes <= 1000; bytes += 100)
		block = KEEP(realloc(block, bytes));
	free(block);
}

FUNCTION void leaking(void)
{
	for (int i = 0; i < 3; i++)
		KEEP(xmalloc(777));
}

static void known(void)
{
	leaking();
	brief();
	lasting();
	growing();
}

static void every_function(void)
{
	void *blocks[] = { malloc(0),	     calloc(3, 7),
			   memalign(64, 33), aligned_alloc(32, 64),
			   valloc(5),	     reallocarray(NULL, 5, 9),
			   strdup("text"),   NULL };
	void *moved = KEEP(realloc(KEEP(malloc(10)), 300000));

	CHECK(!posix_memalign(&blocks[7], 128, 11));
	CHECK(!KEEP(realloc(KEEP(malloc(12)), 0)));
	for (size_t i = 1; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(KEEP(blocks[i]));
	printf("%d\n", KEEP(blocks[0]) && moved);
}

FUNCTION void failing(void)
{
	void *block = KEEP(malloc(40)), *none = NULL;
	size_t huge = KEEP(SIZE_MAX / 2);

	CHECK(!KEEP(malloc(huge)) && errno == ENOMEM);
	CHECK(!KEEP(calloc(huge, huge)) && !KEEP(reallocarray(NULL, huge, huge)));
	CHECK(posix_memalign(&none, 3, 8) == EINVAL);
	CHECK(!KEEP(realloc(KEEP(block), huge)));
	free(block);
}

static pthread_barrier_t barrier;
static void *passed[N_THREADS][1000];

FUNCTION void *at_the_peak(void)
{
	return KEEP(malloc(1000));
}

/* Threads churn, reach the one peak together, and then free each other's blocks. */
static void *work(void *argument)
{
	size_t own = (uintptr_t)argument;

	for (int turn = 0; turn < 3; turn++) {
		size_t count = turn == 1 ? 1000 : 999;

		for (int i = 0; i < ROUNDS; i++)
			free(KEEP(malloc(1 + i % 500)));
		pthread_barrier_wait(&barrier);
		for (size_t i = 0; i < count; i++)
			passed[own][i] = turn == 1 ? at_the_peak() : KEEP(malloc(1000));
		pthread_barrier_wait(&barrier);
		for (size_t i = 0; i < count; i++)
			free(passed[(own + 1) % N_THREADS][i]);
	}
	return NULL;
}

static void threads(void)
{
	pthread_t ids[N_THREADS];

	pthread_barrier_init(&barrier, NULL, N_THREADS);
	for (uintptr_t i = 0; i < N_THREADS; i++)
		CHECK(!pthread_create(&ids[i], NULL, work, (void *)i));
	for (int i = 0; i < N_THREADS; i++)
		pthread_join(ids[i], NULL);
}

FUNCTION void *visit(void *argument)
{
	free(KEEP(malloc(8)));
	return argument;
}

static void many_threads(void)
{
	pthread_t id;

	for (int i = 0; i < 2000; i++)
		CHECK(!pthread_create(&id, NULL, visit, NULL) && !pthread_join(id, NULL));
}

FUNCTION void files(void)
{
	int pair[2], fd = open("kept file", O_CREAT | O_WRONLY, 0640);

	CHECK(fd == 3 && dup2(fd, 20) == 20 && !close(20));
	fclose(fopen("/dev/null", "r"));
	closedir(opendir("/"));
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !close_range(pair[0], pair[1], 0));
	CHECK(open("/no/such/file", O_RDONLY) < 0 && errno == ENOENT);
	if (!vfork()) {
		close(fd);
		_exit(0);
	}
}

/* Prints how many descriptors it has left open: a machine may lack either kind. */
FUNCTION void rare_files(void)
{
	int master, slave, count = openpty(&master, &slave, NULL, NULL, NULL) ? 0 : 2;
	int (*open_process)(pid_t pid, unsigned flags) = dlsym(RTLD_DEFAULT, "pidfd_open");
	int child = forkpty(&master, NULL, NULL, NULL);

	if (!child)
		_exit(0);
	count += child > 0;
	count += open_process && open_process(getpid(), 0) >= 0;
	printf("%d\n", count);
}

FUNCTION void mappings(void)
{
	const size_t unit = 1 << 16;
	char *whole = mmap(NULL, 10 * unit, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *moved = mmap(NULL, unit, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(!munmap(whole + 2 * unit, 3 * unit));
	moved = mremap(moved, unit, 4 * unit, MREMAP_MAYMOVE);
	CHECK(!munmap(moved, 4 * unit));
}

FUNCTION void pool(void)
{
	char *arena = KEEP(malloc(1 << 20));

	for (int i = 0; i < 1000; i++)
		opmem_pool_alloc(arena + 1000 * i, 50);
	opmem_pool_realloc(arena, arena + 500, 70);
	opmem_pool_free(arena + 500);
	opmem_pool_clear(arena, 990000);
	printf("%d\n", opmem_is_present());
}

FUNCTION void two_arenas(void)
{
	static char first[4096];

	opmem_pool_alloc(first, sizeof(first));
	opmem_pool_alloc(KEEP(malloc(4096)), 4096);
}

FUNCTION void small_ones(void)
{
	for (int i = 0; i < 2000000; i++)
		free(KEEP(malloc(32)));
}

FUNCTION void large_ones(void)
{
	for (int i = 0; i < 5000; i++)
		free(KEEP(malloc(20000)));
}

static void mixed(void)
{
	small_ones();
	large_ones();
}

FUNCTION void late(void)
{
	KEEP(malloc(55));
}

static void early_and_late(void)
{
	void *early = KEEP(malloc(44));

	usleep(1600000);
	free(early);
	late();
}

/* Leaves every fourth of its blocks, and waits for the end of its input. */
FUNCTION void holes(void)
{
	static void *blocks[4000];

	for (int i = 0; i < 4000; i++)
		blocks[i] = KEEP(malloc(1016));
	for (int i = 0; i < 4000; i++)
		if (i % 4)
			free(blocks[i]);
	close(creat("ready", 0644));
	CHECK(read(STDIN_FILENO, blocks, 1) >= 0);
}

FUNCTION void *acquire(size_t bytes)
{
	return KEEP(malloc(bytes));
}

FUNCTION void dispose(void *block)
{
	free(block);
	KEEP(0);
}

/* Five times, three blocks of one size overlap. One of another size spans them all. */
static void pattern(void)
{
	void *outer = acquire(4096), *blocks[3];

	for (int round = 0; round < 5; round++) {
		for (int i = 0; i < 3; i++)
			blocks[i] = acquire(48), usleep(1000);
		for (int i = 3; i--;)
			usleep(1000), dispose(blocks[i]);
	}
	dispose(outer);
	KEEP(0);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "known", known },
		{ "every_function", every_function },
		{ "failing", failing },
		{ "threads", threads },
		{ "many_threads", many_threads },
		{ "files", files },
		{ "rare_files", rare_files },
		{ "mappings", mappings },
		{ "pool", pool },
		{ "two_arenas", two_arenas },
		{ "mixed", mixed },
		{ "early_and_late", early_and_late },
		{ "holes", holes },
		{ "pattern", pattern },
	};

	return run_scene(scenes, argv[argc - 1]);
}
/* NOLINTEND(clang-analyzer-*) */
