bin_PROGRAMS += bin/opcontrol
bin_opcontrol_LDADD = daemon/libcontrol.la events/libevents.la cli/libcli.la
bin_opcontrol_SOURCES = \
	opcontrol/arguments.c \
	opcontrol/arguments.h \
	opcontrol/client.c \
	opcontrol/client.h \
	opcontrol/opcontrol.c \
	opcontrol/status.c \
	opcontrol/status.h
