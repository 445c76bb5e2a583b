// SPDX-License-Identifier: GPL-2.0-or-later
#include "launcher/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>

#include "cli/cli.h"
#include "control/approach.h"
#include "control/directory.h"
#include "daemon/keeper.h"
#include "daemon/reach.h"
#include "launcher/listener.h"
#include "launcher/preload.h"
#include "libdb/counters.h"
#include "libdb/session.h"
#include "libimage/identity.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/map.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_WARNINGS 20
#define LOCK_WAIT_MS 100
/* Processes that the command has left behind may never stop talking. */
#define MAX_LAST_ROUNDS 10000

struct run {
	struct launcher *launcher;
	const struct op_notices *notices;
	struct cli_child child;
	struct directory directory;
	struct listener listener;
	struct worker *worker;
	struct keeper *keeper;
	int current;
	int closings; /* inotify */
	int presence; /* AGENT_PRESENCE_FILE */
	struct op_strings earlier;
	struct op_strings missed; /* Why programs were not recorded, each once. */
	bool has_missed_more;
	struct op_map kept; /* By a hash of the ID. */
	uint64_t counts[ODB_N_COUNTS];
};

void launcher_init(struct launcher *launcher)
{
	*launcher = (struct launcher){ 0 };
	cli_reserve_streams();
	settings_init(&launcher->settings);
}

int launcher_exit(struct launcher *launcher)
{
	settings_release(&launcher->settings);
	op_arena_release(&launcher->arena);
	free(op_take(launcher->session_dir));
	cli_signals_exit(&launcher->signals, launcher->status);
	return launcher->status;
}

static const char *presence_path(const struct run *run, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/" AGENT_PRESENCE_FILE, run->directory.path);
	return path;
}

static void release_run(struct run *run)
{
	cli_child_abandon(&run->child);
	listener_close(&run->listener);
	keeper_destroy(run->keeper);
	worker_destroy(run->worker);
	if (run->presence >= 0)
		unlink(presence_path(run, (char[PATH_MAX]){ 0 }));
	op_drop_fd(&run->presence);
	op_drop_fd(&run->closings);
	op_drop_fd(&run->current);
	directory_close(&run->directory);
	op_strings_release(&run->earlier);
	op_strings_release(&run->missed);
	op_map_release(&run->kept);
}

static uint64_t hash_of_id(const struct op_id *id)
{
	return op_hash_bytes(id->kind, id->bytes, id->len);
}

static void keep(struct run *run, enum odb_image_kind kind, const char *path, int fd)
{
	struct code code = { .image = { .kind = kind, .path = path }, .fd = fd };
	const struct op_id *id = &code.image.binary.id;
	struct reached debug = { 0 };
	struct op_error ignored;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !image_identify(fd, &code.image.binary, &ignored) ||
	    op_map_get(&run->kept, hash_of_id(id)) || !op_map_add(&run->kept, hash_of_id(id), 1))
		return;
	code.debug_fd = reach_debug_file(&(struct mapping_report){ .pid = getpid(), .path = path },
					 fd, &st, id, &code.debug_crc, &debug);
	code.is_public = kind == ODB_IMAGE_VDSO || op_is_public(fd);
	code.is_debug_public = debug.file.is_public;
	keeper_keep(run->keeper, &code);
	op_drop_fd(&code.debug_fd);
}

static void note_missed(struct run *run, const char *reason)
{
	run->launcher->n_missed++;
	if (!op_strings_contain(&run->missed, reason) &&
	    (run->missed.count == MAX_WARNINGS || !op_strings_add(&run->missed, reason)))
		run->has_missed_more = true;
}

static void warn_of_missed(const struct run *run)
{
	for (size_t i = 0; i < run->missed.count; i++)
		op_warn(run->notices, "a program was not recorded: %s", run->missed.items[i]);
	if (run->has_missed_more)
		op_warn(run->notices,
			"nor were others: such programs were started %zu times in all",
			run->launcher->n_missed);
}

static uint64_t handle(void *context, enum agent_topic topic,
		       const struct launcher_message *message)
{
	struct run *run = context;
	const struct launcher_hooks *hooks = &run->launcher->hooks;

	if (topic == AGENT_WARNING && run->launcher->n_warnings++ < MAX_WARNINGS)
		op_warn(run->notices, "process %" PRIu64 ": %s", message->number, message->text);
	if (topic == AGENT_MISSED)
		note_missed(run, message->text);
	if (topic == AGENT_IMAGE)
		keep(run, message->number, message->text, message->fd);
	return topic == AGENT_QUESTION && hooks->answer ? hooks->answer(hooks->context, message)
							: 0;
}

