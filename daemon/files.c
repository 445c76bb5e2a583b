// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/files.h"

#include <limits.h>
#include <string.h>

#include "daemon/jit_files.h"
#include "daemon/reach.h"
#include "libimage/identity.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Long enough for the next step of a build to find the compiler's unwind rules still cached. */
#define LINGER_NS (150 * OP_NS_PER_MS)
#define DELETED " (deleted)"
#define VDSO "[vdso]"

void files_release(struct files *files)
{
	op_map_for_each(slot, &files->by_inode)
		code_drop((struct code *)slot->value);
	op_map_release(&files->by_inode);
}

static bool is_memory_file(const char *path)
{
	static const char *const prefixes[] = { "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage" };

	for (size_t i = 0; i < OP_COUNT(prefixes); i++)
		if (op_after_prefix(path, prefixes[i]))
			return true;
	return false;
}

static void explain_failure(struct files *files, struct code *code, const struct op_error *err)
{
	files->n_missed += err->os_errno == EMFILE;
	if (err->os_errno == EMFILE && !files->has_run_out_of_descriptors) {
		files->has_run_out_of_descriptors = true;
		op_warn(files->notices,
			"samples in %s, and perhaps other files, will have no names: %s; raise \"ulimit -n\"",
			code->image.path, strerror(EMFILE));
	}
	if (err->code == OP_ERR_UNSUPPORTED || is_memory_file(code->image.path))
		code->image.kind = ODB_IMAGE_ANONYMOUS;
	else if (err->code == OP_ERR_LIMIT)
		op_warn(files->notices, "samples in %s will have no names: %s", code->image.path,
			err->text);
	else
		op_debug(files->notices, "no symbols for %s: %s", code->image.path, err->text);
}

static bool fail_reaching(struct op_error *err)
{
	const int error = errno;

	if (error == ENOEXEC)
		op_error_set(err, OP_ERR_UNSUPPORTED, "it is not ELF");
	else if (error == ETIME)
		op_error_set(err, OP_ERR_LIMIT, "its file system or its process does not answer");
	else if (error == EFBIG)
		op_error_set(
			err, OP_ERR_LIMIT,
			"a user may be serving its file system, and there is no room for a copy");
	else
		op_error_set(err, OP_ERR_NOT_FOUND, "it is gone, has changed, or may not be read");
	err->os_errno = error;
	return false;
}

static uint64_t copied_bytes(const struct reached *reached)
{
	return reached->is_copy ? (uint64_t)reached->file.st.st_size : 0;
}

/* If the broker gave up waiting, even for the debug file alone, @err->os_errno is ETIME. */
static bool read_code(struct files *files, struct code *code, const struct mapping_report *mapping,
		      struct quota *quota, struct op_error *err)
{
	const bool is_vdso = !strcmp(code->image.path, VDSO);
	struct reached own = { .room_bytes = quota_room_bytes(quota) }, debug = { 0 };

	code->fd = is_vdso ? reach_vdso(mapping)
			   : reach_mapped_file(mapping, code->seen_real_ns, files->doubt_ns, &own);
	if (code->fd < 0)
		return fail_reaching(err);
	if (!image_identify_within(code->fd, CODE_MAX_HASHED_BYTES, &code->image.binary, err))
		return false;
	code->image.kind = is_vdso ? ODB_IMAGE_VDSO : ODB_IMAGE_FILE;
	code->changed = own.file.st.st_ctim;
	code->is_copy = own.is_copy;
	code->is_public = is_vdso || own.file.is_public;
	if (is_vdso) {
		code->image.binary.mtime_ns = 0;
		return true;
	}
	debug.room_bytes = own.room_bytes - copied_bytes(&own);
	code->debug_fd = reach_debug_file(mapping, code->fd, &own.file.st, &code->image.binary.id,
					  &code->debug_crc, &debug);
	err->os_errno = code->debug_fd < 0 ? errno : 0;
	code->is_debug_public = debug.file.is_public;
	code->claim =
		quota_claim(quota, 1 + (code->debug_fd >= 0),
			    copied_bytes(&own) + (code->debug_fd < 0 ? 0 : copied_bytes(&debug)));
	return true;
}

