// SPDX-License-Identifier: GPL-2.0-or-later
/* Passes orders to the daemon or to our own collector, and tells how they went. */
#include <string.h>
#include <unistd.h>

#include "daemon/procfs.h"
#include "libutil/text.h"
#include "tools/optop/saving.h"
#include "tools/optop/top.h"

static const char *session_dir(const struct top *top)
{
	return pp_spec_value(&top->options.spec, PP_TAG_SESSION_DIR);
}

static void take_notice(struct top *top, const struct recorder_news *news)
{
	if (news->kind == NEWS_WARNING)
		op_warn(&top->watch.notices, "%s", news->text);
	top_say(top, news->kind == NEWS_WARNING, "%s", news->text);
}

bool control_begin(struct top *top, struct op_error *err)
{
	struct options *options = &top->options;
	struct recorder_news news = { .kind = NEWS_INFO };
	uint32_t pid = options->pid;

	if (!options->records)
		return true;
	if (pid && !procfs_read_tgid(pid, &pid))
		return op_fail(err, OP_ERR_NOT_FOUND, "there is no process %d", options->pid);
	/* The command comes first, so that it holds none of what follows while it waits. */
	if (options->command && !command_start(&top->command, options->command, err))
		return false;
	if (!session_dir(top) &&
	    (!op_scratch_create(&top->scratch, NULL, err) ||
	     !pp_spec_set(&options->spec, PP_TAG_SESSION_DIR, top->scratch.path, err)))
		return false;
	if (!watch_open(&top->watch, &options->spec, options->window_ns, err) ||
	    !recorder_start(&top->recorder, options, session_dir(top),
			    options->command ? top->command.child.pid : (pid_t)pid, err))
		return false;
	while (recorder_listen(&top->recorder, &news), news.kind != NEWS_DONE) {
		if (news.kind == NEWS_FAILED)
			return op_fail(err, OP_ERR_OS, "%s", news.text);
		take_notice(top, &news);
	}
	return true;
}

void control_end(struct top *top)
{
	daemon_call_release(&top->call);
	recorder_end(&top->recorder);
	command_finish(&top->command);
}

bool control_is_possible(struct top *top, bool explain)
{
	if (top->recorder.pid || (top->has_daemon && geteuid() == 0))
		return true;
	if (explain)
		top_say(top, true, "%s",
			top->has_daemon ? "Only root controls the daemon."
			: top->watch.window.has_writer
				? "Another command is recording this session."
				: "This session is finished: it has no collector.");
	return false;
}

void control_order(struct top *top, enum order order, const char *argument)
{
	struct op_error err;

	if (!control_is_possible(top, true))
		return;
	if (top->pending) {
		top_say(top, true, "The collector is still busy; try again in a moment.");
		return;
	}
	if ((order == ORDER_SAVE && top->scratch.janitor && !saving_check(argument, &err)) ||
	    (top->recorder.pid
		     ? !recorder_order(&top->recorder, order, argument, &err)
		     : !daemon_call_start(&top->call, session_dir(top), order, argument, &err))) {
		top_say(top, true, "%s", err.text);
		return;
	}
	top->pending = order;
	op_copy_text(top->argument, sizeof(top->argument), argument ?: "");
	top_say(top, false, "Waiting for the collector...");
}

static void tell_of_saving(struct top *top)
{
	top_say(top, false, "Saved. To read it: opreport%s%s session:%s",
		top->scratch.janitor ? "" : " --session-dir=",
		top->scratch.janitor ? "" : session_dir(top), top->argument);
}

static void conclude(struct top *top, const char *failure)
{
	enum order order = top->pending;
	struct op_error err;

	/* The collector has no rights outside its own directory. */
	if (!failure && order == ORDER_SAVE && top->scratch.janitor &&
	    !saving_copy(session_dir(top), top->argument, &err))
		failure = err.text;
	top->pending = ORDER_NONE;
	top->next_step_ns = 0;
	if (failure) {
		top_say(top, true, "%s", failure);
		return;
	}
	top->is_frozen = false;
	if (order == ORDER_RESET || order == ORDER_SAVE)
		op_strings_release(&top->watch.warnings);
	if (order == ORDER_EVENTS)
		top->event[0] = '\0';
	if (order == ORDER_SAVE)
		tell_of_saving(top);
	else if (order == ORDER_EVENTS)
		top_say(top, false, "The collector is set to %s.", top->argument);
	else
		top_say(top, false, "%s",
			order == ORDER_START  ? "Sampling has started."
			: order == ORDER_STOP ? "Sampling has stopped."
					      : "The session was reset.");
}

int control_fd(const struct top *top)
{
	return top->recorder.pid ? top->recorder.fd : top->call.pid ? top->call.fd : -1;
}

void control_listen(struct top *top)
{
	struct recorder_news news;
	struct op_error err;

	if (!top->recorder.pid) {
		if (daemon_call_read(&top->call, &err))
			conclude(top, err.code ? err.text : NULL);
		return;
	}
	recorder_listen(&top->recorder, &news);
	if (news.kind == NEWS_DONE || news.kind == NEWS_FAILED) {
		conclude(top, news.kind == NEWS_FAILED ? news.text : NULL);
	} else if (news.kind == NEWS_TARGET_ENDED) {
		top->has_target_ended = true;
		top->next_step_ns = 0;
	} else {
		take_notice(top, &news);
	}
}
