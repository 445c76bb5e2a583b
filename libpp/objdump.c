// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/objdump.h"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define SECTION_NAME_BYTES 16

/* The first sections of an excerpt, and the names of these and of its symbol. */
enum {
	STRINGS = 1,
	SYMBOLS,
	FIRST_PIECE
};

static const char fixed_names[] = "\0.strtab\0.symtab\0_";

struct excerpt {
	const struct image_target *target;
	struct op_buffer file;
	struct op_buffer headers;
};

static void put(const struct excerpt *excerpt, struct op_buffer *out, uint64_t value, size_t len)
{
	op_buffer_add_number(out, value, len, excerpt->target->big_endian);
}

static void put_zeros(struct op_buffer *out, size_t len)
{
	while (len--)
		op_buffer_add_uint(out, 0, 1);
}

/* Describes what was added to the file since @section's sh_offset. */
static void end_section(struct excerpt *excerpt, Elf64_Shdr section)
{
	struct op_buffer *out = &excerpt->headers;
	size_t word = excerpt->target->word_bytes;

	put(excerpt, out, section.sh_name, 4);
	put(excerpt, out, section.sh_type, 4);
	put(excerpt, out, section.sh_flags, word);
	put(excerpt, out, section.sh_addr, word);
	put(excerpt, out, section.sh_offset, word);
	put(excerpt, out, excerpt->file.len - section.sh_offset, word);
	put(excerpt, out, section.sh_link, 4);
	put(excerpt, out, section.sh_info, 4);
	put(excerpt, out, 1, word);
	put(excerpt, out, section.sh_entsize, word);
	put_zeros(&excerpt->file, -excerpt->file.len % sizeof(uint64_t));
}

static void add_tables(struct excerpt *excerpt, size_t n_pieces)
{
	bool is_64 = excerpt->target->word_bytes == 8;
	size_t symbol_bytes = is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	struct op_buffer *file = &excerpt->file;
	size_t start = file->len;

	op_buffer_add(file, fixed_names, sizeof(fixed_names));
	for (size_t i = 0; i < n_pieces; i++) {
		char name[SECTION_NAME_BYTES] = "";

		snprintf(name, sizeof(name), PP_OBJDUMP_SECTION "%hu", (unsigned short)i);
		op_buffer_add(file, name, sizeof(name));
	}
	end_section(excerpt, (Elf64_Shdr){ 1, SHT_STRTAB, .sh_offset = start });

	start = file->len;
	put_zeros(file, symbol_bytes);
	put(excerpt, file, sizeof(fixed_names) - sizeof("_"), 4);
	put_zeros(file, is_64 ? 0 : 8);
	put(excerpt, file, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 1);
	put_zeros(file, 1);
	put(excerpt, file, SHN_ABS, 2);
	put_zeros(file, is_64 ? 16 : 0);
	end_section(excerpt,
		    (Elf64_Shdr){ 1 + sizeof(".strtab"), SHT_SYMTAB, .sh_offset = start,
				  .sh_link = STRINGS, .sh_info = 1, .sh_entsize = symbol_bytes });
}

