noinst_LTLIBRARIES += libdb/libdb.la
libdb_libdb_la_SOURCES = \
	libdb/calls.c \
	libdb/calls.h \
	libdb/counters.c \
	libdb/counters.h \
	libdb/definition.c \
	libdb/definition.h \
	libdb/epoch.c \
	libdb/epoch.h \
	libdb/format.h \
	libdb/index.c \
	libdb/index.h \
	libdb/listing.c \
	libdb/listing.h \
	libdb/live.c \
	libdb/live_read.c \
	libdb/loader.c \
	libdb/loader.h \
	libdb/model.h \
	libdb/multiplex.c \
	libdb/multiplex.h \
	libdb/oprofile_cpu.c \
	libdb/oprofile_file.c \
	libdb/oprofile_file.h \
	libdb/oprofile_path.c \
	libdb/oprofile_path.h \
	libdb/oprofile_session.c \
	libdb/oprofile_session.h \
	libdb/oprofile_stats.c \
	libdb/origin.c \
	libdb/origin.h \
	libdb/sealed_read.c \
	libdb/sealed_write.c \
	libdb/section.c \
	libdb/section.h \
	libdb/segment.c \
	libdb/segment.h \
	libdb/session.c \
	libdb/session.h \
	libdb/space.c \
	libdb/space.h \
	libdb/timeline.c \
	libdb/timeline.h \
	libdb/writer.c \
	libdb/writer.h
libdb_libdb_la_LIBADD = libutil/libutil.la $(ZSTD_LIBS) $(ZLIB_LIBS)
