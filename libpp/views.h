// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the steps by which pp_listing_create() fills a listing. */
#pragma once

#include "libpp/listing.h"
#include "libutil/map.h"

/* Those that return NULL, or false without an error, do so for want of memory. */

/* listing.c */
OP_MUST_USE bool pp_rows_add(struct pp_rows *rows, struct pp_row *row);
struct pp_cell *pp_new_cells(struct pp_listing *listing);
/* A row without samples, added to @rows. An @application of 0 means the symbol's own image. */
struct pp_row *pp_new_row(struct pp_listing *listing, struct pp_rows *rows, uint32_t application,
			  struct pp_symbol *symbol);
/* The one of listing->all that @index has for a symbol, or a new one. */
struct pp_row *pp_find_row(struct pp_listing *listing, struct op_map *index, uint32_t application,
			   struct pp_symbol *symbol);

/* callgraph.c: adds totals or arcs, as the view asks, and rows for symbols that only call. */
OP_MUST_USE bool pp_add_calls(struct pp_listing *listing, struct op_map *index,
			      struct op_error *err);
/* edges.c: adds each row's own samples to its callees, and makes arcs shares of their groups. */
void pp_share_arcs(struct pp_listing *listing);

/* calltree.c */
OP_MUST_USE bool pp_add_tree(struct pp_listing *listing, struct op_error *err);

/* diff.c: pairs the rows with those of listing->old, and takes over the ones that are left. */
OP_MUST_USE bool pp_compare_rows(struct pp_listing *listing, struct op_error *err);

/* arrange.c */
/* Orders by names and addresses alone. No two rows of a group are equal. */
int pp_compare_identities(const struct pp_row *a, const struct pp_row *b);
int pp_compare_rows_in_view(struct pp_listing *listing, const struct pp_row *a,
			    const struct pp_row *b);
bool pp_reaches_threshold(const struct pp_listing *listing, const struct pp_figures *figures);
/* Sorts and cuts rows, parts and arcs, and numbers the rows. */
OP_MUST_USE bool pp_arrange(struct pp_listing *listing);
