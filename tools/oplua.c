// SPDX-License-Identifier: GPL-2.0-or-later
/* oplua: runs a Lua script on the stock interpreter, with the profiler's module loaded. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "agents/lua/launch.h"
#include "agents/vm/opvm.h"
#include "cli/cli.h"
#include "launcher/launcher.h"
#include "libdb/calls.h"
#include "libimage/program.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define FIRST_LINE_BYTES 256
#define BLANKS " \t\r\n"

enum {
	CALLS = 1,
	WALL,
	FREQUENCY,
	LUA,
};

struct request {
	struct launcher launcher;
	bool counts_calls, is_wall;
	uint64_t frequency_hz;
	const char *lua;
	bool has_results;
};

static const struct poptOption own_options[] = {
	{ "calls", 'c', POPT_ARG_NONE, NULL, CALLS, "also count every call, which slows the script",
	  NULL },
	{ "wall", 'w', POPT_ARG_NONE, NULL, WALL, "sample real time, with waiting, not CPU time",
	  NULL },
	{ "frequency", 'F', POPT_ARG_STRING, NULL, FREQUENCY,
	  "samples a second (default 997; for CPU time, at most the kernel's tick rate)", "HZ" },
	{ "lua", 'l', POPT_ARG_STRING, NULL, LUA,
	  "the interpreter, or its version (default: the script's #! line, or lua)", "PROGRAM" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)launcher_options, 0, NULL, NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"  oplua script.lua arg && opreport -l      the functions that take the CPU time\n"
	"  opannotate --source                      ...and the lines\n"
	"  oplua --wall --lua=5.1 server.lua        real time, on that interpreter\n"
	"  oplua --calls script.lua                 with exact numbers of calls\n"
	"  oplua lua5.4 -W -e 'require \"app\"'       a whole command line for the interpreter\n";

static bool apply(void *context, int code, const char *value, struct op_error *err)
{
	struct request *request = context;

	request->counts_calls |= code == CALLS;
	request->is_wall |= code == WALL;
	if (code == FREQUENCY)
		return op_parse_number("--frequency", value, 1, OPVM_MAX_FREQUENCY_HZ,
				       &request->frequency_hz, err);
	if (code != LUA)
		return true;
	request->lua = op_arena_printf(
		&request->launcher.arena, "%s%s",
		isdigit((unsigned char)*value) && !strchr(value, '/') ? "lua" : "", value);
	return request->lua || op_fail_memory(err);
}

static const char *default_lua(void)
{
	static const char *const names[] = { "lua", "lua5.4", "lua5.3", "lua5.2", "lua5.1" };
	char path[PATH_MAX];

	for (size_t i = 0; i < OP_COUNT(names); i++)
		if (program_find(names[i], path))
			return names[i];
	return NULL;
}

/* The Lua that a "#!" line names, directly or through env, or NULL. */
static const char *named_lua(char *line)
{
	char *rest, *word = strtok_r(line + 2, BLANKS, &rest);

	if (word && !strcmp(op_base_name(word), "env"))
		while ((word = strtok_r(NULL, BLANKS, &rest)) &&
		       (*word == '-' || strchr(word, '=')))
			;
	return word && op_after_prefix(op_base_name(word), "lua") ? word : NULL;
}

/* Reads nothing from a pipe, such as /dev/stdin: that is for the interpreter. */
static void read_first_line(const char *path, char line[static FIRST_LINE_BYTES])
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	ssize_t len = fd < 0 ? 0 : pread(fd, line, FIRST_LINE_BYTES - 1, 0);

	line[OP_MAX(len, 0)] = '\0';
	line[strcspn(line, "\n")] = '\0';
}

static bool prepend_lua(struct launcher *launcher, const char *lua, const char *script)
{
	size_t count = 0;
	const char **words;

	while (launcher->command[count])
		count++;
	words = op_arena_array(&launcher->arena, count + 2, sizeof(*words));
	if (!words)
		return false;
	memcpy(words + 1, launcher->command, count * sizeof(*words));
	words[0] = op_arena_text(&launcher->arena, lua);
	words[1] = op_arena_text(&launcher->arena, script);
	launcher->command = words;
	return words[0] && words[1];
}

