// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "broker/broker.h"
#include "cli/cli.h"
#include "control/access.h"
#include "control/daemonrc.h"
#include "daemon/rights.h"
#include "daemon/upkeep.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Members of the group may dump, but not queue up work without end. */
#define MAX_MEMBERS_BACKLOG 256

static void drop_configuration(struct configuration **configuration)
{
	if (*configuration)
		settings_release(&(*configuration)->settings);
	free(*configuration);
}

static struct configuration *configure(const char *session_dir, struct request *request,
				       struct op_error *err)
{
	OP_SCOPED(drop_configuration) struct configuration *made = calloc(1, sizeof(*made));

	if (!made) {
		op_error_set(err, OP_ERR_MEMORY, "out of memory");
		return NULL;
	}
	settings_init(&made->settings);
	/*
	 * Whoever edited the files hears of their oddities from opcontrol, or finds them in the
	 * log.
	 */
	if (!daemonrc_load(&made->settings, session_dir, request->fd < 0 ? request->log : NULL,
			   err) ||
	    !access_find_group(made->settings.group, &made->group, err) ||
	    !plan_make(&made->plan, &made->settings, true, &request->notices, err))
		return NULL;
	for (size_t i = 0; i < made->plan.events.n_events; i++)
		if (made->plan.events.events[i].is_default)
			op_buffer_printf(&request->output, "Using default event: %s:0:0:1:1\n",
					 made->plan.events.events[i].name);
	return op_take(made);
}

static bool share(struct service *service, gid_t group, struct op_error *err)
{
	const mode_t old_mask = umask(access_umask(group));

	if (!broker_share(group)) {
		umask(old_mask);
		return op_fail_os(err, "cannot change who may read %s", service->directory.path);
	}
	service->server.group = group;
	return true;
}

bool service_open(struct service *service, const char *session_dir, bool verbose,
		  struct request *request, struct op_error *err)
{
	const char *path;

	service->started_ns = op_now_ns();
	service->configuration = configure(session_dir, request, err);
	if (!service->configuration)
		return false;
	path = service->configuration->settings.session_dir;
	if (!directory_open(&service->directory, path, 0755, err) ||
	    !premises_enter(&service->premises, &service->directory, cli_notices(false), err))
		return false;
	/* Clients know the daemon by who made the socket. */
	if (!server_open(&service->server, service->directory.fd, &service->log.notices, err) ||
	    !rights_give_up(&service->directory, 0, RIGHTS_FOR_DAEMON, cli_notices(false), err))
		return false;
	log_open(&service->log, &service->directory, "oprofiled.log", verbose, NULL);
	if (service->log.fd < 0)
		op_warn(cli_notices(false),
			"the daemon keeps no log, since it cannot open %s/" ODB_SAMPLES_DIR
			"/oprofiled.log: %m",
			service->directory.path);
	op_inform(&service->log.notices, "oprofiled " PACKAGE_VERSION " started, pid %d", getpid());
	log_text(&service->log, op_buffer_text(&request->messages));
	service->store = (struct store_options){ .directory = &service->directory,
						 .notices = &service->log.notices,
						 .writer = "oprofiled",
						 .command = "the whole system" };
	if (!worker_create(&service->store.worker, err))
		return false;
	service->tidying.service = service;
	service->tidying.retention = (struct retention){ .directory = &service->directory,
							 .notices = &service->log.notices };
	/* Whatever was made here before, the session is now closed to all others. */
	if (!share(service, service->configuration->group, err))
		return false;
	upkeep_submit(&service->store, (struct completion){ 0 });
	return true;
}

static void run_tidying(struct job *job)
{
	struct retention_job *tidying = (struct retention_job *)job;

	tidying->is_done =
		retention_run(&tidying->retention, &tidying->limits, retention_clock_now());
	malloc_trim(0);
}

static void tidy(struct service *service);

static void finish_tidying(struct job *job)
{
	struct retention_job *tidying = (struct retention_job *)job;

	tidying->is_submitted = false;
	if (!tidying->is_done || tidying->is_wanted_again)
		tidy(tidying->service);
}

static void tidy(struct service *service)
{
	struct retention_job *tidying = &service->tidying;
	const struct epoch_settings *limits = &service->configuration->settings.epochs;

	tidying->is_wanted_again = tidying->is_submitted;
	if (tidying->is_submitted || !limits->length_ns || !service->collector)
		return;
	tidying->job = (struct job){ .run = run_tidying, .finish = finish_tidying };
	tidying->limits = *limits;
	tidying->is_submitted = true;
	worker_submit(service->store.worker, &tidying->job);
}

void service_collect(struct service *service)
{
	if (!service->collector)
		return;
	collector_work(service->collector);
	if (collector_turn_epoch(service->collector))
		tidy(service);
}

