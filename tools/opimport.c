// SPDX-License-Identifier: GPL-2.0-or-later
/* Converts OProfile's data: a whole session directory or archive, or one foreign sample file. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "cli/report.h"
#include "libdb/session.h"
#include "libpp/pack.h"
#include "libpp/tarball.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

enum {
	ABI = 1,
	OUTPUT,
	FORCE,
	OFFSETS,
	VERBOSE,
};

static const struct poptOption option_table[] = {
	{ "output", 'o', POPT_ARG_STRING, NULL, OUTPUT, "where to write the result", "PATH" },
	{ "abi", 'a', POPT_ARG_STRING, NULL, ABI, "the abi file of the machine that was sampled",
	  "FILE" },
	{ "force", 'f', POPT_ARG_NONE, NULL, FORCE,
	  "convert a sample file even if its layout is the native one", NULL },
	{ "offsets", 0, POPT_ARG_STRING, NULL, OFFSETS,
	  "file (opcontrol, operf 1.4) or mapping (earlier operf), if the samples do not show it",
	  "KIND" },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, CLI_IMAGE_PATH,
	  "trees to search for binaries and modules", "DIRS" },
	{ "root", 'R', POPT_ARG_STRING, NULL, CLI_ROOT, "a prefix for the binaries' paths", "DIR" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, VERBOSE, "say what is read", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, CLI_USAGE, "print a short form of it", NULL },
	POPT_TABLEEND,
};

static const char examples[] =
	"Examples:\n"
	"  opimport -o new oprofile_data        every session; read with --session-dir=new\n"
	"  opimport -o new.tar.zst old-archive  an archive; read with archive:new.tar.zst\n"
	"  opimport -a abi -o OUT IN            one sample file from another machine\n";

struct options {
	struct pp_spec spec;
	char *abi_path;
	char *output;
	char *input;
	bool force;
	enum pp_old_keys keys;
	const struct op_notices *notices;
};

static void release_options(struct options *options)
{
	pp_spec_release(&options->spec);
	free(options->abi_path);
	free(options->output);
	free(options->input);
}

static bool set_path(char **to, const char *value, struct op_error *err)
{
	free(*to);
	*to = op_expand_home(value);
	return *to || op_fail_memory(err);
}

static bool take_option(struct options *options, int code, const char *value, struct op_error *err)
{
	static const char *const kinds[] = { "file", "mapping" };
	size_t kind;

	switch (code) {
	case ABI:
		return set_path(&options->abi_path, value, err);
	case OUTPUT:
		return set_path(&options->output, value, err);
	case OFFSETS:
		if (!cli_parse_choice("--offsets", value, kinds, OP_COUNT(kinds), &kind, err))
			return false;
		options->keys = kind ? PP_OLD_KEYS_MAPPING : PP_OLD_KEYS_FILE;
		return true;
	case CLI_IMAGE_PATH:
		return pp_spec_set(&options->spec, PP_TAG_IMAGE_PATH, value, err);
	case CLI_ROOT:
		return pp_spec_set(&options->spec, PP_TAG_ROOT, value, err);
	case VERBOSE:
		options->notices = cli_notices(true);
		return true;
	default:
		options->force = true;
		return true;
	}
}

static int parse(struct options *options, int argc, const char **argv)
{
	OP_SCOPED(cli_drop_context)
	poptContext context = poptGetContext(NULL, argc, argv, option_table, 0);
	struct op_error err;
	const char *input;
	int code;

	if (!context)
		return cli_failf("out of memory");
	poptSetOtherOptionHelp(context, "[OPTION...] -o OUTPUT INPUT");
	while ((code = poptGetNextOpt(context)) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (cli_is_about(code))
			return cli_print_about(context, code, examples);
		if (!take_option(options, code, value ?: "", &err))
			return cli_fail(&err);
	}
	if (code < -1)
		return cli_fail_option(context, option_table, code);
	input = poptGetArg(context);
	if (!input || poptPeekArg(context))
		return cli_failf("give exactly one session directory, archive or sample file");
	return set_path(&options->input, input, &err) ? CLI_GO_ON : cli_fail(&err);
}

static bool write_like(const char *original, const char *path, const struct op_buffer *bytes,
		       struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *target = op_absolute_path(path);
	OP_SCOPED(op_drop_memory)
	char *dir = target ? strndup(target, (size_t)(op_base_name(target) - target)) : NULL;
	struct stat st;

	if (!dir || bytes->failed)
		return op_fail_memory(err);
	if (!stat(target, &st) && !S_ISREG(st.st_mode))
		return op_fail(err, OP_ERR_INVALID, "%s exists and is not a regular file", path);
	if (stat(original, &st) < 0)
		return op_fail_os(err, "cannot examine %s", original);
	/* The copy may have another group. */
	if (!(st.st_mode & S_IROTH))
		st.st_mode &= S_IRWXU;
	return op_make_dirs(dir, ACCESSPERMS, err) &&
	       op_write_file(AT_FDCWD, target, st.st_mode & DEFFILEMODE, bytes->bytes, bytes->len,
			     err);
}

