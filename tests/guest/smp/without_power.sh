# shellcheck shell=dash
# This comes last, and leaves its daemon running and its disks mounted when the power goes. Each
# action has a disk of its own, because on ext4 any sync commits the whole journal.
sysctl -q vm.dirty_writeback_centisecs=0
settings="--event=TIMER:6000000:0:0:1 --no-callgraph"

# shellcheck disable=SC2086
for name in operf save dump; do
	mount_disk $name
	session=--session-dir=/mnt/$name/session
	cp /workloads/interleaved /tmp/gone
	case $name in
	operf) operf "$session" $settings /tmp/gone 150 ;;
	*) opcontrol "$session" $settings --image=/tmp/gone,interleaved --start && /tmp/gone 150 ;;
	esac
	case $name in
	save) opcontrol "$session" --save=kept && kill -STOP "$(cat /mnt/save/session/lock)" ;;
	dump) opcontrol "$session" --dump ;;
	esac
	rm /tmp/gone
	acknowledged $name >$name.stacks
	echo "never synced" >/mnt/$name/unsynced
done
# Samples that nobody has acknowledged go into the same file.
interleaved 100
