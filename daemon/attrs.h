// SPDX-License-Identifier: GPL-2.0-or-later
/* What each of the collector's counters asks of the kernel. */
#pragma once

#include "daemon/counters.h"

/* Which of the optional requests this kernel takes, for the @features of struct counters. */
uint32_t attrs_probe_features(void);

/* What a sample of @event holds. The feeds must be open. */
uint64_t attrs_sample_type(const struct counters *counters, const struct event *event);

/* All but what depends on the task. Sets the period of @feed. */
struct perf_event_attr attrs_for_feed(const struct counters *counters, struct feed *feed);
