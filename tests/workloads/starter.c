/*
 * Starts a program in every way that the C library has, with the arguments "one" and "two".
 * usage: starter DIRECTORY [bare]
 * Each way runs the file of its own name there. With "bare", the environment has only PATH.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int failures;

static void reap(void)
{
	int status;

	failures += wait(&status) < 0 || status;
}

#define IN_CHILD(call)                                                                             \
	do {                                                                                       \
		if (!vfork()) {                                                                    \
			call;                                                                      \
			_exit(1);                                                                  \
		}                                                                                  \
		reap();                                                                            \
	} while (0)

/* NOLINTBEGIN(clang-analyzer-*): the hooks must work in the child of a vfork(). */
int main(int argc, char **argv)
{
	char *words[] = { "name", "one", "two", NULL };
	pid_t pid;

	if (argc < 2 || chdir(argv[1]) || (argc > 2 && clearenv()) ||
	    setenv("PATH", "/absent:.", 1))
		return 2;
	IN_CHILD(execve("./execve", words, environ));
	IN_CHILD(execv("./execv", words));
	IN_CHILD(execvp("execvp", words));
	IN_CHILD(execvpe("execvpe", words, environ));
	IN_CHILD(execl("./execl", "name", "one", "two", NULL));
	IN_CHILD(execlp("execlp", "name", "one", "two", NULL));
	IN_CHILD(execle("./execle", "name", "one", "two", NULL, environ));
	IN_CHILD(fexecve(open("fexecve", O_RDONLY), words, environ));
	posix_spawn(&pid, "./posix_spawn", NULL, NULL, words, environ);
	reap();
	posix_spawnp(&pid, "posix_spawnp", NULL, NULL, words, environ);
	reap();
	failures += !!system("system one two");
	failures += !!pclose(popen("popen one two", "r"));
	return failures + !(execv("./absent", words) < 0);
}
/* NOLINTEND(clang-analyzer-*) */
