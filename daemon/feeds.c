// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/feeds.h"

#include <sys/epoll.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

#define STACK_RING_BYTES (4 * OP_MIB)
#define MAX_STACK_RING_BYTES (32 * OP_MIB)
/* So few rings get twice the size, which saves two wake-ups in three. */
#define FEW_RINGS 4
#define FLAT_RING_BYTES (512 * OP_KIB)
#define SIDEBAND_RING_BYTES (256 * OP_KIB)
#define MIN_SIDEBAND_RING_BYTES (32 * OP_KIB)
/*
 * The default for all CPUs and events together, unless that leaves a ring too small for its rate.
 */
#define TOTAL_RING_BYTES (256 * OP_MIB)
#define TOTAL_SLOW_RING_BYTES (16 * OP_MIB)
/* Room for a nap in a stream of processes. */
#define SLOW_SIDEBAND_RING_BYTES OP_MIB
#define MIN_STACKS_IN_RING 8
/* Below this many, a short delay in waking the collector loses samples. */
#define FEW_STACKS_IN_RING 32

static size_t power_of_two_from(uint64_t bytes)
{
	size_t power = (size_t)getpagesize();

	while (power < bytes)
		power *= 2;
	return power;
}

static size_t wanted_ring_bytes(const struct plan *plan, const struct settings *settings,
				size_t n_rings)
{
	uint64_t bytes = FLAT_RING_BYTES, least = FLAT_RING_BYTES;

	if (settings->ring_bytes)
		return power_of_two_from(settings->ring_bytes);
	if (settings->depth && plan->is_slow) {
		bytes = OP_MAX(bytes,
			       power_of_two_from(plan->frequency_hz * settings->stack_bytes * 2));
	} else if (settings->depth) {
		/* At high rates, room for 60 ms. */
		bytes = power_of_two_from(plan->frequency_hz * settings->stack_bytes / 16);
		bytes = OP_MAX(bytes,
			       n_rings <= FEW_RINGS ? 2 * STACK_RING_BYTES : STACK_RING_BYTES);
		bytes = OP_MIN(bytes, MAX_STACK_RING_BYTES);
		least = power_of_two_from(plan->frequency_hz * settings->stack_bytes / 8);
		least = OP_MIN(OP_MAX(least, FLAT_RING_BYTES), STACK_RING_BYTES);
	}
	while (bytes > least &&
	       bytes * n_rings > (plan->is_slow ? TOTAL_SLOW_RING_BYTES : TOTAL_RING_BYTES))
		bytes /= 2;
	return bytes;
}

static size_t ring_bytes_of(const struct feeds *feeds, size_t event)
{
	if (event == FEED_SIDEBAND)
		return feeds->sideband_ring_bytes;
	if (event == FEED_SWITCHES || event == FEED_WAKEUPS)
		return OP_MIN(8 * feeds->sideband_ring_bytes,
			      OP_MAX(feeds->sample_ring_bytes, feeds->sideband_ring_bytes));
	return feeds->sample_ring_bytes;
}

static size_t watermark_of(size_t event, size_t ring_bytes, bool is_slow)
{
	/* Each record of the side band wakes us: a binary must be opened before it vanishes. */
	if (event == FEED_SIDEBAND)
		return 1;
	/* Waking up costs as much as a dozen samples, so a steady ring with room fills further. */
	if (event < EVENT_MAX_EVENTS && ring_bytes == 2 * STACK_RING_BYTES)
		return ring_bytes / 4 * 3;
	return ring_bytes /
	       (event < EVENT_MAX_EVENTS && (is_slow || ring_bytes >= STACK_RING_BYTES) ? 2 : 4);
}

static bool add_feed(struct feeds *feeds, int cpu, size_t event, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct feed *feed = calloc(1, sizeof(*feed));
	size_t bytes = ring_bytes_of(feeds, event);
	struct epoll_event interest = { .events = EPOLLIN };

	if (!feed || !op_reserve(feeds->items, feeds->capacity, feeds->count + 1))
		return op_fail_memory(err);
	feed->cpu = cpu;
	feed->event = event;
	if (!ring_open(&feed->ring, cpu, bytes, watermark_of(event, bytes, feeds->is_slow), err))
		return false;
	if (epoll_ctl(feeds->epoll_fd, EPOLL_CTL_ADD, feed->ring.fd, &interest) < 0 ||
	    (event != FEED_SIDEBAND &&
	     epoll_ctl(feeds->samples_epoll_fd, EPOLL_CTL_ADD, feed->ring.fd, &interest) < 0)) {
		op_error_set_os(err, "cannot watch the samples of CPU %d", cpu);
		ring_close(&feed->ring);
		return false;
	}
	feeds->items[feeds->count++] = op_take(feed);
	return true;
}

static void remove_from(struct feeds *feeds, size_t first)
{
	while (feeds->count > first) {
		ring_close(&feeds->items[--feeds->count]->ring);
		early_walks_release(&feeds->items[feeds->count]->early);
		free(feeds->items[feeds->count]);
	}
}

