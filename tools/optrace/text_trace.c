// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optrace/text_trace.h"

#include <ctype.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_TRACE_BYTES (4 * OP_GIB - 1)
#define MAX_TOLD_LINES 10
/* Twice the nanoseconds must fit in 64 bits. */
#define MAX_SECONDS 9000000000ULL
#define N_FIELDS 4
#define BLANKS " \t"

struct open_call {
	uint32_t function;
	size_t n_early; /* How many early calls were known when it began. */
};

/* One thread's records, and what is needed to balance them. */
struct balancer {
	struct text_trace *trace;
	struct text_events records;
	struct open_call *stack;
	size_t depth, stack_capacity;
	/* The exits, by their index, of calls that began before the trace did. */
	size_t *early;
	size_t n_early, early_capacity;
};

static void release_balancer(struct balancer *balancer)
{
	free(balancer->records.items);
	free(balancer->stack);
	free(balancer->early);
}

void text_trace_release(struct text_trace *trace)
{
	free(trace->functions);
	free(trace->events.items);
	op_map_release(&trace->index);
	op_arena_release(&trace->arena);
}

static bool add_event(struct text_events *events, struct text_event event)
{
	if (!op_reserve(events->items, events->capacity, events->count + 1))
		return false;
	events->items[events->count++] = event;
	return true;
}

static bool push(struct balancer *balancer, uint32_t function)
{
	if (!op_reserve(balancer->stack, balancer->stack_capacity, balancer->depth + 1))
		return false;
	balancer->stack[balancer->depth++] = (struct open_call){ function, balancer->n_early };
	balancer->trace->functions[function].n_open++;
	return true;
}

static const struct open_call *pop(struct balancer *balancer)
{
	const struct open_call *call = &balancer->stack[--balancer->depth];

	balancer->trace->functions[call->function].n_open--;
	return call;
}

static bool is_open(const struct balancer *balancer, uint32_t function)
{
	return balancer->trace->functions[function].n_open;
}

/*
 * An exit without an entry is that of a call around all that came before, unless one of those calls
 * ends later: then it is a stray.
 */
static bool find_early_calls(struct balancer *balancer, const struct text_event *record)
{
	const struct open_call *call;

	if (record->kind == TEXT_ENTRY)
		return push(balancer, record->function);
	if (is_open(balancer, record->function)) {
		do
			call = pop(balancer);
		while (call->function != record->function);
		balancer->n_early = OP_MIN(balancer->n_early, call->n_early);
		return true;
	}
	if (!op_reserve(balancer->early, balancer->early_capacity, balancer->n_early + 1))
		return false;
	balancer->early[balancer->n_early++] = balancer->records.count;
	return true;
}

/* Ends the open calls as of @record, down to its own, or all if it has none. */
static bool add_exits(struct balancer *balancer, struct text_event record, bool ends_all)
{
	uint32_t function = record.function;

	record.kind = TEXT_EXIT;
	while (balancer->depth) {
		record.function = pop(balancer)->function;
		if (!add_event(&balancer->trace->events, record))
			return false;
		if (!ends_all && record.function == function)
			break;
		balancer->trace->n_repairs++;
	}
	return true;
}

static bool add_balanced(struct balancer *balancer, size_t index, size_t *next_early)
{
	struct text_trace *trace = balancer->trace;
	struct text_event record = balancer->records.items[index];

	if (record.kind == TEXT_ENTRY)
		return push(balancer, record.function) && add_event(&trace->events, record);
	if (is_open(balancer, record.function))
		return add_exits(balancer, record, false);
	trace->n_repairs++;
	if (*next_early == balancer->n_early || balancer->early[*next_early] != index)
		return true;
	++*next_early;
	return add_exits(balancer, record, true) && add_event(&trace->events, record);
}

static bool end_thread(struct balancer *balancer)
{
	struct text_trace *trace = balancer->trace;
	const struct text_event *records = balancer->records.items;
	size_t count = balancer->records.count, next_early = 0;
	bool ok;

	while (balancer->depth)
		pop(balancer);
	ok = add_event(&trace->events,
		       (struct text_event){ records->time_ns, .kind = TEXT_THREAD });
	for (size_t i = balancer->n_early; ok && i--;) {
		const struct text_event *end = &records[balancer->early[i]];

		ok = add_event(&trace->events, (struct text_event){ records->time_ns, end->site,
								    end->function, TEXT_ENTRY });
	}
	for (size_t i = 0; ok && i < count; i++)
		ok = add_balanced(balancer, i, &next_early);
	balancer->records.count = balancer->n_early = 0;
	return ok && add_exits(balancer, records[count - 1], true);
}

/* Time goes back where the next thread begins, or within a call when the clock was set. */
static bool add_record(struct balancer *balancer, struct text_event record)
{
	struct text_trace *trace = balancer->trace;
	const struct text_events *records = &balancer->records;
	uint64_t last_ns = records->count ? records->items[records->count - 1].time_ns : 0;

	if (record.time_ns < last_ns && (balancer->depth || record.kind == TEXT_EXIT)) {
		record.time_ns = last_ns;
		trace->n_repairs++;
	} else if (record.time_ns < last_ns && !end_thread(balancer)) {
		return false;
	}
	trace->start_ns = OP_MIN(trace->start_ns, record.time_ns);
	trace->end_ns = OP_MAX(trace->end_ns, record.time_ns);
	return find_early_calls(balancer, &record) && add_event(&balancer->records, record);
}

