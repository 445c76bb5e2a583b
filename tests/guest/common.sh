# shellcheck shell=dash
# What every scenario can use. Its session directory is ./session.

control() {
	opcontrol --session-dir="$PWD/session" "$@"
}

record() {
	mkdir -p session
	operf --session-dir="$PWD/session" "$@"
}

report() {
	opreport --session-dir="$PWD/session" "$@"
}

# on_cpu N COMMAND...
on_cpu() {
	local cpu="$1"
	shift
	taskset "$(printf %x $((1 << cpu)))" "$@"
}

# set_online N 0|1
set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

# Emulated interrupts are slow, and the kernel would answer by lowering this further, unless that
# is turned off. But while it is off, the rate cannot be set.
set_max_sample_rate() {
	sysctl -q kernel.perf_cpu_time_max_percent=99 kernel.perf_event_max_sample_rate="$1" \
		kernel.perf_cpu_time_max_percent=0
}

# ten_events COUNT: cycles, as C0 to C9. The CPU has seven counters.
ten_events() {
	for n in 0 1 2 3 4 5 6 7 8 9; do
		printf 'cpu/event=0x11,name=C%d/:%d,' $n "$1"
	done
}

# as_user 'COMMAND': these functions work there too.
as_user() {
	su user -c "export PATH=$PATH; . /common.sh; $1"
}

# refused FILE COMMAND...: the command must fail; FILE gets its messages.
refused() {
	local file="$1"
	shift
	if "$@" >"$file" 2>&1; then
		return 1
	fi
}

# disk SERIAL: its device.
disk() {
	echo "/dev/$(grep -lx "$1" /sys/block/*/serial | cut -d/ -f4)"
}

# mount_disk SERIAL: on /mnt/SERIAL, where only a sync commits the journal.
mount_disk() {
	mkdir -p "/mnt/$1"
	mount -t ext4 -o commit=3600 "$(disk "$1")" "/mnt/$1"
}

# acknowledged SERIAL: the samples of /tmp/gone on that disk.
acknowledged() {
	local session=current
	[ "$1" != save ] || session=kept
	opreport --session-dir="/mnt/$1/session" session:$session --format=folded image:/tmp/gone
}
