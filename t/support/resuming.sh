# shellcheck shell=bash
# Helpers for the tests that resume plain scripts.
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# project FOLDER: makes a folder with a copy of the test scripts.
project() {
    cp -r "$TESTS/resume/scripts" "$1"
}

# plant FILE LINE STATEMENT: puts a statement before the line that matches, with the same indentation.
plant() {
    LINE=$2 STATEMENT=$3 perl -i -pe 's/^( *)(?=\Q$ENV{LINE}\E)/$1$ENV{STATEMENT}\n$1/' "$1"
    grep -qF -- "$3" "$1"
}

# inside FOLDER COMMAND...
inside() {
    (
        cd "$1" || exit
        "${@:2}"
    )
}

# reference COMMAND...: runs the command without Stoker in plain/, and makes work/ for a run with Stoker.
reference() {
    project plain
    project work
    inside plain "$@" >plain.out
}

# start_until STEP FLAG... COMMAND...: starts the command in work/ as the run `run`, and waits for its pause at STEP.
start_until() {
    inside work stoker run --run-dir ../run --detach --set "$(script "$1" pause)" "${@:2}"
    await_state run paused
}

is_gone() {
    not status_is "$1" '.state | IN("starting", "running", "paused")'
}

# power_cut RUN: kills Stoker, its relay and the script at one moment.
power_cut() {
    local pid doomed=()
    for pid in $(processes_of "$STOKER_SCRATCH"); do
        if grep -qsE '^(stoker|script-relay|python|pt_|torchrun)' "/proc/$pid/comm"; then doomed+=("$pid"); fi
    done
    kill -STOP "${doomed[@]}" || true
    kill -KILL "${doomed[@]}" || true
    await_state "$1" lost
}

# go_on [FLAG...]: resumes `run` without its timeline, with the output in run.out and run.err.
go_on() {
    local status=0
    stoker resume run --plain --set 'script=()' "$@" >run.out 2>run.err || status=$?
    tail -n 5 run.err >&2
    return "$status"
}

# same_files [FOLDER]: the script has left the same files there, or in work/, as without Stoker.
same_files() {
    diff -r -x __pycache__ plain "${1:-work}"
}

# has_each_step_once RUN
has_each_step_once() {
    seq "$(status_of "$1" .step)" | same - <(curve "$1" train/loss | cut -d, -f1)
}

# interrupted SEED FLAG... COMMAND...: the run loses its power at a step that the seed picks. Its resume is killed
# in the middle of a save, and a second resume goes to the end.
interrupted() {
    RANDOM=$(($1 + ${STOKER_TEST_SEED:-0}))
    local every=$((5 + RANDOM % 7))
    local cut=$((every + 1 + RANDOM % 14))
    start_until "$((cut + (cut % every == 0)))" --set checkpoint.every="$every" "${@:2}"
    power_cut run
    KILL_AT="os.rename state-0 $((1 + RANDOM % 2))" exits "${KILLED_STATUS:-137}" go_on
    holds <(stoker ctl run status) '.resume.exact and .resume.compared > 0'
    go_on
    status_is run '.state == "finished" and .resume.exact and .resume.from > 0'
    grep -E 'stoker: note: resumed from step [0-9]+, exact: ' run.err
    not grep -E 'warning: (Stoker|saving|the run|resumed)' run/run.log
    has_each_step_once run
}

# survives COMMAND...: after all that, the files are those of a run without Stoker.
survives() {
    reference "$@"
    interrupted "$(cksum <<<"$*" | cut -d' ' -f1)" "$@"
    same_files
}