static struct completion replying_to(struct request *request)
{
	return (struct completion){ request_reply, request, &request->notices };
}

static struct tally tally_now(const struct service *service)
{
	struct tally tally = service->ended;

	if (service->collector)
		collector_tally(service->collector, &tally);
	return tally;
}

static void describe(const struct service *service, struct op_buffer *out)
{
	struct tally tally = tally_now(service);

	op_buffer_printf(out, "Uptime: %" PRIu64 " s\n",
			 (uint64_t)((op_now_ns() - service->started_ns) / OP_NS_PER_S));
	tally_describe(&tally, service->collector ? collector_ring_bytes(service->collector) : 0,
		       out);
}

/* Returns it, to be destroyed. */
static struct collector *stop_collector(struct service *service, struct completion completion)
{
	collector_stop(service->collector, completion);
	collector_tally(service->collector, &service->ended);
	return op_take(service->collector);
}

static bool create_collector(struct service *service, const struct configuration *configuration,
			     const struct op_notices *notices, struct collector **ret,
			     struct op_error *err)
{
	struct collector_options options = { .settings = &configuration->settings,
					     .plan = &configuration->plan,
					     .target = TARGET_SYSTEM,
					     .store = service->store,
					     .setup_notices = notices };

	return collector_create(&options, ret, err);
}

bool service_start(struct service *service, const struct op_notices *notices, struct op_error *err)
{
	if (service->collector)
		return true;
	if (!create_collector(service, service->configuration, notices, &service->collector, err))
		return false;
	if (!collector_start(service->collector, err)) {
		collector_destroy(op_take(service->collector));
		return false;
	}
	op_inform(&service->log.notices, "sampling started");
	tidy(service);
	return true;
}

/* Each of these returns false with @err set, or else has seen to the reply. */

static bool start(struct service *service, struct request *request, struct op_error *err)
{
	if (!service_start(service, &request->notices, err))
		return false;
	request_reply(request, NULL);
	return true;
}

static bool dump(struct service *service, struct request *request, OP_UNUSED struct op_error *err)
{
	struct tally tally;

	if (!service->collector) {
		/* The last segment may still be on its way to the disk; this queues behind it. */
		worker_resume(service->store.worker);
		upkeep_submit(&service->store, replying_to(request));
		return true;
	}
	collector_flush(service->collector);
	collector_convert(service->collector);
	tally = tally_now(service);
	tally_warn(&tally, &request->notices);
	store_sync(collector_store(service->collector), replying_to(request));
	return true;
}

static bool stop(struct service *service, struct request *request, struct op_error *err)
{
	if (!service->collector)
		return dump(service, request, err);
	collector_destroy(stop_collector(service, replying_to(request)));
	op_inform(&service->log.notices, "sampling stopped");
	return true;
}

/* The new counters are open before the old ones stop, so bad settings do not end the sampling. */
static bool reload(struct service *service, struct request *request, struct op_error *err)
{
	OP_SCOPED(drop_configuration)
	struct configuration *other = premises_are_in_place(&service->premises, err)
					      ? configure(service->directory.path, request, err)
					      : NULL;
	struct configuration *old = service->configuration;
	struct collector *successor = NULL, *stopped = NULL;
	bool started;

	if (!other || (service->collector &&
		       !create_collector(service, other, &request->notices, &successor, err)))
		return op_fail_advising(err, "the settings in force stay");
	if (other->group != old->group && !share(service, other->group, err)) {
		collector_destroy(successor);
		return false;
	}
	if (successor)
		stopped = stop_collector(service, (struct completion){ 0 });
	started = !successor || collector_start(successor, err);
	/* Closing counters takes a while, so it comes after the new ones have started. */
	collector_destroy(stopped);
	service->configuration = other;
	other = old;
	op_inform(&service->log.notices, "settings read again");
	if (!started) {
		collector_destroy(successor);
		return op_fail_advising(err, "sampling has stopped");
	}
	service->collector = successor;
	tidy(service);
	request_reply(request, NULL);
	return true;
}

/* Moves "current" away, under @name or for good, and goes on into a fresh one. */
static bool replace_current(struct service *service, const char *name, struct request *request,
			    struct op_error *err)
{
	struct tally so_far = { 0 };

	if (!collector_replace_current(service->collector, &service->directory, name, err))
		return false;
	op_inform(&service->log.notices, "%s", request->text);
	if (service->collector)
		collector_tally(service->collector, &so_far);
	service->ended = (struct tally){ 0 };
	tally_add(&service->ended, &so_far, -1);
	/* What found no room gets another try after the cleaning, which may have made some. */
	if (worker_has_postponed(service->store.worker))
		upkeep_submit(&service->store, (struct completion){ 0 });
	worker_resume(service->store.worker);
	upkeep_submit(&service->store, replying_to(request));
	return true;
}

