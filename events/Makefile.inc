noinst_LIBRARIES += events/libevents.a
events_libevents_a_SOURCES = \
	events/catalog.c \
	events/catalog.h \
	events/counting.c \
	events/counting.h \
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
	events/spec.h \
	events/sysfs.c \
	events/tables.c \
	events/tables.h \
	events/tracepoint.c
if HAVE_LIBPFM
events_libevents_a_SOURCES += events/pfm.c events/pfm.h events/vendor.c
else
events_libevents_a_SOURCES += events/no_vendor.c
endif
LIBEVENTS = events/libevents.a $(LIBBROKER)

eventsdir = $(pkgdatadir)/events
dist_events_DATA = events/aliases.events events/metrics.events
