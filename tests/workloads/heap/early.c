/* A library whose constructor runs before the agent's. $EARLY names its scene. */
#include <dlfcn.h>
#include <unistd.h>

#include "scene.h"

/* The message must outlast the first use of other hooks. */
static void keeps_error(void)
{
	const char *message;

	CHECK(!dlopen("/no/such/module.so", RTLD_NOW));
	message = dlerror();
	close(dup(STDERR_FILENO));
	free(KEEP(realloc(KEEP(malloc(1)), 100)));
	puts(message);
}

__attribute__((constructor)) static void start(void)
{
	static const struct scene scenes[] = { { "keeps_error", keeps_error } };

	run_scene(scenes, getenv("EARLY"));
}