bool feeds_add_cpu(struct feeds *feeds, int cpu, const struct plan *plan, struct op_error *err)
{
	size_t first = feeds->count;
	bool ok;

	for (size_t i = 0; i < feeds->count; i++)
		if (feeds->items[i]->cpu == cpu)
			return true;
	ok = add_feed(feeds, cpu, FEED_SIDEBAND, err);
	for (size_t event = 0; ok && event < plan->events.n_events; event++)
		if (event_variant_for(&plan->events.events[event], cpu))
			ok = add_feed(feeds, cpu, event, err);
	ok = ok && (!plan->wall.is_wanted || add_feed(feeds, cpu, FEED_SWITCHES, err)) &&
	     (!plan->wall.has_wakeups || add_feed(feeds, cpu, FEED_WAKEUPS, err)) &&
	     (!plan->wall.has_stacks || add_feed(feeds, cpu, FEED_WAIT_STACKS, err));
	if (!ok)
		remove_from(feeds, first);
	return ok;
}

static bool add_cpus(struct feeds *feeds, const struct op_cpus *cpus, const struct plan *plan,
		     struct op_error *err)
{
	size_t sideband_bytes = OP_MIN(feeds->sample_ring_bytes / 4, SIDEBAND_RING_BYTES);

	if (feeds->sample_ring_bytes >= FLAT_RING_BYTES)
		sideband_bytes = OP_MAX(sideband_bytes, feeds->sample_ring_bytes / 16);
	if (plan->is_slow)
		sideband_bytes = OP_MAX(sideband_bytes, OP_MIN(feeds->sample_ring_bytes / 2,
							       SLOW_SIDEBAND_RING_BYTES));
	feeds->sideband_ring_bytes =
		power_of_two_from(OP_MAX(sideband_bytes, MIN_SIDEBAND_RING_BYTES));
	remove_from(feeds, 0);
	for (int cpu = -1; (cpu = op_cpus_next(cpus, cpu)) >= 0;)
		if (!feeds_add_cpu(feeds, cpu, plan, err) && err->code != OP_ERR_NOT_FOUND)
			return false;
	return true;
}

bool feeds_open(struct feeds *feeds, const struct op_cpus *cpus, const struct plan *plan,
		const struct settings *settings, const struct op_notices *notices,
		struct op_error *err)
{
	size_t wanted = wanted_ring_bytes(
		plan, settings,
		op_cpus_count(cpus) * (plan->events.n_events + (plan->wall.is_wanted ? 2 : 0)));
	size_t stack_bytes = settings->depth ? settings->stack_bytes / 8 * 8 : 0;

	*feeds = (struct feeds){ .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				 .samples_epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				 .is_slow = plan->is_slow,
				 .sample_ring_bytes = wanted };
	if (feeds->epoll_fd < 0 || feeds->samples_epoll_fd < 0)
		return op_fail_os(err, "cannot watch for samples");
	while (!add_cpus(feeds, cpus, plan, err)) {
		if (err->code != OP_ERR_LIMIT ||
		    (err->os_errno != EPERM && err->os_errno != ENOMEM) ||
		    feeds->sample_ring_bytes / 2 < (size_t)getpagesize())
			return false;
		feeds->sample_ring_bytes /= 2;
	}
	feeds->stack_bytes = OP_MIN(stack_bytes, feeds->sample_ring_bytes / MIN_STACKS_IN_RING);
	if (feeds->sample_ring_bytes < wanted &&
	    (settings->ring_bytes || feeds->sample_ring_bytes < FEW_STACKS_IN_RING * stack_bytes))
		op_inform(
			notices,
			"the limit on locked memory allows only %zu KB of buffer for each CPU; if "
			"samples are lost, raise \"ulimit -l\" or the sysctl "
			"kernel.perf_event_mlock_kb",
			feeds->sample_ring_bytes >> 10);
	if (feeds->stack_bytes < stack_bytes)
		op_inform(notices, "with so small a buffer, only %zu bytes of each stack are read",
			  feeds->stack_bytes);
	return true;
}

void feeds_close(struct feeds *feeds)
{
	if (!feeds->sample_ring_bytes)
		return;
	remove_from(feeds, 0);
	free(feeds->items);
	op_drop_fd(&feeds->epoll_fd);
	op_drop_fd(&feeds->samples_epoll_fd);
	*feeds = (struct feeds){ 0 };
}

uint64_t feeds_total_bytes(const struct feeds *feeds)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < feeds->count; i++)
		bytes += feeds->items[i]->ring.bytes;
	return bytes;
}

struct feed_losses feed_take_losses(struct feed *feed)
{
	uint64_t overflowed = OP_MAX(feed->overflowed_taken, feed->lost_in_records);
	uint64_t known = overflowed + feed->skipped_taken;
	uint64_t unexplained = OP_MAX(feed->lost_in_counters, known) - known;
	struct feed_losses losses = { .overflowed = overflowed - feed->overflowed_taken };

	*(feed->was_full ? &losses.overflowed : &losses.skipped) += unexplained;
	feed->overflowed_taken += losses.overflowed;
	feed->skipped_taken += losses.skipped;
	return losses;
}
