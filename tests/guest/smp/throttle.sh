# shellcheck shell=dash
# The count asks for 5,000 samples a second, where the kernel allows one in each tick.
set_max_sample_rate 250
record --no-callgraph -e CPU_CYCLES:200000 interleaved 1000 2>said
mv session throttled
record interleaved 500
