// SPDX-License-Identifier: GPL-2.0-or-later
/* A binary's symbols, lines and inlined functions; or a kept file of the kernel's symbols. */
#include "libimage/image.h"
#include "libimage/identity.h"
#include "libimage/keep.h"
#include "libimage/syms_file.h"
#include "tests/fuzz/fuzz.h"

#define N_OFFSETS 64
#define STEP_BYTES 13

static void read_syms(int fd)
{
	struct syms_file file = { 0 };
	struct op_error err = { 0 };
	struct image_symbol symbol;

	if (!fuzz_result(syms_file_open(&file, fd, &err), &err))
		return;
	for (uint64_t offset = 0; offset < (uint64_t)N_OFFSETS * STEP_BYTES; offset += STEP_BYTES)
		if (syms_file_find(&file, offset, &symbol))
			expect(offset - symbol.address < symbol.size &&
			       strlen(symbol.name) < file.map_bytes);
	syms_file_close(&file);
}

static void look_up(struct image *image, uint64_t address)
{
	struct image_location locations[4];
	struct image_symbol symbol;
	size_t count = image_locations_at(image, address, locations, OP_COUNT(locations));

	expect(count <= OP_COUNT(locations));
	for (size_t i = 0; i < count; i++) {
		fuzz_touch_text(locations[i].function);
		fuzz_touch_text(locations[i].file);
	}
	if (image_symbol_at(image, address, &symbol)) {
		expect(address - symbol.address < symbol.size);
		fuzz_touch_text(symbol.name);
	}
}

void fuzz_image(uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_memory) char *here = getcwd(NULL, 0);
	const struct image_search search = { .archive = here, .notices = &fuzz_notices };
	OP_SCOPED(op_drop_fd) int fd = fuzz_open("binary", data, len), names = -1;
	struct op_binary binary;
	const struct image_request request = { IMAGE_FILE, "/binary", .binary = &binary };
	struct op_error err = { 0 };
	struct image_finder *finder;
	struct image *image;

	read_syms(fd);
	if (!fuzz_result(image_identify(fd, &binary, &err), &err))
		return;
	names = fuzz_open("names", "", 0);
	fuzz_result(image_keep_names(fd, names, &err), &err);
	expect(image_finder_create(&search, &finder, &err));
	if (fuzz_result(image_open(finder, &request, &image, &err), &err)) {
		for (uint64_t i = 0; i < N_OFFSETS; i++)
			look_up(image,
				image_address(image, binary.loads[0].offset + i * STEP_BYTES));
		image_close(image);
	}
	image_finder_destroy(finder);
}
