# shellcheck shell=dash
record shapes 300 plain with_alloca interrupted calls_stub reads_clock threaded coroutine
