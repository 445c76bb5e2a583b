# shellcheck shell=dash
ocount -b -f counts interleaved 100
record interleaved 700 2>said
