// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Counting on two kinds of core. The linker sends the library's system calls through here, where
 * hardware events are answered as a hybrid machine would answer, and then count page faults.
 */
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "events/counting.h"
#include "libutil/text.h"
#include "tests/unit/unit.h"

#define BIG 8ULL
#define LITTLE 9ULL
#define PAGES_PER_CPU 2000

static struct event_list list;
static struct op_error err;
static char last_notice[512];
static cpu_set_t allowed;
static int cpus[2]; /* A big one and a little one. */
static bool takes_pmu_types;

/* The little cores have no cache-misses, and neither kind has bus-cycles. */
static bool is_refused(const struct perf_event_attr *attr, int cpu)
{
	uint64_t pmu = attr->config >> 32, event = (uint32_t)attr->config;
	bool is_little = pmu ? pmu == LITTLE : cpu == cpus[1];

	return (pmu && !takes_pmu_types) || event == PERF_COUNT_HW_BUS_CYCLES ||
	       (is_little && event == PERF_COUNT_HW_CACHE_MISSES);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

long __wrap_syscall(long number, ...)
{
	struct perf_event_attr attr;
	va_list arguments;
	int pid, cpu;

	if (number != SYS_perf_event_open) {
		errno = ENOSYS;
		return -1;
	}
	va_start(arguments, number);
	attr = *va_arg(arguments, struct perf_event_attr *);
	pid = va_arg(arguments, int);
	cpu = va_arg(arguments, int);
	va_end(arguments);
	if (attr.type == PERF_TYPE_HARDWARE) {
		if (is_refused(&attr, cpu)) {
			errno = ENOENT;
			return -1;
		}
		if (cpu < 0)
			cpu = cpus[attr.config >> 32 == LITTLE];
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	}
	return __real_syscall(number, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void keep_notice(OP_UNUSED void *context, OP_UNUSED enum op_notice_level level,
			const char *text)
{
	op_copy_text(last_notice, sizeof(last_notice), text);
}

static const struct op_notices notices = { .emit = keep_notice };

static void choose_event(uint64_t config)
{
	list = (struct event_list){ .n_events = 1 };
	list.events[0] = (struct event){ .kind = EVENT_HARDWARE, .name = "it", .n_variants = 2 };
	for (size_t i = 0; i < 2; i++) {
		struct event_variant *variant = &list.events[0].variants[i];

		variant->attr.type = PERF_TYPE_HARDWARE;
		variant->attr.config = (i ? LITTLE : BIG) << 32 | config;
		variant->attr.exclude_kernel = 1;
		variant->cpus.bits[cpus[i] / 64] = 1ULL << cpus[i] % 64;
	}
	last_notice[0] = '\0';
}

static void need_two_cpus(void)
{
	size_t count = 0;

	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	for (int cpu = 0; cpu < CPU_SETSIZE && count < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[count++] = cpu;
	choose_event(PERF_COUNT_HW_CPU_CYCLES);
	if (count < 2 || (!event_probe(list.events, &err) && err.code == OP_ERR_PERMISSION)) {
		print_message("# needs two CPUs, and permission to count\n");
		skip();
	}
}

static void fault_on(int cpu)
{
	size_t page_bytes = (size_t)getpagesize();
	volatile char *page =
		mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cpu_set_t only;

	assert_true(page != MAP_FAILED);
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	assert_int_equal(sched_setaffinity(0, sizeof(only), &only), 0);
	for (int i = 0; i < PAGES_PER_CPU; i++) {
		*page = 1;
		madvise((void *)page, page_bytes, MADV_DONTNEED);
	}
	munmap((void *)page, page_bytes);
}

static struct counting_reading count_on_both(void)
{
	struct counting_reading total;
	struct counting *counting;
	int self = getpid();

	fault_on(cpus[0]);
	event_list_prune(&list, &notices);
	assert_ok(counting_start(&list, COUNTING_THREADS, &self, 1, &notices, &counting, &err));
	fault_on(cpus[0]);
	fault_on(cpus[1]);
	assert_ok(counting_update(counting, &err));
	total = counting_total(counting, 0);
	counting_destroy(counting);
	assert_int_equal(sched_setaffinity(0, sizeof(allowed), &allowed), 0);
	return total;
}

static uint64_t unscaled(struct counting_reading reading)
{
	return reading.count * reading.running_ns / reading.enabled_ns;
}

static void both_kinds_add_up(OP_UNUSED void **state)
{
	need_two_cpus();
	for (int is_new_kernel = 0; is_new_kernel < 2; is_new_kernel++) {
		takes_pmu_types = is_new_kernel;
		choose_event(PERF_COUNT_HW_CPU_CYCLES);
		assert_in_range(unscaled(count_on_both()), 2 * PAGES_PER_CPU - 2,
				2 * PAGES_PER_CPU + 500);
		assert_string_equal(last_notice, "");
	}
}

static void an_event_of_one_kind_is_counted_there(OP_UNUSED void **state)
{
	need_two_cpus();
	for (int is_new_kernel = 0; is_new_kernel < 2; is_new_kernel++) {
		takes_pmu_types = is_new_kernel;
		choose_event(PERF_COUNT_HW_CACHE_MISSES);
		assert_ok(event_probe(list.events, &err));
		assert_in_range(unscaled(count_on_both()), PAGES_PER_CPU - 2, PAGES_PER_CPU + 500);
		assert_non_null(strstr(last_notice, "only 1 of 2 kinds"));
	}
}

static void an_event_of_neither_kind_is_refused(OP_UNUSED void **state)
{
	struct counting *counting;
	int self = getpid();

	need_two_cpus();
	choose_event(PERF_COUNT_HW_BUS_CYCLES);
	event_list_prune(&list, &notices);
	assert_string_equal(last_notice, "");
	assert_false(event_probe(list.events, &err));
	assert_false(counting_start(&list, COUNTING_THREADS, &self, 1, &notices, &counting, &err));
	assert_int_equal(err.code, OP_ERR_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_kinds_add_up),
		cmocka_unit_test(an_event_of_one_kind_is_counted_there),
		cmocka_unit_test(an_event_of_neither_kind_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
