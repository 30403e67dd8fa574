#!/usr/bin/env bash
# The examples in etc/, built against an installed copy.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

read -ra COMPILER <<<"${STOKER_CC:-cc}"

install_copy() {
    MAKEFLAGS='' make -s -C "$SHARNESS_BUILD_DIRECTORY" install DESTDIR="$PWD/root"
    local description
    description=$(find "$PWD/root" -name stoker.pc)
    export PKG_CONFIG_PATH=${description%/*} LD_LIBRARY_PATH=${description%/*/*} PKG_CONFIG_SYSROOT_DIR=$PWD/root
    export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
    PATH=$(dirname "$(find "$PWD/root" -name stoker -type f)"):$PATH
    read -ra FLAGS < <(pkg-config --cflags --libs stoker)
}

it_exports_the_documented_interface_and_no_more() {
    install_copy
    grep -oE '\bstoker_[a-z_]+\(' "$(find root -name stoker.h)" | tr -d '(' | grep -vx stoker_plugin | sort -u >declared
    test "$(wc -l <declared)" -ge 10
    same declared <(nm -D --defined-only "$LD_LIBRARY_PATH/libstoker.so" | awk '{ print $3 }' | sort)
    same declared <(nm -D --defined-only "$(command -v stoker)" | grep -oE '\bstoker_.*' | sort)
    while read -r name; do grep -q "\b$name(" "$(find root -name libstoker.3)"; done <declared
}

it_completes_commands_flags_and_runs() {
    install_copy
    # shellcheck source=/dev/null
    . "$(find root -name stoker.bash)"
    offered() { COMP_WORDS=(stoker "$@") COMP_CWORD=$#; _stoker stoker || return; echo "${COMPREPLY[*]}"; }
    mkdir -p runs/{first-1,"f\$(touch ran)"}
    test "$(offered res)" = resume
    test "$(offered train --ra)" = --ranks
    test "$(offered attach f)" = first-1
    test "$(offered ctl last st)" = 'status stop steps stack'
    test ! -e ran
}

it_finds_the_relay_and_the_agent_for_a_script() {
    needs python3 python3 -c pass
    install_copy
    stoker run python3 -c 'import sys; print(sys.modules["stoker_agent"].__file__)' | grep "^$PWD/root/"
}

it_builds_a_program_whose_run_is_steered_killed_and_resumed() {
    install_copy
    "${COMPILER[@]}" -Wall -Wextra -Werror "$TESTS/../etc/example.c" "${FLAGS[@]}" -lm -o example
    local short=(train.max_steps=600 train.batch_size=64 eval.every=200 checkpoint.every=100)
    ./example unbroken "${short[@]}" "$(script 250 'lr 0.003')" | grep 'unbroken finished: a wave of 2.5 and 1.2 looks like 2.[456] and 1.[123]'
    jq -en "$(value_at unbroken train/guess 9) + 0.1 * $(value_at unbroken train/rebuild 9) - $(value_at unbroken train/loss 9) | fabs < 1e-6"

    ./example run "${short[@]}" "$(script 250 pause)" &
    await_state run paused
    stoker ctl run lr 0.003
    kill_run run
    refuses 2 'only the program' stoker resume run
    ./example run "${short[@]}" "$(script 250 pause)" &
    await_state run paused
    finish run
    wait $!
    same_runs unbroken run
}

it_loads_a_callback_from_a_shared_object() {
    install_copy
    read -ra FLAGS < <(pkg-config --cflags stoker)
    "${COMPILER[@]}" -Wall -Wextra -Werror -shared -fPIC "$TESTS/../etc/stop_below.c" "${FLAGS[@]}" -o stop_below.so
    train run --set train.epochs=50 --set 'callbacks=({library = "stop_below.so"; argument = "0.3";})'
    holds run.json '.state == "stopped" and .metrics.loss < 0.3'
    test "$(curve run valid/loss | awk -F, '$2 < 0.3' | wc -l)" = 1
    jq -en "$(value_at run valid/loss 20) - $(value_at run train/loss 20) - $(value_at run gap 20) | fabs < 1e-6"
    grep 'the goal is reached' run.log
    refuses 2 'did not accept the argument "low"' stoker train "${SMALL[@]}" --set 'callbacks=({library = "stop_below.so"; argument = "low";})'
}

run_tests
