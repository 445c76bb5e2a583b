// SPDX-License-Identifier: LGPL-2.1-or-later
/* The agent's own heap: free lists by size for small blocks, and a mapping for each large one. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "agents/common/process.h"

/* Sizes go up in steps of 16 to here, and then by quarters of a power of two. */
#define FINE_BYTES 128
#define FINE_CLASSES (FINE_BYTES / 16)
#define MAX_SMALL_BYTES (64 * OP_KIB)
#define SPARE_BYTES (256 * OP_KIB)

struct header {
	_Alignas(16) size_t bytes; /* With this. */
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker chooses these names. */
void *__wrap_malloc(size_t bytes);
void *__wrap_calloc(size_t count, size_t each);
void *__wrap_realloc(void *old, size_t bytes);
void *__wrap_reallocarray(void *old, size_t count, size_t each);
char *__wrap_strdup(const char *text);
void __wrap_free(void *block);

/* Rounds *@bytes up to the size of its class. */
static unsigned class_of(size_t *bytes)
{
	unsigned shift = *bytes <= FINE_BYTES ? 4 : 61 - __builtin_clzll(*bytes - 1);
	size_t steps = ((*bytes - 1) >> shift) + 1;

	*bytes = steps << shift;
	return shift == 4 ? steps - 1 : FINE_CLASSES + 4 * (shift - 5) + (steps - 5);
}

static void *map(size_t bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return start == MAP_FAILED ? NULL : start;
}

static void *take_small(struct agent_process *process, unsigned class, size_t bytes)
{
	void *block = process->free_blocks[class];

	if (block) {
		process->free_blocks[class] = *(void **)block;
		return block;
	}
	if (process->spare_bytes < bytes) {
		block = map(SPARE_BYTES);
		if (!block)
			return NULL;
		process->spare = block;
		process->spare_bytes = SPARE_BYTES;
	}
	process->spare += bytes;
	process->spare_bytes -= bytes;
	return process->spare - bytes;
}

void *__wrap_malloc(size_t bytes)
{
	struct agent_process *process = agent_process();
	struct header *header;

	if (!process || __builtin_add_overflow(bytes, sizeof(*header), &bytes)) {
		errno = ENOMEM;
		return NULL;
	}
	if (bytes > MAX_SMALL_BYTES) {
		header = map(bytes);
	} else {
		unsigned class = class_of(&bytes);

		agent_mutex_lock(&process->heap_lock);
		header = take_small(process, class, bytes);
		agent_mutex_unlock(&process->heap_lock);
	}
	if (!header)
		return NULL;
	header->bytes = bytes;
	return header + 1;
}

void __wrap_free(void *block)
{
	struct agent_process *process = agent_process();
	struct header *header;
	void **list;

	if (!block)
		return;
	header = (struct header *)block - 1;
	if (header->bytes > MAX_SMALL_BYTES) {
		munmap(header, header->bytes);
		return;
	}
	list = &process->free_blocks[class_of(&header->bytes)];
	agent_mutex_lock(&process->heap_lock);
	*(void **)header = *list;
	*list = header;
	agent_mutex_unlock(&process->heap_lock);
}

static size_t product(size_t count, size_t each)
{
	size_t bytes;

	return __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes;
}

void *__wrap_calloc(size_t count, size_t each)
{
	size_t bytes = product(count, each);
	void *block = __wrap_malloc(bytes);

	return block && bytes <= MAX_SMALL_BYTES ? memset(block, 0, bytes) : block;
}

void *__wrap_realloc(void *old, size_t bytes)
{
	size_t room = old ? ((struct header *)old)[-1].bytes - sizeof(struct header) : 0;
	void *block = old && bytes <= room ? old : __wrap_malloc(bytes);

	if (block && old && block != old) {
		memcpy(block, old, room);
		__wrap_free(old);
	}
	return block;
}

void *__wrap_reallocarray(void *old, size_t count, size_t each)
{
	return __wrap_realloc(old, product(count, each));
}

char *__wrap_strdup(const char *text)
{
	size_t bytes = strlen(text) + 1;
	char *copy = __wrap_malloc(bytes);

	return copy ? memcpy(copy, text, bytes) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
