// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/listing.h"

#include <string.h>
#include <sys/mman.h>

#include "libdb/format.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_ATTEMPTS 1000

bool odb_is_segment_name(const char *name)
{
	return name[0] != '.' && op_ends_with(name, ODB_SEGMENT_SUFFIX);
}

static bool is_epoch_name(const char *name)
{
	return odb_epoch_parse(name, &(struct odb_epoch_name){ 0 });
}

/* Whether each epoch in @earlier is in @later too. Both are sorted. */
static bool has_lost_no_epoch(const struct op_strings *earlier, const struct op_strings *later)
{
	for (size_t i = 0, at = 0; i < earlier->count; i++) {
		int order = 1;

		while (at < later->count &&
		       (order = strcmp(later->items[at], earlier->items[i])) < 0)
			at++;
		if (order && is_epoch_name(earlier->items[i]))
			return false;
	}
	return true;
}

/*
 * A directory is read piecemeal, so one pass can miss both a merged file that appears behind it and
 * the parts that vanish ahead of it. Two passes that agree have missed nothing.
 */
static bool list_steadily(int dir, const char *path, struct op_strings *names, struct op_error *err)
{
	bool has_epochs = false;

	if (!op_list_dir(dir, path, names, err))
		return false;
	for (size_t i = 0; !has_epochs && i < names->count; i++)
		has_epochs = is_epoch_name(names->items[i]);
	for (int attempt = 0; has_epochs; attempt++) {
		OP_SCOPED(op_strings_release) struct op_strings earlier = *names;

		*names = (struct op_strings){ 0 };
		if (attempt == MAX_ATTEMPTS)
			return op_fail(err, OP_ERR_BUSY, "%s keeps changing; try again", path);
		if (!op_list_dir(dir, path, names, err))
			return false;
		if (has_lost_no_epoch(&earlier, names) && has_lost_no_epoch(names, &earlier))
			break;
	}
	return true;
}

static int compare_epochs(const void *a, const void *b)
{
	return odb_epochs_compare(&(*(struct odb_listed *const *)a)->epochs,
				  &(*(struct odb_listed *const *)b)->epochs);
}

static bool relate_epochs(struct odb_listing *listing)
{
	OP_SCOPED(op_drop_memory)
	struct odb_listed **order = calloc(listing->count + 1, sizeof(*order));
	struct odb_listed *last = NULL;
	size_t count = 0;

	if (!order)
		return false;
	for (size_t i = 0; i < listing->count; i++)
		if (listing->files[i].epochs.series)
			order[count++] = &listing->files[i];
	op_sort(order, count, sizeof(*order), compare_epochs);
	for (size_t i = 0; i < count; i++) {
		if (last && odb_epochs_contain(&last->epochs, &order[i]->epochs)) {
			order[i]->replacement = last;
			continue;
		}
		if (last && last->epochs.series == order[i]->epochs.series)
			last->bounds.end_ns = order[i]->bounds.start_ns;
		last = order[i];
	}
	return true;
}

bool odb_listing_read(struct odb_listing *listing, int dir, const char *path, struct op_error *err)
{
	if (!list_steadily(dir, path, &listing->names, err))
		return false;
	listing->files = calloc(listing->names.count + 1, sizeof(*listing->files));
	if (!listing->files)
		return op_fail_memory(err);
	for (size_t i = 0; i < listing->names.count; i++) {
		const char *name = listing->names.items[i];
		struct odb_epoch_name parsed = { 0 };

		if (odb_epoch_parse(name, &parsed) || odb_is_segment_name(name))
			listing->files[listing->count++] = (struct odb_listed){
				name, parsed.epochs, .bounds = { parsed.start_real_ns, UINT64_MAX }
			};
	}
	return relate_epochs(listing) || op_fail_memory(err);
}

void odb_listing_release(struct odb_listing *listing)
{
	free(listing->files);
	op_strings_release(&listing->names);
	*listing = (struct odb_listing){ 0 };
}

bool odb_pin_open(struct odb_pin *pin, int dir, const char *path)
{
	struct odb_file_header header;
	struct stat st;
	void *bytes;

	*pin = (struct odb_pin){ .fd = op_open_regular(dir, path, 0, &st) };
	pin->is_open = pin->fd >= 0;
	if (!pin->is_open || !op_read_at(pin->fd, &header, sizeof(header), 0) ||
	    header.form == ODB_FORM_LIVE)
		return pin->is_open;
	bytes = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_SHARED, pin->fd, 0);
	if (bytes != MAP_FAILED) {
		pin->bytes = bytes;
		pin->len = (size_t)st.st_size;
		op_drop_fd(&pin->fd);
	}
	return true;
}

bool odb_pin_read(const struct odb_pin *pin, unsigned flags, struct odb_segment **ret,
		  struct op_error *err)
{
	bool ok;

	if (!pin->bytes)
		return odb_segment_read(pin->fd, flags, ret, err);
	ok = odb_segment_parse(pin->bytes, pin->len, flags, ret, err);
	madvise(pin->bytes, pin->len, MADV_DONTNEED);
	return ok;
}

void odb_pin_close(struct odb_pin *pin)
{
	if (pin->bytes)
		munmap(pin->bytes, pin->len);
	if (pin->is_open)
		op_drop_fd(&pin->fd);
	*pin = (struct odb_pin){ 0 };
}
