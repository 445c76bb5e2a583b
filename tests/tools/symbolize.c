// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libimage on the command line, so that tests can compare it with its peers. It identifies SAMPLED
 * as the collector would, and answers for each hexadecimal address on its input.
 */
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "libimage/identity.h"
#include "libimage/image.h"
#include "libimage/keep.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_LOCATIONS 64

static const char usage[] =
	"usage: symbolize [OPTION...] names|lines|inlines|offsets|files|id|keep|source SAMPLED\n"
	"  -n PATH  the path it ran under   -k DIR  kept files   -a DIR  archive\n"
	"  -r DIR   root                    -p DIR  search tree  -d FILE debug file\n"
	"  -t KIND  vdso, kernel or module  -m SECONDS  record this time instead of an ID\n";

struct job {
	struct op_strings kept_dirs;
	struct op_strings trees;
	struct image_search search;
	struct image_request request;
	const char *mtime;
	const char *action;
	const char *sampled;
};

static void print_notice(OP_UNUSED void *context, enum op_notice_level level, const char *text)
{
	if (level != OP_NOTICE_DEBUG && *text)
		fprintf(stderr, "%s: %s\n", level == OP_NOTICE_PROGRESS ? "progress" : "warning",
			text);
}

static void print_symbol(struct image *image, uint64_t address)
{
	OP_SCOPED(op_drop_memory) char *demangled = NULL;
	struct image_symbol symbol;

	if (!image_symbol_at(image, address, &symbol)) {
		puts("??");
		return;
	}
	demangled = symbol.name ? image_demangle(symbol.name) : NULL;
	printf("%" PRIx64 " %" PRIx64 " %s%s%s\n", symbol.address, symbol.size,
	       symbol.name ? symbol.name : "??", demangled ? " " : "", demangled ? demangled : "");
}

static void print_locations(const struct image_location *locations, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("%s:%u%s%s%s", locations[i].file ? locations[i].file : "??",
		       locations[i].line, locations[i].function ? " " : "",
		       locations[i].function ? locations[i].function : "",
		       i + 1 < count ? " " : "");
	puts(count ? "" : "??:0");
}

static void answer(const char *action, struct image *image, const char *line)
{
	const uint64_t address = strtoull(line, NULL, 16);
	struct image_location locations[MAX_LOCATIONS];
	const char *source;

	if (!strcmp(action, "names"))
		print_symbol(image, address);
	else if (!strcmp(action, "offsets"))
		print_symbol(image, image_address(image, address));
	else if (!strcmp(action, "inlines"))
		print_locations(locations,
				image_locations_at(image, address, locations, MAX_LOCATIONS));
	else if (!strcmp(action, "lines"))
		print_locations(locations, image_line_at(image, address, locations));
	else if (image_line_at(image, address, locations) && locations->file &&
		 (source = image_fetch_source(image, locations->file)))
		puts(source);
}

static bool print_files(struct image *image, struct op_error *err)
{
	const struct image_file *files;
	size_t count;

	if (!image_files(image, &files, &count, err))
		return false;
	for (size_t i = 0; i < count; i++)
		printf("%s %s %s\n", files[i].path,
		       files[i].mirror_path ? files[i].mirror_path : "-",
		       files[i].kept_name ? files[i].kept_name : "-");
	return true;
}

static bool use_image(const struct job *job, const struct image_request *request,
		      struct op_error *err)
{
	struct image_finder *finder = NULL;
	struct image *image = NULL;
	bool ok = image_finder_create(&job->search, &finder, err) &&
		  image_open(finder, request, &image, err);
	char line[256];

	if (ok && !strcmp(job->action, "files"))
		ok = print_files(image, err);
	else
		while (ok && fgets(line, sizeof(line), stdin))
			answer(job->action, image, line);
	image_close(image);
	image_finder_destroy(finder);
	return ok;
}

static bool run(struct job *job, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = open(job->sampled, O_RDONLY | O_CLOEXEC);
	OP_SCOPED(op_drop_memory)
	char *path = job->request.path ? strdup(job->request.path) : op_absolute_path(job->sampled);
	struct image_request request = job->request;
	struct op_binary binary = { 0 };
	char id[OP_ID_TEXT_BYTES];

	if (!path)
		return op_fail_memory(err);
	if (job->mtime)
		binary.mtime_ns = strtoull(job->mtime, NULL, 10) * 1000000000;
	else if (!image_identify(fd, &binary, err))
		return false;
	if (!strcmp(job->action, "id"))
		return puts(op_id_format(&binary.id, id)) >= 0;
	if (!strcmp(job->action, "keep"))
		return image_keep_names(fd, STDOUT_FILENO, err);
	request.path = path;
	request.binary = &binary;
	return use_image(job, &request, err);
}

static bool parse_option(struct job *job, int option)
{
	switch (option) {
	case 'k':
		return op_strings_add(&job->kept_dirs, optarg);
	case 'p':
		return op_strings_add(&job->trees, optarg);
	case 'a':
		return (job->search.archive = optarg);
	case 'r':
		return (job->search.root = optarg);
	case 'n':
		return (job->request.path = optarg);
	case 'd':
		return (job->request.debug_path = optarg);
	case 'm':
		return (job->mtime = optarg);
	case 't':
		job->request.kind = *optarg == 'v'   ? IMAGE_VDSO
				    : *optarg == 'k' ? IMAGE_KERNEL
						     : IMAGE_MODULE;
		return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	static const struct op_notices notices = { .emit = print_notice };
	struct job job = {
		.search = { .kept_dirs = &job.kept_dirs, .trees = &job.trees, .notices = &notices }
	};
	struct op_error err;
	bool ok = true;
	int option;

	while (ok && (option = getopt(argc, argv, "k:p:a:r:n:d:m:t:")) != -1)
		ok = parse_option(&job, option);
	if (!ok || argc - optind != 2) {
		fputs(usage, stderr);
		ok = false;
	} else {
		job.action = argv[optind];
		job.sampled = argv[optind + 1];
		ok = run(&job, &err);
		if (!ok)
			fprintf(stderr, "symbolize: %s\n", err.text);
	}
	op_strings_release(&job.kept_dirs);
	op_strings_release(&job.trees);
	return !ok;
}
