noinst_LTLIBRARIES += events/libevents.la
events_libevents_la_SOURCES = \
	events/catalog.c \
	events/catalog.h \
	events/event.h \
	events/generic.c \
	events/listing.c \
	events/listing.h \
	events/machine.c \
	events/machine.h \
	events/open.c \
	events/pmu.c \
	events/pmu.h \
	events/resolve.c \
	events/spec.c \
	events/spec.h
events_libevents_la_LIBADD = libutil/libutil.la
