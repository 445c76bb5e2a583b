// SPDX-License-Identifier: GPL-2.0-or-later
#include "launcher/preload.h"

#include <string.h>

#include "launcher/launcher.h"
#include "libimage/program.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

char *launcher_agent_path(const char *name)
{
	const char *bin = OP_BINDIR "/", *agents = OP_AGENTDIR "/";
	OP_SCOPED(op_buffer_release) struct op_buffer relative = { 0 };
	OP_SCOPED(op_drop_memory) char *fallback = op_path_join(OP_AGENTDIR, name);
	size_t shared = 0;

	for (size_t i = 0; bin[i] && bin[i] == agents[i]; i++)
		shared = bin[i] == '/' ? i + 1 : shared;
	for (const char *at = bin + shared; *at; at++)
		op_buffer_add_text(&relative, *at == '/' ? "../" : "");
	op_buffer_printf(&relative, "%s%s", agents + shared, name);
	return fallback ? op_installed_path(op_buffer_text(&relative), fallback) : NULL;
}

/* What is no program at all is for exec to speak of. */
static bool check_program(const char *command, struct op_error *err)
{
	char path[PATH_MAX];

	return !program_find(command, path) || !program_is_runnable(path) ||
	       program_takes_agent(path, err);
}

static bool prepend(const char *variable, const char *item, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };
	const char *old = getenv(variable) ?: "";

	op_buffer_printf(&list, "%s%s%s", item, *old ? ":" : "", old);
	return (!setenv(variable, op_buffer_text(&list), 1) && !list.failed) || op_fail_memory(err);
}

bool preload_agent(const char *name, const char *command, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = launcher_agent_path(name);
	char *base;

	if (!path)
		return op_fail_memory(err);
	if (access(path, R_OK) < 0) {
		op_error_set_os(err, "cannot use the agent %s", path);
		return op_fail_advising(err, "install opscope with \"make install\"");
	}
	if (strchr(path, ':'))
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "%s cannot be preloaded; install it under a path without a colon",
			       path);
	/* AddressSanitizer otherwise ends a program in which it is not the first library. */
	if (!check_program(command, err) ||
	    !prepend("ASAN_OPTIONS", "verify_asan_link_order=0", err))
		return false;
	if (!strchr(path, ' '))
		return prepend("LD_PRELOAD", path, err);
	/* LD_PRELOAD is split at spaces, and the search path is not. */
	base = strrchr(path, '/');
	*base++ = '\0';
	return prepend("LD_LIBRARY_PATH", path, err) && prepend("LD_PRELOAD", base, err);
}