/* Where one process is to blame, it stays unopened: others that map the file must not suffer. */
static void open_code(struct files *files, struct code *code, const struct mapping_report *mapping)
{
	struct op_error err = { 0 };
	struct quota_turn turn;
	bool ok;

	if (!quota_begin(&turn, mapping->pid) || !quota_has_room(turn.quota, 2))
		return;
	ok = read_code(files, code, mapping, turn.quota, &err);
	quota_end(&turn, err.os_errno == ETIME);
	code->is_unopened = !ok && err.os_errno == ETIME && code->refs > 2;
	/* As a program, it may have been stored already. */
	code->number.value = 0;
	if (ok)
		return;
	op_drop_fd(&code->fd);
	code->image.binary = (struct op_binary){ 0 };
	explain_failure(files, code, &err);
}

/* Makes a mapping's path a label, and gives what is not a file an inode that tells its kind. */
static struct mapping_report normalize(const struct mapping_report *mapping, char *label,
				       size_t capacity)
{
	struct mapping_report normal = *mapping;

	op_copy_text(label, capacity,
		     *mapping->path && strcmp(mapping->path, "//anon") != 0 ? mapping->path
									    : "anon");
	if (op_ends_with(label, DELETED))
		label[strlen(label) - strlen(DELETED)] = '\0';
	normal.path = label;
	if (!strcmp(label, VDSO))
		normal.inode = mapping->end - mapping->start + (mapping->start > UINT32_MAX);
	return normal;
}

static uint64_t key_of(const struct mapping_report *mapping)
{
	return op_hash_text(op_hash_mix(mapping->device, mapping->inode), mapping->path);
}

static struct code *find(struct files *files, const struct mapping_report *mapping)
{
	struct op_map_probe probe = op_map_probe(&files->by_inode, key_of(mapping));
	struct code *code;

	while ((code = op_map_next_pointer(&probe)))
		if (code->device == mapping->device && code->inode == mapping->inode &&
		    !strcmp(code->image.path, mapping->path))
			return code;
	return NULL;
}

/* 0 if it cannot be told. */
static uint64_t change_time_now(const struct code *code, const struct mapping_report *mapping)
{
	struct reached original = { 0 };
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct quota_turn turn;
	int error;

	if (!code->is_copy)
		return fstat(code->fd, &original.file.st)
			       ? 0
			       : op_timespec_ns(original.file.st.st_ctim);
	if (!quota_begin(&turn, mapping->pid))
		return 0;
	/* With no room for a copy, it is only examined. */
	fd = reach_mapped_file(mapping, UINT64_MAX, 0, &original);
	error = fd < 0 ? errno : 0;
	quota_end(&turn, error == ETIME);
	return error == EFBIG ? op_timespec_ns(original.file.st.st_ctim) : 0;
}

enum freshness {
	CURRENT,
	STALE,
	UNCHECKED, /* A copy, whose original is out of reach just now. */
};

/*
 * Whether @code is what was mapped at @real_ns. A file can be overwritten in place, and
 * records are read late and not in their order, so that may have been before @code was opened.
 */
static enum freshness judge(const struct files *files, struct code *code,
			    const struct mapping_report *mapping, uint64_t real_ns)
{
	const uint64_t changed_ns = op_timespec_ns(code->changed);
	uint64_t now_changed_ns;

	if (code->image.kind == ODB_IMAGE_ANONYMOUS)
		return code->inode_generation == mapping->inode_generation ? CURRENT : STALE;
	if (code->image.kind == ODB_IMAGE_VDSO)
		return CURRENT;
	if (code->fd < 0 ||
	    (real_ns < code->seen_real_ns && changed_ns + files->doubt_ns > real_ns))
		return STALE;
	if (real_ns <= code->checked_real_ns && code->checked_round == files->round)
		return CURRENT;
	code->checked_real_ns = op_clock_ns(CLOCK_REALTIME);
	code->checked_round = files->round;
	now_changed_ns = change_time_now(code, mapping);
	if (now_changed_ns == changed_ns)
		return CURRENT;
	code->checked_real_ns = 0;
	return code->is_copy && !now_changed_ns ? UNCHECKED : STALE;
}

