// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/keeper.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "broker/broker.h"
#include "daemon/kallsyms.h"
#include "libimage/debug_link.h"
#include "libimage/identity.h"
#include "libimage/keep.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/map.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

/* Copying costs about a millisecond a megabyte, which short runs would feel beyond this. */
#define MAX_AUTO_WHOLE_BYTES (16 * OP_MIB)
#define REFUSAL_NS (10 * OP_NS_PER_MINUTE)
#define MAX_FILES 4096
#define NAME_BYTES (OP_ID_TEXT_BYTES + 16)

struct keeper {
	size_t n_holders; /* Its owner and its jobs, which may be postponed. */
	int dir;
	enum keep_policy policy;
	uint64_t limit_bytes;
	const char *limit_option;
	struct worker *worker;
	const struct op_notices *notices;
	_Atomic size_t n_jobs;
	_Atomic size_t n_files; /* That jobs hold open, each perhaps with its copy. */
	size_t max_files;

	_Atomic uint64_t used_bytes; /* 0 until measured. */

	/* Each epoch asks for the same files, and finding that one does not fit costs a copy. */
	bool asks_again;
	struct op_map refused; /* By ID. It is emptied now and then. */
	uint64_t refused_until_ns;

	/* These belong to the worker's second thread. */
	bool has_warned_of_limit;
	struct kallsyms kallsyms;
};

struct keep_job {
	struct job job;
	struct keeper *keeper;
	enum odb_image_kind kind;
	struct op_id id;
	int fd;
	bool is_debug_file; /* Of the binary that has @id. */
	bool is_public;
	bool is_refused;
	bool may_succeed_later;
	struct op_error err;
	uint32_t debug_crc;
	uint64_t start, end;
	struct op_draft copy; /* Of a binary. */
	char path[];
};

static const char *kept_name(const struct keep_job *job, const char *suffix,
			     char name[static NAME_BYTES])
{
	char id[OP_ID_TEXT_BYTES];

	snprintf(name, NAME_BYTES, "%s%s", op_id_format(&job->id, id), suffix);
	return name;
}

/* The size of a kept file, or 0. One that an earlier run under sudo hid from us is of no use. */
static uint64_t kept_bytes(const struct keep_job *job, const char *suffix)
{
	char name[NAME_BYTES];
	struct stat st;

	if (faccessat(job->keeper->dir, kept_name(job, suffix, name), R_OK, 0) < 0)
		return 0;
	return fstatat(job->keeper->dir, name, &st, 0) ? 0 : st.st_size;
}

/* Drafts are in the directory too, and so count when it is measured afresh. */
static bool has_room(struct keeper *keeper, uint64_t bytes)
{
	uint64_t used_bytes = keeper->used_bytes;

	/* Files may have been removed since. */
	if (!used_bytes || used_bytes + bytes > keeper->limit_bytes)
		keeper->used_bytes = used_bytes = op_tree_bytes(keeper->dir, ".");
	return used_bytes + bytes <= keeper->limit_bytes;
}

static bool account(struct keeper *keeper, int draft_fd, struct op_error *err)
{
	struct stat st;
	char limit[16];

	if (fstat(draft_fd, &st) < 0)
		return op_fail_os(err, "cannot examine the copy");
	keeper->used_bytes += keeper->used_bytes ? (uint64_t)st.st_blocks * 512 : 0;
	return has_room(keeper, 0) ||
	       op_fail(err, OP_ERR_LIMIT, "the kept files have reached their limit of %s; raise %s",
		       op_format_bytes(keeper->limit_bytes, limit), keeper->limit_option);
}

/* Its owner may make it grow meanwhile. */
static bool copy_file(int from, int to, off_t bytes, struct op_error *err)
{
	ssize_t copied = 1;

	if (!ioctl(to, FICLONE, from))
		return true;
	for (off_t at = 0; copied > 0 && at < bytes;)
		copied = sendfile(to, from, &at, (size_t)OP_MIN(bytes - at, (off_t)(64 * OP_MIB)));
	return copied >= 0 || op_fail_os(err, "cannot copy it");
}

static bool is_of_build(const struct keep_job *job)
{
	struct op_binary binary;
	struct op_error ignored;

	if (!image_identify_within(job->fd, CODE_MAX_HASHED_BYTES, &binary, &ignored))
		return false;
	if (job->is_debug_file && (job->id.kind != OP_ID_BUILD || binary.id.kind != OP_ID_BUILD))
		return binary.file_bytes <= CODE_MAX_HASHED_BYTES &&
		       debug_link_has_crc(job->fd, job->debug_crc);
	return op_id_equal(&binary.id, &job->id);
}

static bool is_unchanged(const struct keep_job *job, const struct stat *before)
{
	struct stat after;

	return is_of_build(job) && !fstat(job->fd, &after) && after.st_size == before->st_size &&
	       op_timespec_ns(after.st_mtim) == op_timespec_ns(before->st_mtim);
}

