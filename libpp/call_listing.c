// SPDX-License-Identifier: GPL-2.0-or-later
/* Single calls as text for people. */
#include <inttypes.h>
#include <string.h>

#include "libpp/call_views.h"
#include "libpp/format.h"
#include "libpp/render.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Deeper calls start at the margin again, after their depth. */
#define INDENT_LEVELS 48
#define TIME_WIDTH 11

struct printer {
	struct pp_profile *profile;
	FILE *out;
	struct op_buffer text;
	uint64_t thread_number;
};

static void add_time(struct op_buffer *text, uint64_t ns)
{
	char time[PP_NUMBER_BYTES];
	size_t len = strlen(op_format_duration(ns, time));

	op_buffer_fill(text, ' ', len < TIME_WIDTH ? TIME_WIDTH - len : 1);
	op_buffer_add(text, time, len);
}

/* In seconds since the trace began. */
static void add_start(struct printer *printer, const struct pp_call *call, int width)
{
	uint64_t ns =
		call->start_real_ns - OP_MIN(call->start_real_ns, printer->profile->start_real_ns);
	char time[PP_NUMBER_BYTES];

	snprintf(time, sizeof(time), "%*" PRIu64 ".%09" PRIu64, width, (uint64_t)(ns / OP_NS_PER_S),
		 (uint64_t)(ns % OP_NS_PER_S));
	op_buffer_add_text(&printer->text, time);
}

static void add_function(struct printer *printer, struct pp_symbol *symbol, uint32_t depth)
{
	struct op_buffer *text = &printer->text;

	if (depth >= INDENT_LEVELS)
		op_buffer_printf(text, "[%" PRIu32 "] ", depth - depth % INDENT_LEVELS);
	op_buffer_fill(text, ' ', (size_t)2 * (depth % INDENT_LEVELS));
	pp_add_escaped(text, pp_symbol_name(printer->profile, symbol), 0);
	if (symbol->kind == PP_SYMBOL_NAMED && symbol->file) {
		op_buffer_add_text(text, " (");
		pp_add_escaped(text, op_base_name(symbol->file), 0);
		op_buffer_printf(text, ":%" PRIu32 ")", symbol->line);
	}
}

static void add_thread(struct op_buffer *text, const struct pp_call_thread *thread)
{
	op_buffer_printf(text, "thread %" PRIu32 " of process %" PRIu32 " (", thread->tid,
			 thread->tgid);
	pp_add_escaped(text, thread->comm, 0);
	op_buffer_add_text(text, ")");
}

static void end_call(struct op_buffer *text, const struct pp_call *call)
{
	if (call->is_continued)
		op_buffer_add_text(text, " [continued]");
	op_buffer_add_text(text, call->is_unfinished ? " [unfinished]\n" : "\n");
}

static bool finish(struct printer *printer, bool ok, struct op_error *err)
{
	if (ok && printer->text.failed)
		ok = op_fail_memory(err);
	if (ok)
		pp_flush(&printer->text, printer->out, true);
	op_buffer_release(&printer->text);
	return ok;
}

static bool list_call(void *context, const struct pp_call *call)
{
	struct printer *printer = context;
	struct op_buffer *text = &printer->text;

	if (printer->thread_number != call->thread->number) {
		op_buffer_add_text(text, printer->thread_number ? "\n# " : "# ");
		add_thread(text, call->thread);
		op_buffer_add_text(text, "\n#    start (s)   duration       self  function\n");
		printer->thread_number = call->thread->number;
	}
	add_start(printer, call, 4);
	add_time(text, call->duration_ns);
	add_time(text, call->self_ns);
	op_buffer_fill(text, ' ', 2);
	add_function(printer, call->symbol, call->depth);
	end_call(text, call);
	pp_flush(text, printer->out, false);
	return !text->failed && !ferror(printer->out);
}

bool pp_write_call_listing(struct pp_calls *calls, FILE *out, struct op_error *err)
{
	struct printer printer = { .profile = calls->profile, .out = out };
	bool ok = pp_calls_walk(calls, list_call, &printer, err);

	if (ok && !printer.thread_number)
		op_inform(calls->profile->options.notices, "no call is left by the filters");
	return finish(&printer, ok, err);
}

