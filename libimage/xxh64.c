// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/xxh64.h"

#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define PRIME_1 0x9e3779b185ebca87ULL
#define PRIME_2 0xc2b2ae3d27d4eb4fULL
#define PRIME_3 0x165667b19e3779f9ULL
#define PRIME_4 0x85ebca77c2b2ae63ULL
#define PRIME_5 0x27d4eb2f165667c5ULL

#define LANES 4
#define FIRST_LANES PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1
#define STRIPE_BYTES (LANES * sizeof(uint64_t))
#define BLOCK_BYTES (64 * OP_KIB) /* A whole number of stripes. */

static uint64_t rotate(uint64_t value, unsigned bits)
{
	return value << bits | value >> (64 - bits);
}

static uint64_t absorb(uint64_t lane, uint64_t word)
{
	return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

static void absorb_stripes(uint64_t lanes[static LANES], struct op_cursor *in)
{
	uint64_t a = lanes[0], b = lanes[1], c = lanes[2], d = lanes[3];

	while (op_cursor_left(in) >= STRIPE_BYTES) {
		uint64_t words[LANES];

		memcpy(words, op_cursor_bytes(in, STRIPE_BYTES), STRIPE_BYTES);
		a = absorb(a, le64toh(words[0]));
		b = absorb(b, le64toh(words[1]));
		c = absorb(c, le64toh(words[2]));
		d = absorb(d, le64toh(words[3]));
	}
	memcpy(lanes, (uint64_t[]){ a, b, c, d }, STRIPE_BYTES);
}

static uint64_t join_lanes(const uint64_t lanes[static LANES])
{
	uint64_t hash = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) +
			rotate(lanes[3], 18);

	for (size_t i = 0; i < LANES; i++)
		hash = (hash ^ absorb(0, lanes[i])) * PRIME_1 + PRIME_4;
	return hash;
}

static uint64_t finish(const uint64_t lanes[static LANES], uint64_t len, struct op_cursor *tail)
{
	uint64_t hash = (len >= STRIPE_BYTES ? join_lanes(lanes) : PRIME_5) + len;

	while (op_cursor_left(tail) >= 8)
		hash = rotate(hash ^ absorb(0, op_cursor_u64(tail)), 27) * PRIME_1 + PRIME_4;
	if (op_cursor_left(tail) >= 4)
		hash = rotate(hash ^ op_cursor_u32(tail) * PRIME_1, 23) * PRIME_2 + PRIME_3;
	while (op_cursor_left(tail))
		hash = rotate(hash ^ op_cursor_u8(tail) * PRIME_5, 11) * PRIME_1;
	hash = (hash ^ hash >> 33) * PRIME_2;
	hash = (hash ^ hash >> 29) * PRIME_3;
	return hash ^ hash >> 32;
}

uint64_t xxh64_bytes(const void *bytes, size_t len)
{
	uint64_t lanes[LANES] = { FIRST_LANES };
	struct op_cursor in = op_cursor_over(bytes, len);

	absorb_stripes(lanes, &in);
	return finish(lanes, len, &in);
}

bool xxh64_file(int fd, uint64_t len, uint64_t *ret)
{
	uint64_t lanes[LANES] = { FIRST_LANES };
	OP_SCOPED(op_drop_memory) void *block = malloc(BLOCK_BYTES);
	struct op_cursor in = { 0 };

	if (!block)
		return false;
	for (uint64_t done = 0; done < len; done += BLOCK_BYTES) {
		size_t step = OP_MIN(BLOCK_BYTES, len - done);

		if (!op_read_at(fd, block, step, done))
			return false;
		in = op_cursor_over(block, step);
		absorb_stripes(lanes, &in);
	}
	*ret = finish(lanes, len, &in);
	return true;
}
