// SPDX-License-Identifier: GPL-2.0-or-later
/* The JVMTI agent: passes the JVM's compiled methods and stubs on to libopagent. */
#include <stdatomic.h>
#include <string.h>

#include "agents/jvmti/methods.h"
#include "libutil/scoped.h"

#define PREFIX "libjvmti_oprofile: "

/*
 * A JVM has one dump, however often the agent is attached. That is never closed, because compiler
 * threads may still be announcing code while the JVM exits.
 */
static op_agent_t dump;
static atomic_bool wants_lines, has_complained;

static void check(int result)
{
	if (result < 0 && !atomic_exchange(&has_complained, true))
		fprintf(stderr, PREFIX "cannot write the dump, so some code will lack names: %m\n");
}

static void JNICALL method_loaded(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code,
				  jint map_length, const jvmtiAddrLocationMap *map,
				  const void *compile_info)
{
	const struct compilation compilation = { method, code, map_length, map, compile_info };
	OP_SCOPED(op_buffer_release) struct op_buffer name = { 0 };
	bool is_known = method_describe(jvmti, method, &name) && !name.failed;

	/* Even without a name it must displace what was there before. */
	check(op_write_native_code(dump, is_known ? op_buffer_text(&name) : "[unknown method]",
				   (uintptr_t)code, code, size));
	if (is_known && wants_lines)
		check(method_write_lines(jvmti, dump, &compilation));
}

static void JNICALL method_unloaded(OP_UNUSED jvmtiEnv *jvmti, OP_UNUSED jmethodID method,
				    const void *code)
{
	check(op_unload_native_code(dump, (uintptr_t)code));
}

/* The event may come after the stub has been freed, but the code cache stays mapped. */
static void JNICALL stub_generated(OP_UNUSED jvmtiEnv *jvmti, const char *name, const void *code,
				   jint size)
{
	check(op_write_native_code(dump, name, (uintptr_t)code, code, size));
}

static bool read_options(const char *options)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(options ?: "");

	wants_lines = true;
	for (char *rest = copy, *word; (word = strsep(&rest, ", "));) {
		if (!strcasecmp(word, "no-lines")) {
			wants_lines = false;
		} else if (!strcasecmp(word, "version")) {
			fputs(PREFIX PACKAGE_STRING "\n", stderr);
		} else if (*word) {
			fprintf(stderr,
				PREFIX "unknown option \"%s\"; there are no-lines and version\n",
				word);
			return false;
		}
	}
	return copy;
}

static jvmtiError subscribe(jvmtiEnv *jvmti)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
					     JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD };
	const jvmtiCapabilities needed = { .can_generate_compiled_method_load_events = 1,
					   .can_get_line_numbers = 1,
					   .can_get_source_file_name = 1 };
	const jvmtiEventCallbacks callbacks = { .CompiledMethodLoad = method_loaded,
						.CompiledMethodUnload = method_unloaded,
						.DynamicCodeGenerated = stub_generated };
	jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &needed);

	error = error ?: (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < OP_COUNT(events); i++)
		error = error
				?: (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
								      events[i], NULL);
	return error;
}

static jint start(JavaVM *vm, const char *options, bool is_running)
{
	jvmtiEnv *jvmti;
	jvmtiError error;

	if (!read_options(options))
		return JNI_ERR;
	if (dump)
		return JNI_OK;
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK) {
		fputs(PREFIX "this JVM has no JVMTI\n", stderr);
		return JNI_ERR;
	}
	dump = op_open_agent();
	/* A program that can run should not be kept from it for want of names. */
	if (!dump) {
		fprintf(stderr, PREFIX "cannot create a dump in /tmp/.oprofile/jitdump: %m\n");
		return is_running ? JNI_ERR : JNI_OK;
	}
	error = subscribe(jvmti);
	if (is_running) {
		error = error
				?: (*jvmti)->GenerateEvents(jvmti,
							    JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		error = error ?: (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	}
	/* After a failure the JVM would unload this library, whose callbacks it may hold by now. */
	if (error)
		fprintf(stderr, PREFIX "the JVM does not report its code: JVMTI error %d\n", error);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, OP_UNUSED void *reserved)
{
	return start(vm, options, false);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, OP_UNUSED void *reserved)
{
	return start(vm, options, true);
}
