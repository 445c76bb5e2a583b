// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "broker/broker.h"
#include "daemon/bpf.h"
#include "daemon/kallsyms.h"
#include "libimage/identity.h"
#include "libutil/file.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* The real end is at the far end of /proc/kallsyms. What lies between has no symbol anyway. */
#define MAX_TEXT_BYTES (128 * OP_MIB)
#define MAX_FILE_BYTES (4 * OP_MIB)

/* The build ID in @notes_path or, failing that, a hash of the kernel's version and @extra. */
static struct op_id identify(const char *notes_path, const char *extra)
{
	OP_SCOPED(op_buffer_release) struct op_buffer notes = { 0 };
	struct op_id id = { 0 };
	struct op_error ignored;
	struct utsname system;
	uint64_t hash;

	if (op_read_file(AT_FDCWD, notes_path, MAX_FILE_BYTES, &notes, &ignored) &&
	    image_id_from_notes(notes.bytes, notes.len, &id))
		return id;
	uname(&system);
	hash = op_hash_text(op_hash_text(op_hash_text(0, system.release), system.version), extra);
	id = (struct op_id){ .kind = OP_ID_HASH, .len = sizeof(hash) };
	memcpy(id.bytes, &hash, sizeof(hash));
	return id;
}

static void adopt_vmlinux(struct odb_image *image, const char *vmlinux,
			  const struct op_notices *notices)
{
	OP_SCOPED(op_drop_fd)
	int fd =
		broker_open_binary(&(struct broker_path){ .dir = AT_FDCWD, .path = vmlinux }, NULL);
	struct op_binary binary;
	struct op_error err;

	if (fd < 0 || !image_identify(fd, &binary, &err))
		op_warn(notices,
			"ignoring --vmlinux %s: it cannot be read as an uncompressed ELF kernel; "
			"names come from /proc/kallsyms",
			vmlinux);
	else if (image->binary.id.kind == OP_ID_BUILD &&
		 !op_id_equal(&binary.id, &image->binary.id))
		op_warn(notices,
			"ignoring --vmlinux %s: its build ID is not the running kernel's; names come "
			"from /proc/kallsyms",
			vmlinux);
	else
		image->debug_path = vmlinux;
}

bool kernel_init(struct kernel *kernel, const char *vmlinux, const struct op_notices *notices,
		 struct op_error *err)
{
	struct code *core = code_create(ODB_IMAGE_KERNEL, "vmlinux", NULL);
	uint64_t start = kallsyms_text_start();

	*kernel = (struct kernel){ .core.code = core,
				   .unknown.code = code_create(ODB_IMAGE_BPF, "[kernel]", NULL),
				   .uevents_fd = -1 };
	if (!core || !kernel->unknown.code)
		return op_fail_memory(err);
	kernel->uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	if (!start)
		return true;
	core->kernel_start = kernel->core.range.start = start;
	core->kernel_end = kernel->core.range.end = start + OP_MIN(MAX_TEXT_BYTES, ~start);
	core->image.binary.id = identify("/sys/kernel/notes", "");
	if (vmlinux)
		adopt_vmlinux(&core->image, vmlinux, notices);
	kernel->modules_are_stale = true;
	return true;
}

void kernel_release(struct kernel *kernel)
{
	if (kernel->core.code)
		op_drop_fd(&kernel->uevents_fd);
	code_drop(kernel->core.code);
	code_drop(kernel->unknown.code);
	maps_release(&kernel->modules);
	maps_release(&kernel->generated);
}

