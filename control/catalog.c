// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/catalog.h"

#include <fcntl.h>
#include <string.h>

#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

uint64_t kept_key(const char *name)
{
	return op_hash_bytes(0, name, strcspn(name, "."));
}

void catalog_release(struct catalog *catalog)
{
	op_map_for_each(slot, &catalog->by_file)
		free((struct segment_facts *)slot->value);
	op_map_release(&catalog->by_file);
}

static struct segment_facts *read_facts(int dir, const char *name)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct segment_facts *facts;
	char id[OP_ID_TEXT_BYTES];
	struct op_error err;

	if (!odb_session_read(dir, name, ODB_READ_NO_SAMPLES, &segment, &err) &&
	    err.code != OP_ERR_CORRUPT && err.os_errno != EACCES)
		return NULL;
	facts = calloc(1, sizeof(*facts) + (segment ? segment->n_images : 0) * sizeof(uint64_t));
	if (!facts)
		return NULL;
	if (!segment) {
		facts->is_damaged = err.code == OP_ERR_CORRUPT;
		facts->is_forbidden = !facts->is_damaged;
		return facts;
	}
	facts->is_sealed = segment->sealed;
	facts->span = odb_segment_span(segment);
	facts->end_ns = segment->end_ns;
	facts->boot_key = op_hash_text(0, segment->origin.boot_id);
	for (size_t i = 1; i < segment->n_images; i++)
		if (segment->images[i].binary.id.len)
			facts->image_keys[facts->n_images++] =
				kept_key(op_id_format(&segment->images[i].binary.id, id));
	return facts;
}

const struct segment_facts *catalog_look(struct catalog *catalog, int dir, const char *name)
{
	struct segment_facts *facts;
	struct stat st;
	uint64_t key;

	if (fstatat(dir, name, &st, 0) < 0)
		return NULL;
	key = op_hash_text(st.st_ino, name);
	facts = op_map_get_pointer(&catalog->by_file, key);
	if (!facts || !facts->is_sealed || facts->file_bytes != (uint64_t)st.st_size ||
	    op_timespec_ns(facts->modified) != op_timespec_ns(st.st_mtim)) {
		if (facts)
			op_map_remove(&catalog->by_file, key, (uintptr_t)facts);
		free(facts);
		facts = read_facts(dir, name);
		if (!facts || !op_map_add(&catalog->by_file, key, (uintptr_t)facts)) {
			free(facts);
			return NULL;
		}
	}
	facts->file_bytes = (uint64_t)st.st_size;
	facts->disk_bytes = OP_MAX((uint64_t)st.st_blocks * 512, facts->file_bytes);
	facts->modified = st.st_mtim;
	facts->is_wanted = true;
	return facts;
}

static bool is_unwanted(uintptr_t value, OP_UNUSED void *context)
{
	struct segment_facts *facts = (struct segment_facts *)value;

	if (!facts->is_wanted) {
		free(facts);
		return true;
	}
	facts->is_wanted = false;
	return false;
}

void catalog_sweep(struct catalog *catalog)
{
	op_map_sweep(&catalog->by_file, is_unwanted, NULL);
}
