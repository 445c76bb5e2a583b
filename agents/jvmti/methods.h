// SPDX-License-Identifier: GPL-2.0-or-later
/* What the JVM knows of a compiled method, in libopagent's terms. Any thread may ask. */
#pragma once

#include <jvmti.h>

#include "agents/jit/opagent.h"
#include "libutil/buffer.h"

/* Adds a name such as "java.util.Map.get(java.lang.Object)". False if the method has gone. */
bool method_describe(jvmtiEnv *jvmti, jmethodID method, struct op_buffer *out);

/* What the CompiledMethodLoad event gives. */
struct compilation {
	jmethodID method;
	const void *code;
	jint map_length;
	const jvmtiAddrLocationMap *map;
	const void *compile_info;
};

/* Inlined code gets the lines of the method that it came from. Returns as libopagent does. */
int method_write_lines(jvmtiEnv *jvmti, op_agent_t agent, const struct compilation *compilation);
