/* Runs churn.c's loop in each of several threads: churn_threads THREADS COUNT. */
#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 64
#define N_SLOTS 4096

static long count;

__attribute__((noinline)) static void *nest(unsigned depth, size_t bytes)
{
	void *block = depth ? nest(depth - 1, bytes) : malloc(bytes);

	__asm__ volatile("" ::: "memory");
	return block;
}

static void *churn(void *seed)
{
	void *slots[N_SLOTS] = { 0 };
	unsigned random = (unsigned long)seed;

	for (long left = count; left > 0; left--) {
		void **slot = &slots[(random = random * 1664525 + 1013904223) >> 8 & (N_SLOTS - 1)];

		free(*slot);
		*slot = nest(8 + (random >> 28), 16 + ((random >> 20) & 255));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long n_threads = argc == 3 ? atol(argv[1]) : 0;
	pthread_t ids[MAX_THREADS];

	if (n_threads < 1 || n_threads > MAX_THREADS)
		return 2;
	count = atol(argv[2]);
	for (long i = 0; i < n_threads; i++)
		if (pthread_create(&ids[i], NULL, churn, (void *)(i + 1)))
			return 1;
	for (long i = 0; i < n_threads; i++)
		pthread_join(ids[i], NULL);
	return 0;
}
