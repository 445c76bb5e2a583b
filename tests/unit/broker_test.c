// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a collector that had been taken over could get from the broker, and a user from the quotas.
 */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "broker/line.h"
#include "daemon/quota.h"
#include "libutil/account.h"
#include "libutil/draft.h"
#include "tests/unit/unit.h"

#define NOBODY 65534

/* Giving up root is for good, so this runs in a child, which returns the line that failed. */
#define expect(condition)                                                                          \
	do {                                                                                       \
		if (!(condition))                                                                  \
			return __LINE__;                                                           \
	} while (0)

static int ask_for_too_much(const char *scratch)
{
	const int top = open(".", O_PATH), lent = open("lent", O_RDONLY);
	struct broker_path secret = { .dir = top, .path = "secret" };
	struct op_strings granted = { 0 };
	struct broker_file file;
	struct op_error err;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/granted", scratch);
	expect(op_strings_add(&granted, path));
	expect(broker_start(
		&(struct broker_options){ .lent = { lent, lent }, .granted = &granted, .dir = -1 },
		&err));
	expect(geteuid() && !op_capabilities(0));
	expect(openat(lent, "new", O_CREAT | O_WRONLY, 0600) >= 0);
	expect(openat(lent, "twin", O_RDONLY) < 0);
	expect(op_open_readable(top, "granted", 0) >= 0);
	expect(op_open_readable(top, "secret", 0) < 0 && errno == EACCES);
	expect(op_open_readable(top, "granted-too", 0) < 0 && errno == EACCES);
	expect(broker_open_binary(&secret, &file) < 0 && errno == ENOEXEC);
	expect(broker_copy_binary(&secret, 100, &file) < 0 && errno == ENOEXEC);
	expect(broker_open_dump(&secret, &file) < 0 && errno == EPERM);
	secret.path = "link.dump";
	expect(broker_open_dump(&secret, &file) < 0 && errno == ELOOP);
	secret.path = "fifo.dump";
	expect(broker_open_dump(&secret, &file) < 0 && errno == EINVAL);
	expect(broker_open_cached("../secret") < 0);
	expect(broker_open_text(BROKER_SYSCALL + 1, 1, 1) < 0 && errno == EPERM);
	expect(line_ask_clerk(&(struct message){ .verb = VERB_HIRE }, -1, 0, NULL) == -1);
	expect(line_ask_broker(&(struct message){ .verb = VERB_SIGNAL }) == -1);
	expect(line_ask_broker(&(struct message){ .verb = VERB_HASTEN, .tid = getppid() }) == -1);
	broker_stop();
	return 0;
}

static void the_broker_hands_out_only_what_a_profiler_needs(void **state)
{
	static const char *const names[] = { "secret", "granted", "granted-too" };
	struct op_account account;
	struct op_error err;
	struct stat st;
	int status;

	if (geteuid() || !op_account_choose(&account))
		skip();
	for (size_t i = 0; i < OP_COUNT(names); i++)
		assert_ok(op_write_file(AT_FDCWD, names[i], 0600, "text", 4, &err));
	assert_false(mkdir("lent", 0700) || link("secret", "lent/twin") ||
		     symlink("secret", "link.dump") || mkfifo("fifo.dump", 0600));
	if (!fork())
		_exit(ask_for_too_much(*state));
	assert_true(wait(&status) > 0 && WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 0);
	assert_false(stat("lent/new", &st) || st.st_uid || st.st_gid);
}

static pid_t start_process_of(uid_t uid)
{
	int ends[2];
	pid_t pid;
	char end;

	assert_false(pipe(ends));
	pid = fork();
	if (!pid)
		_exit(setresuid(uid, uid, uid) || close(ends[1]) || pause());
	assert_false(close(ends[1]) || read(ends[0], &end, 1) || close(ends[0]));
	return pid;
}

static void a_user_who_takes_time_is_refused_and_others_are_not(OP_UNUSED void **state)
{
	static const struct op_notices silent = { 0 };
	struct quota_turn turn;
	pid_t pids[3];
	bool admitted[4];

	if (geteuid())
		skip();
	quota_enable(&silent);
	for (size_t i = 0; i < OP_COUNT(pids); i++)
		pids[i] = start_process_of(NOBODY - i);
	admitted[0] = quota_begin(&turn, pids[0]);
	turn.start_ns -= 6 * OP_NS_PER_S;
	quota_end(&turn, false);
	for (int i = 0; i < 7; i++)
		quota_strike(quota_of(pids[1]));
	for (size_t i = 0; i < OP_COUNT(pids); i++) {
		admitted[i + 1] = quota_begin(&turn, pids[i]);
		kill(pids[i], SIGKILL);
		waitpid(pids[i], NULL, 0);
	}
	assert_memory_equal(admitted, ((bool[]){ true, false, false, true }), sizeof(admitted));
	assert_true(quota_begin(&turn, getpid()));
	assert_int_equal(quota_take_refusals(), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		unit_scratch_test(the_broker_hands_out_only_what_a_profiler_needs),
		cmocka_unit_test(a_user_who_takes_time_is_refused_and_others_are_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
