# shellcheck shell=bash
# What the shell tests share. A test file defines functions named it_*, and then calls run_tests. Each
# function runs in a folder of its own, and any command that fails in it fails the test.

TEST_FILE=$(realpath -s "$0")
TESTS=$(realpath -s "${BASH_SOURCE[0]%/*}/..")
SHARNESS_BUILD_DIRECTORY=${STOKER_BUILD:-$TESTS/../build}
SHARNESS_TEST_DIRECTORY=$(mktemp -d)
export SHARNESS_BUILD_DIRECTORY SHARNESS_TEST_DIRECTORY
export test_description=$TEST_FILE
# shellcheck source=/dev/null
. "${SHARNESS:-/usr/share/sharness/sharness.sh}"
# shellcheck source=t/support/data.sh
. "$TESTS/support/data.sh"
# shellcheck source=t/support/assert.sh
. "$TESTS/support/assert.sh"

export STOKER_DEVICE=cpu OMP_NUM_THREADS=1 LC_ALL=C.UTF-8
unset STOKER_CACHE XDG_CACHE_HOME XDG_CONFIG_HOME STOKER_RUNS STOKER_GLYPHS NO_COLOR TMUX
# oneDNN generates its kernels at each start. For newer instruction sets, that is a third of a quick test.
export DNNL_MAX_CPU_ISA=SSE41
# Python gets its default settings. Without cached bytecode, importing torch takes three times as long.
unset PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE
PATIENCE=${STOKER_TEST_PATIENCE:-60}
SKIPPED=77

# A small model on table.csv: 400 training rows, and 20 updates an epoch.
SMALL=(table.csv --target label --set model.kind=mlp --set 'model.hidden=16,8' --set train.batch_size=20)
# shellcheck disable=SC2034  # for the test files
FOREVER=(--set train.epochs=1000000 --set eval.monitor= --set schedule.kind=constant --set schedule.warmup=0)

# Whether the program under test was built with a sanitizer.
sanitized() {
    [[ ${STOKER_CC:-} = *sanitize* ]]
}

# Without GOMP_SPINCOUNT, Stoker sets it and starts itself again. Under a sanitizer that is too slow.
if ! sanitized; then unset GOMP_SPINCOUNT; fi

# needs WHAT COMMAND...: skips the test, saying what is missing, unless the command succeeds.
needs() {
    if ! "${@:2}" >/dev/null 2>&1; then
        echo "$1" >"$STOKER_SCRATCH/missing"
        exit "$SKIPPED"
    fi
}

# slow [--sanitize]: as a test's first line, leaves it out of `make check`. CI runs a slow test under
# the sanitizers only with --sanitize, which is for one that reaches C code that no quick test does.
slow() {
    unset DNNL_MAX_CPU_ISA
}

# note TEXT: adds a line to the report.
note() {
    echo "# $1" >>"$STOKER_SCRATCH/notes"
}

needs_data() {
    needs STOKER_TEST_DATA test -e "${STOKER_TEST_DATA:-/nonexistent}/$1"
}

# status_is RUN CONDITION: the run's status meets a jq condition.
status_is() {
    stoker ctl "$1" status | holds - "$2"
}

# status_of RUN PATH: one value from the status.
status_of() {
    stoker ctl "$1" status | gojq -r "$2 | if . == null then error(\"no value\") else . end"
}

# await_state RUN STATE
await_state() {
    eventually status_is "$1" ".state == \"$2\""
}

# train RUN FLAG...: trains the small model to its end, with its report in RUN.json.
train() {
    stoker train "${SMALL[@]}" --run-dir "$1" --json "${@:2}" >"$1.json" 2>"$1.log"
}

# learn RUN RECIPE SETTING...: trains a recipe in the same way. If the recipe is missing, its
# write_ function in data.sh makes it.
learn() {
    local settings=("${@:3}")
    [ -f "$2" ] || "write_${2%.cfg}"
    stoker train "$2" "${settings[@]/#/--set=}" --run-dir "$1" --json >"$1.json" 2>"$1.log"
}

# script AT COMMAND [AT COMMAND]...: prints the setting for a timeline of those commands.
script() {
    printf 'script=(%s)' "$(printf '{at = %s; do = "%s";},' "$@")"
}

# start_paused RUN STEP FLAG...: starts the small model, detached, and waits for its pause at STEP.
start_paused() {
    stoker train "${SMALL[@]}" --run-dir "$1" --detach --set "$(script "$2" pause)" "${@:3}"
    await_state "$1" paused
}

finish() {
    stoker ctl "$1" continue
    await_state "$1" finished
}

kill_run() {
    kill -KILL "$(status_of "$1" .pid)"
    await_state "$1" lost
}

# curve RUN TAG: prints lines of STEP,VALUE.
curve() {
    stoker metrics "$1" --tag "$2" | tail -n +2 | cut -d, -f2,4
}

# value_at RUN TAG STEP: fails unless the curve has a finite value there.
value_at() {
    curve "$1" "$2" | awk -F, -v step="$3" '$1 == step && $2 ~ /[0-9]/ { print $2; found = 1 } END { exit !found }'
}

