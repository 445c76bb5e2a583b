// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of lifetimes.h that chooses bands and colours. */
#include <stdlib.h>

#include "libpp/lifetimes.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define OWN_BANDS 20
#define OWN_BANDS_BY_STACK 32
#define N_POWERS 65

/* The blocks of one size, or of one size and stack. */
struct kind {
	uint64_t bytes;
	uint32_t stack;
	uint64_t count;
};

struct census {
	bool by_stack;
	size_t n_stacks;
	struct tally {
		struct op_map index;
		struct kind *kinds;
		size_t n_kinds, capacity;
		uint64_t *by_stack;
	} of[ODB_N_RESOURCES];
};

static void release_census(struct census *census)
{
	for (size_t i = 0; i < ODB_N_RESOURCES; i++) {
		op_map_release(&census->of[i].index);
		free(census->of[i].kinds);
		free(census->of[i].by_stack);
	}
}

/* Descriptors are all of one size. */
static uint32_t stack_of(const struct pp_block *block, bool by_stack)
{
	return by_stack || block->resource == ODB_RESOURCE_DESCRIPTOR ? block->from : 0;
}

static uint64_t key_of_kind(uint64_t bytes, uint32_t stack)
{
	return op_hash_mix(op_hash_mix(1, stack), bytes);
}

static unsigned power_of(uint64_t bytes)
{
	return bytes <= 16 ? 4 : 64 - __builtin_clzll(bytes - 1);
}

uint32_t pp_band_of(const struct op_map *index, const struct pp_block *block, bool by_stack)
{
	return (op_map_get(index, key_of_kind(block->bytes, stack_of(block, by_stack)))
			?: op_map_get(index, power_of(block->bytes))) -
	       1;
}

static bool count_block(void *context, struct pp_block *block)
{
	struct census *census = context;
	struct tally *tally = &census->of[block->resource];
	uint32_t stack = stack_of(block, census->by_stack);
	uint64_t key = key_of_kind(block->bytes, stack);
	uintptr_t found = op_map_get(&tally->index, key);

	if (!tally->by_stack &&
	    !(tally->by_stack = calloc(census->n_stacks, sizeof(*tally->by_stack))))
		return false;
	if (!found) {
		found = tally->n_kinds + 1;
		if (!op_reserve(tally->kinds, tally->capacity, found) ||
		    !op_map_add(&tally->index, key, found))
			return false;
		tally->kinds[tally->n_kinds++] = (struct kind){ block->bytes, stack, 0 };
	}
	tally->kinds[found - 1].count++;
	tally->by_stack[block->from < census->n_stacks ? block->from : 0]++;
	return true;
}

static int compare_counts(const void *left, const void *right)
{
	const struct kind *a = left, *b = right;

	return OP_COMPARE(b->count, a->count) ?: OP_COMPARE(b->bytes, a->bytes) ?: OP_COMPARE(a->stack, b->stack);
}

static int compare_bands(const void *left, const void *right)
{
	const struct pp_band *a = left, *b = right;

	return OP_COMPARE(a->most_bytes, b->most_bytes) ?: OP_COMPARE(a->is_rest, b->is_rest) ?:
		       OP_COMPARE(b->n_blocks, a->n_blocks) ?: OP_COMPARE(a->stack, b->stack);
}

static bool make_bands(struct pp_lifetimes *lifetimes, struct op_map *index, struct tally *tally,
		       size_t n_own)
{
	struct pp_band *rests[N_POWERS] = { 0 };

	lifetimes->bands = calloc(n_own + N_POWERS, sizeof(*lifetimes->bands));
	if (!lifetimes->bands)
		return false;
	op_sort(tally->kinds, tally->n_kinds, sizeof(*tally->kinds), compare_counts);
	for (size_t i = 0; i < tally->n_kinds; i++) {
		const struct kind *kind = &tally->kinds[i];
		struct pp_band *band = i < n_own ? NULL : rests[power_of(kind->bytes)];

		if (!band) {
			band = &lifetimes->bands[lifetimes->n_bands++];
			*band = (struct pp_band){ kind->bytes, kind->bytes,
						  i < n_own ? kind->stack : 0,
						  .is_rest = i >= n_own };
		}
		if (band->is_rest)
			rests[power_of(kind->bytes)] = band;
		band->least_bytes = OP_MIN(band->least_bytes, kind->bytes);
		band->most_bytes = OP_MAX(band->most_bytes, kind->bytes);
		band->n_blocks += kind->count;
		lifetimes->n_blocks += kind->count;
	}
	op_sort(lifetimes->bands, lifetimes->n_bands, sizeof(*lifetimes->bands), compare_bands);
	for (size_t i = 0; i < lifetimes->n_bands; i++) {
		const struct pp_band *band = &lifetimes->bands[i];

		if (!op_map_add(index,
				band->is_rest ? power_of(band->most_bytes)
					      : key_of_kind(band->most_bytes, band->stack),
				i + 1))
			return false;
	}
	return true;
}

static bool choose_colours(struct pp_lifetimes *lifetimes, const struct tally *tally,
			   const struct pp_block_log *log, const bool *is_wrapper)
{
	size_t n_stacks = log->segment->n_nodes, n_symbols = log->profile->n_symbols;
	/* The last stands for none. */
	OP_SCOPED(op_drop_memory) uint64_t *counts = calloc(n_symbols + 1, sizeof(*counts));
	OP_SCOPED(op_drop_memory) uint32_t *allocators = calloc(n_stacks, sizeof(*allocators));

	lifetimes->colours = malloc(n_stacks);
	if (!counts || !allocators || !lifetimes->colours)
		return false;
	for (size_t i = 0; i < n_stacks; i++) {
		const struct pp_frame *frame =
			tally->by_stack[i] ? pp_block_log_allocator(log, is_wrapper, i) : NULL;

		allocators[i] = frame ? frame->symbol->index : n_symbols;
		counts[allocators[i]] += tally->by_stack[i];
		lifetimes->colours[i] = PP_N_COLOURS - 1;
	}
	for (size_t colour = 0; colour < OP_COUNT(lifetimes->coloured); colour++) {
		size_t best = 0;

		for (size_t i = 1; i < n_symbols; i++)
			best = counts[i] > counts[best] ? i : best;
		if (!counts[best])
			break;
		counts[best] = 0;
		lifetimes->coloured[colour] = log->profile->symbols[best];
		for (size_t i = 0; i < n_stacks; i++)
			if (allocators[i] == best)
				lifetimes->colours[i] = colour;
	}
	return true;
}

bool pp_choose_bands(struct pp_lifetimes all[static ODB_N_RESOURCES],
		     struct op_map indexes[static ODB_N_RESOURCES], struct pp_block_log *log,
		     const struct pp_lifetime_options *options, struct op_error *err)
{
	OP_SCOPED(release_census)
	struct census census = { options->by_stack, .n_stacks = log->segment->n_nodes };

	if (!pp_block_log_replay(log, &(struct pp_block_visitor){ count_block, NULL, &census },
				 err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		struct tally *tally = &census.of[resource];

		all[resource].resource = resource;
		if (tally->n_kinds &&
		    (!make_bands(&all[resource], &indexes[resource], tally,
				 options->by_stack ? OWN_BANDS_BY_STACK : OWN_BANDS) ||
		     !choose_colours(&all[resource], tally, log, options->is_wrapper)))
			return op_fail_memory(err);
	}
	return true;
}
