# shellcheck shell=bash
# The assertions of the shell tests. None of them passes on input that is missing or empty.
# t/project/assertions.t checks that they fail when they should.

# Makes every failing command fail the test. `set -e` alone overlooks a failure in $(...), in <(...)
# and in the background, so the trap also records each failure in the file $FAILURES.
count_every_failure() {
    set -eE -o pipefail
    shopt -s inherit_errexit
    trap 'record_failure $? "$BASH_COMMAND"' ERR
}

# Status 141 is SIGPIPE, which only means that the reader of a <(...) has stopped early.
record_failure() {
    [ "$1" = 141 ] || echo "${BASH_SOURCE[1]##*/}:${BASH_LINENO[0]}: status $1 from $2" >>"$FAILURES"
}

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" || status=$?
    test "$status" = "$1"
}

# not COMMAND...: the command answers no, which is status 1. A missing file, a misspelt command and
# a crash have other statuses, so they fail the test.
not() {
    exits 1 "$@"
}

# refuses STATUS WORDS COMMAND...: the command exits with that status, and prints one line of error
# that has those words.
refuses() {
    local status=0
    "${@:3}" >"$STOKER_SCRATCH/out" 2>"$STOKER_SCRATCH/err" || status=$?
    cat "$STOKER_SCRATCH/err" >&2
    test "$status" = "$1"
    # On a slow machine, lines of progress come first.
    test "$(grep -cvE '^(starting|reading|building|loading|learning)\b' "$STOKER_SCRATCH/err")" = 1
    grep -qF -- "${2:?}" "$STOKER_SCRATCH/err"
}

# eventually COMMAND...: tries the command until nothing in it fails, for at most $PATIENCE seconds.
# A long wait tries less often, which leaves the processor to whatever it waits for.
eventually() {
    local deadline=$((SECONDS + PATIENCE)) tries=0 attempt=$STOKER_SCRATCH/attempt.$BASHPID
    while ((SECONDS <= deadline)); do
        : >"$attempt"
        # The command is not the loop's condition, because bash ignores failures inside a condition.
        (
            FAILURES=$attempt
            trap '[ $? = 0 ] || echo failed >>"$FAILURES"; exit 0' EXIT
            "$@"
        ) 2>/dev/null
        if [ ! -s "$attempt" ]; then return 0; fi
        if ((++tries < 10)); then sleep 0.05; else sleep 0.2; fi
    done
    "$@"
}

# holds FILE CONDITION: the JSON file meets a jq condition. To jq, null is less than any number and
# `all` is true of nothing. So a path such as .metrics.loss must have a value here, unless `== null`
# or `//` follows it, and `all` needs at least one item. gojq starts ten times as fast as jq 1.6.
holds() {
    local json condition
    json=$(cat "$1")
    condition=$(perl -e '$_ = shift; $string = qr/"(?:\\.|[^"\\])*"/; $index = qr/\[(?:-?\d*|$string)\]/;
        s{$string (*SKIP)(*FAIL) | (?<![\w\])\}.]) \.(?:[a-z_]\w*+|$index) (?:\.[a-z_]\w*+|$index)*+ (?!\s*(?:==\snull|//))}
         {($& | present)}gx; print' -- "$2")
    if ! gojq -ne 'def present: if . == null then error("a path in the condition has no value") else . end;
        def all(items; condition): [items | condition] | length > 0 and (any(not) | not);
        def all(condition): all(.[]; condition);
        all(inputs; '"$condition"')' <<<"$json" >/dev/null; then
        echo "$json" >&2
        return 1
    fi
}

# same FILE FILE: they have the same bytes, and are not empty. One may be `-`, for standard input.
same() {
    local copy=$STOKER_SCRATCH/same.$BASHPID
    cat "$1" >"$copy"
    test -s "$copy"
    diff "$copy" "$2"
}

# near FILE FILE [TOLERANCE [SHARE]]: they have the same words, and their numbers differ by at most
# TOLERANCE plus that SHARE of the second. By default they may differ as two processors make them
# differ. The status is 2 if the files are empty or of different lengths.
near() {
    awk -v tolerance="${3:-3e-4}" -v share="${4:-0}" '
        function is_number(word) { return word ~ /^[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$/ }
        function is_near(a, b) {
            if (!is_number(a) || !is_number(b)) return a "" == b "" && a !~ /^-?nan$/
            return (a - b) ^ 2 <= (tolerance + share * (b < 0 ? -b : b)) ^ 2
        }
        !second { lines[++count] = $0; next }
        {
            differs = split(lines[++seen], ours, /[, ]/) != split($0, theirs, /[, ]/)
            for (i in theirs) differs = differs || !is_near(ours[i], theirs[i])
            if (differs) { print "line " seen ": " lines[seen] " is not near " $0; bad = 1 }
        }
        END { exit !count || seen != count ? 2 : bad }' "$1" second=1 "$2"
}

# first COUNT: the first lines of standard input. Unlike `head`, it lets the writer finish.
first() {
    sed -n "1,$1p"
}