# lines_of RUN STEP: prints the line numbers of the rows that the update trained on.
lines_of() {
    stoker rows "$1" --step "$2" 2>/dev/null | tail -n +2 | cut -d, -f1
}

# tensor FILE NAME: a checksum of one tensor in a safetensors file.
tensor() {
    local length begin end
    length=$(od -An -tu8 -N8 "$1")
    read -r begin end < <(head -c "$((8 + length))" "$1" | tail -c +9 | jq -r ".[\"$2\"].data_offsets | @tsv")
    test "$end" -gt "$begin"
    head -c "$((8 + length + end))" "$1" | tail -c "$((end - begin))" | cksum
}

# same_runs A B: the runs have the same model, byte for byte, and the same curves.
same_runs() {
    cmp "$1/model.safetensors" "$2/model.safetensors"
    same <(results "$1") <(results "$2")
}

# losses_agree A B [TOLERANCE]: the runs have the same training losses, up to rounding.
losses_agree() {
    near <(curve "$1" train/loss) <(curve "$2" train/loss) "${3:-1e-4}"
}

results() {
    stoker metrics "$1" | grep -E '^(train|valid|test|epoch)/' | cut -d, -f1,2,4 | sort -s -t, -k1,1
}

free_port() {
    perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport'
}

with_mpi() {
    needs MPI test -f "$SHARNESS_BUILD_DIRECTORY/stoker-mpi.so"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader TMPDIR=$STOKER_SCRATCH
    export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 # Open MPI leaks
}

# emulate [MAJOR]: the GPU has that compute capability. The default has no bf16, so runs on it use 32 bits.
emulate() {
    export EMULATION_MAJOR=${1:-7}
    needs 'the emulation' test -f "$SHARNESS_BUILD_DIRECTORY/t/emulation.so"
    export STOKER_CUDA_MODULE=$SHARNESS_BUILD_DIRECTORY/t/emulation.so STOKER_DEVICE=auto
}

# close_runs A B TOLERANCE: the runs have the same curves, within that tolerance.
close_runs() {
    near <(results "$1") <(results "$2") "$3"
}

# processes_of SCRATCH: the processes of a test, all of which have its folder in their environment.
processes_of() {
    { grep -lszxF "STOKER_SCRATCH=$1" /proc/[0-9]*/environ || true; } | cut -d/ -f3
}

clean_up() {
    processes_of "$1" | xargs -r kill -KILL 2>/dev/null
}

run_one() {
    local scratch=$SHARNESS_TEST_DIRECTORY/$2 title=${1#it_} status
    mkdir -p "$scratch/work"
    (
        export STOKER_SCRATCH=$scratch XDG_STATE_HOME=$scratch TMUX_TMPDIR=$scratch HOME=$scratch
        export ASAN_OPTIONS=log_path=$scratch/sanitizer:verify_asan_link_order=0
        export UBSAN_OPTIONS=log_path=$scratch/sanitizer TSAN_OPTIONS=log_path=$scratch/sanitizer:atexit_sleep_ms=0
        trap - EXIT
        FAILURES=$scratch/failures
        count_every_failure
        cd "$scratch/work"
        write_table table.csv
        exec {BASH_XTRACEFD}>&2
        set -x
        "$1"
    ) >"$scratch/log" 2>&1 </dev/null
    status=$?
    cat "$scratch/failures" >"$scratch/reports" 2>/dev/null
    cat "$scratch"/sanitizer.* >>"$scratch/reports" 2>/dev/null
    clean_up "$scratch" # LeakSanitizer may complain of being killed, so the reports are read first
    if [ -s "$scratch/reports" ]; then status=1; fi
    if [ "$status" = "$SKIPPED" ]; then
        test_expect_success "$(cat "$scratch/missing")" "${title//_/ }" false
        return
    fi
    test_expect_success "${title//_/ }" "test $status = 0"
    if [ -f "$scratch/notes" ]; then cat "$scratch/notes"; fi
    if [ "$status" != 0 ]; then
        { echo "$1"; tail -n "${STOKER_TEST_LINES:-50}" "$scratch/log"; head -n 60 "$scratch/reports"; } | sed 's/^/# /' >&2
    fi
}

# $STOKER_TESTS picks a set of tests: all or quick; CI's two, sanitize and rest; or full, which CI leaves out.
# $ONLY picks by a pattern.
chosen_tests() {
    awk -v wanted="${STOKER_TESTS:-all}" -F'(' '/^it_[a-z0-9_]+\(\)/ {
        name = $1; getline
        sets = /^ +slow --sanitize/ ? "all sanitize" : /^ +slow --full/ ? "all full" : /^ +slow( |$)/ ? "all rest" : "all quick sanitize"
        if (index(sets, wanted)) print name
    }' "$TEST_FILE" | grep -E "${ONLY:-.}"
}

run_tests() {
    local name number=0
    while read -r name; do
        run_one "$name" $((++number))
    done < <(chosen_tests)
    # shellcheck disable=SC2034  # for sharness
    if ((number == 0)); then skip_all="it has no ${STOKER_TESTS:-such} tests"; fi
    (test_done)
    local status=$?
    trap - EXIT
    rm -rf "$SHARNESS_TEST_DIRECTORY"
    return "$status"
}
