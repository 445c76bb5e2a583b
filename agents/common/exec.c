// SPDX-License-Identifier: LGPL-2.1-or-later
/* The C library's ways to start a program do not pass each other's hooks, so each has one. */
#include "agents/common/exec.h"

#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agents/common/agent.h"
#include "agents/common/original.h"
#include "libimage/program.h"
#include "libutil/text.h"

#define EACH_ORIGINAL(DO)                                                                          \
	DO(execve)                                                                                 \
	DO(execvpe) DO(fexecve) DO(execveat) DO(posix_spawn) DO(posix_spawnp) DO(system) DO(popen)
#define DECLARE_ORIGINAL(name) static void *original_##name;
#define FIND_ORIGINAL(name) agent_original(&original_##name, #name);
#define ORIGINAL(name) ((__typeof__(name) *)agent_original(&original_##name, #name))

EACH_ORIGINAL(DECLARE_ORIGINAL)

/* The last one succeeds, which drops any error. */
__attribute__((constructor)) static void find_originals(void)
{
	EACH_ORIGINAL(FIND_ORIGINAL)
}

struct start {
	int dir;
	const char *file; /* If it is empty, @dir is the program. */
	bool searches_path;
	char *const *environment;
};

static bool has_variable(char *const *environment, const char *prefix, const char *part)
{
	for (; environment && *environment; environment++)
		if (op_after_prefix(*environment, prefix) && strstr(*environment, part))
			return true;
	return false;
}

static bool passes_agent_on(const char *path, char *const *environment, struct op_error *err)
{
	char library[64];
	const char *lost = NULL;

	snprintf(library, sizeof(library), "lib%s.so", agent_name);
	if (!has_variable(environment, "LD_PRELOAD=", library))
		lost = "the agent in LD_PRELOAD";
	else if (!has_variable(environment, AGENT_ENV_SESSION "=", "/"))
		lost = AGENT_ENV_SESSION;
	return !lost || op_fail(err, OP_ERR_UNSUPPORTED,
				"%s was started without %s; pass the environment on to it, or run "
				"it under %s itself",
				path, lost, agent_name);
}

static bool find_file(const struct start *start, char path[static PATH_MAX])
{
	char link[32];
	ssize_t len;

	if (start->searches_path)
		return program_find(start->file, path);
	if (start->dir == AT_FDCWD || *start->file == '/')
		return op_copy_text(path, PATH_MAX, start->file);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", start->dir);
	len = readlink(link, path, PATH_MAX - 1);
	if (len <= 0)
		return false;
	snprintf(path + len, PATH_MAX - len, "%s%s", *start->file ? "/" : "", start->file);
	/* A file without a name can still be reached by the link. */
	return *start->file || program_is_runnable(path) || op_copy_text(path, PATH_MAX, link);
}

/* A caller may try each directory of its PATH in turn. */
static void judge(void *context)
{
	const struct start *start = context;
	char path[PATH_MAX];
	struct op_error err;

	if (find_file(start, path) && program_is_runnable(path) &&
	    !(program_takes_agent(path, &err) && passes_agent_on(path, start->environment, &err)))
		agent_send(AGENT_MISSED, getpid(), err.text, -1, NULL);
}

/* Without a launcher there is only the program's own standard error, which may be anything. */
static void check(struct start start)
{
	if (!start.file || !agent_lock())
		return;
	if (agent_has_launcher())
		agent_run_roomy(judge, &start);
	agent_unlock();
}

void agent_check_shell(void)
{
	check((struct start){ AT_FDCWD, _PATH_BSHELL, false, environ });
}

static int run(const char *file, bool searches_path, char *const argv[], char *const envp[])
{
	check((struct start){ AT_FDCWD, file, searches_path, envp });
	return searches_path ? ORIGINAL(execvpe)(file, argv, envp)
			     : ORIGINAL(execve)(file, argv, envp);
}

AGENT_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	return run(path, false, argv, envp);
}

AGENT_EXPORT int execv(const char *path, char *const argv[])
{
	return run(path, false, argv, environ);
}

AGENT_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
	return run(file, true, argv, envp);
}

AGENT_EXPORT int execvp(const char *file, char *const argv[])
{
	return run(file, true, argv, environ);
}

/* With the null pointer that ends them. */
static size_t count_arguments(va_list more)
{
	size_t count = 2;
	va_list copy;

	va_copy(copy, more);
	while (va_arg(copy, char *))
		count++;
	va_end(copy);
	return count;
}

static int run_list(const char *file, bool searches_path, bool has_environment, const char *first,
		    va_list more)
{
	/* The C library declares that @first is never null, but takes it for an empty list. */
	const char *volatile maybe = first;
	size_t count = maybe ? count_arguments(more) : 1;
	char **argv = __builtin_alloca(count * sizeof(*argv));

	argv[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(more, char *);
	return run(file, searches_path, argv, has_environment ? va_arg(more, char **) : environ);
}

#define HOOK_LIST(name, searches_path, has_environment)                                            \
	AGENT_EXPORT int name(const char *file, const char *first, ...)                            \
	{                                                                                          \
		va_list more;                                                                      \
		int result;                                                                        \
                                                                                                   \
		va_start(more, first);                                                             \
		result = run_list(file, searches_path, has_environment, first, more);              \
		va_end(more);                                                                      \
		return result;                                                                     \
	}

HOOK_LIST(execl, false, false)
HOOK_LIST(execlp, true, false)
HOOK_LIST(execle, false, true)

AGENT_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
	check((struct start){ fd, "", false, envp });
	return ORIGINAL(fexecve)(fd, argv, envp);
}

#if __GLIBC_PREREQ(2, 34)
AGENT_EXPORT int execveat(int dir, const char *path, char *const argv[], char *const envp[],
			  int flags)
{
	check((struct start){ dir, path, false, envp });
	return ORIGINAL(execveat)(dir, path, argv, envp, flags);
}
#endif

#define HOOK_SPAWN(name, searches_path)                                                            \
	AGENT_EXPORT int name(                                                                     \
		pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,           \
		const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])       \
	{                                                                                          \
		check((struct start){ AT_FDCWD, file, searches_path, envp });                      \
		return ORIGINAL(name)(pid, file, actions, attributes, argv, envp);                 \
	}

HOOK_SPAWN(posix_spawn, false)
HOOK_SPAWN(posix_spawnp, true)

AGENT_EXPORT int system(const char *command)
{
	agent_check_shell();
	return ORIGINAL(system)(command);
}

AGENT_EXPORT __attribute__((weak)) FILE *popen(const char *command, const char *mode)
{
	agent_check_shell();
	return ORIGINAL(popen)(command, mode);
}
