// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/truncation.h"

#include "libutil/scoped.h"
#include "libutil/text.h"

uint32_t *pp_truncation_ends(const struct pp_profile *profile)
{
	uint32_t *ends = calloc(profile->n_nodes, sizeof(*ends));

	if (!ends)
		return NULL;
	ends[ODB_NODE_ROOT] = ends[ODB_NODE_TRUNCATED] = PP_NO_INDEX;
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++) {
		const struct pp_node *node = &profile->nodes[i];

		ends[i] = node->parent == ODB_NODE_TRUNCATED ? node->place : ends[node->parent];
	}
	return ends;
}

void pp_truncation_advise(const struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) uint32_t *ends = pp_truncation_ends(profile);
	OP_SCOPED(op_drop_memory) uint64_t *by_image = calloc(profile->n_images, sizeof(*by_image));
	OP_SCOPED(op_buffer_release) struct op_buffer name = { 0 };
	uint64_t n_truncated = 0;
	uint32_t most = 0;

	for (size_t i = 0; ends && by_image && i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		uint32_t end = pp_truncation_end(profile, entry, ends), image;
		uint64_t n_samples;

		if (end == PP_NO_INDEX || !pp_entry_class(profile, entry)->is_sampled)
			continue;
		image = profile->places[end].image;
		n_samples = profile->values[entry->first_value + 1];
		n_truncated += n_samples;
		by_image[image] += n_samples;
		most = by_image[image] > by_image[most] ? image : most;
	}
	/* JIT code has advice of its own. */
	if (!n_truncated || pp_image_is_generated(profile->images[most]))
		return;
	op_add_printable(&name, profile->images[most]->short_name);
	op_inform(profile->options.notices,
		  "%.0f%% of those break off in %s; if they are deep, record with --stack-size=63K "
		  "or build it with -fno-omit-frame-pointer; assembly needs .cfi directives",
		  pp_percent(by_image[most], n_truncated), op_buffer_text(&name));
}
