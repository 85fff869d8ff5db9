# shellcheck shell=sh disable=SC2154
# An MPI launcher starts this shell for each rank. It runs the program, which is
# "$@", and reports its start and its end. script.go sets the other variables.
tutti_rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$PMI_ID}}
tutti_stopped='' tutti_group=0 tutti_streams='' tutti_watcher='' tutti_hold=$tutti_grace

# The shell would add a line such as "Killed" to the standard error, so while the
# program runs, that is set aside in a descriptor that the launcher does not use.
tutti_stderr=9
[ "$PMI_FD" != 9 ] || tutti_stderr=8

# Only on the host of tutti run does that path lead to that pipe.
if [ -n "$tutti_rank" ] && [ -n "$tutti_pipe" ] && [ "$(readlink "$tutti_fds/$tutti_reports")" = "$tutti_pipe" ]; then
	tutti_group=$$
	export TUTTI_RUN_REPORTS="$tutti_fds/$tutti_reports"
	tutti_report() { echo "$tutti_prefix $1 $tutti_rank $2" >"$TUTTI_RUN_REPORTS"; }
	tutti_bypass() {
		[ $# -gt $((2 * tutti_rank)) ] || return
		shift $((2 * tutti_rank))
		tutti_streams=">$tutti_fds/$1 2>$tutti_fds/$2"
	}
	# shellcheck disable=SC2086 # a list
	tutti_bypass $tutti_outputs
	[ "$tutti_rank" != 0 ] || [ -z "$tutti_input" ] || tutti_streams="$tutti_streams <$tutti_fds/$tutti_input"
elif [ -n "$tutti_rank" ] && [ -n "$tutti_plain_output" ]; then
	export TUTTI_RUN_REPORTS="/proc/$$/fd/$tutti_stderr"
	tutti_report() { echo "$tutti_prefix $1 $tutti_rank $2" >&2; }
else
	unset TUTTI_RUN_REPORTS
	tutti_report() { :; }
	tutti_supervised='' tutti_grace=0 tutti_hold=0
fi

# Open MPI relays URG to other hosts, but no signal that asks a program to end. So
# there a watcher, which sleeps until ALRM, turns the first URG into TERM.
if [ "$tutti_group" = 0 ] && [ -n "$OMPI_COMM_WORLD_RANK" ]; then
	# This waits until the watcher has set its traps and let go of its output.
	tutti_watcher=$(
		(
			trap '' HUP INT QUIT TERM USR1 USR2
			trap 'kill -s KILL $!; exit' ALRM
			trap 'trap "" URG; kill -s TERM 0' URG
			sleep 2000000000 >/dev/null &
			exec >/dev/null
			while kill -0 $!; do wait; done
		) </dev/null 2>/dev/null &
		echo $!
	)
	tutti_hold=0
	trap 'tutti_hold=$tutti_grace' URG
fi

# Signals go to the process group, and this shell must outlive the program.
trap 'tutti_stopped=1' HUP INT QUIT TERM
trap : USR1 USR2 ALRM
[ -z "$tutti_supervised" ] || export TUTTI_RUN_SHELL=$$

# This runs in a subshell, which has no traps, so no signal after the report is lost.
tutti_become() {
	tutti_report started "$tutti_group"
	[ -z "$tutti_stopped" ] || exit 143
	eval "exec \"\$@\" $tutti_streams"
}

eval "{ (exec 2>&$tutti_stderr $tutti_stderr>&-; tutti_become \"\$@\"); tutti_status=\$?; } $tutti_stderr>&2 2>/dev/null"

if [ -z "$tutti_stopped" ]; then
	tutti_report ended "$tutti_status"
else
	# At this shell's exit the launcher would cut short the other ranks' grace. So it
	# waits that many seconds, or for the ALRM of tutti run, once they have all ended.
	tutti_released=''
	trap 'tutti_released=1' ALRM
	tutti_report stopped "$tutti_status"
	while [ -z "$tutti_released" ] && [ $((tutti_hold -= 1)) -ge 0 ]; do sleep 1; done 2>/dev/null
fi
[ -z "$tutti_watcher" ] || kill -s ALRM "$tutti_watcher" 2>/dev/null

# The launcher is to see the signal that ended the program, but no second core file.
if [ "$tutti_status" -gt 128 ] && [ "$tutti_status" -le 143 ]; then
	# shellcheck disable=SC3045 # every shell in use has it
	ulimit -c 0
	trap - HUP INT QUIT TERM USR1 USR2 ALRM
	kill -$((tutti_status - 128)) $$
fi
exit "$tutti_status"
