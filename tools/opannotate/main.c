// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints source or assembly with the samples of each line beside it. */
#include "libutil/scoped.h"
#include "tools/opannotate/options.h"
#include "tools/opannotate/tree.h"

static bool write_source(const struct options *options, struct pp_annotation *annotation,
			 const struct pp_annotated_file *file, struct tree *tree,
			 struct op_error *err)
{
	OP_SCOPED(tree_file_close) struct tree_file output = { 0 };
	struct pp_source_file *source = file->source;

	if (!pp_source_file_find(&annotation->sources, source))
		return op_fail_memory(err);
	return tree_file_open(&output, tree, source->name, "", source->path ? &source->st : NULL,
			      err) &&
	       pp_write_source_alone(annotation, file, &options->style, output.out, err) &&
	       tree_file_commit(&output, err);
}

static bool write_assembly(const struct options *options, struct pp_annotation *annotation,
			   const struct pp_annotated_image *image, struct tree *tree,
			   struct op_error *err)
{
	OP_SCOPED(pp_disassembly_release) struct pp_disassembly code = { 0 };
	OP_SCOPED(tree_file_close) struct tree_file output = { 0 };

	if (!pp_disassemble(&code, annotation, image, &options->objdump, err))
		return false;
	fflush(stdout);
	pp_warn_of_missing_code(annotation, &code);
	if (!code.n_functions)
		return true;
	if (!tree->path)
		return pp_write_assembly(annotation, &code, &options->style, stdout, err);
	return tree_file_open(&output, tree, image->image->name, ".asm", NULL, err) &&
	       pp_write_assembly(annotation, &code, &options->style, output.out, err) &&
	       tree_file_commit(&output, err);
}

static bool write_all(const struct options *options, struct pp_annotation *annotation,
		      struct op_error *err)
{
	OP_SCOPED(tree_release) struct tree tree = { .path = options->output_dir };

	if (options->assembly) {
		for (size_t i = 0; i < annotation->n_images && !ferror(stdout); i++)
			if (!write_assembly(options, annotation, &annotation->images[i], &tree,
					    err))
				return false;
		return true;
	}
	if (!tree.path)
		return pp_write_sources(annotation, &options->style, stdout, err);
	for (size_t i = 0; i < annotation->n_files; i++)
		if (!write_source(options, annotation, annotation->files[i], &tree, err))
			return false;
	return true;
}

static int run(const struct options *options)
{
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL;
	OP_SCOPED(pp_drop_annotation) struct pp_annotation *annotation = NULL;
	struct op_error err;
	int status;

	if (!pp_profile_load(&options->common.spec, &options->common.load, &profile, &err) ||
	    !pp_profile_check_axis(profile, &err) ||
	    !pp_annotation_create(profile, &options->annotation, &annotation, &err) ||
	    !write_all(options, annotation, &err))
		return cli_fail(&err);
	status = cli_finish(EXIT_SUCCESS);
	if (options->style.with_source && !pp_warn_of_source_gaps(annotation, &err))
		return cli_fail(&err);
	if (!(options->assembly ? annotation->n_images : annotation->n_files)) {
		pp_filter_explain(&options->common.filter, profile);
		op_inform(profile->options.notices, "nothing is left to annotate%s",
			  options->assembly ? " by the filters and the threshold"
					    : ": no selected sample has a line in a selected file");
	}
	return status;
}

int main(int argc, const char **argv)
{
	OP_SCOPED(options_release) struct options options = { 0 };
	int status = options_parse(&options, argc, argv);

	return status == CLI_GO_ON ? run(&options) : status;
}
