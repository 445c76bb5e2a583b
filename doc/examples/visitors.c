// SPDX-License-Identifier: LGPL-2.1-or-later
/* Counts the distinct lines of its input. It has a flaw, which the tutorial finds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N_BUCKETS 65536

struct visitor {
	struct visitor *next;
	char name[];
};

static struct visitor *buckets[N_BUCKETS];

static unsigned int hash(const char *name)
{
	unsigned int sum = 0;

	while (*name)
		sum += (unsigned char)*name++;
	return sum % N_BUCKETS;
}

static int is_known(const char *name)
{
	for (struct visitor *v = buckets[hash(name)]; v; v = v->next)
		if (!strcmp(v->name, name))
			return 1;
	return 0;
}

static void remember(const char *name)
{
	struct visitor **bucket = &buckets[hash(name)];
	size_t size = strlen(name) + 1;
	struct visitor *v = malloc(sizeof(*v) + size);

	if (!v)
		abort();
	memcpy(v->name, name, size);
	v->next = *bucket;
	*bucket = v;
}

int main(void)
{
	unsigned long count = 0;
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		if (!is_known(line)) {
			remember(line);
			count++;
		}
	}
	printf("%lu visitors\n", count);
	return 0;
}
