// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A stack machine with tail calls, and all that it takes to profile it with libopvm. The steps are
 * numbered as in vm.md.
 *
 *	cc -O2 -o tinyvm tinyvm.c $(pkg-config --cflags --libs opvm)
 *	./tinyvm [-d DIR] [--calls] [--wall] [--safe-points] [--no-samples] PROGRAM NUMBER
 *
 * A program has one instruction on a line. Each function takes a number and returns one, and the
 * first is the one that runs.
 *
 *	function NAME		begins a function
 *	push N, arg		push a number, or the argument
 *	add, sub, drop		work on the top of the stack
 *	unless N		pops, and skips N instructions if that was 0
 *	call NAME, tail NAME	pop the argument; a tail call replaces its caller
 *	sleep			for as many milliseconds as the top of the stack says
 *	return
 */
#include <err.h>
#include <inttypes.h>
#include <opvm.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FUNCTIONS 64
#define MAX_CODE 256
#define MAX_DEPTH 4096
#define MAX_VALUES 8

enum opcode {
	PUSH,
	ARG,
	ADD,
	SUB,
	DROP,
	UNLESS,
	CALL,
	TAIL,
	SLEEP,
	RETURN,
	N_OPCODES
};

static const char *const opcode_names[] = { "push",   "arg",  "add",  "sub",   "drop",
					    "unless", "call", "tail", "sleep", "return" };

struct instruction {
	enum opcode opcode;
	long operand;
};

struct function {
	char name[32];
	uint32_t line, length;
	struct instruction code[MAX_CODE];
	uint32_t lines[MAX_CODE];
	uint32_t id; /* From libopvm. */
};

struct frame {
	const struct function *function;
	volatile uint32_t pc;
	unsigned top; /* The stack is a ring, so that no program can leave it. */
	long argument, values[MAX_VALUES];
};

struct machine {
	struct function functions[MAX_FUNCTIONS];
	size_t n_functions;
	struct frame frames[MAX_DEPTH];
	volatile size_t depth;
	struct opvm *profiler;
};

static struct function *function_named(struct machine *vm, const char *name)
{
	for (size_t i = 0; i < vm->n_functions; i++)
		if (!strcmp(vm->functions[i].name, name))
			return &vm->functions[i];
	if (vm->n_functions == MAX_FUNCTIONS)
		errx(1, "there are more than %d functions", MAX_FUNCTIONS);
	snprintf(vm->functions[vm->n_functions].name, sizeof(vm->functions->name), "%s", name);
	return &vm->functions[vm->n_functions++];
}

static void assemble(struct machine *vm, struct function *function, uint32_t line, const char *word,
		     const char *operand)
{
	struct instruction made = { PUSH, strtol(operand, NULL, 10) };

	while (made.opcode < N_OPCODES && strcmp(word, opcode_names[made.opcode]) != 0)
		made.opcode++;
	if (made.opcode == N_OPCODES || !function || function->length == MAX_CODE)
		errx(1, "line %" PRIu32 ": \"%s\" cannot stand here", line, word);
	if (made.opcode == CALL || made.opcode == TAIL)
		made.operand = function_named(vm, operand) - vm->functions;
	function->lines[function->length] = line;
	function->code[function->length++] = made;
}

static void load(struct machine *vm, const char *path)
{
	FILE *file = fopen(path, "r");
	struct function *function = NULL;
	char text[256];

	if (!file)
		err(1, "cannot open %s", path);
	for (uint32_t line = 1; fgets(text, sizeof(text), file); line++) {
		char word[32], operand[32] = "";

		if (sscanf(text, "%31s %31s", word, operand) < 1 || *word == '#')
			continue;
		if (!strcmp(word, "function")) {
			function = function_named(vm, operand);
			function->line = line;
		} else {
			assemble(vm, function, line, word, operand);
		}
	}
	fclose(file);
	if (!vm->n_functions)
		errx(1, "%s has no function", path);
}

/* Step 1: tell the profiler of each code object. */
static void add_code(struct machine *vm, const char *path)
{
	char *absolute = realpath(path, NULL);

	for (struct function *f = vm->functions; f < vm->functions + vm->n_functions; f++)
		f->id = opvm_code_add(&(struct opvm_code_info){ .name = f->name,
								.file = absolute,
								.line = f->line,
								.lines = f->lines,
								.n_lines = f->length,
								.object = f });
	free(absolute);
}

/* Step 2: read the stack. A signal handler calls this, between any two machine instructions. */
static size_t read_stack(void *context, struct opvm_frame *frames, size_t capacity)
{
	const struct machine *vm = context;
	size_t depth = vm->depth;

	for (size_t i = 0; i < depth && i < capacity; i++) {
		const struct frame *frame = &vm->frames[depth - 1 - i];

		frames[i] = (struct opvm_frame){ frame->function->id, frame->pc };
	}
	return depth;
}

/* Step 3: take the samples that cannot be taken from outside. */
static void safe_point(struct machine *vm)
{
	static struct opvm_frame frames[MAX_DEPTH];

	if (opvm_sample_is_due(vm->profiler))
		opvm_sample(vm->profiler, frames, read_stack(vm, frames, MAX_DEPTH));
}

