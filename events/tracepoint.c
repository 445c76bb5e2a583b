// SPDX-License-Identifier: GPL-2.0-or-later
/* Tracepoints, whose numbers only tracefs knows. */
#include <fcntl.h>
#include <string.h>

#include "broker/broker.h"
#include "events/catalog.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static bool open_tracefs(struct event_catalog *catalog, struct op_error *err)
{
	static const char *const places[] = { "kernel/tracing", "kernel/debug/tracing" };
	bool is_denied = false;
	char path[PATH_MAX];

	for (size_t i = 0; catalog->tracefs < 0 && i < OP_COUNT(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/events", catalog->options.sysfs, places[i]);
		catalog->tracefs = op_open_readable(AT_FDCWD, path, O_DIRECTORY);
		is_denied |= !i && catalog->tracefs < 0 && errno == EACCES;
	}
	if (catalog->tracefs < 0 && !strcmp(catalog->options.sysfs, "/sys"))
		catalog->tracefs = broker_mount_tracefs();
	if (catalog->tracefs >= 0)
		return true;
	if (is_denied)
		return op_fail(
			err, OP_ERR_PERMISSION,
			"tracepoints are listed in /sys/kernel/tracing, which you may not read; "
			"run as root");
	return op_fail(
		err, OP_ERR_UNSUPPORTED,
		"tracepoints are listed in tracefs, which is not mounted; run as root, after "
		"\"mount -t tracefs none /sys/kernel/tracing\" if that is not enough");
}

/* Corrects the letter case of @name to that of an entry of @path. */
static enum lookup find_entry(int dir, const char *path, char *name, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!op_list_dir(dir, path, &names, err))
		return err->os_errno == ENOTDIR ? LOOKUP_ABSENT : LOOKUP_FAILED;
	for (size_t i = 0; i < names.count; i++) {
		if (!strcasecmp(names.items[i], name)) {
			memcpy(name, names.items[i], strlen(name));
			return LOOKUP_FOUND;
		}
	}
	return LOOKUP_ABSENT;
}

enum lookup tracepoint_lookup(struct event_catalog *catalog, const struct spec *spec,
			      struct event *event, struct op_error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	char subsystem[EVENT_NAME_BYTES], *name = subsystem, path[PATH_MAX], id[32];
	enum lookup found;

	op_copy_text(subsystem, sizeof(subsystem), spec->name);
	strsep(&name, ":");
	if (!name || *name == ':')
		return LOOKUP_ABSENT;
	if (!open_tracefs(catalog, err))
		return LOOKUP_FAILED;
	found = find_entry(catalog->tracefs, ".", subsystem, err);
	if (found == LOOKUP_FOUND)
		found = find_entry(catalog->tracefs, subsystem, name, err);
	if (found != LOOKUP_FOUND)
		return found;
	snprintf(path, sizeof(path), "%s/%s/id", subsystem, name);
	if (!op_read_line(catalog->tracefs, path, id, sizeof(id))) {
		if (errno == ENOENT || errno == ENOTDIR)
			return LOOKUP_ABSENT;
		op_error_set_os(err, "cannot read events/%s in tracefs", path);
		return op_fail_advising(err, "run as root");
	}
	if (!op_parse_number("a tracepoint's id", id, 0, UINT64_MAX, &event->code, err))
		return LOOKUP_FAILED;
	name[-1] = ':';
	op_copy_text(event->name, sizeof(event->name), subsystem);
	op_copy_text(event->description, sizeof(event->description), "Tracepoint");
	event->kind = EVENT_TRACEPOINT;
	/* They come in bursts, which sampling at a rate follows badly. */
	event->count = spec->syntax == EVENT_SAMPLING;
	attr.config = event->code;
	return catalog_add_variant(catalog, event, NULL, &attr, err);
}

/* A line of the format is "field:TYPE NAME;\toffset:N;\tsize:N;\t...". */
bool event_find_field(const struct event_catalog *catalog, const struct event *event,
		      const char *field, size_t *offset)
{
	char path[EVENT_NAME_BYTES + 8], key[EVENT_NAME_BYTES], format[4096], *end;
	const char *found;

	snprintf(path, sizeof(path), "%s/format", event->name);
	*strchrnul(path, ':') = '/';
	snprintf(key, sizeof(key), " %s;\toffset:", field);
	if (!op_read_line(catalog->tracefs, path, format, sizeof(format)) ||
	    !(found = strstr(format, key)))
		return false;
	*offset = strtoul(found + strlen(key), &end, 10);
	return op_after_prefix(end, ";\tsize:4;");
}

static bool list_subsystem(struct event_listing *listing, int tracefs, const char *subsystem,
			   struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	char text[PATH_MAX];

	if (!op_list_dir(tracefs, subsystem, &names, err))
		return err->code != OP_ERR_MEMORY;
	for (size_t i = 0; i < names.count; i++) {
		snprintf(text, sizeof(text), "%s/%s/id", subsystem, names.items[i]);
		if (faccessat(tracefs, text, R_OK, 0))
			continue;
		snprintf(text, sizeof(text), "%s:%s", subsystem, names.items[i]);
		if (!listing_append(listing, EVENT_FROM_TRACEPOINTS, text, "Tracepoint"))
			return op_fail_memory(err);
	}
	return true;
}

bool tracepoint_list(struct event_listing *listing, struct event_catalog *catalog,
		     struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings subsystems = { 0 };

	if (!open_tracefs(catalog, err) || !op_list_dir(catalog->tracefs, ".", &subsystems, err))
		return false;
	/* Those of "ftrace" are the tracers' own record types, and never fire for a counter. */
	for (size_t i = 0; i < subsystems.count; i++)
		if (strcmp(subsystems.items[i], "ftrace") != 0 &&
		    !list_subsystem(listing, catalog->tracefs, subsystems.items[i], err))
			return false;
	return true;
}
