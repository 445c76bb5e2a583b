// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A JIT compiler for x86-64 that follows a script: emitter FORMAT STEP...
 *
 * FORMAT is agent, oprofile (its library's file, in whole seconds), jitdump, buffered (a jitdump
 * that is written out at exit), map or none. The steps are those of the table in main(), and
 * exec:FORMAT, which takes the rest in a new program.
 */
#include <fcntl.h>
#include <opagent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../spin.h"

#define REGION_BYTES 65536
#define LOOP_OFFSET 4

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; call *%rsi; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf,
				      0x75, 0xfb, 0xff, 0xd6, 0x5d, 0xc3 };

static enum {
	AGENT,
	OPROFILE,
	JITDUMP,
	BUFFERED,
	MAP,
	NONE
} format;
static op_agent_t agent;
static FILE *out;
static unsigned char *region, *at;
static double native_ms;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static void put(uint64_t value, size_t bytes)
{
	fwrite(&value, bytes, 1, out);
}

static void begin_record(uint32_t type, size_t body_bytes)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put(type, 4);
	put(16 + body_bytes, 4);
	put(format == OPROFILE ? (uint64_t)time(NULL) : now.tv_sec * 1000000000ULL + now.tv_nsec,
	    8);
}

static void open_dump(void)
{
	static char held_back[1 << 20];
	char path[64];

	if (format == AGENT || format == OPROFILE)
		check(!!(agent = op_open_agent()), "op_open_agent");
	if (format == AGENT || format == NONE)
		return;
	snprintf(path, sizeof(path),
		 format == OPROFILE ? "/tmp/.oprofile/jitdump/%d.dump"
		 : format == MAP    ? "/tmp/perf-%d.map"
				    : "dumps/jit-%d.dump",
		 getpid());
	check(!!(out = fopen(path, "w+")), path);
	setvbuf(out, held_back, _IOFBF, sizeof(held_back));
	if (format == OPROFILE) {
		fwrite((uint32_t[8]){ 0x4f74496a, 1, 48 }, 32, 1, out);
		fwrite("elf64-x86-64\0\0\0", 16, 1, out);
	} else if (format != MAP) {
		fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62, 0, getpid() }, 40, 1, out);
		check(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) !=
			      MAP_FAILED,
		      "mmap");
	}
}

/* Its loop is line 7 of script.txt, and the rest line 5. */
static void announce(const char *name, size_t size)
{
	const struct debug_line_info lines[] = { { (uintptr_t)at, 5, "script.txt" },
						 { (uintptr_t)at + LOOP_OFFSET, 7, "script.txt" } };
	size_t name_bytes = strlen(name) + 1;

	if (format == AGENT) {
		check(!op_write_native_code(agent, name, (uintptr_t)at, at, size), name);
		check(!op_write_debug_line_info(agent, at, 2, lines), name);
	} else if (format == MAP) {
		fprintf(out, "%lx %zx %s\n", (uintptr_t)at, size, name);
	} else if (format == OPROFILE) {
		begin_record(0, 24 + name_bytes + size + -(name_bytes + size) % 8);
		fwrite((uint64_t[]){ (uintptr_t)at, (uintptr_t)at, size }, 24, 1, out);
		fwrite(name, name_bytes, 1, out);
		fwrite(at, size + -(name_bytes + size) % 8, 1, out);
	} else if (format != NONE) {
		begin_record(2, 16 + 2 * (16 + sizeof("script.txt")));
		fwrite((uint64_t[]){ (uintptr_t)at, 2 }, 16, 1, out);
		for (int i = 0; i < 2; i++) {
			fwrite((uint64_t[]){ lines[i].vma, lines[i].lineno }, 16, 1, out);
			fwrite("script.txt", sizeof("script.txt"), 1, out);
		}
		begin_record(0, 40 + name_bytes + size);
		fwrite((uint64_t[]){ getpid(), (uintptr_t)at, (uintptr_t)at, size, 0 }, 40, 1, out);
		fwrite(name, name_bytes, 1, out);
		fwrite(at, size, 1, out);
	}
}

static void load(const char *name)
{
	memcpy(at, code, sizeof(code));
	announce(name, sizeof(code));
}

static void load_nothing(const char *name)
{
	announce(name, 0);
}

static void unload(const char *unused)
{
	check(!op_unload_native_code(agent, (uintptr_t)at), unused);
}

