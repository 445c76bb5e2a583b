# What a client shares with the daemon: settings, the session directory and the protocol.
noinst_LIBRARIES += control/libcontrol.a
LIBCONTROL = control/libcontrol.a $(LIBDB)
control_libcontrol_a_SOURCES = \
	control/access.c \
	control/access.h \
	control/approach.c \
	control/approach.h \
	control/catalog.c \
	control/catalog.h \
	control/daemonrc.c \
	control/daemonrc.h \
	control/directory.c \
	control/directory.h \
	control/kept.c \
	control/kept.h \
	control/options.c \
	control/options.h \
	control/protocol.h \
	control/settings.c \
	control/settings.h
