// SPDX-License-Identifier: GPL-2.0-or-later
/* opcontrol: remembers settings, and tells the daemon what to do. */
#include <fcntl.h>
#include <sys/file.h>

#include "cli/cli.h"
#include "control/access.h"
#include "control/approach.h"
#include "control/daemonrc.h"
#include "control/directory.h"
#include "control/protocol.h"
#include "events/event.h"
#include "libdb/session.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "opcontrol/arguments.h"
#include "opcontrol/client.h"
#include "opcontrol/status.h"

/* Held by an opcontrol while it changes something, so that several take turns. */
#define TURN_LOCK "opcontrol.lock"

struct session {
	const struct arguments *arguments;
	struct settings settings;
	const char *path;
	int dir, turn;
	struct op_buffer old_settings; /* The file as it was. */
};

static void release_session(struct session *session)
{
	settings_release(&session->settings);
	op_buffer_release(&session->old_settings);
	op_drop_fd(&session->turn);
	op_drop_fd(&session->dir);
}

static bool load_settings(struct session *session, const struct op_notices *notices,
			  struct op_error *err)
{
	bool ok;

	settings_release(&session->settings);
	settings_init(&session->settings);
	ok = daemonrc_load(&session->settings, session->arguments->session_dir, notices, err);
	session->path = session->settings.session_dir;
	return ok;
}

static bool check_events(const struct op_strings *specs, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct event_list *list = calloc(1, sizeof(*list));
	struct event_catalog *catalog;
	bool ok = true;

	if (!list)
		return op_fail_memory(err);
	if (!event_catalog_create(&(struct event_catalog_options){ 0 }, &catalog, err))
		return false;
	for (size_t i = 0; ok && i < specs->count; i++)
		ok = event_list_add(list, catalog, specs->items[i], EVENT_SAMPLING, err);
	event_catalog_destroy(catalog);
	return ok;
}

static bool take_turn(struct session *session, struct op_error *err)
{
	if (session->dir >= 0)
		return true;
	session->dir = approach_open(AT_FDCWD, session->path, 0755, err);
	if (session->dir < 0)
		return false;
	session->turn = directory_open_lock(session->dir, session->path, TURN_LOCK, err);
	if (session->turn < 0)
		return false;
	TEMP_FAILURE_RETRY(flock(session->turn, LOCK_EX));
	return true;
}

static bool write_settings(const struct session *session, const struct op_buffer *text,
			   struct op_error *err)
{
	if (text->failed)
		return op_fail_memory(err);
	return op_write_file(session->dir, SETTINGS_FILE, 0600, text->bytes, text->len, err) ||
	       op_fail_within(err, "%s", session->path);
}

/* The file of settings is a new one after each change. */
static bool share(const struct session *session, struct op_error *err)
{
	gid_t group;

	return (!session->settings.group && !arguments_set(session->arguments, "group")) ||
	       (access_find_group(session->settings.group, &group, err) &&
		(access_grant(session->dir, group) ||
		 op_fail_os(err, "cannot change who may read %s", session->path)));
}

static bool remember_settings(struct session *session, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_error ignored;
	gid_t group;

	/* Another opcontrol may have changed the file while we waited. */
	if (!take_turn(session, err) || !load_settings(session, NULL, err))
		return false;
	if (!op_read_file(session->dir, SETTINGS_FILE, OP_MIB, &session->old_settings, &ignored))
		session->old_settings.len = 0;
	if (!arguments_apply(session->arguments, &session->settings, err) ||
	    !check_events(&session->settings.events, err) ||
	    !access_find_group(session->settings.group, &group, err))
		return false;
	if (!session->settings.epochs.length_ns && (arguments_set(session->arguments, "keep") ||
						    arguments_set(session->arguments, "max-size")))
		op_warn(cli_notices(false), "--keep and --max-size act on epochs; add --epoch=60s");
	daemonrc_format(&session->settings, &text);
	return write_settings(session, &text, err) && share(session, err);
}

/* Settings that the daemon could not use would spoil every later start too. */
static int forget_settings(struct session *session)
{
	struct op_error err;

	if (session->arguments->settings.count &&
	    !(write_settings(session, &session->old_settings, &err) &&
	      load_settings(session, NULL, &err) && share(session, &err)))
		cli_fail(&err);
	return EXIT_FAILURE;
}

static enum outcome ask(const struct session *session, const char *verb)
{
	return client_ask(session->path, verb, NULL, NULL);
}

static int start(struct session *session, bool sampling)
{
	struct op_error err;
	enum outcome daemon;

	if (!take_turn(session, &err))
		return cli_fail(&err);
	daemon = ask(session, NULL);
	if (daemon == OUTCOME_FAILED || (daemon == OUTCOME_NO_DAEMON &&
					 !client_spawn(session->path, session->arguments->verbose)))
		return forget_settings(session);
	if (sampling && ask(session, CONTROL_START) != OUTCOME_DONE) {
		forget_settings(session);
		ask(session, daemon == OUTCOME_NO_DAEMON ? CONTROL_SHUTDOWN : CONTROL_RELOAD);
		return EXIT_FAILURE;
	}
	if (daemon == OUTCOME_NO_DAEMON)
		puts("Daemon started.");
	if (sampling)
		puts("Profiler running.");
	return EXIT_SUCCESS;
}

