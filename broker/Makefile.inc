# All that runs with root's rights, and the way to it.
noinst_LIBRARIES += broker/libbroker.a
LIBBROKER = broker/libbroker.a $(LIBUTIL)
broker_libbroker_a_SOURCES = \
	broker/bpf_program.h \
	broker/broker.c \
	broker/broker.h \
	broker/clerk.c \
	broker/clerk.h \
	broker/clerk_bpf.c \
	broker/clerk_files.c \
	broker/clerk_proc.c \
	broker/line.c \
	broker/line.h \
	broker/loan.c \
	broker/loan.h \
	broker/master.c \
	broker/master.h \
	broker/protocol.c \
	broker/protocol.h
