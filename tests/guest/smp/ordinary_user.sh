# shellcheck shell=dash
sysctl kernel.perf_event_paranoid=3
refused forbidden as_user 'record true'
sysctl kernel.perf_event_paranoid=2
refused system-wide as_user 'record --system-wide true'
refused other-user as_user 'ocount -p 1'
as_user 'ophelp --check' >check
as_user 'ocount -b interleaved 100' >counts
as_user 'record interleaved 700' 2>said
