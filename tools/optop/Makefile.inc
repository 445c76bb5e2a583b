if HAVE_NCURSES
bin_PROGRAMS += bin/optop
bin_optop_LDADD = $(LIBCOLLECTOR) $(LIBREPORT) $(NCURSES_LIBS)
bin_optop_SOURCES = \
	opcontrol/client.c \
	tools/optop/command.c \
	tools/optop/command.h \
	tools/optop/content.c \
	tools/optop/control.c \
	tools/optop/daemon.c \
	tools/optop/daemon.h \
	tools/optop/keys.c \
	tools/optop/main.c \
	tools/optop/options.c \
	tools/optop/options.h \
	tools/optop/order.h \
	tools/optop/page.c \
	tools/optop/page.h \
	tools/optop/pen.c \
	tools/optop/pen.h \
	tools/optop/recorder.c \
	tools/optop/recorder.h \
	tools/optop/saving.c \
	tools/optop/saving.h \
	tools/optop/screen.c \
	tools/optop/source.c \
	tools/optop/terminal.c \
	tools/optop/terminal.h \
	tools/optop/top.h \
	tools/optop/views.c \
	tools/optop/views.h \
	tools/optop/watch.c \
	tools/optop/watch.h
endif
