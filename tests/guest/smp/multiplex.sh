# shellcheck shell=dash
# The CPU has seven counters, and QEMU counts little but cycles.
ocount -f counts -e cycles,cpu-cycles,CPU_CYCLES,CPU_CLK_UNHALTED,PM_CYC,r11,r011 \
	-e r0011,cpu/event=0x11/,cpu/cpu_cycles/,CPU_GHZ interleaved 1000
for n in 0 1 2 3 4 5 6 7 8 9; do
	events="${events:+$events,}cpu/event=0x11,name=C$n/:$((5000011 + 10006 * n))"
done
record --no-callgraph -e "$events" ocount -b -f time -e task-clock interleaved 1500
