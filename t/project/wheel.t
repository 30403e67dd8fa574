#!/usr/bin/env bash
# The wheel and the bundle, as a user without root or a compiler meets them. `make check-wheel` runs this.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

with_wheel() {
    needs 'make wheel' compgen -G "$SHARNESS_BUILD_DIRECTORY/stoker-*.whl"
    WHEEL=$(compgen -G "$SHARNESS_BUILD_DIRECTORY/stoker-*.whl")
    TOOLCHAIN=$TESTS/../build-portable/toolchain
}

it_is_small_and_accepted_by_auditwheel() {
    slow
    with_wheel
    test "$(wc -c <"$WHEEL")" -lt 30000000
    "$TOOLCHAIN/bin/auditwheel" show "$WHEEL" | tr '\n' ' ' >audit
    grep -E 'consistent with the following platform tag: +"manylinux_2_(17|2[4-8])_' audit
}

it_installs_in_a_new_environment_and_needs_no_python_to_start() {
    slow
    with_wheel
    needs_torch
    python3 -m venv --without-pip 'some where'
    "$STOKER_TEST_PYTHON" -m pip --python 'some where/bin/python' install -q --no-index "$WHEEL"
    PATH=$PWD/'some where/bin':$PATH
    not grep -Ev 'some where|linux-vdso|ld-linux|/lib(c|m|dl|rt|pthread)\.so' <(ldd 'some where/bin/stoker')
    stoker demo --set train.max_steps=20 --json | holds - '.state == "finished"'
    learn subwords pairs.cfg train.max_steps=2 data.tokenizer=sentencepiece data.vocab_size=85
    stoker inspect "$TESTS/data/samples/openpyxl.xlsx"
    refuses 2 'pip install' stoker inspect "$TESTS/data/samples/polars.parquet"
    "$STOKER_TEST_PYTHON" -m pip --python 'some where/bin/python' install -q duckdb
    stoker inspect "$TESTS/data/samples/polars.parquet"
    stoker run --run-dir run --set "$(script 3 stop)" "$STOKER_TEST_TORCH" "$SCRIPTS/loop.py"
    stoker resume run --set 'script=()' --json | holds - '.state == "finished" and .resume.exact'
    stoker report run -o run.html
    test -f 'some where/share/man/man1/stoker.1'
    STOKER_CUDA_MODULE='some where/lib/stoker/stoker-cuda.so' stoker devices >listed
    grep -iE 'driver|^cuda:' listed
}

# The root holds glibc 2.28, the system's terminfo, a static shell, and nothing else.
it_runs_on_the_oldest_glibc_with_any_terminal() {
    slow
    with_wheel
    needs 'root, for chroot' test "$(id -u)" = 0
    needs busybox-static not ldd "$(command -v busybox)"
    mkdir -p root/{bin,dev,proc,tmp,opt,lib,usr/share}
    cp -R "$TOOLCHAIN"/*-conda-linux-gnu/sysroot/lib64 root
    cp -RL /lib/terminfo root/usr/share
    cp "$(command -v busybox)" root/bin/sh
    tar -C root/opt --strip-components=1 -xf "$SHARNESS_BUILD_DIRECTORY"/stoker-*.tar.gz
    test -f root/lib64/libc-2.28.so
    # shellcheck disable=SC2016  # for the shell in the new namespace
    local old=(unshare --mount sh -c 'mount --rbind /dev root/dev && mount --rbind /proc root/proc && exec chroot root /opt/bin/stoker "$@"' sh)
    "${old[@]}" run --run-dir /tmp/script --json sh -c 'echo "step 1 loss 2"; echo "step 2 loss 1"' | holds - '.step == 2'
    open_terminal
    enter env TERM=unheard-of "${old[@]}" demo --run-dir /tmp/demo --set train.max_steps=20
    shows FINISHED
}

it_builds_from_a_git_url_or_says_what_is_missing() {
    slow
    with_wheel
    python3 -m venv --without-pip env
    local pip=("$STOKER_TEST_PYTHON" -m pip --python env/bin/python install "git+file://$TESTS/..")
    not env PKG_CONFIG_LIBDIR=/nonexistent "${pip[@]}" 2>err
    grep 'needs these packages .*libconfig-dev' err
    "${pip[@]}"
    env/bin/stoker demo --set train.max_steps=20 --json | holds - '.state == "finished"'
}

run_tests