static bool parse_time(const char *text, uint64_t *ret)
{
	uint64_t seconds = 0, place = OP_NS_PER_S;
	const char *at = text;

	for (; isdigit((unsigned char)*at) && seconds <= MAX_SECONDS; at++)
		seconds = 10 * seconds + (uint64_t)(*at - '0');
	if (at == text || seconds > MAX_SECONDS)
		return false;
	*ret = seconds * OP_NS_PER_S;
	for (at += *at == '.'; isdigit((unsigned char)*at); at++) {
		place /= 10;
		*ret += place * (uint64_t)(*at - '0');
	}
	return !*at;
}

/* What starts with a digit is an address, and anything else a name, which gives 0. */
static bool parse_address(const char *text, uint64_t *ret)
{
	char *end;

	*ret = 0;
	if (!isdigit((unsigned char)*text))
		return true;
	errno = 0;
	*ret = strtoull(text, &end, 16);
	return !*end && !errno;
}

/* Cuts the last field off @text, which may be all of it. */
static char *take_last_field(char **text)
{
	char *field = *text + strlen(*text);

	while (field > *text && !strchr(BLANKS, field[-1]))
		field--;
	if (field == *text) {
		*text += strlen(*text);
		return field;
	}
	field[-1] = '\0';
	*text = op_trim(*text);
	return field;
}

/* A name may hold a "#" too, so a comment starts only after a whole record. */
static void cut_comment(char *line)
{
	size_t n_fields = 0;
	bool follows_time = false;

	if (!strchr(line, '#'))
		return;
	for (char *at = line; *at; at += strspn(at, BLANKS)) {
		size_t len = strcspn(at, BLANKS);

		if (*at == '#' && follows_time) {
			*at = '\0';
			return;
		}
		follows_time = ++n_fields >= N_FIELDS && strspn(at, "0123456789.") == len;
		at += len;
	}
}

/* Returns what is wrong with it, or NULL. A name may hold blanks, so fields count from the end. */
static const char *parse_line(char *line, struct text_event *record, struct text_function *function)
{
	int kind = tolower((unsigned char)*line);
	char *rest, *site;

	if ((kind != 'e' && kind != 'x') || !strchr(BLANKS, line[1]))
		return "it does not start with \"e\" or \"x\"";
	record->kind = kind == 'e' ? TEXT_ENTRY : TEXT_EXIT;
	cut_comment(line);
	rest = op_trim(line + 1);
	if (!parse_time(take_last_field(&rest), &record->time_ns))
		return "it does not end in a time, as seconds.nanoseconds";
	site = take_last_field(&rest);
	if (!*rest)
		return "it lacks the function or the call site";
	rest = op_unquote(rest);
	if (!parse_address(site, &record->site))
		return "the call site is not a hexadecimal address";
	if (!*rest || !parse_address(rest, &function->address))
		return "the function is not one hexadecimal address";
	function->name = isdigit((unsigned char)*rest) ? NULL : rest;
	return NULL;
}

static bool intern(struct text_trace *trace, struct text_function function, uint32_t *ret)
{
	uint64_t key = op_hash_text(function.address, function.name);
	struct op_map_probe probe = op_map_probe(&trace->index, key);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		const struct text_function *known = &trace->functions[found - 1];

		*ret = found - 1;
		if (known->address == function.address &&
		    !strcmp(known->name ?: "", function.name ?: ""))
			return true;
	}
	if ((function.name && !(function.name = op_arena_text(&trace->arena, function.name))) ||
	    !op_reserve(trace->functions, trace->functions_capacity, trace->n_functions + 1))
		return false;
	*ret = trace->n_functions++;
	trace->functions[*ret] = function;
	return op_map_add(&trace->index, key, trace->n_functions);
}

bool text_trace_read(struct text_trace *trace, const char *path, const struct op_notices *notices,
		     struct op_error *err)
{
	OP_SCOPED(release_balancer) struct balancer balancer = { .trace = trace };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_lines lines = { 0 };

	if (!op_read_typed_file(path, MAX_TRACE_BYTES, &text, err))
		return false;
	lines.at = (char *)text.bytes;
	trace->start_ns = UINT64_MAX;
	for (char *line; (line = op_lines_next(&lines));) {
		struct text_function function = { 0 };
		struct text_event record;
		const char *problem = parse_line(line, &record, &function);

		if (problem && trace->n_bad_lines++ < MAX_TOLD_LINES)
			op_warn(notices, "%s, line %u: %s", path, lines.number, problem);
		if (!problem &&
		    (!intern(trace, function, &record.function) || !add_record(&balancer, record)))
			return op_fail_memory(err);
	}
	if (!balancer.records.count)
		return op_fail(
			err, OP_ERR_INVALID,
			"%s has no record such as \"e 0x401136 0x4011f0 1700000000.000000250\"",
			path);
	return end_thread(&balancer) || op_fail_memory(err);
}
