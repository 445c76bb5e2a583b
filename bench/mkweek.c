// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes one-minute epochs that end now: mkweek SEGMENT SESSION MINUTES. Each has the samples that
 * two busy CPUs give at 19 Hz, drawn at random from those of SEGMENT.
 */
#include <err.h>
#include <fcntl.h>

#include "libdb/session.h"
#include "libpp/selection.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"
#include "libutil/times.h"

#define HZ 19
#define N_CPUS 2
/* After this many, a prime, the minutes repeat. */
#define N_DRAWS 241

static uint64_t count_samples(const struct odb_segment *segment)
{
	uint64_t count = 0;

	for (size_t t = 0; t < segment->n_tables; t++)
		for (size_t r = 0; r < segment->tables[t].n_rows; r++)
			count += segment->tables[t].values[2 * r + 1];
	return count;
}

static void thin_out(struct odb_table *table, uint64_t population, uint64_t *random)
{
	size_t kept = 0;

	for (size_t r = 0; r < table->n_rows; r++) {
		uint64_t count = 0;

		for (uint64_t i = 0; i < table->values[2 * r + 1]; i++) {
			*random = op_hash_mix(*random, 1);
			count += *random % population < 60ULL * HZ * N_CPUS;
		}
		if (!count)
			continue;
		table->rows[kept] = table->rows[r];
		table->values[2 * kept] = count * (OP_NS_PER_S / HZ);
		table->values[2 * kept++ + 1] = count;
	}
	table->n_rows = kept;
}

static struct odb_segment *draw(const char *path, uint64_t *random)
{
	struct odb_segment *segment;
	struct op_error error;
	uint64_t population;

	if (!odb_session_read(AT_FDCWD, path, 0, &segment, &error))
		errx(1, "%s", error.text);
	if (segment->n_metrics != 2 || segment->metrics[1].n_columns != 2)
		errx(1, "%s must have one sampled event", path);
	population = count_samples(segment);
	for (size_t t = 0; population && t < segment->n_tables; t++)
		thin_out(&segment->tables[t], population, random);
	if (!pp_narrow_segment(segment, &(struct pp_spec){ 0 }, false))
		errx(1, "out of memory");
	segment->metrics[1].frequency_hz = HZ;
	segment->n_counters = 0;
	segment->origin.boot_id = "generated";
	segment->origin.n_cpus = N_CPUS;
	return segment;
}

static void write_epoch(int dir, struct odb_segment *segment, uint32_t number, uint64_t start_ns)
{
	OP_SCOPED(op_drop_fd) int fd = -1;
	char name[ODB_SEGMENT_NAME_BYTES];
	struct op_error error;

	segment->origin.epochs = (struct odb_epochs){ 1, number, number };
	segment->origin.start_ns = segment->origin.start_real_ns = start_ns;
	segment->end_ns = start_ns + OP_NS_PER_MINUTE;
	odb_epoch_format(&segment->origin, name);
	fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		err(1, "%s", name);
	if (!odb_segment_write(segment, fd, &error))
		errx(1, "%s", error.text);
}

int main(int argc, char **argv)
{
	const uint64_t now = op_clock_ns(CLOCK_REALTIME) / OP_NS_PER_MINUTE;
	OP_SCOPED(op_drop_fd) int dir = argc == 4 ? open(argv[2], O_RDONLY | O_CLOEXEC) : -1;
	uint64_t random = 1;
	uint32_t count;

	if (dir < 0)
		errx(1, "usage: mkweek SEGMENT SESSION MINUTES");
	count = (uint32_t)strtoul(argv[3], NULL, 10);
	for (uint32_t first = 0; first < OP_MIN(count, N_DRAWS); first++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = draw(argv[1], &random);

		for (uint32_t i = first; i < count; i += N_DRAWS)
			write_epoch(dir, segment, i + 1, (now - count + i) * OP_NS_PER_MINUTE);
	}
	return 0;
}
