// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/tarball.h"

#ifdef HAVE_LIBARCHIVE

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <zstd.h>

#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define LIBRARY "libarchive.so.13"
#define BLOCK_BYTES (128 * OP_KIB)
#define MAX_DEPTH 256

/* clang-format off */
#define FUNCTIONS(F) \
	F(error_string) F(free) \
	F(entry_filetype) F(entry_free) F(entry_hardlink) F(entry_mtime) F(entry_mtime_nsec) \
	F(entry_new) F(entry_pathname) F(entry_perm) F(entry_size) F(entry_symlink) \
	F(entry_copy_pathname) F(entry_copy_stat) F(entry_set_uid) F(entry_set_gid) \
	F(read_data) F(read_new) F(read_next_header) F(read_open_fd) F(read_support_format_tar) \
	F(read_support_filter_bzip2) F(read_support_filter_gzip) F(read_support_filter_xz) \
	F(read_support_filter_zstd) \
	F(write_close) F(write_data) F(write_header) F(write_new) \
	F(write_open) F(write_set_bytes_per_block) F(write_set_format_gnutar)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): @name is declared here. */
#define DECLARE(name) __typeof__(archive_##name) *name;
#define LOAD(name) &&(tar->name = dlsym(library, "archive_" #name))

struct tar {
	FUNCTIONS(DECLARE)
	struct archive *file;
	char *block;
	const struct op_notices *notices;
	uint64_t n_entries, bytes;
	/* For writing. */
	int fd;
	int os_errno;
	ZSTD_CCtx *zstd;
	char *packed;
};

/* The library stays loaded, because some of those that it needs cannot be unloaded cleanly. */
static bool load(struct tar *tar, struct op_error *err)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);

	if (!(library FUNCTIONS(LOAD)))
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "%s; install libarchive, or use a directory and tar", dlerror());
	tar->block = malloc(BLOCK_BYTES);
	return tar->block || op_fail_memory(err);
}

static void release_tar(struct tar *tar)
{
	if (tar->file)
		tar->free(tar->file);
	ZSTD_freeCCtx(tar->zstd);
	free(tar->packed);
	free(tar->block);
}

bool pp_tarball_check(struct op_error *err)
{
	OP_SCOPED(release_tar) struct tar tar = { 0 };

	return load(&tar, err);
}

static bool fail_reading(struct tar *tar, struct op_error *err)
{
	return op_fail(err, OP_ERR_CORRUPT, "it is damaged, or not a tar file (%s)",
		       tar->error_string(tar->file) ?: "no reason given");
}

static bool fail_unpacking(const char *name, struct op_error *err)
{
	op_error_set_os(err, "cannot unpack %s", name);
	if (err->os_errno == ENOSPC || err->os_errno == EDQUOT)
		op_error_advise(err, "set TMPDIR to a place with more room");
	return false;
}

static bool count_entry(struct tar *tar, struct op_error *err)
{
	return ++tar->n_entries <= PP_TARBALL_MAX_ENTRIES ||
	       op_fail(err, OP_ERR_LIMIT, "it has more than the limit of %d entries",
		       PP_TARBALL_MAX_ENTRIES);
}

/*
 * Opens the directory that is to hold @name, making what is missing and following no link, and
 * leaves the last component in @base: "" for the top itself. Returns -1 on failure.
 */
