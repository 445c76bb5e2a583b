// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <sys/resource.h>

#include "libutil/scratch.h"

#define MAX_FILE_BYTES (16 * OP_MIB)
#define BOM "\xef\xbb\xbf"
#define ENTRY(name) { #name, fuzz_##name },

static const struct {
	const char *name;
	fuzz_fn *run;
} targets[] = { FUZZ_TARGETS(ENTRY) };

static fuzz_fn *target;
static volatile uint8_t sink;

void fuzz_start(const char *name)
{
	static struct op_scratch scratch;
	struct op_error error;

	for (size_t i = 0; i < OP_COUNT(targets); i++)
		if (!strcmp(name, targets[i].name))
			target = targets[i].run;
	for (size_t i = 0; !target && i < OP_COUNT(targets); i++)
		puts(targets[i].name);
	if (!target)
		errx(2, "choose one of these targets");
	if (!op_scratch_create(&scratch, NULL, &error))
		errx(1, "%s", error.text);
	expect(!chdir(scratch.path) && !setenv("HOME", scratch.path, 1));
	unsetenv("DEBUGINFOD_URLS");
	/* A few bytes of a sparse archive can ask for the whole disk. */
	expect(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_FILE_BYTES, MAX_FILE_BYTES }));
}

void fuzz_run(const uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_memory) uint8_t *copy = malloc(len ?: 1);

	expect(copy);
	/* libFuzzer takes this signal for itself after fuzz_start(). */
	signal(SIGXFSZ, SIG_IGN);
	target(len ? memcpy(copy, data, len) : copy, len);
}

void fuzz_touch(const void *bytes, size_t len)
{
	if (len)
		sink = *(const uint8_t *)bytes ^ ((const uint8_t *)bytes)[len - 1];
}

void fuzz_touch_text(const char *text)
{
	if (text)
		fuzz_touch(text, strlen(text) + 1);
}

static void take_notice(OP_UNUSED void *context, OP_UNUSED enum op_notice_level level,
			const char *text)
{
	fuzz_touch_text(text);
}

const struct op_notices fuzz_notices = { .emit = take_notice };

bool fuzz_result(bool ok, const struct op_error *err)
{
	expect(ok || (err->code && *err->text && memchr(err->text, 0, sizeof(err->text))));
	return ok;
}

char *fuzz_text(const void *bytes, size_t len)
{
	char *text = strndup(bytes, len);

	expect(text);
	return text;
}

char *fuzz_retype(const char *text)
{
	struct op_buffer out = { 0 };

	op_buffer_add_text(&out, BOM "# A comment.\r\n");
	text = op_after_prefix(text, BOM) ?: text;
	for (size_t len; *text; text += len + (text[len] != '\0')) {
		len = strcspn(text, "\r\n");
		op_buffer_printf(&out, " \t%.*s  \r\n\r\n  # Another.\r\n", (int)len, text);
	}
	op_buffer_add(&out, "", 1);
	expect(!out.failed);
	return (char *)out.bytes;
}

int fuzz_open(const char *path, const void *bytes, size_t len)
{
	int fd;

	/* Some file systems write a file out at once if it has been truncated. */
	unlink(path);
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	expect(fd >= 0 && op_write_all(fd, bytes, len) && !lseek(fd, 0, SEEK_SET));
	return fd;
}

void fuzz_write(const char *path, const void *bytes, size_t len)
{
	close(fuzz_open(path, bytes, len));
}

void fuzz_remove(const char *path)
{
	struct op_error error;

	expect(op_remove_tree(AT_FDCWD, path, &error));
}