/* The frame is whole before read_stack() can see it. */
static struct frame *enter(struct machine *vm, size_t depth, long callee, long argument)
{
	struct frame *frame = &vm->frames[depth];

	if (depth == MAX_DEPTH)
		errx(1, "calls are nested more than %d deep", MAX_DEPTH);
	safe_point(vm);
	frame->pc = 0;
	frame->function = &vm->functions[callee];
	frame->argument = argument;
	atomic_signal_fence(memory_order_release);
	vm->depth = depth + 1;
	return frame;
}

static void push(struct frame *frame, long value)
{
	frame->values[++frame->top % MAX_VALUES] = value;
}

static long pop(struct frame *frame)
{
	return frame->values[frame->top-- % MAX_VALUES];
}

/* Runs an instruction that stays in its function, and returns how many to skip. */
static uint32_t compute(struct machine *vm, struct frame *frame, struct instruction now)
{
	long value = now.opcode == PUSH	 ? now.operand
		     : now.opcode == ARG ? frame->argument
					 : pop(frame);

	if (now.opcode == UNLESS || now.opcode == DROP)
		return now.opcode == UNLESS && !value ? now.operand : 0;
	if (now.opcode == ADD || now.opcode == SUB)
		value = pop(frame) + (now.opcode == ADD ? value : -value);
	if (now.opcode == SLEEP) {
		if (poll(NULL, 0, (int)value) < 0)
			err(1, "the sleep was cut short");
		safe_point(vm);
	}
	push(frame, value);
	return 0;
}

static long run(struct machine *vm, long argument)
{
	struct frame *frame = enter(vm, 0, 0, argument);

	/* Step 4: count calls. */
	OPVM_COUNT_CALL(vm->profiler, frame->function->id);
	while (frame->pc < frame->function->length) {
		struct instruction now = frame->function->code[frame->pc];

		if (now.opcode == CALL) {
			frame = enter(vm, vm->depth, now.operand, pop(frame));
			OPVM_COUNT_CALL(vm->profiler, frame->function->id);
		} else if (now.opcode == TAIL) {
			frame = enter(vm, vm->depth - 1, now.operand, pop(frame));
			OPVM_COUNT_TAIL_CALL(vm->profiler, frame->function->id);
		} else if (now.opcode == RETURN) {
			safe_point(vm);
			if (!--vm->depth)
				return pop(frame);
			push(frame - 1, pop(frame));
			(--frame)->pc++;
		} else {
			frame->pc += 1 + compute(vm, frame, now);
		}
	}
	errx(1, "function \"%s\" does not return", frame->function->name);
}

static void check(int status)
{
	if (status)
		errx(1, "cannot profile: %s", opvm_strerror(status));
}

/* Step 6: show the result in the VM's own way. */
static void print_result(struct opvm *profiler)
{
	struct opvm_result *result;

	check(opvm_result(profiler, &result));
	printf("%8s %7s %12s %12s  %s\n", "samples", "%", "calls", "tail calls", "function");
	for (size_t i = 0; i < result->n_entries; i++) {
		const struct opvm_entry *entry = result->entries[i];

		printf("%8" PRIu64 " %7.2f %12" PRIu64 " %12" PRIu64 "  %s\n", entry->samples,
		       result->ns ? 100.0 * (double)entry->ns / (double)result->ns : 0,
		       entry->calls, entry->tail_calls, entry->name);
	}
	opvm_result_free(result);
}

int main(int argc, char **argv)
{
	static struct machine vm;
	struct opvm_options options = { .size = sizeof(options) };
	struct opvm_host host = {
		.size = sizeof(host), .name = "tinyvm", .context = &vm, .read_stack = read_stack
	};
	int i;

	for (i = 1; i + 2 < argc; i++) {
		if (!strcmp(argv[i], "-d"))
			check(opvm_set_session_dir(argv[++i]));
		else if (!strcmp(argv[i], "--calls"))
			options.count_calls = 1;
		else if (!strcmp(argv[i], "--wall"))
			options.clock = OPVM_WALL_TIME;
		else if (!strcmp(argv[i], "--no-samples"))
			options.clock = OPVM_NO_SAMPLING;
		else if (!strcmp(argv[i], "--safe-points"))
			host.read_stack = NULL;
		else
			break;
	}
	if (i + 2 != argc)
		errx(1, "usage: tinyvm [-d DIR] [--calls] [--wall] [--safe-points] [--no-samples] "
			"PROGRAM NUMBER");
	load(&vm, argv[i]);
	add_code(&vm, argv[i]);

	/* Step 5: make a profiler, and run it on the VM's thread. */
	check(opvm_create(&host, &vm.profiler));
	check(opvm_start(vm.profiler, &options));
	printf("%ld\n", run(&vm, strtol(argv[i + 1], NULL, 10)));
	check(opvm_stop(vm.profiler));
	print_result(vm.profiler);
	opvm_destroy(vm.profiler);
	return 0;
}