static int open_parent(struct tar *tar, int top, const char *name, char base[static NAME_MAX + 1],
		       struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = fcntl(top, F_DUPFD_CLOEXEC, 0);
	unsigned depth = 0;

	*base = '\0';
	for (const char *at = name; dir >= 0 && *(at += strspn(at, "/")); at += strcspn(at, "/")) {
		const size_t len = strcspn(at, "/");

		if (len == 1 && *at == '.')
			continue;
		if ((len == 2 && !memcmp(at, "..", 2)) || len > NAME_MAX || ++depth > MAX_DEPTH) {
			op_error_set(err, OP_ERR_CORRUPT, "the name %.200s %s", name,
				     len == 2 && *at == '.' ? "has \"..\" in it" : "is too long");
			return -1;
		}
		if (*base) {
			OP_SCOPED(op_drop_fd) int outer = op_take_fd(&dir);

			if (!mkdirat(outer, base, S_IRWXU) && !count_entry(tar, err))
				return -1;
			dir = openat(outer, base, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		}
		snprintf(base, NAME_MAX + 1, "%.*s", (int)len, at);
	}
	if (dir < 0 && (errno == ENOTDIR || errno == ELOOP))
		op_error_set(err, OP_ERR_CORRUPT, "the name %s leads through a link or file", name);
	else if (dir < 0)
		fail_unpacking(name, err);
	return op_take_fd(&dir);
}

static bool check_size(struct tar *tar, int dir, uint64_t bytes, struct op_error *err)
{
	struct statvfs fs;
	char text[16];

	if (bytes > PP_TARBALL_MAX_BYTES - tar->bytes)
		return op_fail(err, OP_ERR_LIMIT,
			       "it unpacks to more than the limit of %s; unpack it with tar",
			       op_format_bytes(PP_TARBALL_MAX_BYTES, text));
	tar->bytes += bytes;
	if (bytes > BLOCK_BYTES && !fstatvfs(dir, &fs) && fs.f_blocks &&
	    bytes > (uint64_t)fs.f_bavail * fs.f_frsize) {
		errno = ENOSPC;
		return fail_unpacking(op_format_bytes(bytes, text), err);
	}
	return true;
}

static bool unpack_file(struct tar *tar, struct archive_entry *entry, int dir, const char *base,
			struct op_error *err)
{
	const struct timespec times[] = {
		{ .tv_nsec = UTIME_OMIT }, { tar->entry_mtime(entry), tar->entry_mtime_nsec(entry) }
	};
	const char *name = tar->entry_pathname(entry);
	OP_SCOPED(op_drop_fd) int fd = -1;
	ssize_t got;

	if (!check_size(tar, dir, (uint64_t)tar->entry_size(entry), err))
		return false;
	fd = openat(dir, base, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		    (tar->entry_perm(entry) & 0755) | S_IRUSR);
	if (fd < 0)
		return fail_unpacking(name, err);
	while ((got = tar->read_data(tar->file, tar->block, BLOCK_BYTES)) > 0)
		if (!op_write_all(fd, tar->block, (size_t)got))
			return fail_unpacking(name, err);
	futimens(fd, times);
	return !got || fail_reading(tar, err);
}

static bool unpack_hard_link(struct tar *tar, int top, const char *target, int dir,
			     const char *base, struct op_error *err)
{
	char target_base[NAME_MAX + 1];
	OP_SCOPED(op_drop_fd) int target_dir = open_parent(tar, top, target, target_base, err);

	return target_dir >= 0 &&
	       (!linkat(target_dir, target_base, dir, base, 0) ||
		op_fail(err, OP_ERR_CORRUPT, "it has a hard link to %s, but no such file", target));
}

/* Symbolic links are safe to make, because every reader resolves them inside the archive. */
static bool unpack_entry(struct tar *tar, int top, struct archive_entry *entry,
			 struct op_error *err)
{
	const char *name = tar->entry_pathname(entry) ?: "", *target = tar->entry_hardlink(entry);
	const mode_t type = tar->entry_filetype(entry);
	char base[NAME_MAX + 1];
	OP_SCOPED(op_drop_fd) int dir = open_parent(tar, top, name, base, err);

	if (dir < 0)
		return false;
	if (type == AE_IFDIR)
		return !*base || !mkdirat(dir, base, S_IRWXU) || errno == EEXIST ||
		       fail_unpacking(name, err);
	/* As with tar, a later entry replaces an earlier one. */
	unlinkat(dir, base, 0);
	if (target)
		return unpack_hard_link(tar, top, target, dir, base, err);
	if (type == AE_IFREG)
		return unpack_file(tar, entry, dir, base, err);
	if (type == AE_IFLNK)
		return !symlinkat(tar->entry_symlink(entry) ?: "", dir, base) ||
		       fail_unpacking(name, err);
	op_warn(tar->notices, "the archive's %s is a device or FIFO, and is left out", name);
	return true;
}

bool pp_tarball_unpack(const char *path, const char *dir, const struct op_notices *notices,
		       struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, path, 0, NULL), top = -1;
	OP_SCOPED(release_tar) struct tar tar = { .notices = notices };
	struct archive_entry *entry;
	int status;

	if (fd < 0 && errno == EINVAL)
		return op_fail(err, OP_ERR_INVALID, "it is neither a directory nor a regular file");
	if (fd < 0 || (top = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return op_fail_os(err, "cannot open it");
	if (!load(&tar, err))
		return false;
	tar.file = tar.read_new();
	if (!tar.file)
		return op_fail_memory(err);
	tar.read_support_format_tar(tar.file);
	tar.read_support_filter_zstd(tar.file);
	tar.read_support_filter_gzip(tar.file);
	tar.read_support_filter_xz(tar.file);
	tar.read_support_filter_bzip2(tar.file);
	if (tar.read_open_fd(tar.file, fd, BLOCK_BYTES) != ARCHIVE_OK)
		return fail_reading(&tar, err);
	/* A name that the locale cannot express gives a warning, and its bytes as they are. */
	while ((status = tar.read_next_header(tar.file, &entry)) == ARCHIVE_OK ||
	       status == ARCHIVE_WARN)
		if (!count_entry(&tar, err) || !unpack_entry(&tar, top, entry, err))
			return false;
	return status == ARCHIVE_EOF || fail_reading(&tar, err);
}

static bool fail_writing(struct tar *tar, struct op_error *err)
{
	return op_fail(err, OP_ERR_OS, "%s", tar->os_errno ? strerror(tar->os_errno)
		: tar->error_string(tar->file) ?: "libarchive failed");
}

/* libarchive's own filter writes no checksum, so a damaged binary would go unnoticed. */
static bool compress(struct tar *tar, const void *bytes, size_t len, ZSTD_EndDirective mode)
{
	ZSTD_inBuffer in = { bytes, len, 0 };

	while (!tar->os_errno) {
		ZSTD_outBuffer out = { tar->packed, BLOCK_BYTES, 0 };
		const size_t left = ZSTD_compressStream2(tar->zstd, &out, &in, mode);

		if (ZSTD_isError(left))
			tar->os_errno = ENOMEM;
		else if (!op_write_all(tar->fd, out.dst, out.pos))
			tar->os_errno = errno;
		else if (mode == ZSTD_e_end ? !left : in.pos == in.size)
			return true;
	}
	return false;
}

static la_ssize_t take_output(OP_UNUSED struct archive *file, void *tar, const void *bytes,
			      size_t len)
{
	return compress(tar, bytes, len, ZSTD_e_continue) ? (la_ssize_t)len : -1;
}

static bool pack_header(struct tar *tar, const char *name, const struct stat *st,
			struct op_error *err)
{
	struct archive_entry *entry = tar->entry_new();
	int status;

	if (!entry)
		return op_fail_memory(err);
	tar->entry_copy_stat(entry, st);
	tar->entry_copy_pathname(entry, name);
	/* Numbers of users mean nothing on another machine. */
	tar->entry_set_uid(entry, 0);
	tar->entry_set_gid(entry, 0);
	status = tar->write_header(tar->file, entry);
	tar->entry_free(entry);
	return status >= ARCHIVE_WARN || fail_writing(tar, err);
}

static bool pack(struct tar *tar, int top, const char *name, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd) int fd = openat(top, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	const bool is_top = !strcmp(name, ".");
	struct stat st;
	ssize_t got;

	if (fd < 0 || fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot open %s", name);
	if (!is_top && !(count_entry(tar, err) && pack_header(tar, name, &st, err)))
		return false;
	if (S_ISREG(st.st_mode)) {
		tar->bytes += (uint64_t)st.st_size;
		if (tar->bytes > PP_TARBALL_MAX_BYTES)
			return op_fail(err, OP_ERR_LIMIT,
				       "it is larger than the limit of %d GB; write a directory",
				       (int)(PP_TARBALL_MAX_BYTES / OP_GIB));
		while ((got = read(fd, tar->block, BLOCK_BYTES)) > 0)
			if (tar->write_data(tar->file, tar->block, (size_t)got) != got)
				return fail_writing(tar, err);
		return !got || op_fail_os(err, "cannot read %s", name);
	}
	if (!op_list_dir(fd, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *inner = op_path_join(name, names.items[i]);

		if (!inner)
			return op_fail_memory(err);
		if (!pack(tar, top, is_top ? names.items[i] : inner, err))
			return false;
	}
	return true;
}

bool pp_tarball_pack(const char *dir, int fd, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int top = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(release_tar) struct tar tar = { .fd = fd };

	if (top < 0)
		return op_fail_os(err, "cannot open %s", dir);
	if (!load(&tar, err))
		return false;
	tar.file = tar.write_new();
	tar.zstd = ZSTD_createCCtx();
	tar.packed = malloc(BLOCK_BYTES);
	if (!tar.file || !tar.zstd || !tar.packed)
		return op_fail_memory(err);
	ZSTD_CCtx_setParameter(tar.zstd, ZSTD_c_checksumFlag, 1);
	/* GNU's format takes names as bytes, whatever their length and encoding. */
	if (tar.write_set_format_gnutar(tar.file) < ARCHIVE_WARN ||
	    tar.write_set_bytes_per_block(tar.file, 0) != ARCHIVE_OK ||
	    tar.write_open(tar.file, &tar, NULL, take_output, NULL) != ARCHIVE_OK)
		return fail_writing(&tar, err);
	return pack(&tar, top, ".", err) &&
	       ((tar.write_close(tar.file) == ARCHIVE_OK && compress(&tar, NULL, 0, ZSTD_e_end)) ||
		fail_writing(&tar, err));
}

#else

bool pp_tarball_check(struct op_error *err)
{
	return op_fail(err, OP_ERR_UNSUPPORTED,
		       "this build has no libarchive; use a directory and tar");
}

bool pp_tarball_unpack(OP_UNUSED const char *path, OP_UNUSED const char *dir,
		       OP_UNUSED const struct op_notices *notices, struct op_error *err)
{
	return pp_tarball_check(err);
}

bool pp_tarball_pack(OP_UNUSED const char *dir, OP_UNUSED int fd, struct op_error *err)
{
	return pp_tarball_check(err);
}

#endif
