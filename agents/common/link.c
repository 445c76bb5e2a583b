// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The agent's end of the line to its launcher. It connects for each message, and so holds nothing.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agents/common/process.h"
#include "libutil/scoped.h"

/* A launcher that has been stopped holds the program up once, for this long. */
#define PATIENCE_S 20

static struct sockaddr_un address;
static socklen_t address_bytes;
static char secret[AGENT_SECRET_BYTES];
static bool has_launcher, has_timed_out;

void agent_link_init(void)
{
	const char *name = has_launcher ? NULL : secure_getenv(AGENT_ENV_LAUNCHER);
	size_t len = name ? strcspn(name, ":") : 0;

	if (!len || len >= sizeof(address.sun_path) || strlen(name + len) != 1 + sizeof(secret))
		return;
	address.sun_family = AF_UNIX;
	memcpy(address.sun_path + 1, name, len);
	address_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + len;
	memcpy(secret, name + len + 1, sizeof(secret));
	has_launcher = true;
}

bool agent_has_launcher(void)
{
	return has_launcher;
}

static int connect_to_launcher(void)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	OP_SCOPED(op_drop_fd) int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (line < 0 ||
	    setsockopt(line, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    TEMP_FAILURE_RETRY(connect(line, (struct sockaddr *)&address, address_bytes)) < 0)
		return -1;
	return op_take_fd(&line);
}

bool agent_send(enum agent_topic topic, uint64_t number, const char *text, int fd, uint64_t *reply)
{
	struct agent_message message = { .topic = topic, .number = number };
	struct iovec parts[] = { { &message, sizeof(message) },
				 { (char *)text, strnlen(text, AGENT_MAX_TEXT_BYTES) } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = OP_COUNT(parts) };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	OP_SCOPED(op_drop_fd) int line = -1;

	if (!has_launcher || has_timed_out)
		return false;
	memcpy(message.secret, secret, sizeof(secret));
	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	errno = 0;
	line = connect_to_launcher();
	if (line >= 0 && TEMP_FAILURE_RETRY(sendmsg(line, &packet, MSG_NOSIGNAL)) >= 0 &&
	    (!reply || TEMP_FAILURE_RETRY(recv(line, reply, sizeof(*reply), 0)) == sizeof(*reply)))
		return true;
	has_timed_out = errno == EAGAIN;
	return false;
}

struct warning {
	const char *format;
	va_list args;
};

static void warn(void *context)
{
	struct warning *warning = context;
	char text[2048], line[sizeof(text) + 64];
	int len;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	vsnprintf(text, sizeof(text), warning->format, warning->args);
#pragma GCC diagnostic pop
	if (has_launcher) {
		agent_send(AGENT_WARNING, getpid(), text, -1, NULL);
		return;
	}
	len = snprintf(line, sizeof(line), "%.32s: warning: %s\n", agent_name, text);
	if (write(STDERR_FILENO, line, len) < 0)
		return;
}

void agent_warn(const char *format, ...)
{
	struct warning warning = { .format = format };

	va_start(warning.args, format);
	agent_run_roomy(warn, &warning);
	va_end(warning.args);
}
