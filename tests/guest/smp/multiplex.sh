# shellcheck shell=dash
# QEMU counts little but cycles, so here they are under ten names.
ocount -f counts -e cycles,cpu-cycles,CPU_CYCLES,CPU_CLK_UNHALTED,PM_CYC,r11,r011 \
	-e r0011,cpu/event=0x11/,cpu/cpu_cycles/,CPU_GHZ interleaved 1000
record --no-callgraph -e "$(ten_events 5000011)" interleaved 1500
