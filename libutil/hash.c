// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/hash.h"

#include <string.h>

uint64_t op_hash_bytes(uint64_t hash, const void *bytes, size_t len)
{
	const uint8_t *at = bytes;
	uint64_t word;

	hash = op_hash_mix(hash, len);
	for (; len >= sizeof(word); at += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = op_hash_mix(hash, word);
	}
	for (word = 0; len; len--)
		word = word << 8 | *at++;
	return op_hash_mix(hash, word);
}

uint64_t op_hash_text(uint64_t hash, const char *text)
{
	return text ? op_hash_bytes(hash, text, strlen(text)) : op_hash_mix(hash, 1);
}

#define CRC_BIT(crc) (((crc) >> 1) ^ (((crc)&1) * 0xedb88320U))
#define CRC_NIBBLE(crc) CRC_BIT(CRC_BIT(CRC_BIT(CRC_BIT(crc))))
#define CRC_FOUR(n) CRC_NIBBLE(n), CRC_NIBBLE((n) + 1), CRC_NIBBLE((n) + 2), CRC_NIBBLE((n) + 3)

uint32_t op_crc32(uint32_t crc, const void *bytes, size_t len)
{
	static const uint32_t table[16] = { CRC_FOUR(0), CRC_FOUR(4), CRC_FOUR(8), CRC_FOUR(12) };

	crc = ~crc;
	for (const uint8_t *at = bytes; len; len--) {
		crc ^= *at++;
		crc = (crc >> 4) ^ table[crc & 15];
		crc = (crc >> 4) ^ table[crc & 15];
	}
	return ~crc;
}
