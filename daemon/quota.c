// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/quota.h"

#include <stdio.h>
#include <sys/resource.h>

#include "broker/broker.h"
#include "libutil/clock.h"
#include "libutil/times.h"

/* Users whose IDs are equal modulo this share a quota. */
#define N_QUOTAS 251
/* Work may run ahead of its share of the time by a burst. */
#define USER_SHARE 8
#define USER_BURST_NS (2 * OP_NS_PER_S)
#define ALL_SHARE 2
#define ALL_BURST_NS (8 * OP_NS_PER_S)
#define CONVERSION_SHARE 4
#define CONVERSION_BURST_NS OP_NS_PER_MINUTE
/* Each abandoned request may leave a process behind, so each costs twice as much as the last. */
#define STRIKE_NS OP_NS_PER_S
#define MAX_STRIKES 17
/* A slow disk causes some too. So long without one takes one off, or longer once clerks pile up. */
#define FORGIVENESS_NS (10 * OP_NS_PER_MINUTE)
#define SLOW_FORGIVENESS_NS (48 * OP_NS_PER_HOUR)
#define MAX_SHUN_NS OP_NS_PER_MINUTE
#define N_SHUNNED 16
#define ALL_COPIES_BYTES OP_GIB
/* A program can make up new stacks without end. The index in memory grows with the file. */
#define MAX_FILE_BYTES (2 * OP_GIB)
#define WARNING_GAP_NS OP_NS_PER_HOUR
#define ENDED ((uid_t)-1)

struct quota {
	uid_t uid;		/* Of the last who used it. */
	uint64_t paid_until_ns; /* When its share will have made up for its work so far. */
	uint64_t conversions_paid_until_ns;
	uint64_t descriptors, bytes;
	unsigned n_strikes;
	uint64_t struck_ns, quiet_until_ns;
};

static struct {
	const struct op_notices *notices;
	struct quota users[N_QUOTAS], root, ended, all;
	uint64_t max_descriptors;
	struct {
		uint32_t pid;
		uint64_t until_ns;
	} shunned[N_SHUNNED];
	size_t n_shunned;
	uint64_t n_refusals;
} quotas = { .ended.uid = ENDED };

void quota_enable(const struct op_notices *notices)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	/* The rest is for counters, sample files, clients, and copies that are waiting. */
	quotas.max_descriptors = limit.rlim_cur / 8 * 5;
	quotas.notices = notices;
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur > MAX_FILE_BYTES)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_FILE_BYTES, limit.rlim_max });
}

struct quota *quota_of(uint32_t pid)
{
	struct quota *quota;
	uid_t uid;

	if (!quotas.notices)
		return &quotas.root;
	if (!broker_find_owner(pid, &uid))
		return &quotas.ended;
	quota = uid ? &quotas.users[uid % N_QUOTAS] : &quotas.root;
	quota->uid = uid;
	return quota;
}

uint64_t quota_take_refusals(void)
{
	const uint64_t count = quotas.n_refusals;

	quotas.n_refusals = 0;
	return count;
}

static bool refuse(struct quota *quota, const char *cause)
{
	const uint64_t now_ns = op_now_ns();
	char who[48] = "processes that have ended";

	quotas.n_refusals++;
	if (now_ns < quota->quiet_until_ns)
		return false;
	quota->quiet_until_ns = now_ns + WARNING_GAP_NS;
	if (quota->uid != ENDED)
		snprintf(who, sizeof(who), "processes of user %u", quota->uid);
	op_warn(quotas.notices, "some samples of %s will have no names: %s", who, cause);
	return false;
}

static void charge(uint64_t *paid_until_ns, uint64_t start_ns, uint64_t cost_ns)
{
	*paid_until_ns = OP_MAX(*paid_until_ns, start_ns) + cost_ns;
}

static bool is_within_burst(const struct quota *quota, uint64_t now_ns, unsigned part)
{
	return quota == &quotas.root ||
	       (quota->paid_until_ns <= now_ns + USER_SHARE * USER_BURST_NS / part &&
		quotas.all.paid_until_ns <= now_ns + ALL_SHARE * ALL_BURST_NS / part);
}

