# shellcheck shell=dash
record --wall waiter mix 10
