# What the commands that run a program under an agent share.
noinst_LTLIBRARIES += launcher/liblauncher.la
launcher_liblauncher_la_LIBADD = daemon/libcollector.la cli/libcli.la
launcher_liblauncher_la_SOURCES = \
	launcher/launcher.c \
	launcher/launcher.h \
	launcher/listener.c \
	launcher/listener.h \
	launcher/options.c \
	launcher/preload.c \
	launcher/preload.h
