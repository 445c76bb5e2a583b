// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/kallsyms.h"

#include <string.h>

#include "broker/broker.h"
#include "libimage/keep.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define KALLSYMS "/proc/kallsyms"

/* "ADDRESS TYPE NAME", and for a module "\t[MODULE]". Changes @line. */
static bool parse_line(char *line, struct kallsym *ret)
{
	char *at, *end;

	ret->address = strtoull(line, &at, 16);
	if (at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;
	ret->type = at[1];
	ret->name = at + 3;
	end = at + 3 + strcspn(at + 3, "\t\n");
	ret->module = "";
	if (end[0] == '\t' && end[1] == '[') {
		ret->module = end + 2;
		*strchrnul(end, ']') = '\0';
	}
	*end = '\0';
	return true;
}

uint64_t kallsyms_text_start(void)
{
	OP_SCOPED(op_drop_file) FILE *file = NULL;
	OP_SCOPED(op_drop_fd) int fd = broker_open_text(BROKER_KALLSYMS, 0, 0);
	struct kallsym symbol;
	char line[1024];

	if (fd >= 0 && (file = fdopen(fd, "r")))
		op_take_fd(&fd);
	while (file && fgets(line, sizeof(line), file))
		if (parse_line(line, &symbol) && !strcmp(symbol.name, "_stext"))
			return symbol.address;
	return 0;
}

static int compare_symbols(const void *a_symbol, const void *b_symbol)
{
	const struct kallsym *a = a_symbol, *b = b_symbol;

	return a->address != b->address ? OP_COMPARE(a->address, b->address)
					: OP_COMPARE(a->name, b->name);
}

bool kallsyms_load(struct kallsyms *kallsyms, struct op_error *err)
{
	bool sorted = true;
	char *rest;

	kallsyms->count = 0;
	if (!broker_read_text(BROKER_KALLSYMS, 0, 0, &kallsyms->text))
		return op_fail_os(err, "cannot read " KALLSYMS);
	rest = (char *)kallsyms->text.bytes;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct kallsym symbol;

		if (!parse_line(line, &symbol) || !symbol.address || symbol.name[0] == '$')
			continue;
		if (!op_reserve(kallsyms->symbols, kallsyms->capacity, kallsyms->count + 1))
			return op_fail_memory(err);
		sorted &= !kallsyms->count ||
			  kallsyms->symbols[kallsyms->count - 1].address <= symbol.address;
		kallsyms->symbols[kallsyms->count++] = symbol;
	}
	if (!sorted)
		op_sort(kallsyms->symbols, kallsyms->count, sizeof(*kallsyms->symbols),
			compare_symbols);
	return true;
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	op_buffer_release(&kallsyms->text);
	free(kallsyms->symbols);
	*kallsyms = (struct kallsyms){ 0 };
}

/* Half of the list may be what stands in front of each function, and never runs. */
static bool is_padding(const char *name)
{
	return op_after_prefix(name, "__pfx_") || op_after_prefix(name, "__cfi_");
}

bool kallsyms_keep(const struct kallsyms *kallsyms, const char *module, uint64_t start,
		   uint64_t end, int fd, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct image_kernel_symbol *kept = NULL;
	const struct kallsym *all = kallsyms->symbols;
	size_t count = 0, capacity = 0, next = 0;

	for (size_t i = 0; i < kallsyms->count && all[i].address < end; i++) {
		/* The list has no sizes: a function reaches to whatever comes next. */
		while (next < kallsyms->count && all[next].address <= all[i].address)
			next++;
		if (all[i].address < start || strcmp(all[i].module, module) != 0)
			continue;
		/* What lies beyond is freed after boot. */
		if (!*module && !strcmp(all[i].name, "_etext"))
			break;
		if (!strchr("tTwW", all[i].type) || is_padding(all[i].name))
			continue;
		if (!op_reserve(kept, capacity, count + 1))
			return op_fail_memory(err);
		kept[count++] = (struct image_kernel_symbol){
			.name = all[i].name,
			.offset = all[i].address - start,
			.size = (next < kallsyms->count ? OP_MIN(all[next].address, end) : end) -
				all[i].address,
			.type = all[i].type,
		};
	}
	if (!count)
		return op_fail(err, OP_ERR_NOT_FOUND, KALLSYMS " does not list its symbols");
	return image_keep_symbols(kept, count, fd, err);
}