static int stop(struct session *session, bool shut_down)
{
	enum outcome outcome = ask(session, NULL);
	struct op_error err;

	/* Ending the daemon out of turn would leave another opcontrol without its answer. */
	if (outcome == OUTCOME_DONE && !take_turn(session, &err))
		op_debug(cli_notices(session->arguments->verbose), "%s", err.text);
	if (outcome == OUTCOME_DONE)
		outcome = ask(session, shut_down ? CONTROL_SHUTDOWN : CONTROL_STOP);
	if (outcome == OUTCOME_NO_DAEMON)
		op_inform(cli_notices(false), "no daemon is running for %s", session->path);
	else if (outcome == OUTCOME_DONE)
		puts(shut_down ? "Stopping profiling.\nKilling daemon." : "Stopping profiling.");
	return outcome == OUTCOME_FAILED;
}

static int dump(const struct session *session)
{
	enum outcome outcome = ask(session, CONTROL_DUMP);

	if (outcome == OUTCOME_NO_DAEMON)
		return cli_failf("no daemon is running for %s; start one with opcontrol --start",
				 session->path);
	return outcome;
}

/* Saves the current session under @name, or deletes it if that is NULL. */
static int replace_current(struct session *session, const char *name)
{
	OP_SCOPED(directory_close) struct directory directory = { 0 };
	struct op_error err;
	enum outcome outcome;

	if (access(session->path, F_OK) < 0)
		return EXIT_SUCCESS;
	if (!take_turn(session, &err))
		return cli_fail(&err);
	outcome = client_ask(session->path, name ? CONTROL_SAVE : CONTROL_RESET, name, NULL);
	if (outcome == OUTCOME_DONE)
		puts("Signalling daemon... done");
	if (outcome != OUTCOME_NO_DAEMON)
		return outcome;
	if (!directory_open(&directory, session->path, 0, &err))
		return cli_fail(&err);
	if (name && faccessat(directory.samples, ODB_CURRENT, F_OK, 0) < 0)
		op_inform(cli_notices(false), "%s has no current session to save", session->path);
	if (!(name ? directory_save(&directory, name, &err)
		   : directory_discard(&directory, ODB_CURRENT, &err) &&
			      directory_clean(&directory, &err)) ||
	    !directory_sync(&directory, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}

static int act(struct session *session)
{
	const struct arguments *arguments = session->arguments;

	switch (arguments->action) {
	case ACTION_START:
	case ACTION_START_DAEMON:
		return start(session, arguments->action == ACTION_START);
	case ACTION_DUMP:
		return dump(session);
	case ACTION_STOP:
	case ACTION_SHUTDOWN:
	case ACTION_DEINIT:
		return stop(session, arguments->action != ACTION_STOP);
	case ACTION_RESET:
	case ACTION_SAVE:
		return replace_current(session, arguments->save_name);
	case ACTION_INIT:
		op_inform(cli_notices(false),
			  "--init has nothing to do: there is no driver to load");
		return EXIT_SUCCESS;
	default:
		if (!arguments->settings.count)
			op_inform(
				cli_notices(false),
				"--session-dir is not remembered: give it with each action, or set "
				"SESSION_DIR in ~/.oprofile/" SETTINGS_FILE);
		return EXIT_SUCCESS;
	}
}

static bool leaves_settings_alone(enum action action)
{
	return action != ACTION_START && action != ACTION_START_DAEMON && action != ACTION_STATUS;
}

/* The members of --group can read the settings, and the daemon checks them again. */
static bool is_allowed(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	struct op_error ignored;

	return geteuid() == 0 ||
	       ((arguments->action == ACTION_DUMP || arguments->action == ACTION_STATUS) &&
		!arguments->settings.count && load_settings(session, NULL, &ignored) &&
		session->settings.group);
}

static int run(const struct arguments *arguments)
{
	OP_SCOPED(release_session)
	struct session session = { .arguments = arguments, .dir = -1, .turn = -1 };
	struct op_error err;

	if (arguments->action == ACTION_LIST_EVENTS)
		return client_exec((const char *[]){ "ophelp", NULL });
	if (!is_allowed(&session))
		return cli_failf("only root controls the daemon; use sudo, or profile one program "
				 "with operf");
	if (!load_settings(&session, cli_notices(false), &err)) {
		/* A slip in the file must not keep anyone from a daemon that is running. */
		if (!session.path || arguments->settings.count ||
		    !leaves_settings_alone(arguments->action))
			return cli_fail(&err);
		op_warn(cli_notices(false), "%s", err.text);
	}
	if (arguments->action == ACTION_STATUS)
		return status_print(&session.settings);
	if (arguments->settings.count) {
		if (!remember_settings(&session, &err))
			return cli_fail(&err);
		if (ask(&session, CONTROL_RELOAD) == OUTCOME_FAILED)
			return forget_settings(&session);
	}
	return act(&session);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(arguments_release) struct arguments arguments = { 0 };
	int status;

	cli_reserve_streams();
	if (arguments_parse(&arguments, argc, argv, &status))
		status = run(&arguments);
	return cli_finish(status);
}
