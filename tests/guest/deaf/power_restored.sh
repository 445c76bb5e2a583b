# shellcheck shell=dash
# The disks are as smp/without_power.sh left them.
for name in operf save dump; do
	mount_disk $name
	acknowledged $name >$name.stacks
	[ ! -s /mnt/$name/unsynced ]
done
dmesg | grep -c 'EXT4-fs.*recovery complete' >recoveries

ln -s /mnt/dump/session session
control --start
interleaved 150
control --shutdown
acknowledged dump >restarted
report -l image:/workloads/interleaved >added
rm session