static bool import_file(const struct options *options, const struct oprofile_abi *abi,
			struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer in = { 0 }, out = { 0 };
	struct oprofile_file file;

	if (!oprofile_file_read(options->input, 0, abi, &in, &file, err))
		return false;
	if (oprofile_abi_is_native(&file.abi) && !options->force)
		return op_fail(err, OP_ERR_INVALID,
			       "%s has the native layout already; --force converts it all the same",
			       options->input);
	op_debug(options->notices, "%s: format 0x%" PRIx64 ", %s-endian, a header of %u bytes",
		 options->input, file.header[OPROFILE_VERSION],
		 file.abi.little_endian ? "little" : "big", file.abi.header_bytes);
	/* As OProfile's does: no abi file says how the other machine stores a double. */
	file.header[OPROFILE_CPU_MHZ] = 0;
	oprofile_file_rewrite(file, &out);
	return write_like(options->input, options->output, &out, err);
}

static bool has_samples_dir(const char *path)
{
	OP_SCOPED(op_drop_memory) char *samples = op_path_join(path, ODB_SAMPLES_DIR);

	return samples && !access(samples, F_OK);
}

static bool import_all(struct options *options, const struct oprofile_abi *abi,
		       struct op_error *err)
{
	const bool is_session = oprofile_is_session(options->input);
	const bool is_archive = !is_session && !has_samples_dir(options->input);
	OP_SCOPED(op_drop_memory) char *path = op_absolute_path(options->input);
	const enum pp_tag tag = is_archive   ? PP_TAG_ARCHIVE
				: is_session ? PP_TAG_SESSION
					     : PP_TAG_SESSION_DIR;
	const struct pp_pack_options pack = {
		.output = options->output,
		.as_session_dir = !is_archive && !op_ends_with(options->output, PP_TARBALL_SUFFIX),
		.session_name = is_session ? ODB_CURRENT : NULL,
		.with_source = is_archive,
		.source = { .old = { abi, options->keys }, .takes_all_sessions = !is_session },
		.notices = options->notices,
	};

	if (!path || !op_strings_add(&options->spec.items[tag], path))
		return op_fail_memory(err);
	return pp_pack(&options->spec, &pack, err);
}

static bool is_whole(const char *path)
{
	const char *name = op_base_name(path);
	struct stat st;

	return (!stat(path, &st) && S_ISDIR(st.st_mode)) || strstr(name, ".tar") ||
	       op_ends_with(name, ".tgz");
}

int main(int argc, const char **argv)
{
	OP_SCOPED(release_options) struct options options = { .notices = cli_notices(false) };
	const int status = parse(&options, argc, argv);
	const struct oprofile_abi *known = NULL;
	struct oprofile_abi abi;
	struct op_error err;

	if (status != CLI_GO_ON)
		return status;
	if (op_ends_with(options.input, ".jo")) {
		op_inform(options.notices,
			  "skipped %s, which needs no converting: copy it as it is", options.input);
		return EXIT_SUCCESS;
	}
	if (!options.output)
		return cli_failf("say where to write with -o");
	if (options.abi_path) {
		if (!oprofile_abi_read(options.abi_path, &abi, &err))
			return cli_fail(&err);
		known = &abi;
	}
	signal(SIGXFSZ, SIG_IGN);
	op_scratch_guard_signals();
	if (!(is_whole(options.input) ? import_all(&options, known, &err)
				      : import_file(&options, known, &err)))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
