// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The code in an agent's process: from an address to an image and an offset. It comes from
 * /proc/thread-self/maps, which is read again when an address is not known, so no lock of the
 * dynamic loader is ever taken. All of this needs agent_lock().
 */
#pragma once

#include <sys/types.h>

#include "libdb/model.h"
#include "libimage/unwind.h"

/* An executable mapping. It is never freed, and is what it says until agent_epoch() changes. */
struct agent_module {
	struct unwind_mapping range; /* Its table is NULL, for the agent to set. */
	struct odb_image image;

	/* Private. */
	struct agent_module *next_unloaded;
	uint64_t inode;
	uint64_t changed_ns;
	uint64_t header_start, header_end; /* The mapping of the file's start, or zeros. */
	bool is_identified, is_seen;
	uint32_t number;
	uint64_t segment_serial; /* In which it has that number. */
	char path[];
};

/* NULL if no executable mapping holds @address. Such a miss costs a reading of the maps. */
struct agent_module *agent_find_module(uint64_t address);
/* Whether one held it when they were last read. */
bool agent_is_known_code(uint64_t address);
/* A descriptor for the very file, or a copy of the vDSO, for the caller to close; or -1. */
int agent_open_module(const struct agent_module *module);

/*
 * Needs a segment, and fails if it cannot grow. The launcher keeps each image that this stores.
 * @flags are odb_frame_flags. An address in no mapping gets the image [unknown].
 */
OP_MUST_USE bool agent_frame(uint64_t address, uint32_t flags, struct odb_frame *ret);

/* Identifies all that is mapped now, while the files can be reached. */
void agent_identify_modules(void);
/* Reads the maps again, and advances the epoch if code has gone. dlclose.c calls it. */
void agent_update_modules(void);
