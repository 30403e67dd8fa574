#!/usr/bin/env bash
# Runs test files under prove. `make check` calls it in the build folder, with names such as t/ui/menu.t.
set -euo pipefail
source=${0%/t/support/*}

# Prints a rough cost and the path of each file. A slow test costs as much as ten quick ones. The set
# `rest` leaves out the files that have no test in it. A file with tests of another kind counts as costly.
costs() {
    local name path text quick slow
    for name; do
        path=$source/$name text=$source/$name
        if [ -f "$source/${name%.t}.c" ]; then path=./$name text=$source/${name%.t}.c; fi
        quick=$(grep -cE '^(it_|TEST\()' "$text" || true)
        slow=$(grep -cE '^ +slow( |$)|\bSLOW\(' "$text" || true)
        case $STOKER_TESTS in
        quick) echo "$((quick ? quick - slow : 99)) $path" ;;
        rest) if grep -qE '^ +slow$|tap\.py' "$text"; then echo "$slow $path"; fi ;;
        full) if grep -qE '^ +slow --full' "$text"; then echo "$slow $path"; fi ;;
        *) echo "$((quick + 9 * slow)) $path" ;;
        esac
    done
}

# The costly files go first, so that none is left to run alone at the end. Tests often wait, so there are
# more jobs than processors. Idle OpenMP threads in the C tests would otherwise spin.
files=$(costs "$@" | sort -s -k1,1nr | cut -d' ' -f2-)
export GOMP_SPINCOUNT=2500
# shellcheck disable=SC2086  # a list of flags
prove --exec 'env --default-signal=PIPE timeout -k 5 900' --directives -j"$(($(nproc) + 2))" ${PROVE_FLAGS:-} - <<<"$files"
