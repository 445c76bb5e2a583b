// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the place of vendor.c in a build without libpfm4. */
#include "events/catalog.h"

#define ABSENCE "this build is without libpfm4"

enum lookup vendor_lookup(OP_UNUSED struct event_catalog *catalog,
			  OP_UNUSED const struct spec *spec, OP_UNUSED struct event *event,
			  OP_UNUSED struct op_error *err)
{
	return LOOKUP_ABSENT;
}

bool vendor_has_event(OP_UNUSED struct event_catalog *catalog, OP_UNUSED const char *name)
{
	return false;
}

bool vendor_has_model(OP_UNUSED struct event_catalog *catalog, OP_UNUSED const char *name)
{
	return false;
}

bool vendor_list(OP_UNUSED struct event_listing *listing, OP_UNUSED struct event_catalog *catalog,
		 OP_UNUSED struct op_error *err)
{
	return true;
}

void vendor_unload(OP_UNUSED struct event_catalog *catalog)
{
}

bool event_catalog_model(struct event_catalog *catalog, struct event_model *ret,
			 struct op_error *err)
{
	*ret = (struct event_model){ .description = ABSENCE };
	return !catalog->options.cpu_type ||
	       op_fail(err, OP_ERR_UNSUPPORTED, "cannot use the CPU type \"%s\": " ABSENCE,
		       catalog->options.cpu_type);
}
