noinst_LIBRARIES += fleet/libfleet.a
# libcurl is loaded when it is needed.
LIBFLEET = fleet/libfleet.a $(LIBPP)
fleet_libfleet_a_SOURCES = \
	fleet/assemble.c \
	fleet/assemble.h \
	fleet/batch.c \
	fleet/batch.h \
	fleet/binaries.c \
	fleet/binaries.h \
	fleet/client.c \
	fleet/client.h \
	fleet/dictionary.c \
	fleet/dictionary.h \
	fleet/endpoint.c \
	fleet/endpoint.h \
	fleet/fetch.c \
	fleet/fetch.h \
	fleet/http.c \
	fleet/http.h \
	fleet/identify.c \
	fleet/identify.h \
	fleet/ledger.c \
	fleet/ledger.h \
	fleet/place.c \
	fleet/place.h \
	fleet/push.c \
	fleet/push.h \
	fleet/saves.c \
	fleet/saves.h \
	fleet/schema.c \
	fleet/schema.h \
	fleet/scope.c \
	fleet/scope.h
