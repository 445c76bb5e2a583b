// SPDX-License-Identifier: LGPL-2.1-or-later
/* Hashes for tables in memory, and the checksum of stored data. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Folds @value into @hash; start from 0. Not for storing: it may change between releases. */
static inline uint64_t op_hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
	return hash ^ (hash >> 29);
}

uint64_t op_hash_bytes(uint64_t hash, const void *bytes, size_t len);
uint64_t op_hash_text(uint64_t hash, const char *text); /* Accepts NULL. */

/* CRC-32 as in gzip; start from 0. Needs only libc, and suits small inputs. */
uint32_t op_crc32(uint32_t crc, const void *bytes, size_t len);