/* A script gets an interpreter. Any other program is run as it is, and may start one. */
static bool choose_command(struct request *request, struct op_error *err)
{
	const char *script = request->launcher.command[0], *lua = NULL;
	char found[PATH_MAX], ignored[PATH_MAX], line[FIRST_LINE_BYTES];
	bool is_program;

	if (strcmp(script, "-") != 0 && access(script, R_OK) < 0) {
		if (strchr(script, '/') || !program_find(script, found))
			return op_fail_os(err, "cannot open %s", request->launcher.command[0]);
		script = found;
	}
	read_first_line(script, line);
	is_program = op_after_prefix(line, "\177ELF") || op_after_prefix(line, "#!");
	if (op_after_prefix(line, "#!"))
		lua = named_lua(line);
	if (is_program && !lua && !op_ends_with(script, ".lua"))
		return !request->lua || op_fail(err, OP_ERR_INVALID,
						"%s is no Lua script, so leave out --lua", script);
	if (lua && (!program_find(lua, ignored) || access(ignored, X_OK) < 0))
		lua = NULL;
	lua = request->lua ?: lua ?: default_lua();
	if (!lua)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "there is no lua on PATH; install one, or name it with --lua");
	return prepend_lua(&request->launcher, lua, script) || op_fail_memory(err);
}

static bool replace_init(const char *variable, bool always)
{
	const char *value = getenv(variable);
	char saved[64];

	snprintf(saved, sizeof(saved), OPLUA_ENV_SAVED "%s", variable);
	/* Under another oplua, the user's value has been saved already. */
	if (value && !strcmp(value, OPLUA_INIT_CODE))
		return true;
	if (value && setenv(saved, value, 1) < 0)
		return false;
	return (!value && !always) || !setenv(variable, OPLUA_INIT_CODE, 1);
}

static bool set_environment(const struct request *request, struct op_error *err)
{
	static const char *const variables[] = { OPLUA_INIT_VARIABLES };
	OP_SCOPED(op_drop_memory) char *modules = launcher_agent_path("../lua");
	char options[64];

	if (modules && access(modules, X_OK) < 0) {
		op_error_set_os(err, "cannot use the Lua modules in %s", modules);
		return op_fail_advising(err, "install liblua5.4-dev, and build opscope again");
	}
	snprintf(options, sizeof(options), "%d %d %" PRIu64,
		 request->is_wall ? OPVM_WALL_TIME : OPVM_CPU_TIME, request->counts_calls,
		 request->frequency_hz);
	if (!modules || setenv(OPLUA_ENV_MODULES, modules, 1) < 0 ||
	    setenv(OPLUA_ENV_OPTIONS, options, 1) < 0)
		return op_fail_memory(err);
	for (size_t i = 0; i < OP_COUNT(variables); i++)
		if (!replace_init(variables[i], i == 0))
			return op_fail_memory(err);
	return true;
}

static void visit(void *context, const struct odb_segment *segment)
{
	struct request *request = context;

	/* The sampler's metric is there from the start; only a call adds another. */
	for (size_t i = 1; i < segment->n_metrics; i++)
		request->has_results |= !strcmp(segment->metrics[i].name, odb_calls_metric.name);
	for (size_t i = 0; i < segment->n_counters; i++)
		request->has_results |= segment->counters[i].metric && segment->counters[i].value;
}

static void run(struct request *request)
{
	struct launcher *launcher = &request->launcher;
	struct op_error err;

	if (!launcher->command) {
		launcher->status = cli_failf("name a script to run; see --help");
		return;
	}
	if (!choose_command(request, &err) || !set_environment(request, &err)) {
		launcher->status = cli_fail(&err);
		return;
	}
	launcher->hooks = (struct launcher_hooks){ .visit = visit,
						   .read_flags = ODB_READ_NO_SAMPLES,
						   .context = request };
	if (!launcher_run(launcher))
		return;
	if (!launcher->n_segments)
		op_warn(cli_notices(false),
			"nothing was recorded: %s started no stock interpreter that reads LUA_INIT; "
			"a program that embeds Lua must require \"opscope\"",
			launcher->command[0]);
	else if (!request->has_results)
		op_inform(cli_notices(false), "the script ended before the first sample");
}

int main(int argc, const char **argv)
{
	struct request request = { 0 };
	const struct launcher_syntax syntax = { .table = own_options,
						.arguments = "[OPTION...] SCRIPT [ARGUMENT...]",
						.examples = examples,
						.apply = apply,
						.context = &request };

	launcher_init(&request.launcher);
	if (launcher_parse(&request.launcher, &syntax, argc, argv))
		run(&request);
	return launcher_exit(&request.launcher);
}
