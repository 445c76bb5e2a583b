// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/common/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "agents/common/process.h"
#include "libimage/identity.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define VDSO "[vdso]"
#define DELETED " (deleted)"
#define MAX_HEADER_BYTES (64 * OP_KIB)

struct maps_line {
	struct unwind_mapping range;
	uint64_t inode;
	bool is_readable, is_executable;
	const char *path;
};

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static bool parse_line(char *at, struct maps_line *line)
{
	*line = (struct maps_line){ .range.start = strtoull(at, &at, 16) };
	if (*at != '-')
		return false;
	line->range.end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 7) < 7)
		return false;
	line->is_readable = at[1] == 'r';
	line->is_executable = at[3] == 'x';
	line->range.offset = strtoull(at + 5, &at, 16);
	at = *at ? strchr(at + 1, ' ') : NULL;
	if (!at)
		return false;
	line->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	if (op_ends_with(at, DELETED))
		at[strlen(at) - strlen(DELETED)] = '\0';
	line->path = *at ? op_unescape_mapped_path(at) : "anon";
	return true;
}

static struct agent_module *find_mapped(const struct agent_process *process, uint64_t address)
{
	size_t low = 0, high = process->n_modules;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct agent_module *module = process->modules[middle];

		if (address < module->range.start)
			high = middle;
		else if (address >= module->range.end)
			low = middle + 1;
		else
			return module;
	}
	return NULL;
}

static bool is_like(const struct agent_module *module, const struct maps_line *line)
{
	return module->range.start == line->range.start && module->range.end == line->range.end &&
	       module->range.offset == line->range.offset && module->inode == line->inode;
}

/* A program that loads and unloads a module in a loop must not make us grow. */
static struct agent_module *revive(struct agent_process *process, const struct maps_line *line)
{
	for (struct agent_module **at = &process->unloaded; *at; at = &(*at)->next_unloaded) {
		struct agent_module *module = *at;
		struct stat st;

		if (!is_like(module, line) || strcmp(module->path, line->path) != 0)
			continue;
		if (module->is_identified && module->inode &&
		    (stat(module->path, &st) < 0 ||
		     op_timespec_ns(st.st_ctim) != module->changed_ns))
			continue;
		*at = module->next_unloaded;
		return module;
	}
	return NULL;
}

static struct agent_module *module_for(struct agent_process *process, const struct maps_line *line,
				       const struct maps_line *header)
{
	struct agent_module *module = find_mapped(process, line->range.start);
	size_t path_bytes = strlen(line->path) + 1;

	if (module && is_like(module, line))
		return module;
	module = revive(process, line);
	if (module)
		return module;
	module = calloc(1, sizeof(*module) + path_bytes);
	if (!module)
		return NULL;
	module->range = line->range;
	module->inode = line->inode;
	module->image.path = memcpy(module->path, line->path, path_bytes);
	if (header->inode == line->inode) {
		module->header_start = header->range.start;
		module->header_end = header->range.end;
	}
	return module;
}

static void retire_unseen(struct agent_process *process)
{
	for (size_t i = 0; i < process->n_modules; i++) {
		struct agent_module *module = process->modules[i];

		if (module->is_seen)
			continue;
		module->next_unloaded = process->unloaded;
		process->unloaded = module;
		if (module->is_identified)
			agent_advance_epoch();
	}
}

static void read_maps(void *context)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct agent_process *process = context;
	struct agent_module **modules = NULL, *module;
	struct maps_line line, header = { 0 };
	size_t count = 0, capacity = 0;
	struct op_error err;

	/* /proc/self shows none once the first thread has exited. */
	if (!op_read_file(AT_FDCWD, "/proc/thread-self/maps", OP_GIB, &text, &err)) {
		if (!process->has_warned_of_maps)
			agent_warn("some functions will have no names: %s", err.text);
		process->has_warned_of_maps = true;
		return;
	}
	for (size_t i = 0; i < process->n_modules; i++)
		process->modules[i]->is_seen = false;
	for (char *rest = (char *)text.bytes, *at; (at = strsep(&rest, "\n"));) {
		if (!parse_line(at, &line))
			continue;
		if (!line.range.offset && line.is_readable)
			header = line;
		if (!line.is_executable || !op_reserve(modules, capacity, count + 1) ||
		    !(module = module_for(process, &line, &header)))
			continue;
		module->is_seen = true;
		modules[count++] = module;
	}
	retire_unseen(process);
	free(process->modules);
	process->modules = modules;
	process->n_modules = count;
}

void agent_update_modules(void)
{
	if (agent_process()->n_modules)
		agent_run_roomy(read_maps, agent_process());
}

