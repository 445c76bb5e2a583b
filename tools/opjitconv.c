// SPDX-License-Identifier: GPL-2.0-or-later
/* opjitconv: turns JIT dumps and perf maps into ELF objects. */
#include <fcntl.h>

#include "cli/cli.h"
#include "daemon/jit_convert.h"
#include "jit/object.h"
#include "libutil/account.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/opjitconv_session.h"

enum {
	OPTION_SESSION_DIR = 256,
	OPTION_DELETE,
	OPTION_NON_ROOT
};

static const struct poptOption options[] = {
	{ "output", 'o', POPT_ARG_STRING, NULL, 'o', "convert the dumps that are named into FILE",
	  "FILE" },
	{ "session-dir", 0, POPT_ARG_STRING, NULL, OPTION_SESSION_DIR,
	  "the session directory, in place of the first argument", "DIR" },
	{ "delete-jitdumps", 0, POPT_ARG_NONE, NULL, OPTION_DELETE,
	  "afterwards, delete the dumps of processes that have ended", NULL },
	{ "non-root", 0, POPT_ARG_NONE, NULL, OPTION_NON_ROOT, "accepted, and not needed", NULL },
	{ "debug", 'd', POPT_ARG_NONE, NULL, 'd', "say what is done", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	POPT_TABLEEND
};

static const char usage[] = "[OPTION...] SESSION_DIR START END, or --output=FILE DUMP...";

static const char examples[] =
	"operf and the daemon convert by themselves. START and END are seconds since 1970.\n"
	"\nExamples:\n"
	"  opjitconv -o code.elf jit-1234.dump     an object for objdump, readelf or addr2line\n"
	"  opjitconv oprofile_data 0 $(date +%s)   bring a session's JIT code up to date\n";

struct work {
	struct jit_dump dumps[JIT_MAX_FILES];
	const char *const *names;
	size_t count;
	struct jit_object_options object;
	int output;
	bool is_final;
};

/* Where no other user is to be had, giving up the capabilities is all that can be done. */
static bool give_up_rights(struct op_error *err)
{
	struct op_account account;

	if ((!geteuid() || !getuid()) && op_account_choose(&account) &&
	    !op_account_become(&account))
		return op_fail_os(err, "cannot give up root's rights");
	return op_capabilities_keep(0) || op_fail_os(err, "cannot give up capabilities");
}

/* The collector meets maps while they are being written, and will come again. */
static void warn_of_last_line(const struct work *work, size_t index)
{
	const struct jit_dump *dump = &work->dumps[index];

	if (work->is_final && dump->format == JIT_FORMAT_MAP && dump->offset < dump->len)
		op_warn(work->object.notices,
			"%s: the last line is left out, as it may be cut short; end it with a newline",
			work->names[index]);
}

/* A damaged dump still gives what it has. One that gives nothing else fails. */
static bool read_dumps(struct work *work, struct jit_timeline *timeline, struct op_error *err)
{
	bool has_failed = false;

	for (size_t i = 0; i < work->count; i++) {
		size_t before = timeline->n_codes;
		struct stat st;

		if (fstat(work->dumps[i].fd, &st) < 0)
			return op_fail_os(err, "cannot examine %s", work->names[i]);
		work->dumps[i].len = st.st_size;
		if (jit_timeline_add(timeline, &work->dumps[i], err)) {
			warn_of_last_line(work, i);
			continue;
		}
		op_error_prefix(err, "%s", work->names[i]);
		if (err->code == OP_ERR_MEMORY || (!timeline->n_codes && i + 1 == work->count))
			return false;
		has_failed = true;
		op_warn(work->object.notices, "%s; %zu entries before that are used", err->text,
			timeline->n_codes - before);
	}
	return timeline->n_codes || !has_failed ||
	       op_fail(err, OP_ERR_CORRUPT, "no dump can be used");
}

static bool convert(struct work *work, bool skips_empty, struct op_error *err)
{
	OP_SCOPED(jit_timeline_release) struct jit_timeline timeline = { 0 };
	bool ok = give_up_rights(err) && read_dumps(work, &timeline, err) &&
		  ((skips_empty && !timeline.n_codes) ||
		   jit_object_write(&timeline, &work->object, work->output, err));

	for (size_t i = 0; i < work->count; i++)
		jit_dump_release(&work->dumps[i]);
	return ok;
}

static void print_plainly(OP_UNUSED void *context, OP_UNUSED enum op_notice_level level,
			  const char *text)
{
	fprintf(stderr, "%s\n", text);
}

/* See JIT_CONVERT_OPTION. */
static int convert_descriptors(size_t count, const char *const *words)
{
	static const struct op_notices notices = { .emit = print_plainly };
	struct work work = { .names = words + 5,
			     .count = count - 5,
			     .object.notices = &notices,
			     .output = STDOUT_FILENO };
	struct op_id *id = &work.object.id;
	struct op_error err;

	if (count <= 5 || work.count > JIT_MAX_FILES)
		return cli_failf(JIT_CONVERT_OPTION " is for the collector's use");
	for (const char *at = words[0]; at[0] && at[1] && id->len < OP_ID_MAX_BYTES; at += 2)
		id->bytes[id->len++] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	work.object.max_bytes = strtoull(words[1], NULL, 10);
	for (size_t i = 0; i < work.count; i++)
		work.dumps[i] = (struct jit_dump){ .clock = { (int64_t)strtoull(words[2], NULL, 10),
							      (int64_t)strtoull(words[3], NULL, 10),
							      strtoull(words[4], NULL, 10) },
						   .fd = JIT_FIRST_INPUT + (int)i };
	if (convert(&work, true, &err))
		return EXIT_SUCCESS;
	op_warn(&notices, "%s", err.text);
	return EXIT_FAILURE;
}

static int convert_files(const char *output, const char *const *names, size_t count)
{
	struct work work = { .names = names,
			     .count = count,
			     .is_final = true,
			     .object = { .max_bytes = UINT64_MAX, .notices = cli_notices(false) } };
	struct stat in, out = { 0 };
	struct op_error err;

	if (!count || count > JIT_MAX_FILES)
		return cli_failf("name from 1 to %d dumps of one process", JIT_MAX_FILES);
	if (stat(output, &out) < 0)
		out.st_ino = 0;
	for (size_t i = 0; i < count; i++) {
		int fd = op_open_regular(AT_FDCWD, names[i], O_NOFOLLOW, &in);

		if (fd < 0 && (errno == EINVAL || errno == ELOOP))
			return cli_failf("%s is a link, or not a regular file", names[i]);
		if (fd < 0)
			return cli_failf("cannot open %s: %m", names[i]);
		if (in.st_ino == out.st_ino && in.st_dev == out.st_dev)
			return cli_failf("the output would overwrite %s", names[i]);
		work.dumps[i] = (struct jit_dump){ .clock.latest_ns = INT64_MAX, .fd = fd };
	}
	work.output = open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (work.output < 0)
		return cli_failf("cannot create %s: %m", output);
	return convert(&work, false, &err) ? EXIT_SUCCESS : cli_fail(&err);
}

static int convert_session(struct opjitconv_session *session, const char *const *words,
			   size_t count)
{
	struct op_error err;

	if (count != (session->path ? 2 : 3))
		return cli_failf("usage: opjitconv %s", usage);
	session->path = session->path ?: *words++;
	if (!op_parse_number("START", words[0], 0, UINT32_MAX, &session->start_s, &err) ||
	    !op_parse_number("END", words[1], session->start_s, INT64_MAX / OP_NS_PER_S - 1,
			     &session->end_s, &err) ||
	    !opjitconv_session_run(session, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}

/* A leak checker cannot stop a process that has changed its user, and would call that a fault. */
static void leave(int status)
{
	fflush(NULL);
	_exit(status);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	OP_SCOPED(op_drop_memory) char *output = NULL, *dir = NULL;
	struct opjitconv_session session = { .notices = cli_notices(false) };
	const char **words;
	size_t count = 0;
	int code;

	if (argc > 1 && !strcmp(argv[1], JIT_CONVERT_OPTION))
		leave(convert_descriptors(argc - 2, argv + 2));
	context = poptGetContext(NULL, argc, argv, options, 0);
	poptSetOtherOptionHelp(context, usage);
	while ((code = poptGetNextOpt(context)) > 0) {
		char **text = code == 'o' ? &output : &dir;

		if (code == 'o' || code == OPTION_SESSION_DIR) {
			free(*text);
			*text = poptGetOptArg(context);
		} else if (cli_is_about(code)) {
			return cli_print_about(context, code, examples);
		} else if (code == 'd') {
			session.notices = cli_notices(true);
		}
		session.deletes |= code == OPTION_DELETE;
	}
	if (code < -1)
		return cli_fail_option(context, options, code);
	for (words = poptGetArgs(context); words && words[count];)
		count++;
	if (output)
		leave(convert_files(output, words, count));
	session.path = dir;
	return convert_session(&session, words, count);
}
