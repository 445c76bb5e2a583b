/* A library whose constructor runs before the agent's. $EARLY names its scene. */
#include <dlfcn.h>
#include <locale.h>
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

int __cxa_atexit(void (*handler)(void *), void *context, void *module);

static void say_last(void *context)
{
	(void)context;
	printf("%s %s\n", getenv("LAST"), setlocale(LC_CTYPE, NULL));
}

static void say_last_on_exit(int status, void *context)
{
	(void)status;
	say_last(context);
}

static void set_up_libc(void)
{
	setenv("LAST", "words", 1);
	setlocale(LC_CTYPE, "C.UTF-8");
}

static void with_on_exit(void)
{
	on_exit(say_last_on_exit, NULL);
	set_up_libc();
}

/* A handler that belongs to no module is not run with the destructors. */
static void with_atexit(void)
{
	__cxa_atexit(say_last, NULL, NULL);
	set_up_libc();
}

__attribute__((constructor)) static void start(void)
{
	static const struct scene scenes[] = {
		{ "keeps_error", keeps_error },
		{ "on_exit", with_on_exit },
		{ "atexit", with_atexit },
	};

	run_scene(scenes, getenv("EARLY") ?: "keeps_error");
}
