// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/tools/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "libimage/identity.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

static int copy_vdso(pid_t pid, const struct unwind_mapping *mapping)
{
	size_t len = mapping->end - mapping->start;
	OP_SCOPED(op_drop_memory) void *bytes = malloc(len);
	OP_SCOPED(op_drop_fd) int copy = memfd_create("vdso", MFD_CLOEXEC);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);

	OP_SCOPED(op_drop_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);

	if (!bytes || !op_read_at(memory, bytes, len, mapping->start) ||
	    !op_write_all(copy, bytes, len))
		return -1;
	return op_take_fd(&copy);
}

static void open_table(pid_t pid, struct space_mapping *found)
{
	struct op_binary binary;
	struct op_error err;

	found->fd = strcmp(found->path, "[vdso]") ? open(found->path, O_RDONLY | O_CLOEXEC)
						  : copy_vdso(pid, &found->mapping);
	if (found->fd >= 0 && image_identify(found->fd, &binary, &err) &&
	    unwind_table_create(found->fd, &binary, &found->mapping.table, &err))
		unwind_table_use_inflater(found->mapping.table, &unwind_standard_inflater);
}

static const struct unwind_mapping *add_mapping(struct space *space, uint64_t address)
{
	char line[512], permissions[5];

	snprintf(line, sizeof(line), "/proc/%d/maps", space->pid);

	OP_SCOPED(op_drop_file) FILE *maps = fopen(line, "re");

	while (maps && space->count < OP_COUNT(space->mappings) &&
	       fgets(line, sizeof(line), maps)) {
		struct space_mapping found = { 0 };
		struct unwind_mapping *mapping = &found.mapping;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %255[^\n]",
			   &mapping->start, &mapping->end, permissions, &mapping->offset,
			   found.path) < 4 ||
		    permissions[2] != 'x' || address < mapping->start || address >= mapping->end)
			continue;
		open_table(space->pid, &found);
		space->mappings[space->count] = found;
		return &space->mappings[space->count++].mapping;
	}
	return NULL;
}

const struct unwind_mapping *space_find(void *context, uint64_t address)
{
	struct space *space = context;

	for (size_t i = 0; i < space->count; i++) {
		const struct unwind_mapping *mapping = &space->mappings[i].mapping;

		if (address >= mapping->start && address < mapping->end)
			return mapping;
	}
	return add_mapping(space, address);
}

void space_release(struct space *space)
{
	for (size_t i = 0; i < space->count; i++) {
		unwind_table_destroy(space->mappings[i].mapping.table);
		op_drop_fd(&space->mappings[i].fd);
	}
	space->count = 0;
}