/* Leaves @job->copy closed if the binary is kept already. */
static bool copy_binary(struct keep_job *job, struct op_error *err)
{
	struct op_draft *draft = &job->copy;
	struct keeper *keeper = job->keeper;
	const char *whole_suffix = job->is_debug_file ? IMAGE_KEPT_DEBUG : IMAGE_KEPT_WHOLE;
	const char *names_suffix = job->is_debug_file ? IMAGE_KEPT_DEBUG : IMAGE_KEPT_NAMES;
	uint64_t whole_bytes = kept_bytes(job, whole_suffix);
	char name[NAME_BYTES];
	struct stat st;
	bool whole;

	if (fstat(job->fd, &st) < 0)
		return op_fail_os(err, "cannot examine it");
	/* A stripped copy has the same ID, but is smaller. */
	if (whole_bytes >= (uint64_t)st.st_size)
		return true;
	/* One that is left over from another build is for reports to speak of. */
	if (job->is_debug_file && !is_of_build(job))
		return true;
	/* Reports will not find a deleted file anywhere else. */
	whole = keeper->policy == KEEP_WHOLE || job->kind == ODB_IMAGE_VDSO ||
		(keeper->policy == KEEP_AUTO &&
		 ((uint64_t)st.st_size <= MAX_AUTO_WHOLE_BYTES || !st.st_nlink));
	whole = whole && has_room(keeper, st.st_size);
	if (!whole && kept_bytes(job, names_suffix))
		return true;
	kept_name(job, whole ? whole_suffix : names_suffix, name);
	if (!op_draft_open(draft, keeper->dir, name, job->is_public ? 0644 : 0600, err) ||
	    !(whole ? copy_file(job->fd, draft->fd, st.st_size, err)
		    : image_keep_names(job->fd, draft->fd, err)))
		return false;
	if (!is_unchanged(job, &st))
		return op_fail(err, OP_ERR_NOT_FOUND, "it was overwritten too soon after it ran");
	return account(keeper, draft->fd, err);
}

/* A binary may be overwritten as soon as it has exited, so copying it waits for no sync. */
static void hurry(struct job *generic)
{
	struct keep_job *job = (struct keep_job *)generic;
	struct op_error ignored;

	job->keeper->n_jobs++;
	if (job->fd >= 0 && !copy_binary(job, &ignored))
		op_draft_close(&job->copy);
}

/* Without a copy it looks again: the file that was there may have been cleaned away meanwhile. */
static bool keep_binary(struct keep_job *job, struct op_error *err)
{
	if (!job->copy.hidden_path[0] && !copy_binary(job, err))
		return false;
	return !job->copy.hidden_path[0] || op_draft_commit(&job->copy, true, err);
}

static bool write_symbols(const struct keep_job *job, int fd, struct op_error *err)
{
	struct kallsyms *kallsyms = &job->keeper->kallsyms;
	const char *module = job->kind == ODB_IMAGE_MODULE ? job->path : "";

	if (kallsyms->count && kallsyms_keep(kallsyms, module, job->start, job->end, fd, err))
		return true;
	if (kallsyms->count && err->code != OP_ERR_NOT_FOUND)
		return false;
	return kallsyms_load(kallsyms, err) &&
	       kallsyms_keep(kallsyms, module, job->start, job->end, fd, err);
}

static bool keep_symbols(const struct keep_job *job, struct op_error *err)
{
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	OP_SCOPED(op_drop_fd) int cached = -1;
	char name[NAME_BYTES];

	if (kept_bytes(job, IMAGE_KEPT_SYMBOLS))
		return true;
	kept_name(job, IMAGE_KEPT_SYMBOLS, name);
	cached = job->id.kind == OP_ID_BUILD ? broker_open_cached(name) : -1;
	if (!op_draft_open(&draft, job->keeper->dir, name, 0644, err) ||
	    !(cached >= 0 ? copy_file(cached, draft.fd, (off_t)OP_GIB, err)
			  : write_symbols(job, draft.fd, err)))
		return false;
	if (job->id.kind == OP_ID_BUILD && cached < 0)
		broker_add_to_cache(name, draft.fd);
	/* There is no original for a report to fall back on, so these are exempt from the limit. */
	return op_draft_commit(&draft, true, err);
}

