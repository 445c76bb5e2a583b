# What the commands that run a program under an agent share.
noinst_LIBRARIES += launcher/liblauncher.a
LIBLAUNCHER = launcher/liblauncher.a $(LIBCOLLECTOR) $(LIBCLI)
launcher_liblauncher_a_SOURCES = \
	launcher/launcher.c \
	launcher/launcher.h \
	launcher/listener.c \
	launcher/listener.h \
	launcher/options.c \
	launcher/preload.c \
	launcher/preload.h
