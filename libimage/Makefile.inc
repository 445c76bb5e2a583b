# Symbols and lines, through elfutils.
noinst_LIBRARIES += libimage/libimage.a
LIBIMAGE = libimage/libimage.a $(LIBUNWINDER) $(DW_LIBS) $(ELF_LIBS) $(IBERTY_LIBS) \
	$(DEFLATE_LIBS) $(LZMA_LIBS) $(ZSTD_LIBS) $(ZLIB_LIBS)
libimage_libimage_a_SOURCES = \
	libimage/alias.c \
	libimage/alias.h \
	libimage/code.c \
	libimage/code.h \
	libimage/companions.c \
	libimage/companions.h \
	libimage/debug_info.c \
	libimage/debug_info.h \
	libimage/debug_link.c \
	libimage/debug_link.h \
	libimage/decompress.c \
	libimage/decompress.h \
	libimage/demangle.c \
	libimage/dwarf_file.c \
	libimage/dwarf_file.h \
	libimage/elf_contents.c \
	libimage/elf_file.c \
	libimage/elf_file.h \
	libimage/finder.c \
	libimage/finder.h \
	libimage/image.c \
	libimage/image.h \
	libimage/image_files.c \
	libimage/image_parts.h \
	libimage/inlines.c \
	libimage/inlines.h \
	libimage/keep.h \
	libimage/keep_names.c \
	libimage/line_table.c \
	libimage/line_table.h \
	libimage/machine.h \
	libimage/machine_arm64.c \
	libimage/machine_x86.c \
	libimage/namer.c \
	libimage/namer.h \
	libimage/plt.c \
	libimage/plt.h \
	libimage/server.c \
	libimage/server.h \
	libimage/sources.c \
	libimage/sources.h \
	libimage/spans.c \
	libimage/spans.h \
	libimage/syms_file.c \
	libimage/syms_file.h \
	libimage/symtab.c \
	libimage/symtab.h \
	libimage/tree_index.c \
	libimage/tree_index.h \
	libimage/unit.c \
	libimage/unit.h

# Identity and unwinding, which need only libc.
noinst_LIBRARIES += libimage/libunwinder.a
LIBUNWINDER = libimage/libunwinder.a $(LIBUTIL)
libimage_libunwinder_a_SOURCES = \
	libimage/elf_headers.c \
	libimage/elf_headers.h \
	libimage/identity.c \
	libimage/identity.h \
	libimage/program.c \
	libimage/program.h \
	libimage/unwind.h \
	libimage/xxh64.c \
	libimage/xxh64.h

# The stack walker. Only its reader of compressed sections needs more than libc.
libimage_libimage_a_SOURCES += libimage/unwind_inflate.c
libimage_libunwinder_a_SOURCES += \
	libimage/cfi.h \
	libimage/cfi_apply.c \
	libimage/cfi_file.c \
	libimage/cfi_file.h \
	libimage/cfi_record.c \
	libimage/cfi_record.h \
	libimage/cfi_row.c \
	libimage/go_locate.c \
	libimage/go_locate.h \
	libimage/go_table.c \
	libimage/go_table.h \
	libimage/paged_file.c \
	libimage/paged_file.h \
	libimage/unwind.c \
	libimage/unwind_arch.h \
	libimage/unwind_arm64.c \
	libimage/unwind_other.c \
	libimage/unwind_pattern.c \
	libimage/unwind_records.c \
	libimage/unwind_rule.h \
	libimage/unwind_source.c \
	libimage/unwind_source.h \
	libimage/unwind_table.c \
	libimage/unwind_table.h \
	libimage/unwind_walk.h \
	libimage/unwind_x86.c
