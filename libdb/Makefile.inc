noinst_LTLIBRARIES += libdb/libdb.la
libdb_libdb_la_SOURCES = \
	libdb/counters.c \
	libdb/counters.h \
	libdb/definition.c \
	libdb/definition.h \
	libdb/format.h \
	libdb/index.c \
	libdb/index.h \
	libdb/live_read.c \
	libdb/loader.c \
	libdb/loader.h \
	libdb/model.h \
	libdb/sealed_read.c \
	libdb/sealed_write.c \
	libdb/segment.c \
	libdb/segment.h \
	libdb/session.c \
	libdb/session.h \
	libdb/space.c \
	libdb/space.h \
	libdb/writer.c \
	libdb/writer.h
libdb_libdb_la_LIBADD = libutil/libutil.la $(ZSTD_LIBS) $(ZLIB_LIBS)
