# Symbols and lines, through elfutils.
noinst_LTLIBRARIES += libimage/libimage.la
libimage_libimage_la_LIBADD = libimage/libunwinder.la $(DW_LIBS) $(ELF_LIBS) $(IBERTY_LIBS) \
	$(LZMA_LIBS) $(ZSTD_LIBS) $(ZLIB_LIBS)
libimage_libimage_la_SOURCES = \
	libimage/alias.c \
	libimage/alias.h \
	libimage/image.h \
	libimage/keep.h \
	libimage/keep_names.c \
	libimage/syms_file.c \
	libimage/syms_file.h

# Identity and unwinding, which need only libc.
noinst_LTLIBRARIES += libimage/libunwinder.la
libimage_libunwinder_la_LIBADD = libutil/libutil.la
libimage_libunwinder_la_SOURCES = \
	libimage/elf_headers.c \
	libimage/elf_headers.h \
	libimage/identity.c \
	libimage/identity.h \
	libimage/unwind.h \
	libimage/xxh64.c \
	libimage/xxh64.h
