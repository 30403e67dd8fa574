#!/usr/bin/env bash
# The Python prompt in a paused or crashed script.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

PICTURES=$TESTS/inside/scripts/pictures.py

it_runs_python_in_the_paused_frame_and_changes_no_result() {
    slow --sanitize
    needs_torch
    python "$PICTURES" >alone
    stoker run --run-dir run --detach --set "$(script 7 pause)" python "$PICTURES"
    await_state run paused
    test "$(stoker ctl run py 'step, tuple(images.shape)')" = '(7, (6, 3, 16, 16))'
    stoker ctl run py 'mine = torch.rand(5); print("\x1b[2J", len(mine))' | grep -Fx '\x1b[2J 5'
    refuses 1 "NameError: name 'nothing'" stoker ctl run py nothing
    refuses 1 SystemExit stoker ctl run py 'sys.exit()'
    exits 124 timeout 1 stoker ctl run py 'time.sleep(1000)'
    test "$(stoker ctl run py 'len(mine)')" = 5
    logged run 'step 7: py len\(mine\)'
    holds run/script.json 'any(.changes[]; .python == "len(mine)")'
    finish run
    same alone <(tr -d '\r' <run/output.log)
}

it_waits_at_the_prompt_after_a_crash_while_a_dashboard_is_open() {
    slow --sanitize
    needs_torch
    open_terminal 80 24
    enter stoker run --run-dir run python "$PICTURES" crash
    shows CRASHED
    shows "KeyError: 'missing' \(.*pictures.py:[0-9]+\)"
    press -l 'step * 2'
    press Enter
    shows '^. 120 '
    status_is run '.trouble_id == "crashed" and .saved_step == 59'
    stoker ctl run batch | grep '^the batch of update 60'
    press Escape
    shows 'let it end'
    press Space
    shows FAILED
    status_is run '.script.exit_status == 1'
}

run_tests
