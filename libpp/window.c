// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A live file only appends, so a row keeps its position in its table. Sealing sorts the rows into
 * another file; the live one is kept open until its last changes have left the window.
 */
#include "libpp/window.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "libdb/blocks.h"
#include "libdb/session.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/map.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

struct change {
	uint64_t step_ns;
	size_t at;	 /* Among the table's values. */
	uint64_t amount; /* Modulo 2^64: a writer may take samples back. */
};

struct history {
	uint64_t *values; /* As last read. */
	size_t n_values, values_capacity;
	struct change *changes; /* The oldest first. */
	size_t n_changes, changes_capacity;
};

/* One segment. */
struct pp_track {
	char *name;
	int fd; /* -1 once it is of no more use. */
	bool is_listed, is_written;
	uint64_t compared_ns;	 /* The step at which it was last compared. */
	uint64_t written_ns;	 /* The last step at which it may have changed. */
	struct op_map histories; /* By image and metric. */
};

static void retire(struct pp_track *track)
{
	op_map_for_each(slot, &track->histories) {
		struct history *history = (struct history *)slot->value;

		free(history->values);
		free(history->changes);
		free(history);
	}
	op_map_release(&track->histories);
	op_drop_fd(&track->fd);
}

static void destroy_track(struct pp_track *track)
{
	retire(track);
	free(track->name);
	free(track);
}

void pp_window_release(struct pp_window *window)
{
	for (size_t i = 0; i < window->n_tracks; i++)
		destroy_track(window->tracks[i]);
	free(window->tracks);
	free(window->steps);
	op_strings_release(&window->metrics);
}

static int compare_name(const void *name, const void *track)
{
	return strcmp(name, (*(struct pp_track *const *)track)->name);
}

static int compare_tracks(const void *a, const void *b)
{
	return compare_name((*(struct pp_track *const *)a)->name, b);
}

static struct pp_track *find_track(const struct pp_window *window, size_t count, const char *name)
{
	struct pp_track **found =
		count ? bsearch(name, window->tracks, count, sizeof(*found), compare_name) : NULL;

	return found ? *found : NULL;
}

static bool is_locked(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

static bool is_merged(const char *name)
{
	struct odb_epoch_name parsed;

	return odb_epoch_parse(name, &parsed) && parsed.epochs.first != parsed.epochs.last;
}

static bool add_track(struct pp_window *window, const char *name, uint64_t now_ns)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(window->session, name);
	OP_SCOPED(op_drop_memory) struct pp_track *track = calloc(1, sizeof(*track));

	if (!path || !track ||
	    !op_reserve(window->tracks, window->tracks_capacity, window->n_tracks + 1) ||
	    !(track->name = strdup(name)))
		return false;
	track->fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	track->is_listed = true;
	/* Without a writer, one that is there from the start or is merged is history. */
	track->written_ns = now_ns == window->first_step_ns || is_merged(name) ? 0 : now_ns;
	window->tracks[window->n_tracks++] = op_take(track);
	return true;
}

static bool list_tracks(struct pp_window *window, uint64_t now_ns, bool *has_news,
			struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	size_t n_known = window->n_tracks;
	bool ok = true;

	/* A reset takes the directory away for a moment. */
	if (!odb_session_list(AT_FDCWD, window->session, &names, err) && err->os_errno != ENOENT)
		return false;
	for (size_t i = 0; i < n_known; i++)
		window->tracks[i]->is_listed = false;
	for (size_t i = 0; ok && i < names.count; i++) {
		struct pp_track *track = find_track(window, n_known, names.items[i]);

		if (track)
			track->is_listed = true;
		else
			ok = add_track(window, names.items[i], now_ns);
	}
	*has_news |= window->n_tracks > n_known;
	op_sort(window->tracks, window->n_tracks, sizeof(*window->tracks), compare_tracks);
	return ok || op_fail_memory(err);
}

/* After a reset or a save, what is left has come since the step before. */
static void restart(struct pp_window *window)
{
	const size_t n_kept = OP_MIN(window->n_steps, 2U);

	memmove(window->steps, window->steps + window->n_steps - n_kept,
		n_kept * sizeof(*window->steps));
	window->n_steps = n_kept;
}

static void follow_tracks(struct pp_window *window, uint64_t now_ns, bool *has_news)
{
	size_t n_kept = 0;

	window->has_writer = false;
	for (size_t i = 0; i < window->n_tracks; i++) {
		struct pp_track *track = window->tracks[i];
		bool was_written = track->is_written;

		if (!track->is_listed) {
			if (was_written)
				restart(window);
			destroy_track(track);
			*has_news = true;
			continue;
		}
		track->is_written = track->fd >= 0 && is_locked(track->fd);
		if (track->is_written || was_written)
			track->written_ns = now_ns;
		if (track->written_ns < window->steps[0])
			retire(track);
		window->has_writer |= track->is_written;
		*has_news |= track->written_ns == now_ns;
		window->tracks[n_kept++] = track;
	}
	window->n_tracks = n_kept;
}