enum opening {
	OPEN_NOW,
	OPEN_IF_SAMPLED, /* It may be gone by then. */
	OPEN_WHILE_HELD, /* A running process holds it in place. */
};

/* Whether @code can wait for a sample on behalf of this mapping too. */
static bool can_share_unopened(const struct files *files, const struct code *code,
			       const struct mapping_report *mapping, enum opening opening)
{
	if (!code->is_unopened || opening == OPEN_NOW)
		return false;
	/* Once the file has been overwritten, all who share it are left without names. */
	return opening == OPEN_WHILE_HELD || (code->checked_round == files->round &&
					      code->inode_generation == mapping->inode_generation);
}

static struct code *add(struct files *files, const struct mapping_report *mapping, uint64_t real_ns,
			enum opening opening)
{
	char label[PATH_MAX];
	struct mapping_report normal = normalize(mapping, label, sizeof(label));
	struct code *code = find(files, &normal);
	const enum freshness freshness = code ? judge(files, code, &normal, real_ns) : STALE;

	if (code && (freshness == CURRENT || can_share_unopened(files, code, &normal, opening))) {
		if (code->is_unopened)
			code->seen_real_ns = OP_MIN(code->seen_real_ns, real_ns);
		code->used_ns = 0;
		return code_hold(code);
	}
	/* Those who have mapped the old one keep it. */
	if (code && freshness == STALE) {
		op_map_remove(&files->by_inode, key_of(&normal), (uintptr_t)code);
		code_drop(code);
	}
	code = code_create(normal.inode ? ODB_IMAGE_UNKNOWN : ODB_IMAGE_ANONYMOUS, label, NULL);
	if (!code)
		return NULL;
	code->device = normal.device;
	code->inode = normal.inode;
	code->inode_generation = normal.inode_generation;
	code->seen_real_ns = real_ns;
	code->is_unopened = normal.inode;
	code->checked_round = files->round;
	/* The copy stays for the next process, and this one is tried again if it is sampled. */
	if (freshness == UNCHECKED)
		return code;
	if (code->is_unopened && opening == OPEN_NOW)
		open_code(files, code, &normal);
	return op_map_add(&files->by_inode, key_of(&normal), (uintptr_t)code) ? code_hold(code)
									      : code;
}

struct code *files_add_new(struct files *files, const struct mapping_report *mapping,
			   uint64_t real_ns)
{
	/* Opening tells what the others are, and that is needed before their first sample. */
	const bool can_wait = files->doubt_ns && files->are_seldom_sampled &&
			      mapping->path[0] == '/' && !is_memory_file(mapping->path) &&
			      !jit_is_marker(mapping->path);

	return add(files, mapping, real_ns, can_wait ? OPEN_IF_SAMPLED : OPEN_NOW);
}

struct code *files_add_found(struct files *files, const struct mapping_report *mapping)
{
	return add(files, mapping, op_clock_ns(CLOCK_REALTIME), OPEN_WHILE_HELD);
}

void files_open(struct files *files, struct code *code, uint32_t pid, uint64_t start, uint64_t end)
{
	struct mapping_report mapping = { .pid = pid,
					  .start = start,
					  .end = end,
					  .device = code->device,
					  .inode = code->inode,
					  .inode_generation = code->inode_generation,
					  .path = code->image.path };

	open_code(files, code, &mapping);
}

static bool has_expired(uintptr_t value, void *now_ns)
{
	struct code *code = (struct code *)value;

	if (code->refs > 1 || !code->used_ns)
		code->used_ns = *(uint64_t *)now_ns;
	if (*(uint64_t *)now_ns - code->used_ns < LINGER_NS)
		return false;
	code_drop(code);
	return true;
}

void files_begin_round(struct files *files, bool is_late)
{
	struct timespec step = { 0 };

	files->round++;
	if (is_late)
		clock_getres(CLOCK_REALTIME_COARSE, &step);
	files->doubt_ns = op_timespec_ns(step);
}

void files_sweep(struct files *files)
{
	uint64_t now_ns = op_now_ns();

	op_map_sweep(&files->by_inode, has_expired, &now_ns);
}
