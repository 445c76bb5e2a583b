// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct op_error *err, const char *separator, const char *text)
{
	size_t used = strlen(err->text);

	if (snprintf(err->text + used, sizeof(err->text) - used, "%s%s", separator, text) < 0)
		err->text[used] = '\0';
}

void op_error_set(struct op_error *err, enum op_errc code, const char *format, ...)
{
	va_list args;

	err->code = code;
	err->os_errno = 0;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void op_error_set_os(struct op_error *err, const char *format, ...)
{
	char meaning[128];
	va_list args;

	err->code = OP_ERR_OS;
	err->os_errno = errno;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text) - sizeof(meaning), format, args);
	va_end(args);
	append(err, ": ", strerror_r(err->os_errno, meaning, sizeof(meaning)));
	errno = err->os_errno;
}

void op_error_prefix(struct op_error *err, const char *format, ...)
{
	char cause[sizeof(err->text)];
	va_list args;

	memcpy(cause, err->text, sizeof(cause));
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text) / 2, format, args);
	va_end(args);
	append(err, ": ", cause);
}

void op_error_advise(struct op_error *err, const char *format, ...)
{
	char remedy[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(remedy, sizeof(remedy), format, args);
	va_end(args);
	append(err, "; ", remedy);
}

bool op_error_may_pass(const struct op_error *err)
{
	static const int errors[] = {
		ENOSPC, EDQUOT, EROFS, EACCES, EPERM, EMFILE, ENFILE, ENOMEM
	};

	for (size_t i = 0; i < OP_COUNT(errors); i++)
		if (err->os_errno == errors[i])
			return true;
	return err->code == OP_ERR_MEMORY;
}

void op_notify(const struct op_notices *notices, enum op_notice_level level, const char *format,
	       ...)
{
	int saved = errno;
	char text[4096];
	va_list args;

	if (!notices || !notices->emit)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	notices->emit(notices->context, level, text);
	errno = saved;
}