/* With "close", the old handle goes first. */
static void open_again(const char *how)
{
	check(strcmp(how, "close") != 0 || !op_close_agent(agent), how);
	check(!!(agent = op_open_agent()), "op_open_agent");
}

static void seek(const char *offset)
{
	at = region + atoi(offset);
}

static void move(const char *offset)
{
	uintptr_t old = (uintptr_t)at;

	seek(offset);
	memcpy(at, code, sizeof(code));
	begin_record(1, 48);
	fwrite((uint64_t[]){ getpid(), (uintptr_t)at, old, (uintptr_t)at, sizeof(code), 0 }, 48, 1,
	       out);
}

static void write_half(const char *text)
{
	if (format != MAP)
		begin_record(0, 4000);
	fprintf(out, "%lx 100 %s", (uintptr_t)at, text);
}

static NOINLINE void native_callee(void)
{
	if (native_ms)
		spin_ms(native_ms);
}

static NOINLINE void run(const char *ms)
{
	for (double end = cpu_ms() + atof(ms); cpu_ms() < end;)
		((void (*)(long, void (*)(void)))at)(400000, native_callee);
}

static void call_back(const char *ms)
{
	native_ms = atof(ms);
	run("1");
	native_ms = 0;
}

static void use_memfd(const char *name)
{
	int fd = memfd_create(name, 0);

	check(fd >= 0 && !ftruncate(fd, REGION_BYTES), "memfd");
	at = region =
		mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED, fd, 0);
}

static void use_data(const char *unused)
{
	static unsigned char buffer[8192] __attribute__((aligned(4096))) = { 1 };

	check(!mprotect(buffer, sizeof(buffer), PROT_READ | PROT_WRITE | PROT_EXEC), unused);
	at = region = buffer;
}

/* Splits the region, and joins it again. */
static void protect(const char *unused)
{
	check(!mprotect(region + 8192, 4096, PROT_READ | PROT_EXEC), unused);
	check(!mprotect(region + 8192, 4096, PROT_READ | PROT_WRITE | PROT_EXEC), unused);
}

/* Adds to the end of the region, and goes there. */
static void grow(const char *unused)
{
	static size_t bytes = REGION_BYTES;

	check(mremap(region, bytes, bytes + REGION_BYTES, 0) == region, unused);
	at = region + bytes;
	bytes += REGION_BYTES;
}

/* Keeps compiling code that never runs, elsewhere, for this long. */
static void churn(const char *rounds)
{
	unsigned char *hot = at;

	for (int i = 0; i < atoi(rounds); i++) {
		at = region + 4096 + i % 16 * 64;
		load("cold");
		at = hot;
		run("2");
	}
}

/* The child takes the remaining steps. */
static void fork_child(const char *unused)
{
	pid_t child = fork();
	int status;

	check(child >= 0, unused);
	if (child)
		exit(waitpid(child, &status, 0) != child || status);
}

/* Creates the file, and waits until it has been removed. */
static void wait_at(const char *gate)
{
	close(creat(gate, 0666));
	while (!access(gate, F_OK))
		usleep(5000);
}

int main(int argc, char **argv)
{
	static const char *const formats[] = { "agent", "oprofile", "jitdump", "buffered", "map" };
	static const struct {
		const char *name;
		void (*take)(const char *);
	} steps[] = { { "load", load },	      { "empty", load_nothing }, { "unload", unload },
		      { "at", seek },	      { "move", move },		 { "half", write_half },
		      { "run", run },	      { "native", call_back },	 { "memfd", use_memfd },
		      { "churn", churn },     { "protect", protect },	 { "gate", wait_at },
		      { "open", open_again }, { "grow", grow },		 { "data", use_data },
		      { "fork", fork_child } };

	while (format < NONE && strcmp(argv[1], formats[format]) != 0)
		format++;
	at = region = mmap((void *)0x70000000, REGION_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	check(region != MAP_FAILED, "mmap");
	open_dump();
	for (int i = 2; i < argc; i++) {
		char *value = argv[i], *name = strsep(&value, ":");
		size_t step = 0;

		if (!strcmp(name, "exec")) {
			argv[i] = value;
			check(!execv(argv[i - 1] = argv[0], argv + i - 1), name);
		}
		while (strcmp(name, steps[step].name) != 0)
			check(++step < sizeof(steps) / sizeof(*steps), name);
		steps[step].take(value);
		if (out && format != BUFFERED)
			fflush(out);
	}
	return format == AGENT && op_close_agent(agent);
}
