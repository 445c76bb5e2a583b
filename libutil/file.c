// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "libutil/cursor.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define COPY_STEP_BYTES (64 * OP_MIB)
#define READ_STEP_BYTES (16 * OP_KIB)

const char *op_fd_link(int fd, char link[static OP_FD_LINK_BYTES])
{
	snprintf(link, OP_FD_LINK_BYTES, "/proc/self/fd/%d", fd);
	return link;
}

int op_open_regular(int dir, const char *path, int flags, struct stat *st)
{
	/* Opening a device can have effects, so look first, through a descriptor that has none. */
	OP_SCOPED(op_drop_fd) int place = openat(dir, path, O_PATH | O_CLOEXEC | flags);
	const int read_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	struct stat own;
	char link[OP_FD_LINK_BYTES];
	int fd;

	st = st ? st : &own;
	if (place < 0 || fstat(place, st) < 0)
		return -1;
	if (!S_ISREG(st->st_mode)) {
		errno = S_ISDIR(st->st_mode) ? EISDIR : S_ISLNK(st->st_mode) ? ELOOP : EINVAL;
		return -1;
	}
	op_fd_link(place, link);
	fd = open(link, read_flags);
	return fd < 0 && errno == ENOENT ? openat(dir, path, read_flags | flags) : fd;
}

static bool fail_size(const char *path, size_t max_bytes, struct op_error *err)
{
	char limit[16];

	return op_fail(err, OP_ERR_LIMIT, "%s is larger than the limit of %s", path,
		       op_format_bytes(max_bytes, limit));
}

/* Rights belong to a whole process, and so does what stands in for them. */
static int (*open_deputy)(int dir, const char *path);

void op_open_readable_through(int (*deputy)(int dir, const char *path))
{
	open_deputy = deputy;
}

int op_open_readable(int dir, const char *path, int flags)
{
	const int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | flags);

	return fd < 0 && errno == EACCES && open_deputy ? open_deputy(dir, path) : fd;
}

bool op_path_of(int fd, char path[static PATH_MAX])
{
	char link[OP_FD_LINK_BYTES];
	ssize_t len;

	op_fd_link(fd, link);
	len = readlink(link, path, PATH_MAX - 1);
	path[OP_MAX(len, 0)] = '\0';
	return len < PATH_MAX - 1 && path[0] == '/';
}

/* A group or an access list means something else for a copy, so only "everyone" carries over. */
bool op_allows_all(const char *path, mode_t bits, struct stat *st)
{
	return !lstat(path, st) && (st->st_mode & bits) == bits &&
	       lgetxattr(path, "system.posix_acl_access", NULL, 0) <= 0;
}

bool op_is_link(const char *path)
{
	struct stat st;

	return !lstat(path, &st) && S_ISLNK(st.st_mode);
}

bool op_is_public(int fd)
{
	struct stat own, st;
	char path[PATH_MAX];

	/* In another mount namespace, the path may be another file's. */
	if (!op_path_of(fd, path) || fstat(fd, &own) < 0 ||
	    !op_allows_all(path, S_IRGRP | S_IROTH, &st) || st.st_dev != own.st_dev ||
	    st.st_ino != own.st_ino)
		return false;
	for (char *slash; (slash = strrchr(path, '/')) != path;) {
		*slash = '\0';
		if (!op_allows_all(path, S_IXGRP | S_IXOTH, &st) || !S_ISDIR(st.st_mode))
			return false;
	}
	return true;
}

bool op_read_file(int dir, const char *path, size_t max_bytes, struct op_buffer *out,
		  struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(dir, path, 0);

	return op_read_rest(fd, path, max_bytes, out, err);
}

bool op_read_rest(int fd, const char *path, size_t max_bytes, struct op_buffer *out,
		  struct op_error *err)
{
	struct stat st;
	ssize_t got;

