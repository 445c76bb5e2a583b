# shellcheck shell=dash
record -e IPC fixed_loop 150000000