bool quota_has_spare_time(uint32_t pid)
{
	return is_within_burst(quota_of(pid), op_now_ns(), 2);
}

bool quota_begin(struct quota_turn *turn, uint32_t pid)
{
	const uint64_t now_ns = op_now_ns();
	struct quota *quota = quota_of(pid);

	*turn = (struct quota_turn){ quota, pid, now_ns };
	for (size_t i = 0; i < OP_MIN(quotas.n_shunned, N_SHUNNED); i++)
		if (quotas.shunned[i].pid == pid && now_ns < quotas.shunned[i].until_ns)
			return refuse(quota, "one of them, or its file system, does not answer");
	return is_within_burst(quota, now_ns, 1) ||
	       refuse(quota,
		      "reading their files and mappings has taken more than its share of time");
}

void quota_strike(struct quota *quota)
{
	const uint64_t now_ns = op_now_ns();
	const uint64_t n_forgiven =
		(now_ns - quota->struck_ns) /
		(broker_has_stuck_clerks() ? SLOW_FORGIVENESS_NS : FORGIVENESS_NS);

	quota->n_strikes -= OP_MIN(n_forgiven, quota->n_strikes);
	quota->struck_ns = now_ns;
	charge(&quota->paid_until_ns, now_ns, STRIKE_NS << quota->n_strikes);
	quota->n_strikes = OP_MIN(quota->n_strikes + 1, MAX_STRIKES);
}

void quota_end(const struct quota_turn *turn, bool was_abandoned)
{
	const uint64_t now_ns = op_now_ns();
	const uint64_t shun_ns = OP_MIN(STRIKE_NS << turn->quota->n_strikes, MAX_SHUN_NS);

	if (turn->quota != &quotas.root) {
		charge(&turn->quota->paid_until_ns, turn->start_ns,
		       USER_SHARE * (now_ns - turn->start_ns));
		charge(&quotas.all.paid_until_ns, turn->start_ns,
		       ALL_SHARE * (now_ns - turn->start_ns));
	}
	if (!was_abandoned)
		return;
	quota_strike(turn->quota);
	quotas.shunned[quotas.n_shunned % N_SHUNNED].pid = turn->pid;
	quotas.shunned[quotas.n_shunned++ % N_SHUNNED].until_ns = now_ns + shun_ns;
	refuse(turn->quota, "one of them, or its file system, does not answer");
}

bool quota_has_room(struct quota *quota, uint64_t descriptors)
{
	return !quotas.notices ||
	       (quotas.all.descriptors + descriptors <= quotas.max_descriptors &&
		(quota == &quotas.root ||
		 quota->descriptors + descriptors <= quotas.max_descriptors / 2)) ||
	       refuse(quota, "their files take up their share of descriptors; raise \"ulimit -n\"");
}

uint64_t quota_room_bytes(const struct quota *quota)
{
	const uint64_t own_bytes = quota == &quotas.root ? ALL_COPIES_BYTES : ALL_COPIES_BYTES / 2;

	return OP_MIN(ALL_COPIES_BYTES - quotas.all.bytes, own_bytes - quota->bytes);
}

struct quota_claim quota_claim(struct quota *quota, uint64_t descriptors, uint64_t bytes)
{
	quota->descriptors += descriptors;
	quota->bytes += bytes;
	quotas.all.descriptors += descriptors;
	quotas.all.bytes += bytes;
	return (struct quota_claim){ quota, descriptors, bytes };
}

void quota_release(struct quota_claim *claim)
{
	if (claim->quota)
		quota_claim(claim->quota, -claim->descriptors, -claim->bytes);
	*claim = (struct quota_claim){ 0 };
}

bool quota_may_convert(const struct quota *quota)
{
	return quota == &quotas.root ||
	       quota->conversions_paid_until_ns <=
		       op_now_ns() + CONVERSION_SHARE * CONVERSION_BURST_NS;
}

void quota_note_conversion(struct quota *quota, uint64_t start_ns)
{
	charge(&quota->conversions_paid_until_ns, start_ns,
	       CONVERSION_SHARE * (op_now_ns() - start_ns));
}
