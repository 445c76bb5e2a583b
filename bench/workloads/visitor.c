// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A short process with threads, which work in a library that it loads and unloads: visitor LIBRARY.
 * With -shared, this file is also that library.
 */
#include <dlfcn.h>
#include <pthread.h>

#define N_THREADS 3

void *work(void *unused);

void *work(void *unused)
{
	for (volatile int i = 0; i < 200000; i++)
		;
	return unused;
}

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
	void *(*theirs)(void *) = library ? (void *(*)(void *))dlsym(library, "work") : NULL;
	pthread_t threads[N_THREADS];

	for (int i = 0; i < N_THREADS; i++)
		if (!theirs || pthread_create(&threads[i], NULL, theirs, NULL))
			return 1;
	work(NULL);
	for (int i = 0; i < N_THREADS; i++)
		pthread_join(threads[i], NULL);
	return dlclose(library);
}