/* The kernel does the reading, so memory that has gone is an error and not a fault. */
static int copy_memory(uint64_t start, uint64_t bytes)
{
	OP_SCOPED(op_drop_fd) int fd = memfd_create("image", MFD_CLOEXEC);

	/* A sanitizer's write() would check what is read. */
	if (fd < 0 || syscall(SYS_write, fd, (uintptr_t)start, (size_t)bytes) != (long)bytes)
		return -1;
	return op_take_fd(&fd);
}

int agent_open_module(const struct agent_module *module)
{
	char mapping[64];
	const char *const routes[] = { module->path, "/proc/self/exe", mapping };

	if (!strcmp(module->path, VDSO))
		return copy_memory(module->range.start, module->range.end - module->range.start);
	snprintf(mapping, sizeof(mapping), "/proc/self/map_files/%" PRIx64 "-%" PRIx64,
		 module->range.start, module->range.end);
	for (size_t i = 0; module->inode && i < OP_COUNT(routes); i++) {
		struct stat st;
		OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, routes[i], 0, &st);

		/* Overlays and btrfs show another device here, and overlays may tag the inode. */
		if (fd >= 0 && (uint32_t)st.st_ino == (uint32_t)module->inode)
			return op_take_fd(&fd);
	}
	return -1;
}

/* The headers of a file that is out of reach are still in memory, and with them its build ID. */
static bool identify_in_memory(const struct agent_module *module, struct op_binary *ret)
{
	uint64_t bytes = OP_MIN(module->header_end - module->header_start, MAX_HEADER_BYTES);
	OP_SCOPED(op_drop_fd) int fd = copy_memory(module->header_start, bytes);
	struct op_error ignored;

	if (fd < 0 || !image_identify(fd, ret, &ignored) || ret->id.kind != OP_ID_BUILD)
		return false;
	ret->file_bytes = ret->mtime_ns = 0;
	return true;
}

static void identify(void *context)
{
	struct agent_module *module = context;
	OP_SCOPED(op_drop_fd) int fd = agent_open_module(module);
	struct odb_image *image = &module->image;
	struct op_error ignored;
	struct stat st;

	module->is_identified = true;
	if (fd >= 0 && !fstat(fd, &st) && image_identify(fd, &image->binary, &ignored)) {
		image->kind = module->inode ? ODB_IMAGE_FILE : ODB_IMAGE_VDSO;
		image->binary.mtime_ns = module->inode ? image->binary.mtime_ns : 0;
		module->changed_ns = op_timespec_ns(st.st_ctim);
		agent_send(AGENT_IMAGE, image->kind, module->path, fd, NULL);
	} else if (module->inode && identify_in_memory(module, &image->binary)) {
		image->kind = ODB_IMAGE_FILE;
	} else {
		*image = (struct odb_image){ .kind = ODB_IMAGE_ANONYMOUS,
					     .path = module->path,
					     .tgid = getpid(),
					     .start = module->range.start,
					     .end = module->range.end };
	}
}

struct agent_module *agent_find_module(uint64_t address)
{
	struct agent_process *process = agent_process();
	struct agent_module *module = find_mapped(process, address);

	if (!module) {
		agent_run_roomy(read_maps, process);
		module = find_mapped(process, address);
	}
	if (module && !module->is_identified)
		agent_run_roomy(identify, module);
	return module;
}

bool agent_is_known_code(uint64_t address)
{
	return find_mapped(agent_process(), address);
}

void agent_identify_modules(void)
{
	struct agent_process *process = agent_process();

	agent_run_roomy(read_maps, process);
	for (size_t i = 0; i < process->n_modules; i++)
		if (!process->modules[i]->is_identified)
			agent_run_roomy(identify, process->modules[i]);
}

static uint32_t image_number(struct agent_module *module)
{
	struct agent_process *process = agent_process();

	if (module->segment_serial != process->segment_serial || !module->number) {
		module->number = odb_writer_image(process->writer, &module->image);
		module->segment_serial = process->segment_serial;
	}
	return module->number;
}

bool agent_frame(uint64_t address, uint32_t flags, struct odb_frame *ret)
{
	static const struct odb_image unknown = { .path = "[unknown]" };
	struct agent_module *module = agent_find_module(address - !!(flags & ODB_FRAME_RETURN));

	if (!module) {
		*ret = (struct odb_frame){ .image = odb_writer_image(agent_process()->writer,
								     &unknown) };
		return ret->image;
	}
	if (module->image.kind != ODB_IMAGE_ANONYMOUS)
		address += module->range.offset - module->range.start;
	*ret = (struct odb_frame){ .offset = address,
				   .image = image_number(module),
				   .flags = flags };
	return ret->image;
}
