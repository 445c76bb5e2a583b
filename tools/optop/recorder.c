// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/recorder.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/broker.h"
#include "daemon/collector.h"
#include "daemon/rights.h"
#include "daemon/upkeep.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

struct request {
	enum order order;
	char text[ORDER_TEXT_BYTES];
};

/* The state of the process. */
struct recording {
	int fd;
	struct op_notices notices;
	struct settings *settings;
	enum target_kind target;
	pid_t pid;
	bool has_target_ended;
	bool with_family; /* Once sampling has begun, the target may have started processes. */
	struct plan plans[2], *plan;
	struct directory directory;
	struct store_options store;
	struct collector *collector; /* NULL while stopped. */
	struct request request;
};

static void tell(const struct recording *recording, struct recorder_news *news, const char *text)
{
	op_copy_text(news->text, sizeof(news->text), text);
	/* A notice is not worth a full ring. */
	send(recording->fd, news, sizeof(*news),
	     MSG_NOSIGNAL |
		     (news->kind == NEWS_INFO || news->kind == NEWS_WARNING ? MSG_DONTWAIT : 0));
}

static void emit(void *context, enum op_notice_level level, const char *text)
{
	struct recorder_news news = { .kind = level == OP_NOTICE_INFO ? NEWS_INFO : NEWS_WARNING };

	if (level >= OP_NOTICE_INFO)
		tell(context, &news, text);
}

static void answer(void *context, const struct op_error *err)
{
	tell(context, &(struct recorder_news){ .kind = err ? NEWS_FAILED : NEWS_DONE },
	     err ? err->text : "");
}

static bool create(struct recording *recording, const struct plan *plan, struct collector **ret,
		   struct op_error *err)
{
	const struct collector_options options = { .settings = recording->settings,
						   .is_watched = true,
						   .plan = plan,
						   .target = recording->target,
						   .pid = recording->pid,
						   .with_family = recording->with_family,
						   .store = recording->store,
						   .setup_notices = &recording->notices };

	if (recording->has_target_ended)
		return op_fail(err, OP_ERR_NOT_FOUND, "%s has ended", recording->store.command);
	return collector_create(&options, ret, err);
}

static void stop(struct recording *recording)
{
	if (!recording->collector)
		return;
	collector_stop(recording->collector, (struct completion){ 0 });
	collector_destroy(op_take(recording->collector));
}

/* Takes @collector, in place of the one that is running. */
static bool begin(struct recording *recording, struct collector *collector, struct op_error *err)
{
	stop(recording);
	if (!collector_start(collector, err)) {
		collector_destroy(collector);
		return false;
	}
	recording->collector = collector;
	if (recording->target == TARGET_COMMAND)
		recording->target = TARGET_PROCESS;
	recording->with_family = recording->target == TARGET_PROCESS;
	return true;
}

static bool start(struct recording *recording, struct op_error *err)
{
	struct collector *collector;

	return recording->collector || (create(recording, recording->plan, &collector, err) &&
					begin(recording, collector, err));
}

/* The new counters are open before the old ones stop, so a bad name does not end the sampling. */
static bool change_events(struct recording *recording, const char *list, struct op_error *err)
{
	struct plan *other = &recording->plans[recording->plan == recording->plans];
	struct settings *settings = recording->settings;
	struct collector *successor = NULL;

	op_strings_release(&settings->events);
	memset(other, 0, sizeof(*other));
	if (!settings_set_option(settings, "event", list, &recording->notices, err) ||
	    !plan_make(other, settings, recording->target == TARGET_SYSTEM, &recording->notices,
		       err) ||
	    !create(recording, other, &successor, err))
		return false;
	recording->plan = other;
	return begin(recording, successor, err);
}

/* An answer waits for the worker, so that the session is as it says by then. */
static void obey(struct recording *recording)
{
	enum order order = recording->request.order;
	const char *text = recording->request.text;
	struct op_error err;
	bool ok = true;

	if (order == ORDER_STOP)
		stop(recording);
	else if (order == ORDER_RESET || order == ORDER_SAVE)
		ok = collector_replace_current(recording->collector, &recording->directory,
					       order == ORDER_SAVE ? text : NULL, &err);
	else
		ok = order == ORDER_START ? start(recording, &err)
					  : change_events(recording, text, &err);
	if (ok)
		upkeep_submit(&recording->store, (struct completion){ answer, recording, NULL });
	else
		answer(recording, &err);
}

