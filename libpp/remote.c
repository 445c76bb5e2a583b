// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/remote.h"

#include "libpp/loader.h"

bool pp_load_remote(struct pp_loader *loader, struct op_error *err)
{
	static const enum pp_tag applied[] = { PP_TAG_CPU,  PP_TAG_TGID,   PP_TAG_TID,
					       PP_TAG_COMM, PP_TAG_CGROUP, PP_TAG_HOST };
	struct pp_profile *profile = loader->profile;
	const struct pp_spec *spec = loader->spec;
	struct pp_spec rest = *spec;
	bool ok;

	if (!profile->options.fetch)
		return op_fail(err, OP_ERR_INVALID,
			       "a fleet has no binaries and no order of events, so only opreport "
			       "reads one");
	if (!profile->options.fetch(spec, &profile->options, &profile->remote, err))
		return false;
	if (profile->remote.has_callers)
		profile->options.wants |= PP_WANT_CALLERS;
	for (size_t i = 0; i < OP_COUNT(applied); i++)
		rest.items[applied[i]] = (struct op_strings){ 0 };
	loader->spec = &rest;
	ok = pp_load_segment(loader, profile->remote.segment, profile->remote.has_callers);
	loader->spec = spec;
	pp_report_losses(profile);
	return ok || op_fail_memory(err);
}
