// SPDX-License-Identifier: GPL-2.0-or-later
/* Sets up a fleet's database, and ships sealed epochs to it. */
#include <string.h>
#include <strings.h>
#include <sys/random.h>

#include "cli/report.h"
#include "fleet/push.h"
#include "fleet/schema.h"
#include "libutil/scoped.h"
#include "libutil/times.h"

#define USAGE "say what to do, and where: \"opfleet init URL\" or \"opfleet push URL\""
#define DEFAULT_INTERVAL_NS (5 * OP_NS_PER_S)
#define MIN_INTERVAL_NS (10 * OP_NS_PER_MS)
/* After failures the interval doubles, this many times at most. */
#define MAX_DOUBLINGS 4

enum {
	CLUSTER = 1,
	HOST,
	LABEL,
	FOLLOW,
	INTERVAL,
};

static struct poptOption init_options[] = {
	{ "cluster", 0, POPT_ARG_STRING, NULL, CLUSTER,
	  "spread the tables over the shards of this cluster", "NAME" },
	POPT_TABLEEND,
};

static struct poptOption push_options[] = {
	{ "follow", 'f', POPT_ARG_NONE, NULL, FOLLOW, "go on pushing, whatever fails", NULL },
	{ "interval", 0, POPT_ARG_STRING, NULL, INTERVAL, "between looks at the session (5s)",
	  "DURATION" },
	{ "host", 0, POPT_ARG_STRING, NULL, HOST, "instead of the recorded host's name", "NAME" },
	{ "label", 0, POPT_ARG_STRING, NULL, LABEL, "for opreport's label:; repeatable",
	  "KEY=VALUE" },
	POPT_TABLEEND,
};

static const struct poptOption option_table[] = {
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, init_options, 0, "For init:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, push_options, 0, "For push:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_report_options, 0, "General:", NULL },
	POPT_TABLEEND,
};

static const char examples[] =
	"A URL is that of ClickHouse's HTTP interface, and may end in ?database=NAME.\n"
	"Credentials come from OPFLEET_USER and OPFLEET_PASSWORD, or from user= and\n"
	"password= in " FLEET_USER_CONFIG " or the file that " FLEET_CONFIG_VARIABLE " names.\n"
	"\n"
	"Examples:\n"
	"  opfleet init https://db:8443\n"
	"  opfleet init --cluster=profiles https://db1:8443 https://db2:8443\n"
	"  opfleet push https://db:8443 --follow --label=env=prod\n"
	"  opreport --fleet=https://db:8443 -l host:'web*' since:1d\n";

struct options {
	struct cli_report common;
	enum {
		NO_ACTION,
		INIT,
		PUSH
	} action;
	struct op_strings urls;
	struct fleet_sender sender;
	const char *cluster;
	bool follows;
	uint64_t interval_ns;
	struct op_arena arena;
};

static void release_options(struct options *options)
{
	cli_report_release(&options->common);
	op_strings_release(&options->urls);
	op_strings_release(&options->sender.labels);
	op_arena_release(&options->arena);
}

static bool add_label(struct op_strings *labels, const char *label, struct op_error *err)
{
	const size_t key_bytes = strcspn(label, "=");

	if (!key_bytes || !label[key_bytes])
		return op_fail(err, OP_ERR_INVALID,
			       "--label takes KEY=VALUE, such as env=prod, not \"%s\"", label);
	return op_strings_add(labels, label) || op_fail_memory(err);
}

static bool take_option(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;
	const char **text = code == HOST ? &options->sender.host : &options->cluster;

	if (code == FOLLOW)
		return options->follows = true;
	if (code == LABEL)
		return add_label(&options->sender.labels, value, err);
	if (code == INTERVAL)
		return op_parse_duration("--interval", value, &options->interval_ns, err) &&
		       (options->interval_ns >= MIN_INTERVAL_NS ||
			op_fail(err, OP_ERR_INVALID, "--interval must be at least 10ms"));
	if (!*value)
		return op_fail(err, OP_ERR_INVALID, "--%s needs a name",
			       code == HOST ? "host" : "cluster");
	*text = op_arena_text(&options->arena, value);
	return *text || op_fail_memory(err);
}

/* The action comes first, and then its URLs. */
static bool take_word(void *context, const char *word, bool *taken, struct op_error *err)
{
	struct options *options = context;

	*taken = options->action != PUSH || !options->urls.count;
	if (options->action)
		return !*taken || op_strings_add(&options->urls, word) || op_fail_memory(err);
	options->action = !strcasecmp(word, "init")   ? INIT
			  : !strcasecmp(word, "push") ? PUSH
						      : NO_ACTION;
	return options->action || op_fail(err, OP_ERR_INVALID, USAGE);
}

