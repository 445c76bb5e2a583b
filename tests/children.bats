#!/usr/bin/env bats
# What opmem and optrace say of the processes that they cannot follow to the end.
# shellcheck disable=SC2154
load helpers

WAYS=(execve execv execvp execvpe execl execlp execle fexecve posix_spawn posix_spawnp)

# programs DIRECTORY [FLAG...]: what starter runs. Each checks its arguments.
programs() {
	local way
	mkdir "$1"
	"${CC:-cc}" -o "$1/system" "${@:2}" -x c - <<<'
		int main(int n, char **words) { return n != 3 || *words[1] != 111 || *words[2] != 116; }'
	for way in "${WAYS[@]}" popen; do
		ln "$1/system" "$1/$way"
	done
}

@test "a static child is named, however it is started" {
	build starter
	programs static -static
	for command in opmem optrace; do
		run -0 "$command" ./starter static
		for way in "${WAYS[@]}" system popen; do
			contains "$output" "/$way is statically linked"
		done
		lacks "$output" absent
	done
}

@test "so is a child without the agent's environment, and no other" {
	build starter
	programs dynamic
	for command in opmem optrace; do
		run -0 "$command" ./starter dynamic bare
		for way in "${WAYS[@]}" sh; do
			contains "$output" "/$way was started without the agent in LD_PRELOAD"
		done
		[ "$(grep -c 'a program was not recorded' <<<"$output")" = 11 ]
		run -0 "$command" ./starter dynamic
		lacks "$output" "not recorded"
		run -0 "$command" env -u OPSCOPE_SESSION_DIR true
		contains "$output" "/true was started without OPSCOPE_SESSION_DIR"
	done
}

@test "a daemon that has recorded nothing yet is told of, and records later" {
	"${CC:-cc}" -w -fno-builtin -finstrument-functions -o daemon -x c - <<<'
		#include <stdlib.h>
		#include <unistd.h>
		void late(void) { malloc(77); }
		__attribute__((no_instrument_function)) int main(void) {
			daemon(1, 0);
			closefrom(3);
			for (alarm(60); unlink("go");)
				usleep(1000);
			late();
			return creat("finished", 0600) < 0;
		}'
	for command in "opmem --resources=heap --trace-size=77" optrace; do
		# shellcheck disable=SC2086
		run -0 $command ./daemon
		touch go
		wait_until rm finished 2>/dev/null
		contains "$output" "left at least 1 process running"
		contains "$output" "been recorded yet"
		contains "$(opreport -l)" late
		# shellcheck disable=SC2086
		run -0 $command sh -c 'true | true'
		lacks "$output" running
	done
}
