/* What the programs in this folder share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION __attribute__((noipa)) static
/* The compiler must take the block for used, and the call for no tail call. */
#define KEEP(block)                                                                                \
	({                                                                                         \
		__typeof__(block) kept_ = (block);                                                 \
		__asm__ volatile("" : "+r"(kept_)::"memory");                                      \
		kept_;                                                                             \
	})
#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct scene {
	const char *name;
	void (*run)(void);
};

static inline int run_scene(const struct scene *scenes, const char *name)
{
	while (strcmp(scenes->name, name) != 0)
		scenes++;
	scenes->run();
	return KEEP(0);
}