static bool reset(struct service *service, struct request *request, struct op_error *err)
{
	return replace_current(service, NULL, request, err);
}

static bool save(struct service *service, struct request *request, struct op_error *err)
{
	return replace_current(service, control_argument(request->text, CONTROL_SAVE), request,
			       err);
}

static bool status(struct service *service, struct request *request, OP_UNUSED struct op_error *err)
{
	premises_compare_settings(&service->premises, &service->configuration->settings,
				  &request->notices);
	if (service->collector)
		collector_flush(service->collector);
	op_buffer_printf(&request->output, "Daemon %s: pid %d\n",
			 service->collector ? "running" : "paused", getpid());
	describe(service, &request->output);
	request_reply(request, NULL);
	return true;
}

static bool shut_down(struct service *service, struct request *request,
		      OP_UNUSED struct op_error *err)
{
	service->is_ending = true;
	service->farewell = request;
	return true;
}

static bool is_allowed(const struct service *service, const struct request *request,
		       bool is_for_members, struct op_error *err)
{
	if (!request->is_from_member)
		return true;
	if (!is_for_members)
		return op_fail(err, OP_ERR_PERMISSION, "only root may control the daemon");
	return worker_backlog(service->store.worker) < MAX_MEMBERS_BACKLOG ||
	       op_fail(err, OP_ERR_BUSY, "the daemon is waiting for the disk; try again");
}

void service_check_directory(struct service *service)
{
	if (!service->has_warned_of_closed_part)
		service->has_warned_of_closed_part =
			premises_warn_if_closed(&service->premises, &service->log.notices);
	/* Nobody could read its samples, or reach it to shut it down. */
	if (directory_is_deleted(&service->directory)) {
		cli_failf("%s has been deleted, so the daemon ends; start it again",
			  service->directory.path);
		service_order(service, CONTROL_SHUTDOWN);
	}
}

void service_handle(struct service *service, struct request *request)
{
	static const struct {
		const char *verb;
		bool (*handle)(struct service *, struct request *, struct op_error *);
		bool is_for_members;
	} verbs[] = {
		{ CONTROL_START, start, false },  { CONTROL_STOP, stop, false },
		{ CONTROL_DUMP, dump, true },	  { CONTROL_RESET, reset, false },
		{ CONTROL_SAVE, save, false },	  { CONTROL_RELOAD, reload, false },
		{ CONTROL_STATUS, status, true }, { CONTROL_SHUTDOWN, shut_down, false },
	};
	struct op_error err = { .code = OP_ERR_INVALID,
				.text = "the daemon does not know this request; restart it" };

	op_debug(&service->log.notices, "request: %s", request->text);
	if (strcmp(request->text, CONTROL_SHUTDOWN) != 0)
		premises_warn_if_closed(&service->premises, &request->notices);
	for (size_t i = 0; i < OP_COUNT(verbs); i++)
		if (control_argument(request->text, verbs[i].verb) &&
		    is_allowed(service, request, verbs[i].is_for_members, &err) &&
		    verbs[i].handle(service, request, &err))
			return;
	request_reply(request, &err);
}

void service_order(struct service *service, const char *verb)
{
	struct request *request = service->is_ending ? NULL : request_create(&service->log.notices);

	if (request) {
		op_copy_text(request->text, sizeof(request->text), verb);
		service_handle(service, request);
	} else if (!strcmp(verb, CONTROL_SHUTDOWN)) {
		service->is_ending = true;
	}
}

static void keep_error(void *context, const struct op_error *err)
{
	if (err)
		*(struct op_error *)context = *err;
}

bool service_close(struct service *service)
{
	OP_SCOPED(op_buffer_release) struct op_buffer summary = { 0 };
	struct op_error err = { 0 };
	const struct completion last = { keep_error, &err,
					 service->farewell ? &service->farewell->notices : NULL };

	server_close(&service->server);
	if (service->collector) {
		collector_destroy(stop_collector(service, last));
	} else if (service->store.worker && worker_has_postponed(service->store.worker)) {
		worker_resume(service->store.worker);
		upkeep_submit(&service->store, last);
	}
	/* A worker that is closing postpones nothing, and so could not tell of it. */
	if (service->store.worker)
		worker_wait(service->store.worker);
	worker_destroy(service->store.worker);
	retention_release(&service->tidying.retention);
	if (service->log.notices.emit) {
		describe(service, &summary);
		op_inform(&service->log.notices, "oprofiled stopped%s%s", err.code ? ": " : "",
			  err.text);
		log_text(&service->log, op_buffer_text(&summary));
	}
	broker_stop();
	/* The lock goes first, so that the client may start another daemon at once. */
	directory_close(&service->directory);
	if (service->farewell)
		request_reply(service->farewell, err.code ? &err : NULL);
	log_close(&service->log);
	drop_configuration(&service->configuration);
	return !err.code;
}
