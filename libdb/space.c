// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/space.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "libdb/index.h"
#include "libdb/model.h"
#include "libutil/clock.h"

/* A multiple of every page size. */
#define MIN_GROWTH_BYTES (64 * OP_KIB)
#define MAX_GROWTH_BYTES (16 * OP_MIB)
#define MIN_BLOCK_BYTES 512
#define MAX_BLOCK_BYTES (64 * OP_KIB)
/* A full disk must not cost a system call for every sample. */
#define RETRY_NS (50 * OP_NS_PER_MS)

/* Two shared mappings of a file show the same pages, so what points into the old one stays good. */
static void *widen_view(struct odb_space *space, size_t bytes)
{
	struct iovec view = space->views[space->n_views - 1];

	if (bytes <= view.iov_len)
		return view.iov_base;
	view.iov_len = OP_MAX(bytes, 2 * view.iov_len);
	view.iov_base = mmap(NULL, view.iov_len, PROT_READ | PROT_WRITE, MAP_SHARED, space->fd, 0);
	if (view.iov_base != MAP_FAILED)
		space->views[space->n_views++] = view;
	return view.iov_base;
}

/* The disk blocks are reserved first: a store to a mapped hole on a full disk is a SIGBUS. */
static bool resize(struct odb_space *space, size_t bytes)
{
	size_t old = space->mapped_bytes;
	void *base;

	if (space->get_fd && (space->fd = space->get_fd(bytes)) < 0)
		return false;
	do
		errno = posix_fallocate(space->fd, (off_t)old, (off_t)(bytes - old));
	while (errno == EINTR);
	if (errno)
		return false;
	if (space->n_views)
		base = widen_view(space, bytes);
	else if (old)
		base = mremap(space->base, old, bytes, MREMAP_MAYMOVE);
	else
		base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, space->fd, 0);
	if (base == MAP_FAILED)
		return false;
	space->base = base;
	space->mapped_bytes = bytes;
	return true;
}

static bool grow(struct odb_space *space, uint64_t needed_bytes)
{
	uint64_t least = OP_ROUND_UP(needed_bytes, MIN_GROWTH_BYTES);
	uint64_t ahead = OP_MIN(least / 4, MAX_GROWTH_BYTES) / MIN_GROWTH_BYTES * MIN_GROWTH_BYTES;
	uint64_t now_ns = op_now_ns();

	if (now_ns < space->retry_ns) {
		errno = space->retry_errno;
		return false;
	}
	errno = EFBIG;
	if (least + ahead <= OP_MIN(ODB_INDEX_MAX_POSITION, SIZE_MAX / 2) &&
	    (resize(space, least + ahead) || (ahead && resize(space, least))))
		return true;
	space->retry_errno = errno;
	space->retry_ns = now_ns + RETRY_NS;
	return false;
}

bool odb_space_open(struct odb_space *space, int fd)
{
	struct odb_file_header header = { .magic = ODB_MAGIC,
					  .version = ODB_FORMAT_VERSION,
					  .form = ODB_FORM_LIVE,
					  .used_bytes = sizeof(header) };

	*space = (struct odb_space){ .fd = fd, .used_bytes = sizeof(header) };
	if (!grow(space, sizeof(header)))
		return false;
	memcpy(space->base, &header, sizeof(header));
	return true;
}

void odb_space_pin(struct odb_space *space, int (*get_fd)(uint64_t file_bytes))
{
	space->get_fd = get_fd;
	space->views[space->n_views++] = (struct iovec){ space->base, space->mapped_bytes };
}

/* Using the part has brought back some of what lies before it, so that goes again too. */
void odb_space_unload(const struct odb_space *space, const void *start, size_t bytes)
{
	for (const struct iovec *view = space->views; view < space->views + space->n_views;
	     view++) {
		size_t position = (uintptr_t)start - (uintptr_t)view->iov_base;
		size_t from = position / ODB_NEARBY_BYTES * ODB_NEARBY_BYTES;

		from -= OP_MIN(from, ODB_NEARBY_BYTES);
		if (position < view->iov_len)
			madvise((char *)view->iov_base + from, position + bytes - from,
				MADV_DONTNEED);
	}
}

static bool make_anonymous(void *start, size_t bytes)
{
	return mmap(start, bytes, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void odb_space_close(struct odb_space *space)
{
	for (size_t i = 0; i < space->n_views; i++)
		make_anonymous(space->views[i].iov_base, space->views[i].iov_len);
	if (space->base && !space->n_views)
		munmap(space->base, space->mapped_bytes);
}

uint64_t odb_space_add_block(struct odb_space *space, const struct odb_block *like, size_t bytes)
{
	uint64_t position = space->used_bytes;
	struct odb_block block = *like;
	struct odb_file_header *header;

	block.bytes = OP_ROUND_UP(bytes, sizeof(block));
	block.check = odb_block_check(&block, position);
	if (position + block.bytes > space->mapped_bytes && !grow(space, position + block.bytes))
		return 0;
	memcpy(odb_space_at(space, position), &block, sizeof(block));
	space->used_bytes += block.bytes;
	header = odb_space_at(space, 0);
	__atomic_store_n(&header->used_bytes, space->used_bytes, __ATOMIC_RELEASE);
	return position;
}

uint64_t odb_space_reserve(struct odb_space *space, uint64_t *tail, const struct odb_block *like,
			   size_t len)
{
	size_t needed = sizeof(*like) + len + like->entry_bytes, bytes = MIN_BLOCK_BYTES;
	uint64_t position;

	if (space->detached) {
		errno = EIO;
		return 0;
	}
	if (*tail) {
		struct odb_block block = *(struct odb_block *)odb_space_at(space, *tail);

		if (block.used_bytes + needed <= block.bytes &&
		    *tail + block.bytes <= space->used_bytes)
			return *tail + sizeof(block) + block.used_bytes;
		bytes = OP_MIN(2ULL * block.bytes, MAX_BLOCK_BYTES);
	}
	position = odb_space_add_block(space, like, OP_MAX(bytes, needed));
	if (!position)
		return 0;
	*tail = position;
	return position + sizeof(*like);
}

void odb_space_publish(struct odb_space *space, uint64_t tail, size_t len)
{
	struct odb_block *block = odb_space_at(space, tail);

	__atomic_store_n(&block->used_bytes, block->used_bytes + len, __ATOMIC_RELEASE);
}

bool odb_space_rescue(struct odb_space *space, const void *address)
{
	if ((uintptr_t)address - (uintptr_t)space->base >= space->mapped_bytes)
		return false;
	space->detached = true;
	return make_anonymous(space->base, space->mapped_bytes);
}