bool pp_window_step(struct pp_window *window, bool *has_news, struct op_error *err)
{
	uint64_t now_ns = op_now_ns(), *steps;

	if (!op_reserve(window->steps, window->steps_capacity, window->n_steps + 1))
		return op_fail_memory(err);
	steps = window->steps;
	steps[window->n_steps++] = now_ns;
	window->first_step_ns = window->first_step_ns ?: now_ns;
	/* The window starts at the step that is nearest to its length ago. */
	while (window->n_steps > 2 && now_ns - (steps[0] + steps[1]) / 2 > window->length_ns)
		memmove(steps, steps + 1, --window->n_steps * sizeof(*steps));
	*has_news = false;
	if (!list_tracks(window, now_ns, has_news, err))
		return false;
	follow_tracks(window, now_ns, has_news);
	window->span_ns = now_ns - steps[0];
	op_strings_release(&window->metrics);
	return true;
}

static struct history *history_of(struct pp_track *track, const struct odb_table *table,
				  const struct odb_metric *metric)
{
	enum odb_resource resource;
	enum odb_measure measure;
	/* A derived metric's number changes when the writer defines another. */
	uint32_t number = odb_measure_find(metric, &resource, &measure)
				  ? ~(resource * ODB_N_MEASURES + measure)
				  : table->metric;
	uint64_t key = (uint64_t)table->image << 32 | number;
	struct history *history = op_map_get_pointer(&track->histories, key);

	if (history)
		return history;
	history = calloc(1, sizeof(*history));
	if (history && op_map_add(&track->histories, key, (uintptr_t)history))
		return history;
	free(history);
	return NULL;
}

static void expire(struct history *history, uint64_t start_ns)
{
	size_t n_old = 0;

	while (n_old < history->n_changes && history->changes[n_old].step_ns <= start_ns)
		n_old++;
	history->n_changes -= n_old;
	if (n_old)
		memmove(history->changes, history->changes + n_old,
			history->n_changes * sizeof(*history->changes));
}

static bool compare(const struct pp_window *window, struct history *history, const uint64_t *values,
		    size_t count)
{
	uint64_t now_ns = window->steps[window->n_steps - 1];

	expire(history, window->steps[0]);
	if (!op_reserve(history->values, history->values_capacity, count))
		return false;
	for (; history->n_values < count; history->n_values++)
		history->values[history->n_values] = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t amount = values[i] - history->values[i];

		if (!amount)
			continue;
		history->values[i] = values[i];
		if (now_ns == window->first_step_ns)
			continue;
		if (!op_reserve(history->changes, history->changes_capacity,
				history->n_changes + 1))
			return false;
		history->changes[history->n_changes++] = (struct change){ now_ns, i, amount };
	}
	return true;
}

bool pp_window_is_level(const struct odb_metric *metric)
{
	return metric->columns[0].merge != ODB_MERGE_SUM || odb_metric_is_level(metric);
}

static void narrow(struct odb_table *table, const struct odb_metric *metric,
		   const struct history *history)
{
	size_t width = metric->n_columns, count = table->n_rows * width, n_kept = 0;
	bool is_level = pp_window_is_level(metric);
	uint64_t *values = table->values;

	memset(values, 0, count * sizeof(*values));
	for (size_t i = 0; i < history->n_changes; i++)
		if (history->changes[i].at < count)
			values[history->changes[i].at] += history->changes[i].amount;
	for (size_t at = 0; at < OP_MIN(count, history->n_values); at += width) {
		bool has_grown = false;

		for (size_t c = 0; c < width; c++)
			has_grown |= (int64_t)values[at + c] > 0;
		if (is_level ? !history->values[at] : !has_grown)
			continue;
		for (size_t c = 0; c < width; c++)
			values[n_kept * width + c] =
				!is_level && metric->columns[c].merge == ODB_MERGE_SUM
					? (uint64_t)OP_MAX((int64_t)values[at + c], 0)
					: history->values[at + c];
		table->rows[n_kept++] = table->rows[at / width];
	}
	table->n_rows = n_kept;
}

static bool follow(struct pp_window *window, struct pp_track *track, struct odb_segment *segment)
{
	uint64_t now_ns = window->steps[window->n_steps - 1];

	for (size_t i = 1; track->is_written && i < segment->n_metrics; i++)
		if (!segment->metrics[i].is_minor &&
		    !op_strings_contain(&window->metrics, segment->metrics[i].name) &&
		    !op_strings_add(&window->metrics, segment->metrics[i].name))
			return false;
	for (size_t i = 0; i < segment->n_tables; i++) {
		struct odb_table *table = &segment->tables[i];
		const struct odb_metric *metric = &segment->metrics[table->metric];
		struct history *history = history_of(track, table, metric);

		if (!history ||
		    (track->compared_ns != now_ns &&
		     !compare(window, history, table->values, table->n_rows * metric->n_columns)))
			return false;
		if (!window->is_wide_open)
			narrow(table, metric, history);
	}
	track->compared_ns = now_ns;
	return true;
}

bool pp_window_read(struct pp_window *window, const char *path, unsigned flags,
		    struct odb_segment **ret, struct op_error *err)
{
	struct pp_track *track = find_track(window, window->n_tracks, op_base_name(path));
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;

	*ret = NULL;
	if (!track || track->fd < 0)
		return !window->is_wide_open || odb_session_read(AT_FDCWD, path, flags, ret, err);
	if (!odb_segment_read(track->fd, flags | ODB_READ_STABLE, &segment, err))
		return op_fail_within(err, "cannot read %s", path);
	if (!follow(window, track, segment))
		return op_fail_memory(err);
	*ret = op_take(segment);
	return true;
}
