// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/status.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "control/protocol.h"
#include "libdb/session.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"
#include "opcontrol/client.h"

static void print_text(const char *label, const char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer line = { 0 };

	op_add_printable(&line, text && *text ? text : "none");
	printf("%s: %s\n", label, op_buffer_text(&line));
}

static void print_unless_zero(const char *label, uint64_t value)
{
	if (value)
		printf("%s: %" PRIu64 "\n", label, value);
}

/* The lines that OProfile printed, in its order. */
static void print_classic(const struct settings *settings)
{
	OP_SCOPED(op_buffer_release) struct op_buffer images = { 0 };
	char text[64];

	print_text("Session-dir", settings->session_dir);
	for (size_t i = 0; i < settings->events.count; i++) {
		snprintf(text, sizeof(text), "Event %zu", i);
		print_text(text, settings->events.items[i]);
	}
	snprintf(text, sizeof(text), "%s%s%s%s",
		 settings->separate_library || settings->separate_kernel ? "library " : "",
		 settings->separate_kernel ? "kernel " : "",
		 settings->separate_thread ? "thread " : "", settings->separate_cpu ? "cpu" : "");
	print_text("Separate options", op_trim(text));
	print_text("vmlinux file", settings->vmlinux);
	op_strings_join(&settings->images, &images);
	print_text("Image filter", op_buffer_text(&images));
	printf("Call-graph depth: %" PRIu64 "\n", settings->depth);
	print_unless_zero("Buffer size", settings->buffer_size);
	print_unless_zero("CPU buffer watershed", settings->buffer_watershed);
	print_unless_zero("CPU buffer size", settings->cpu_buffer_size);
}

static void print_epochs(const struct epoch_settings *epochs)
{
	char length[OP_TIME_TEXT_BYTES], keep[OP_TIME_TEXT_BYTES], size[16];

	printf("Epoch: %s\nKeep: %s\nMax size: %s\n", op_format_interval(epochs->length_ns, length),
	       epochs->keep_ns ? op_format_interval(epochs->keep_ns, keep) : "no limit",
	       epochs->max_bytes ? op_format_bytes(epochs->max_bytes, size) : "no limit");
}

static void print_disk_use(const char *path)
{
	OP_SCOPED(op_drop_fd) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char samples[16], images[16];

	printf("Disk use: %s of samples, %s of kept images\n",
	       op_format_bytes(op_tree_bytes(dir, ODB_SAMPLES_DIR "/."), samples),
	       op_format_bytes(op_tree_bytes(dir, ODB_IMAGES_DIR "/."), images));
}

int status_print(const struct settings *settings)
{
	OP_SCOPED(op_buffer_release) struct op_buffer reply = { 0 };
	enum outcome outcome = client_ask(settings->session_dir, CONTROL_STATUS, NULL, &reply);
	const char *state =
		outcome == OUTCOME_DONE ? op_buffer_text(&reply) : "Daemon not running\n";
	const char *figures = strchrnul(state, '\n');

	if (outcome == OUTCOME_FAILED)
		return EXIT_FAILURE;
	printf("%.*s\n", (int)(figures - state), state);
	print_classic(settings);
	if (settings->frequency_hz)
		printf("Frequency: %" PRIu64 " Hz\n", settings->frequency_hz);
	if (settings->wall)
		puts("Waiting time: recorded");
	if (settings->cgroup)
		print_text("Cgroup", settings->cgroup);
	if (settings->epochs.length_ns)
		print_epochs(&settings->epochs);
	if (settings->group)
		print_text("Group", settings->group);
	fputs(figures + !!*figures, stdout);
	print_disk_use(settings->session_dir);
	return EXIT_SUCCESS;
}