static bool find_session_dir(struct launcher *launcher, struct op_error *err)
{
	launcher->session_dir =
		approach_resolve(launcher->settings.session_dir ?: ODB_LOCAL_DIR, err);
	return launcher->session_dir;
}

/* The command is forked first, so that it inherits none of what we change about ourselves. */
static bool start_child(struct run *run, struct op_error *err)
{
	struct launcher *launcher = run->launcher;

	if (setenv(AGENT_ENV_SESSION, launcher->session_dir, 1) < 0 ||
	    setenv(AGENT_ENV_SEPARATE, launcher->settings.separate_thread ? "1" : "0", 1) < 0)
		return op_fail_memory(err);
	if (launcher->preload && !preload_agent(launcher->preload, launcher->command[0], err))
		return false;
	return listener_open(&run->listener, err) &&
	       cli_child_start(&run->child, launcher->command, err) &&
	       cli_signals_catch(&launcher->signals, err);
}

static bool abandon_session(struct run *run)
{
	if (!run->launcher->append)
		directory_unshift(&run->directory);
	return false;
}

static bool open_session(struct run *run, struct op_error *err)
{
	struct launcher *launcher = run->launcher;

	signal(SIGXFSZ, SIG_IGN);
	if (!directory_create(&run->directory, launcher->session_dir, err) ||
	    !worker_create(&run->worker, err) ||
	    !keeper_create(run->directory.images, &launcher->settings, run->worker, run->notices,
			   &run->keeper, err) ||
	    (!launcher->append && !directory_shift(&run->directory, err)))
		return false;
	run->current = directory_open_current(&run->directory, err);
	return (run->current >= 0 && odb_session_list(run->current, ".", &run->earlier, err)) ||
	       abandon_session(run);
}

/* A segment's file is closed for the last time when its process ends or execs, however it does. */
static void watch_closings(struct run *run)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" ODB_SAMPLES_DIR "/" ODB_CURRENT, run->directory.path);
	run->closings = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (run->closings < 0 || inotify_add_watch(run->closings, path, IN_CLOSE_WRITE) < 0)
		op_debug(run->notices, "a process that is killed will end at its last record: %m");
}

/* What an earlier run has left behind keeps the lock of the earlier file. */
static void watch_presence(struct run *run)
{
	char path[PATH_MAX];

	unlink(presence_path(run, path));
	run->presence = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (run->presence < 0)
		op_debug(run->notices, "a process that is left running may go unnoticed: %m");
}

