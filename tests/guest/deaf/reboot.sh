# shellcheck shell=dash
opreport --session-dir=/earlier/module/session -l >symbols
grep -w _stext /proc/kallsyms >base