static void note_failure(struct keep_job *job)
{
	struct keeper *keeper = job->keeper;
	struct stat dir;

	job->is_refused = job->err.code == OP_ERR_LIMIT;
	job->may_succeed_later = op_error_may_pass(&job->err);
	/* It never will, but each dump should tell of it. */
	if (!fstat(keeper->dir, &dir) && !dir.st_nlink) {
		op_error_set(&job->err, OP_ERR_NOT_FOUND,
			     "the directory \"images\" has been deleted; restart the profiler");
		job->may_succeed_later = true;
	}
	op_error_prefix(&job->err, "cannot keep the symbols of %s", job->path);
	if (!job->job.failure && !(job->is_refused && keeper->has_warned_of_limit))
		op_warn(keeper->notices, "%s", job->err.text);
	keeper->has_warned_of_limit |= job->is_refused;
}

static void close_file(struct keep_job *job)
{
	job->keeper->n_files -= job->fd >= 0;
	op_drop_fd(&job->fd);
}

static void run(struct job *generic)
{
	struct keep_job *job = (struct keep_job *)generic;
	struct keeper *keeper = job->keeper;

	job->is_refused = job->may_succeed_later = false;
	if (!(job->fd >= 0 ? keep_binary(job, &job->err) : keep_symbols(job, &job->err)))
		note_failure(job);
	op_draft_close(&job->copy);
	if (!job->may_succeed_later)
		close_file(job);
	if (!--keeper->n_jobs)
		kallsyms_release(&keeper->kallsyms);
}

static uint64_t refusal_key(const struct op_id *id, bool is_debug_file)
{
	return op_hash_bytes(is_debug_file, id->bytes, id->len);
}

static void finish(struct job *generic)
{
	struct keep_job *job = (struct keep_job *)generic;
	struct keeper *keeper = job->keeper;

	if (job->may_succeed_later && worker_postpone(keeper->worker, generic, &job->err, false))
		return;
	if (job->is_refused && keeper->asks_again &&
	    op_map_add(&keeper->refused, refusal_key(&job->id, job->is_debug_file), 1) &&
	    keeper->refused.count == 1)
		keeper->refused_until_ns = op_now_ns() + REFUSAL_NS;
	close_file(job);
	free(job);
	keeper_destroy(keeper);
}

static void submit(struct keeper *keeper, const struct code *code, bool is_debug_file)
{
	const struct odb_image *image = &code->image;
	const int fd = is_debug_file ? code->debug_fd : code->fd;
	struct keep_job *job;

	if (fd >= 0 && keeper->n_files >= keeper->max_files) {
		op_warn(keeper->notices,
			"cannot keep the symbols of %s: too many files are waiting to be copied",
			image->path);
		return;
	}
	job = malloc(sizeof(*job) + strlen(image->path) + 1);
	if (job)
		*job = (struct keep_job){ .job = { .hurry = hurry, .run = run, .finish = finish },
					  .keeper = keeper,
					  .kind = image->kind,
					  .id = image->binary.id,
					  .fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0),
					  .is_debug_file = is_debug_file,
					  .is_public = is_debug_file ? code->is_debug_public
								     : code->is_public,
					  .debug_crc = code->debug_crc,
					  .start = code->kernel_start,
					  .end = code->kernel_end };
	if (!job || (fd >= 0 && job->fd < 0)) {
		op_warn(keeper->notices, "cannot keep the symbols of %s: %m", image->path);
		free(job);
		return;
	}
	memcpy(job->path, image->path, strlen(image->path) + 1);
	keeper->n_files += fd >= 0;
	keeper->n_holders++;
	worker_submit(keeper->worker, &job->job);
}

void keeper_keep(struct keeper *keeper, const struct code *code)
{
	const struct op_id *id = &code->image.binary.id;

	if (id->kind == OP_ID_NONE ||
	    (keeper->policy == KEEP_NONE && code->image.kind == ODB_IMAGE_FILE))
		return;
	if (keeper->refused.count && op_now_ns() > keeper->refused_until_ns)
		op_map_release(&keeper->refused);
	if (!op_map_get(&keeper->refused, refusal_key(id, false)))
		submit(keeper, code, false);
	if (code->debug_fd >= 0 && !op_map_get(&keeper->refused, refusal_key(id, true)))
		submit(keeper, code, true);
}

bool keeper_create(int dir, const struct settings *settings, struct worker *worker,
		   const struct op_notices *notices, struct keeper **ret, struct op_error *err)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	*ret = malloc(sizeof(**ret));
	if (!*ret)
		return op_fail_memory(err);
	**ret = (struct keeper){ .n_holders = 1,
				 .dir = dir,
				 .max_files = OP_MIN(limit.rlim_max / 8, MAX_FILES),
				 .policy = settings->keep,
				 .limit_bytes = settings_kept_bytes(settings),
				 .limit_option =
					 settings_kept_bytes(settings) < settings->keep_limit_bytes
						 ? "--max-size"
						 : "--keep-limit",
				 .asks_again = settings->epochs.length_ns,
				 .worker = worker,
				 .notices = notices };
	return true;
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper || --keeper->n_holders)
		return;
	op_map_release(&keeper->refused);
	free(keeper);
}
