// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The file that libopagent writes, which is OProfile's. Times in it are whole seconds, so we add a
 * finer one where a reader that goes by the sizes sees only padding: if the header's last eight
 * bytes are AGENT_FINE_TAG, each record's are its time on CLOCK_MONOTONIC, in nanoseconds.
 */
#pragma once

#include <stdint.h>

#define AGENT_MAGIC 0x4f74496aU
#define AGENT_VERSION 1
#define AGENT_FINE_TAG "opscope1"
#define AGENT_MAX_RECORD_BYTES (64U << 20)

/* Under /tmp. The file is PID.dump. */
#define AGENT_TOP_DIR ".oprofile"
#define AGENT_DUMP_DIR "jitdump"

/* The name of the target follows, such as "elf64-x86-64". */
struct agent_header {
	uint32_t magic, version, bytes;
	uint32_t architecture, machine;
	uint32_t run; /* Ours tells by this whether a dump is the running program's. Readers ignore
			 it. */
	uint64_t seconds;
};

enum agent_record_type {
	AGENT_LOAD = 0,
	AGENT_UNLOAD = 1,
	AGENT_CLOSE = 2,
	AGENT_LINES = 3,
};

struct agent_record {
	uint32_t type;
	uint32_t bytes; /* All of it, padded to a multiple of 8. */
	uint64_t seconds;
};

/* The name follows, and then the code unless @pointer is 0. */
struct agent_load {
	uint64_t address, pointer;
	uint32_t code_bytes, unused;
};

/* Each entry follows unaligned: an address of 8 bytes, a line of 4, and a file name. */
struct agent_lines {
	uint64_t pointer;
	uint32_t count, unused;
};