static bool is_any_present(const struct run *run)
{
	if (flock(run->presence, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(run->presence, LOCK_UN);
	return false;
}

static bool begin(struct run *run, struct op_error *err)
{
	struct launcher *launcher = run->launcher;
	const struct launcher_hooks *hooks = &launcher->hooks;

	watch_closings(run);
	if (launcher->preload)
		watch_presence(run);
	return ((!hooks->begin || hooks->begin(hooks->context, launcher->session_dir, err)) &&
		cli_child_release(&run->child, &launcher->status, err)) ||
	       abandon_session(run);
}

struct seal_job {
	struct job job;
	const struct run *run;
	uint64_t end_ns;
	char name[ODB_SEGMENT_NAME_BYTES];
};

static void run_seal(struct job *generic)
{
	struct seal_job *job = (struct seal_job *)generic;

	/* The kernel tells of a closing just before it drops the file's lock. */
	for (int i = 0; i < LOCK_WAIT_MS && odb_session_is_written(job->run->current, job->name);
	     i++)
		poll(NULL, 0, 1);
	odb_session_seal(job->run->current, job->name, job->end_ns, job->run->notices);
}

static void free_job(struct job *job)
{
	free(job);
}

static void seal(struct run *run, const char *name)
{
	const struct launcher_hooks *hooks = &run->launcher->hooks;
	struct seal_job *job = op_ends_with(name, ODB_SEGMENT_SUFFIX) ? malloc(sizeof(*job)) : NULL;

	if (!job)
		return;
	*job = (struct seal_job){ { .run = run_seal, .finish = free_job }, run, op_now_ns(), "" };
	if (hooks->stopped_ns)
		job->end_ns = hooks->stopped_ns(hooks->context) ?: job->end_ns;
	op_copy_text(job->name, sizeof(job->name), name);
	worker_submit(run->worker, &job->job);
}

static void take_closings(struct run *run)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t len;

	while ((len = read(run->closings, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + len;) {
			const struct inotify_event *event = (const void *)at;

			if (event->len)
				seal(run, event->name);
			at += sizeof(*event) + event->len;
		}
	}
}

static void attend(struct run *run)
{
	struct launcher *launcher = run->launcher;
	struct pollfd watched[] = { { .fd = launcher->signals.fd, .events = POLLIN },
				    { .fd = worker_fd(run->worker), .events = POLLIN },
				    { .fd = run->listener.fd, .events = POLLIN },
				    { .fd = run->closings, .events = POLLIN } };

	do {
		poll(watched, OP_COUNT(watched), -1);
		cli_signals_take(&launcher->signals, &run->child);
		take_closings(run);
		listener_serve(&run->listener);
		if (watched[1].revents)
			worker_collect(run->worker);
	} while (!cli_child_wait(&run->child, false, &launcher->status));
	take_closings(run);
	for (int i = 0; i < MAX_LAST_ROUNDS && listener_serve(&run->listener); i++)
		;
	listener_close(&run->listener);
	worker_wait(run->worker);
}

/* An agent in another network namespace cannot reach us, so its binaries are sought by path. */
static void keep_the_rest(struct run *run, const struct odb_segment *segment)
{
	for (size_t i = 1; i < segment->n_images; i++) {
		const struct odb_image *image = &segment->images[i];
		OP_SCOPED(op_drop_fd) int fd = -1;

		if (image->kind != ODB_IMAGE_FILE ||
		    op_map_get(&run->kept, hash_of_id(&image->binary.id)))
			continue;
		fd = op_open_regular(AT_FDCWD, image->path, 0, NULL);
		keep(run, image->kind, image->path, fd);
	}
}

/* Returns whether it is still being written. */
static bool review_segment(struct run *run, const char *name)
{
	const struct launcher_hooks *hooks = &run->launcher->hooks;
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct op_error err;

	if (!odb_session_read(run->current, name,
			      hooks->visit ? hooks->read_flags : ODB_READ_NO_SAMPLES, &segment,
			      &err)) {
		op_warn(run->notices, "%s", err.text);
		return false;
	}
	run->launcher->n_segments++;
	keep_the_rest(run, segment);
	for (size_t i = 0; i < segment->n_counters; i++) {
		enum odb_count count = odb_count_find(segment->counters[i].name);

		if (count < ODB_N_COUNTS)
			run->counts[count] += segment->counters[i].value;
	}
	if (hooks->visit)
		hooks->visit(hooks->context, segment);
	return odb_session_is_written(run->current, name);
}

static bool finish(struct run *run, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	size_t n_running = 0;
	bool was_present = is_any_present(run);

	warn_of_missed(run);
	odb_session_recover(run->current, run->notices);
	if (!odb_session_list(run->current, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++)
		if (!op_strings_contain(&run->earlier, names.items[i]))
			n_running += review_segment(run, names.items[i]);
	for (enum odb_count count = 0; count < ODB_N_COUNTS; count++) {
		const struct odb_count_info *info = odb_count_info(count);

		if (run->counts[count] && info->remedy)
			op_warn(run->notices, "%" PRIu64 " %s; %s", run->counts[count],
				info->meaning, info->remedy);
	}
	/* A process is not present while it execs, so it is looked for twice. */
	run->launcher->has_left_running = n_running || was_present || is_any_present(run);
	if (n_running)
		op_inform(run->notices, "the command has left %zu %s running, and still recording",
			  n_running, n_running == 1 ? "process" : "processes");
	else if (run->launcher->has_left_running)
		op_inform(run->notices,
			  "the command has left at least 1 process running, and still recording");
	worker_wait(run->worker);
	return directory_clean(&run->directory, err) && directory_sync(&run->directory, err);
}

static void init_run(struct run *run, struct launcher *launcher)
{
	*run = (struct run){
		.launcher = launcher,
		.notices = cli_notices(launcher->verbose),
		.listener = { .fd = -1, .socket = -1, .handle = handle, .context = run },
		.current = -1,
		.closings = -1,
		.presence = -1
	};
	launcher->status = EXIT_FAILURE;
}

bool launcher_run(struct launcher *launcher)
{
	OP_SCOPED(release_run) struct run run;
	struct op_error err;

	init_run(&run, launcher);
	if (!find_session_dir(launcher, &err) || !start_child(&run, &err) ||
	    !open_session(&run, &err) || !begin(&run, &err))
		return !cli_fail(&err);
	attend(&run);
	if (!finish(&run, &err))
		op_warn(run.notices, "%s", err.text);
	return true;
}

bool launcher_import(struct launcher *launcher,
		     bool (*write)(void *context, int dir, struct op_error *err), void *context)
{
	OP_SCOPED(release_run) struct run run;
	struct op_error err;

	init_run(&run, launcher);
	if (!find_session_dir(launcher, &err) || !open_session(&run, &err) ||
	    !(write(context, run.current, &err) || abandon_session(&run)))
		return !cli_fail(&err);
	launcher->status = EXIT_SUCCESS;
	if (!finish(&run, &err))
		op_warn(run.notices, "%s", err.text);
	return true;
}