static void serve(struct recording *recording)
{
	for (;;) {
		struct collector *collector = recording->collector;
		struct pollfd watched[] = {
			{ .fd = recording->fd, .events = POLLIN },
			{ .fd = worker_fd(recording->store.worker), .events = POLLIN },
			{ .fd = collector ? collector_fd(collector) : -1, .events = POLLIN },
			{ .fd = broker_fd() },
		};

		poll(watched, OP_COUNT(watched), collector ? collector_timeout_ms(collector) : -1);
		if (watched[3].revents)
			return;
		if (collector && collector_target_has_ended(collector)) {
			stop(recording);
			worker_wait(recording->store.worker);
			recording->has_target_ended = true;
			tell(recording, &(struct recorder_news){ .kind = NEWS_TARGET_ENDED }, "");
		} else if (collector) {
			collector_work(collector);
		}
		if (watched[1].revents)
			worker_collect(recording->store.worker);
		if (!watched[0].revents)
			continue;
		if (recv(recording->fd, &recording->request, sizeof(recording->request), 0) <= 0)
			return;
		obey(recording);
	}
}

/* As operf does, this makes the session that is there the previous one. */
static bool set_up(struct recording *recording, const char *path, struct op_error *err)
{
	struct collector *collector;

	collector_prepare_process();
	/* A system-wide profile shows what other users run. */
	if (recording->target == TARGET_SYSTEM)
		umask(077);
	if (!plan_make(recording->plan, recording->settings, recording->target == TARGET_SYSTEM,
		       &recording->notices, err) ||
	    !directory_open(&recording->directory, path, 0777, err) ||
	    !rights_give_up(&recording->directory, 0,
			    recording->target == TARGET_SYSTEM ? RIGHTS_FOR_SYSTEM
							       : RIGHTS_FOR_PROCESSES,
			    &recording->notices, err) ||
	    !worker_create(&recording->store.worker, err) ||
	    !create(recording, recording->plan, &collector, err))
		return false;
	recording->directory.is_private = recording->target == TARGET_SYSTEM;
	if (!directory_shift(&recording->directory, err)) {
		collector_destroy(collector);
		return false;
	}
	if (begin(recording, collector, err))
		return true;
	directory_unshift(&recording->directory);
	return false;
}

static void record(struct recording *recording, const char *path)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGPIPE };
	struct op_error err;

	for (size_t i = 0; i < OP_COUNT(ignored); i++)
		signal(ignored[i], SIG_IGN);
	prctl(PR_SET_NAME, "opscope-collect");
	recording->notices = (struct op_notices){ emit, recording };
	recording->plan = recording->plans;
	recording->store.directory = &recording->directory;
	recording->store.notices = &recording->notices;
	recording->store.writer = ODB_WRITER_OPTOP;
	if (set_up(recording, path, &err)) {
		answer(recording, NULL);
		serve(recording);
		stop(recording);
		upkeep_submit(&recording->store, (struct completion){ 0 });
	} else {
		answer(recording, &err);
	}
	worker_destroy(recording->store.worker);
	broker_stop();
	directory_close(&recording->directory);
}

bool recorder_start(struct recorder *recorder, struct options *options, const char *path, pid_t pid,
		    struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct recording *recording = calloc(1, sizeof(*recording));
	int ends[2];

	if (!recording)
		return op_fail_memory(err);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return op_fail_os(err, "cannot start the collector");
	*recorder = (struct recorder){ fork(), ends[0] };
	if (!recorder->pid) {
		close(ends[0]);
		recording->fd = ends[1];
		recording->settings = &options->settings;
		recording->target = options->target;
		recording->pid = pid;
		recording->store.command = options->description;
		record(recording, path);
		_exit(EXIT_SUCCESS);
	}
	op_drop_fd(&ends[1]);
	if (recorder->pid > 0)
		return true;
	recorder->pid = 0;
	op_drop_fd(&recorder->fd);
	return op_fail_os(err, "cannot start the collector");
}

bool recorder_order(struct recorder *recorder, enum order order, const char *argument,
		    struct op_error *err)
{
	struct request request = { .order = order };

	op_copy_text(request.text, sizeof(request.text), argument ?: "");
	return send(recorder->fd, &request, sizeof(request), MSG_NOSIGNAL) > 0 ||
	       op_fail_os(err, "cannot reach the collector");
}

void recorder_listen(struct recorder *recorder, struct recorder_news *news)
{
	if (TEMP_FAILURE_RETRY(recv(recorder->fd, news, sizeof(*news), 0)) == sizeof(*news))
		return;
	recorder_end(recorder);
	*news = (struct recorder_news){ NEWS_FAILED, "the collector has died; its samples remain" };
}

void recorder_end(struct recorder *recorder)
{
	if (!recorder->pid)
		return;
	op_drop_fd(&recorder->fd);
	TEMP_FAILURE_RETRY(waitpid(recorder->pid, NULL, 0));
	recorder->pid = 0;
}