	if (fd < 0 || fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot open %s", path);
	if (S_ISREG(st.st_mode) && (uint64_t)st.st_size > max_bytes)
		return fail_size(path, max_bytes, err);
	out->len = 0;
	do {
		void *room = op_buffer_extend(out, READ_STEP_BYTES);

		if (!room)
			return op_fail_memory(err);
		got = TEMP_FAILURE_RETRY(read(fd, room, READ_STEP_BYTES));
		out->len -= READ_STEP_BYTES - (size_t)OP_MAX(got, 0);
		if (got < 0)
			return op_fail_os(err, "cannot read %s", path);
		if (out->len > max_bytes)
			return fail_size(path, max_bytes, err);
	} while (got);
	op_buffer_text(out);
	return true;
}

static void add_utf8(struct op_buffer *out, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	op_buffer_add_uint(out, leads[more] | code >> (6 * more), 1);
	while (more--)
		op_buffer_add_uint(out, 0x80 | ((code >> (6 * more)) & 0x3f), 1);
}

static void convert_utf16(struct op_buffer *text)
{
	struct op_cursor units = op_cursor_over(text->bytes, text->len);
	bool swapped = op_cursor_u16(&units) == 0xfffe;
	struct op_buffer out = { 0 };
	uint32_t high = 0;

	while (op_cursor_left(&units)) {
		uint16_t raw = op_cursor_u16(&units);
		uint32_t unit = swapped ? __builtin_bswap16(raw) : raw;

		if ((unit & 0xfc00) == 0xd800)
			high = 0x10000 + ((unit & 0x3ff) << 10);
		else
			add_utf8(&out, (unit & 0xfc00) == 0xdc00 ? high + (unit & 0x3ff) : unit);
	}
	op_buffer_text(&out);
	op_buffer_release(text);
	*text = out;
}

bool op_read_typed_file(const char *path, size_t max_bytes, struct op_buffer *out,
			struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(AT_FDCWD, path, 0);

	return op_read_typed_rest(fd, path, max_bytes, out, err);
}

bool op_read_typed_rest(int fd, const char *path, size_t max_bytes, struct op_buffer *out,
			struct op_error *err)
{
	if (!op_read_rest(fd, path, max_bytes, out, err))
		return false;
	if (out->len >= 2 &&
	    (!memcmp(out->bytes, "\xff\xfe", 2) || !memcmp(out->bytes, "\xfe\xff", 2)))
		convert_utf16(out);
	if (out->failed)
		return op_fail_memory(err);
	if (memchr(out->bytes, 0, out->len))
		return op_fail(err, OP_ERR_INVALID, "%s is not text; save it as UTF-8", path);
	return true;
}

bool op_read_line(int dir, const char *path, char *out, size_t capacity)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(dir, path, 0);
	ssize_t len = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, out, capacity - 1));

	if (len < 0)
		return false;
	out[len - (len && out[len - 1] == '\n')] = '\0';
	return true;
}

int64_t op_read_number(const char *path, int64_t fallback)
{
	char text[32], *end;
	int64_t value;

	if (!op_read_line(AT_FDCWD, path, text, sizeof(text)))
		return fallback;
	value = strtoll(text, &end, 0);
	return end == text ? fallback : value;
}

bool op_read_at(int fd, void *bytes, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done)));

		if (!got)
			errno = ENODATA;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool op_write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, len - done));

		if (put < 0)
			return false;
		done += (size_t)put;
	}
	return true;
}

/* copy_file_range() shares blocks where it can, but refuses many pairs of file systems. */
bool op_copy_contents(int from, int to)
{
	ssize_t done;

	while ((done = copy_file_range(from, NULL, to, NULL, COPY_STEP_BYTES, 0)) > 0)
		;
	while ((done = sendfile(to, from, NULL, COPY_STEP_BYTES)) > 0)
		;
	return !done;
}

bool op_make_dirs(const char *path, mode_t mode, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(path);
	struct stat st;

	if (!copy)
		return op_fail_memory(err);
	for (char *end = copy + strspn(copy, "/"); *end; end += strspn(end, "/")) {
		char separator;

		end += strcspn(end, "/");
		separator = *end;
		*end = '\0';
		if (mkdir(copy, mode) < 0 && errno != EEXIST && access(copy, F_OK) < 0)
			return op_fail_os(err, "cannot create directory %s", copy);
		*end = separator;
	}
	if (stat(path, &st) < 0)
		return op_fail_os(err, "cannot create directory %s", path);
	if (!S_ISDIR(st.st_mode))
		return op_fail(err, OP_ERR_INVALID, "%s exists and is not a directory", path);
	return true;
}

bool op_list_dir(int dir, const char *path, struct op_strings *names, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(dir, path, O_DIRECTORY);
	OP_SCOPED(op_drop_dir) DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!stream)
		return op_fail_os(err, "cannot open directory %s", path);
	op_take_fd(&fd);
	while (errno = 0, (entry = readdir(stream)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    !op_strings_add(names, entry->d_name))
			return op_fail_memory(err);
	if (errno)
		return op_fail_os(err, "cannot read directory %s", path);
	op_strings_sort(names);
	return true;
}

static int open_subdir(int dir, const char *name)
{
	return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool op_remove_tree(int dir, const char *name, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd) int fd = open_subdir(dir, name);

	if (fd < 0 && errno == EACCES)
		return op_fail_os(err, "cannot remove %s", name);
	if (fd >= 0 && !op_list_dir(fd, ".", &names, err))
		return op_fail_within(err, "cannot remove %s", name);
	for (size_t i = 0; i < names.count; i++)
		if (!op_remove_tree(fd, names.items[i], err))
			return false;
	if (unlinkat(dir, name, fd >= 0 ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
		return op_fail_os(err, "cannot remove %s", name);
	return true;
}

uint64_t op_tree_bytes(int dir, const char *name)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct op_error ignored;
	struct stat st;
	uint64_t bytes;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	bytes = (uint64_t)st.st_blocks * 512;
	fd = S_ISDIR(st.st_mode) ? open_subdir(dir, name) : -1;
	if (fd >= 0 && op_list_dir(fd, ".", &names, &ignored))
		for (size_t i = 0; i < names.count; i++)
			bytes += op_tree_bytes(fd, names.items[i]);
	return bytes;
}
