noinst_LTLIBRARIES += libdb/libdb.la
libdb_libdb_la_SOURCES = \
	libdb/counters.c \
	libdb/counters.h \
	libdb/model.h \
	libdb/segment.h \
	libdb/session.h \
	libdb/writer.h
libdb_libdb_la_LIBADD = libutil/libutil.la $(ZSTD_LIBS) $(ZLIB_LIBS)