/* "NAME SIZE USERS DEPENDENTS STATE ADDRESS ..." */
static void add_module(struct maps *modules, char *line)
{
	char *fields[6], notes[256], extra[128];
	struct mapping *around;
	struct code *code;
	uint64_t start, end;

	for (size_t i = 0; i < OP_COUNT(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return;
	start = strtoull(fields[5], NULL, 16);
	end = start + strtoull(fields[1], NULL, 10);
	code = start && end > start ? code_create(ODB_IMAGE_MODULE, fields[0], NULL) : NULL;
	if (!code)
		return;
	/* The size covers data too, which may lie elsewhere: a module ends where another starts. */
	around = maps_find(modules, start);
	if (around)
		around->range.end = start;
	for (size_t i = 0; i < modules->count; i++)
		if (modules->items[i].range.start > start)
			end = OP_MIN(end, modules->items[i].range.start);
	snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", fields[0]);
	snprintf(extra, sizeof(extra), "%s %s", fields[0], fields[1]);
	code->image.binary.id = identify(notes, extra);
	code->kernel_start = start;
	code->kernel_end = end;
	maps_set(modules, start, end, 0, code);
	code_drop(code);
}

/* A module that has been unloaded stays until another takes its place, for samples yet to come. */
static void read_modules(struct kernel *kernel)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	OP_SCOPED(maps_release) struct maps loaded = { 0 };
	char *rest;

	kernel->modules_are_stale = false;
	if (!broker_read_text(BROKER_MODULES, 0, 0, &text))
		return;
	rest = (char *)text.bytes;
	for (char *line; (line = strsep(&rest, "\n"));)
		add_module(&loaded, line);
	for (const struct mapping *new = loaded.items; new < loaded.items + loaded.count; new ++) {
		struct mapping *old = maps_find(&kernel->modules, new->range.start);

		if (!old || old->range.start != new->range.start ||
		    old->range.end != new->range.end ||
		    !op_id_equal(&old->code->image.binary.id, &new->code->image.binary.id))
			maps_set(&kernel->modules, new->range.start, new->range.end, 0, new->code);
	}
}

struct code *kernel_generated_code(const char *name)
{
	return code_create(ODB_IMAGE_BPF, op_after_prefix(name, "bpf_") ? "[bpf]" : "[kernel]",
			   name);
}

/* What the side band has told of is in order with the samples, and so is left alone. */
static void add_bpf_function(void *kernel_pointer, const char *name, uint64_t start, uint64_t end)
{
	struct maps *generated = &((struct kernel *)kernel_pointer)->generated;
	struct code *code = maps_find(generated, start) ? NULL : kernel_generated_code(name);

	if (code)
		maps_set(generated, start, end, 0, code);
	code_drop(code);
}

uint64_t kernel_notice_changes(struct kernel *kernel)
{
	uint64_t before = kernel->n_uevents;
	char text[24] = "";

	if (pread(kernel->uevents_fd, text, sizeof(text) - 1, 0) > 0)
		kernel->n_uevents = strtoull(text, NULL, 10);
	kernel->modules_are_stale |= kernel->n_uevents != before;
	kernel->may_have_changed = false;
	return kernel->n_uevents;
}

/* Modules may lie within the range that the kernel proper is given, so they come first. */
static struct mapping *search(struct kernel *kernel, uint64_t address)
{
	struct mapping *found = maps_find(&kernel->generated, address);

	if (op_unlikely(kernel->modules_are_stale))
		read_modules(kernel);
	if (!found)
		found = maps_find(&kernel->modules, address);
	if (found)
		return found;
	return address >= kernel->core.range.start && address < kernel->core.range.end
		       ? &kernel->core
		       : &kernel->unknown;
}

struct mapping *kernel_find(struct kernel *kernel, uint64_t address)
{
	struct mapping *found;

	if (!kernel->core.range.start)
		return &kernel->core;
	if (op_unlikely(!kernel->has_listed_bpf)) {
		kernel->has_listed_bpf = true;
		bpf_list_functions(add_bpf_function, kernel);
	}
	found = search(kernel, address);
	if (op_likely(found == &kernel->core) || !kernel->may_have_changed)
		return found;
	kernel_notice_changes(kernel);
	return search(kernel, address);
}