static const char *find_conflict(const struct options *options)
{
	if (!options->urls.count)
		return USAGE;
	if (options->action == PUSH)
		return options->cluster ? "--cluster is for init; push to any of its servers"
					: NULL;
	if (options->follows || options->interval_ns || options->sender.host ||
	    options->sender.labels.count)
		return "--follow, --interval, --host and --label are for push";
	return options->urls.count > 1 && !options->cluster ? "several URLs need --cluster=NAME"
							    : NULL;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static int push_once(struct fleet_pusher *pusher, struct fleet_client *client)
{
	struct fleet_push_counts counts = { 0 };
	struct op_error err;

	if (!fleet_schema_check(client, &err) || !fleet_pusher_run(pusher, &counts, &err)) {
		if (err.code == OP_ERR_BUSY)
			op_error_advise(&err, "pushing again is safe: no epoch counts twice");
		return cli_fail(&err);
	}
	op_inform(client->notices, "pushed %zu epoch%s; the fleet had %zu already", counts.n_pushed,
		  plural(counts.n_pushed), counts.n_known);
	if (counts.n_live)
		op_inform(
			client->notices,
			"%zu sample file%s left until sealed, which happens at the end of an epoch "
			"or of the recording",
			counts.n_live, counts.n_live == 1 ? " is" : "s are");
	return counts.n_damaged ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* From half to all of @ns, so that a fleet does not come back to a server all at once. */
static void pause_about(uint64_t ns)
{
	uint64_t random = 0;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) > 0)
		ns -= random % (ns / 2);
	nanosleep(&(struct timespec){ (time_t)(ns / OP_NS_PER_S), (long)(ns % OP_NS_PER_S) }, NULL);
}

/* A pusher has nothing to put in order, so a signal may simply end it. */
static _Noreturn void follow(struct fleet_pusher *pusher, const struct op_notices *notices,
			     uint64_t interval_ns)
{
	struct op_error err, told = { 0 };

	for (unsigned n_failures = 0;;) {
		struct fleet_push_counts counts = { 0 };
		const bool ok = fleet_pusher_run(pusher, &counts, &err);

		if (counts.n_pushed)
			op_notify(notices, n_failures ? OP_NOTICE_INFO : OP_NOTICE_DEBUG,
				  "pushed %zu epoch%s", counts.n_pushed, plural(counts.n_pushed));
		/* The same trouble is told again at ever longer intervals. */
		if (!ok && (err.code != told.code || !(n_failures & (n_failures - 1)))) {
			op_warn(notices, "%s; trying again", err.text);
			told = err;
		}
		n_failures = ok ? 0 : n_failures + 1;
		op_notify(notices, OP_NOTICE_PROGRESS, "%s", "");
		pause_about(interval_ns << OP_MIN(n_failures, MAX_DOUBLINGS));
	}
}

static int push(struct options *options)
{
	OP_SCOPED(fleet_client_release) struct fleet_client client = { 0 };
	OP_SCOPED(fleet_drop_pusher) struct fleet_pusher *pusher = NULL;
	struct op_error err;

	op_strings_sort(&options->sender.labels);
	if (!fleet_client_init(&client, options->urls.items[0], options->common.load.notices,
			       &err) ||
	    !fleet_pusher_create(&client, &options->common.spec, &options->sender, &pusher, &err))
		return cli_fail(&err);
	if (!options->follows)
		return push_once(pusher, &client);
	/* A server may come back, but a wrong password stays wrong. */
	if (!fleet_schema_check(&client, &err) && err.code != OP_ERR_BUSY)
		return cli_fail(&err);
	follow(pusher, client.notices, options->interval_ns ?: DEFAULT_INTERVAL_NS);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(release_options) struct options options = { 0 };
	const struct cli_report_command command = {
		.options = option_table,
		.synopsis = "init URL... | push URL [SPECIFICATION...]",
		.examples = examples,
		.take_option = take_option,
		.take_word = take_word,
		.context = &options,
	};
	int status = cli_report_parse(&options.common, &command, argc, argv);
	struct op_error err;

	if (status != CLI_GO_ON)
		return status;
	if (find_conflict(&options))
		return cli_failf("%s", find_conflict(&options));
	if (options.action == PUSH)
		return push(&options);
	if (!fleet_schema_create(&options.urls, options.cluster, options.common.load.notices, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
