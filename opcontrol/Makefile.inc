bin_PROGRAMS += bin/opcontrol
bin_opcontrol_LDADD = $(LIBCONTROL) $(LIBEVENTS) $(LIBCLI)
bin_opcontrol_SOURCES = \
	opcontrol/arguments.c \
	opcontrol/arguments.h \
	opcontrol/client.c \
	opcontrol/client.h \
	opcontrol/opcontrol.c \
	opcontrol/status.c \
	opcontrol/status.h
