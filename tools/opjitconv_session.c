// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/opjitconv_session.h"

#include <fcntl.h>

#include "daemon/jit_convert.h"
#include "daemon/procfs.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

#define CURRENT ODB_SAMPLES_DIR "/" ODB_CURRENT

struct walk {
	const struct opjitconv_session *session;
	int images;
	char boot_id[64];
	struct op_map seen;
	size_t n_failed;
};

static struct code *find_marker(uint32_t pid)
{
	OP_SCOPED(procfs_close_maps) struct procfs_maps maps = { 0 };
	struct mapping_report mapping;
	struct code *marker = NULL;

	if (!procfs_open_maps(&maps, pid))
		return NULL;
	while (!marker && procfs_next_mapping(&maps, &mapping))
		if (jit_is_marker(mapping.path))
			marker = code_create(ODB_IMAGE_ANONYMOUS, mapping.path, NULL);
	if (marker)
		marker->inode = mapping.inode;
	return marker;
}

/* A map is the runtime's own business, and other tools read it. */
static void delete_dumps(const struct jit_files *files)
{
	for (const struct jit_file *file = files->items; file < files->items + files->count;
	     file++) {
		struct stat st;

		if (strstr(file->path, "/jitdump/") && !lstat(file->path, &st) &&
		    st.st_ino == file->inode && st.st_dev == file->device && unlink(file->path) < 0)
			op_warn(files->notices, "cannot delete %s: %m", file->path);
	}
}

static void convert_process(struct walk *walk, const struct odb_image *image)
{
	const struct opjitconv_session *session = walk->session;
	OP_SCOPED(jit_files_release) struct jit_files files;
	struct jit_conversion conversion = { .files = &files,
					     .id = image->binary.id,
					     .images = walk->images,
					     .limit_bytes = UINT64_MAX,
					     .notices = session->notices };
	struct jit_history history = { 0 };

	jit_files_init(&files, image->tgid, image->process_start_ns, session->notices);
	if (jit_files_search(&files, NULL)) {
		struct code *marker = find_marker(image->tgid);

		jit_files_search(&files, marker);
		code_drop(marker);
	} else {
		conversion.end_real_ns = (session->end_s + 1) * OP_NS_PER_S;
	}
	op_debug(session->notices, "process %u (%s) has %zu dumps", image->tgid, image->program,
		 (size_t)files.count);
	if (!jit_convert(&conversion, &history))
		walk->n_failed++;
	else if (session->deletes && conversion.end_real_ns)
		delete_dumps(&files);
}

static bool convert_segment(struct walk *walk, const struct odb_segment *segment)
{
	const struct odb_origin *origin = &segment->origin;
	uint64_t end_real_ns = odb_segment_span(segment).end_ns;

	/* After a restart, pids and times mean something else. */
	if (strcmp(origin->boot_id, walk->boot_id) != 0 ||
	    origin->start_real_ns / OP_NS_PER_S > walk->session->end_s ||
	    end_real_ns / OP_NS_PER_S < walk->session->start_s)
		return true;
	for (size_t i = 1; i < segment->n_images; i++) {
		const struct odb_image *image = &segment->images[i];
		uint64_t key = op_hash_bytes(0, image->binary.id.bytes, image->binary.id.len);

		if (image->kind != ODB_IMAGE_ANONYMOUS || !image->binary.id.len ||
		    op_map_get(&walk->seen, key))
			continue;
		if (!op_map_add(&walk->seen, key, 1))
			return false;
		convert_process(walk, image);
	}
	return true;
}

static bool convert_all(struct walk *walk, int dir, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd)
	int current = openat(dir, CURRENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (current < 0 || walk->images < 0)
		return op_fail_os(err, "cannot find a session in %s", walk->session->path);
	if (!odb_session_list(current, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;

		if (!odb_session_read(current, names.items[i], ODB_READ_NO_SAMPLES, &segment, err))
			return false;
		if (!convert_segment(walk, segment))
			return op_fail_memory(err);
	}
	return !walk->n_failed ||
	       op_fail(err, OP_ERR_CORRUPT, "not every process's code could be converted");
}

bool opjitconv_session_run(const struct opjitconv_session *session, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = open(session->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(op_drop_fd) int images = -1;
	struct walk walk = { .session = session };
	bool ok;

	if (dir < 0)
		return op_fail_os(err, "cannot open the session directory %s", session->path);
	if (!op_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", walk.boot_id,
			  sizeof(walk.boot_id)))
		return op_fail_os(err, "cannot read the boot ID");
	walk.images = images = openat(dir, ODB_IMAGES_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	ok = convert_all(&walk, dir, err);
	op_map_release(&walk.seen);
	return ok;
}