/* The calls along one path below a slow call, added up, in the order of the first of each. */
struct branch {
	struct pp_symbol *symbol;
	uint64_t n_calls, total_ns, self_ns;
	uint32_t depth;
	struct branch *parent, *first_child, *last_child, *next;
};

struct slow_call {
	struct pp_call call;
	struct pp_call_thread thread;
	uint64_t position; /* In the order of the walk. */
	struct branch *root, *latest;
};

struct ranking {
	struct pp_profile *profile;
	const struct op_strings *functions;
	signed char *is_wanted; /* By symbol: 1, -1, or 0 while it is not known. */
	struct slow_call *slow;
	size_t n_slow, max_slow, n_begun;
	uint64_t n_ranked, to_beat_ns;
	struct slow_call **open;
	size_t n_open;
	struct op_map branches;
	struct op_arena arena;
	bool failed;
};

static void release_ranking(struct ranking *ranking)
{
	op_map_release(&ranking->branches);
	op_arena_release(&ranking->arena);
}

static int compare_durations(const void *left, const void *right)
{
	const struct pp_call *a = left, *b = right;

	return OP_COMPARE(b->duration_ns, a->duration_ns) ?:
		       OP_COMPARE(a->start_real_ns, b->start_real_ns) ?:
		       OP_COMPARE(a->depth, b->depth);
}

static int compare_positions(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return OP_COMPARE(a->position, b->position);
}

static void keep_slowest(struct ranking *ranking)
{
	op_sort(ranking->slow, ranking->n_slow, sizeof(*ranking->slow), compare_durations);
	ranking->n_slow = OP_MIN(ranking->n_slow, ranking->max_slow);
	if (ranking->n_slow == ranking->max_slow)
		ranking->to_beat_ns = ranking->slow[ranking->n_slow - 1].call.duration_ns;
}

/* There is room for twice as many as are wanted, so that sorting is rare. */
static bool rank_call(void *context, const struct pp_call *call)
{
	struct ranking *ranking = context;
	signed char *is_wanted = &ranking->is_wanted[call->symbol->index];

	if (!*is_wanted)
		*is_wanted = !ranking->functions->count ||
					     pp_globs_have_function(
						     ranking->functions, call->symbol->name,
						     pp_symbol_name(ranking->profile, call->symbol))
				     ? 1
				     : -1;
	if (*is_wanted < 0 || call->duration_ns < ranking->to_beat_ns)
		return true;
	ranking->slow[ranking->n_slow] =
		(struct slow_call){ *call, *call->thread, .position = ranking->n_ranked++ };
	if (++ranking->n_slow == 2 * ranking->max_slow)
		keep_slowest(ranking);
	return true;
}

static bool add_callee(struct ranking *ranking, struct slow_call *slow, const struct pp_call *call)
{
	struct branch *parent = slow->latest, *branch;
	struct op_map_probe probe;

	while (parent->depth >= call->depth - slow->call.depth)
		parent = parent->parent;
	probe = op_map_probe(&ranking->branches,
			     op_hash_mix(0, (uintptr_t)parent) + call->symbol->index);
	do
		branch = op_map_next_pointer(&probe);
	while (branch && branch->symbol != call->symbol);
	if (!branch) {
		branch = op_arena_array(&ranking->arena, 1, sizeof(*branch));
		if (!branch || !op_map_add(&ranking->branches, probe.key, (uintptr_t)branch))
			return false;
		*branch = (struct branch){ call->symbol, .depth = parent->depth + 1,
					   .parent = parent };
		*(parent->last_child ? &parent->last_child->next : &parent->first_child) = branch;
		parent->last_child = branch;
	}
	branch->n_calls++;
	branch->total_ns += call->duration_ns;
	branch->self_ns += call->self_ns;
	slow->latest = branch;
	return true;
}

