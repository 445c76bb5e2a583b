// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/paged_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libutil/hash.h"

#define PAGE_BYTES 2048
#define N_PAGES 256

/* Slots take pages in order of first use, so that a file that is read little costs little. */
struct paged_cache {
	struct paged_slot {
		uint64_t number;
		size_t len; /* 0 if it holds nothing. */
		uint8_t *bytes;
	} slots[N_PAGES];
	size_t n_taken;
	uint8_t pages[N_PAGES][PAGE_BYTES];
};

void paged_file_release(struct paged_file *file)
{
	free(file->cache);
	file->cache = NULL;
}

static size_t read_directly(const struct paged_file *file, uint64_t offset, void *out, size_t len)
{
	if (file->read)
		return file->read(file->context, offset, out, len);

	ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, out, len, (off_t)offset));

	return got < 0 ? 0 : (size_t)got;
}

static const struct paged_slot *fetch(struct paged_file *file, uint64_t number)
{
	struct paged_cache *cache = file->cache;
	struct paged_slot *slot = &cache->slots[op_hash_mix(0, number) % N_PAGES];

	if (slot->len && slot->number == number)
		return slot;
	if (!slot->bytes)
		slot->bytes = cache->pages[cache->n_taken++];
	slot->number = number;
	slot->len = read_directly(file, number * PAGE_BYTES, slot->bytes, PAGE_BYTES);
	return slot;
}

size_t paged_file_read_some(struct paged_file *file, uint64_t offset, void *out, size_t len)
{
	size_t done = 0;

	if (!file->cache && (file->cache = malloc(sizeof(*file->cache))))
		memset(file->cache, 0, offsetof(struct paged_cache, pages));
	if (!file->cache || len > PAGE_BYTES)
		return read_directly(file, offset, out, len);

	while (done < len) {
		const struct paged_slot *slot = fetch(file, (offset + done) / PAGE_BYTES);
		size_t at = (offset + done) % PAGE_BYTES;

		if (at >= slot->len)
			break;

		size_t part = OP_MIN(len - done, slot->len - at);

		memcpy((uint8_t *)out + done, slot->bytes + at, part);
		done += part;
	}
	return done;
}