static void fill_header(struct excerpt *excerpt, size_t n_sections)
{
	const struct image_target *target = excerpt->target;
	struct op_buffer out = op_buffer_over(excerpt->file.bytes, sizeof(Elf64_Ehdr));
	bool is_64 = target->word_bytes == 8;

	op_buffer_add(&out, ELFMAG, SELFMAG);
	put(excerpt, &out, is_64 ? ELFCLASS64 : ELFCLASS32, 1);
	put(excerpt, &out, target->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
	put(excerpt, &out, EV_CURRENT, 1);
	put_zeros(&out, EI_NIDENT - EI_OSABI);
	put(excerpt, &out, ET_EXEC, 2);
	put(excerpt, &out, target->machine, 2);
	put(excerpt, &out, EV_CURRENT, 4);
	put_zeros(&out, 2 * (size_t)target->word_bytes);
	put(excerpt, &out, excerpt->file.len, target->word_bytes);
	put(excerpt, &out, target->flags, 4);
	put(excerpt, &out, is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
	put_zeros(&out, 4);
	put(excerpt, &out, is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
	put(excerpt, &out, n_sections, 2);
	put(excerpt, &out, STRINGS, 2);
}

static void release_excerpt(struct excerpt *excerpt)
{
	op_buffer_release(&excerpt->file);
	op_buffer_release(&excerpt->headers);
}

static bool write_excerpt(int fd, const struct image_target *target,
			  const struct pp_code_piece *pieces, size_t count, struct op_error *err)
{
	OP_SCOPED(release_excerpt) struct excerpt excerpt = { .target = target };

	put_zeros(&excerpt.file, sizeof(Elf64_Ehdr));
	put_zeros(&excerpt.headers,
		  target->word_bytes == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
	add_tables(&excerpt, count);
	for (size_t i = 0; i < count; i++) {
		size_t start = excerpt.file.len;

		op_buffer_add(&excerpt.file, pieces[i].bytes, pieces[i].len);
		end_section(&excerpt, (Elf64_Shdr){ sizeof(fixed_names) + i * SECTION_NAME_BYTES,
						    SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
						    pieces[i].address, .sh_offset = start });
	}
	if (excerpt.file.failed || excerpt.headers.failed)
		return op_fail_memory(err);
	fill_header(&excerpt, FIRST_PIECE + count);
	return (op_write_all(fd, excerpt.file.bytes, excerpt.file.len) &&
		op_write_all(fd, excerpt.headers.bytes, excerpt.headers.len)) ||
	       op_fail_os(err, "cannot write the code for objdump");
}

/* The prefix of the cross binutils for a target, or NULL. */
static const char *triplet_of(const struct image_target *target)
{
	switch (target->machine) {
	case EM_386:
	case EM_X86_64:
		return "x86_64-linux-gnu";
	case EM_AARCH64:
		return "aarch64-linux-gnu";
	case EM_ARM:
		return "arm-linux-gnueabihf";
	case EM_PPC:
		return "powerpc-linux-gnu";
	case EM_PPC64:
		return target->big_endian ? "powerpc64-linux-gnu" : "powerpc64le-linux-gnu";
	case EM_RISCV:
		return "riscv64-linux-gnu";
	case EM_S390:
		return "s390x-linux-gnu";
	default:
		return NULL;
	}
}

/* The standard streams of a run, all files in memory: no pipe can fill up. */
struct streams {
	int fds[3];
};

static void close_streams(struct streams *streams)
{
	for (size_t i = 0; i < OP_COUNT(streams->fds); i++)
		op_drop_fd(&streams->fds[i]);
}

static bool read_stream(int fd, struct op_buffer *out, struct op_error *err)
{
	off_t len = lseek(fd, 0, SEEK_END);
	void *bytes;

	out->len = 0;
	bytes = len > 0 ? op_buffer_extend(out, (size_t)len) : NULL;
	if (len < 0 || (bytes && !op_read_at(fd, bytes, (size_t)len, 0)) || ftruncate(fd, 0) ||
	    lseek(fd, 0, SEEK_SET))
		return op_fail_os(err, "cannot read what objdump wrote");
	op_buffer_text(out);
	return !out->failed || op_fail_memory(err);
}

/* Returns an error number, as posix_spawn() does. The listing is parsed, so it must be English. */
static int spawn(const char **argv, const struct streams *streams, pid_t *pid)
{
	OP_SCOPED(op_drop_memory) const char **variables = NULL;
	posix_spawn_file_actions_t actions;
	size_t count = 0;
	int error;

	while (environ && environ[count])
		count++;
	variables = calloc(count + 2, sizeof(*variables));
	if (!variables || posix_spawn_file_actions_init(&actions))
		return ENOMEM;
	variables[0] = "LC_ALL=C";
	for (size_t from = 0, to = 1; from < count; from++)
		if (!op_after_prefix(environ[from], "LC_ALL="))
			variables[to++] = environ[from];
	error = posix_spawn_file_actions_adddup2(&actions, streams->fds[0], 0) ?:
			posix_spawn_file_actions_adddup2(&actions, streams->fds[1], 1) ?:
			posix_spawn_file_actions_adddup2(&actions, streams->fds[2], 2) ?:
			posix_spawnp(pid, argv[0], &actions, NULL, (char **)argv, (char **)variables);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool run(const char **argv, const struct streams *streams, struct op_buffer *out,
		struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer complaints = { 0 };
	const char *complaint;
	int status = 0;
	pid_t pid = 0;

	errno = spawn(argv, streams, &pid);
	if (errno)
		return op_fail_os(err, "cannot run %s", argv[0]);
	/* Where SIGCHLD is ignored there is no status, and the listing must speak for itself. */
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 && errno != ECHILD)
		return op_fail_os(err, "cannot wait for %s", argv[0]);
	if (!read_stream(streams->fds[1], out, err) ||
	    !read_stream(streams->fds[2], &complaints, err))
		return false;
	if (!status && strstr(op_buffer_text(out), "section " PP_OBJDUMP_SECTION))
		return true;
	complaint = op_buffer_text(&complaints);
	if (!*complaint)
		complaint =
			WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no listing";
	return op_fail(err, OP_ERR_UNSUPPORTED, "%s failed: %.*s", argv[0],
		       (int)OP_MIN(strcspn(complaint, "\n"), 300), complaint);
}

/* The plain name goes first, because that is the user's choice wherever it knows the target. */
static bool run_any(const char **argv, const char *triplet, const struct streams *streams,
		    struct op_buffer *out, struct op_error *err)
{
	struct op_error later;
	char cross[64];

	argv[0] = "objdump";
	if (run(argv, streams, out, err))
		return true;
	if (err->os_errno != ENOENT && !strstr(err->text, "architecture") &&
	    !strstr(err->text, "format not recognized"))
		return false;
	snprintf(cross, sizeof(cross), "%s-objdump", triplet ?: "");
	for (int i = !triplet; i < 2; i++) {
		argv[0] = i ? "llvm-objdump" : cross;
		if (run(argv, streams, out, &later))
			return true;
		if (later.os_errno != ENOENT) {
			*err = later;
			return false;
		}
	}
	if (err->os_errno == ENOENT)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "objdump is not installed; install binutils, or set OBJDUMP");
	return op_fail(err, OP_ERR_NOT_FOUND,
		       "objdump does not know its architecture; install %s, or set OBJDUMP",
		       triplet ? cross : "one that does");
}

bool pp_objdump_run(const struct pp_objdump *objdump, const struct image_target *target,
		    const struct pp_code_piece *pieces, size_t count, struct op_buffer *out,
		    struct op_error *err)
{
	static const char *const flags[] = { "-d", "-z", "--no-show-raw-insn" };
	OP_SCOPED(close_streams) struct streams streams = { { -1, -1, -1 } };
	OP_SCOPED(op_drop_memory)
	const char **argv = calloc(OP_COUNT(flags) + objdump->arguments.count + 3, sizeof(*argv));
	size_t argc = 1;

	if (!argv)
		return op_fail_memory(err);
	for (size_t i = 0; i < OP_COUNT(flags); i++)
		argv[argc++] = flags[i];
	for (size_t i = 0; i < objdump->arguments.count; i++)
		argv[argc++] = objdump->arguments.items[i];
	argv[argc] = "/proc/self/fd/0";
	for (size_t i = 0; i < OP_COUNT(streams.fds); i++)
		if ((streams.fds[i] = memfd_create("objdump", MFD_CLOEXEC)) < 0)
			return op_fail_os(err, "cannot make a file for objdump");
	if (!write_excerpt(streams.fds[0], target, pieces, count, err))
		return false;
	argv[0] = objdump->program;
	return argv[0] ? run(argv, &streams, out, err)
		       : run_any(argv, triplet_of(target), &streams, out, err);
}