static bool is_same_call(const struct slow_call *slow, const struct pp_call *call)
{
	return slow->thread.tid == call->thread->tid && slow->call.depth == call->depth &&
	       slow->call.start_real_ns == call->start_real_ns &&
	       slow->call.symbol == call->symbol &&
	       (slow->call.is_unfinished || slow->call.duration_ns == call->duration_ns);
}

static bool gather_call(void *context, const struct pp_call *call)
{
	struct ranking *ranking = context;
	struct slow_call *next = &ranking->slow[ranking->n_begun];

	while (ranking->n_open && ranking->open[ranking->n_open - 1]->call.depth >= call->depth)
		ranking->n_open--;
	for (size_t i = 0; i < ranking->n_open; i++)
		ranking->failed |= !add_callee(ranking, ranking->open[i], call);
	if (ranking->n_begun < ranking->n_slow && is_same_call(next, call)) {
		next->latest = next->root = op_arena_array(&ranking->arena, 1, sizeof(*next->root));
		ranking->failed |= !next->root;
		ranking->open[ranking->n_open++] = next;
		ranking->n_begun++;
	}
	return !ranking->failed && (ranking->n_open || ranking->n_begun < ranking->n_slow);
}

static void add_branch(struct printer *printer, const struct branch *branch)
{
	op_buffer_printf(&printer->text, "%11" PRIu64, branch->n_calls);
	add_time(&printer->text, branch->total_ns);
	add_time(&printer->text, branch->self_ns);
	op_buffer_fill(&printer->text, ' ', 2);
	add_function(printer, branch->symbol, branch->depth);
}

static void add_slow_call(struct printer *printer, const struct slow_call *slow, size_t rank)
{
	const struct pp_call *call = &slow->call;
	struct op_buffer *text = &printer->text;

	op_buffer_printf(text, "%s# %zu: at ", rank > 1 ? "\n" : "", rank);
	add_start(printer, call, 1);
	op_buffer_add_text(text, " s in ");
	add_thread(text, &slow->thread);
	op_buffer_add_text(text, "\n#     calls      total       self  function\n");
	add_branch(printer, &(struct branch){ call->symbol, 1, call->duration_ns, call->self_ns,
					      .depth = 0 });
	end_call(text, call);
	for (const struct branch *branch = slow->root ? slow->root->first_child : NULL; branch;) {
		add_branch(printer, branch);
		op_buffer_add_text(text, "\n");
		pp_flush(text, printer->out, false);
		if (branch->first_child) {
			branch = branch->first_child;
			continue;
		}
		while (branch && !branch->next)
			branch = branch->parent;
		branch = branch ? branch->next : NULL;
	}
}

bool pp_write_slowest_calls(struct pp_calls *calls, const struct op_strings *functions,
			    size_t count, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_ranking)
	struct ranking ranking = { .profile = calls->profile,
				   .functions = functions,
				   .max_slow = count };
	struct printer printer = { .profile = calls->profile, .out = out };

	ranking.is_wanted = op_arena_array(&ranking.arena, calls->profile->n_symbols, 1);
	ranking.slow = op_arena_array(&ranking.arena, 2 * count, sizeof(*ranking.slow));
	ranking.open = op_arena_array(&ranking.arena, count, sizeof(struct slow_call *));
	if (!ranking.is_wanted || !ranking.slow || !ranking.open)
		return op_fail_memory(err);
	if (!pp_calls_walk(calls, rank_call, &ranking, err))
		return false;
	if (!ranking.n_slow)
		return op_fail(
			err, OP_ERR_NOT_FOUND,
			"the timeline has no call%s%s that the filters leave; opreport -l lists the functions",
			functions->count ? " of " : "",
			functions->count ? functions->items[0] : "");
	keep_slowest(&ranking);
	op_sort(ranking.slow, ranking.n_slow, sizeof(*ranking.slow), compare_positions);
	if (!pp_calls_walk(calls, gather_call, &ranking, err))
		return false;
	if (ranking.failed)
		return op_fail_memory(err);
	keep_slowest(&ranking);
	for (size_t i = 0; i < ranking.n_slow; i++)
		add_slow_call(&printer, &ranking.slow[i], i + 1);
	return finish(&printer, true, err);
}
