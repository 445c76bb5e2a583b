noinst_LTLIBRARIES += libpp/libpp.la
libpp_libpp_la_LIBADD = libdb/libdb.la libimage/libimage.la
libpp_libpp_la_SOURCES = \
	libpp/advice.c \
	libpp/arrange.c \
	libpp/callgraph.c \
	libpp/calltree.c \
	libpp/classes.c \
	libpp/csv.c \
	libpp/demangle.c \
	libpp/demangle.h \
	libpp/diff.c \
	libpp/folded.c \
	libpp/format.c \
	libpp/format.h \
	libpp/intern.c \
	libpp/json.c \
	libpp/listing.c \
	libpp/listing.h \
	libpp/load.c \
	libpp/loader.h \
	libpp/order.c \
	libpp/output.c \
	libpp/output.h \
	libpp/profile.c \
	libpp/profile.h \
	libpp/render.c \
	libpp/render.h \
	libpp/source.c \
	libpp/source.h \
	libpp/spec.c \
	libpp/spec.h \
	libpp/stacks.c \
	libpp/stacks.h \
	libpp/summary.c \
	libpp/summary.h \
	libpp/symbolize.c \
	libpp/table.c \
	libpp/table.h \
	libpp/text.c \
	libpp/views.h
