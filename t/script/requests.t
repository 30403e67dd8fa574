#!/usr/bin/env bash
# The host's requests to an agent, and the policy for non-finite values. A stand-in agent speaks the
# protocol, so PyTorch is not needed.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# The agent waits in the middle of any request while the file `hold` exists. Its updates from step
# $NAN_FROM to $NAN_TO have a gradient that is not finite.
write_agent() {
    needs python3 python3 -c pass
    cat >agent.py <<'END'
import json, os, pathlib, select, signal, socket, time

signal.signal(signal.SIGINT, signal.default_int_handler)
link = socket.socket(socket.AF_UNIX)
link.connect("\0" + os.environ["STOKER_AGENT"])
lines = link.makefile("rb", buffering=0)
lines.readline()
step, barriers, barrier_at, finished = 0, 0, float("inf"), False

def send(**message):
    link.sendall(json.dumps(message).encode() + b"\n")

def work(request):
    def write_state(name):
        if "folder" in request:
            os.makedirs(request["folder"], exist_ok=True)
            pathlib.Path(request["folder"], name).touch()
    write_state("first-half")
    pathlib.Path("working").touch()
    while os.path.exists("hold"):
        time.sleep(0.01)
    write_state("second-half")
    if request["do"] == "save":
        pathlib.Path(request["path"]).write_text(str(step))
    if request["do"] == "eval":
        send(done=False, reason="a reply to another request", barrier=barriers, request=request["request"] + 1)
        send(step=step, metrics={"eval_loss": 0.5})
    print(request["do"], "done", flush=True)
    return {"lost_best": os.path.exists("lost")} if request["do"] == "load" else {"resumable": True}

def meet(**about):
    global barriers, barrier_at, finished
    barriers += 1
    send(waiting=barriers, groups=[{"name": "model", "lr": 0.1}], **about)
    while (message := json.loads(lines.readline()))["do"] != "go":
        finished |= message["do"] == "finish"
        if "request" in message:
            send(done=True, result=work(message), barrier=barriers, request=message["request"])
    barrier_at = message.get("barrier_at", float("inf"))
    return message

send(hello={"rank": 0, "ranks": 1, "local_ranks": 1, "framework": "Trainer", "bytes": 100, "keeps": {"monitor": "loss"}})
meet()
while not finished:
    if int(os.environ.get("NAN_FROM", 0)) <= step + 1 <= int(os.environ.get("NAN_TO", 0)):
        print("skipped" if meet(mid_update=True, nonfinite="gradient")["skip"] else "applied", step + 1, flush=True)
    step += 1
    send(group="model", step=step, lr=0.1, loss=1.0, guard="done")
    if select.select([link], [], [], 0.002)[0]:
        barrier_at = min(barrier_at, json.loads(lines.readline()).get("step", barrier_at))
    if step >= barrier_at:
        meet()
END
}

# A library that moves Stoker's clock on by ten minutes every 40 ms, while the file `hurry` exists.
write_clock() {
    cat >clock.c <<'END'
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static _Atomic long tick, gained;
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock != CLOCK_MONOTONIC)
        return result;
    long present = now->tv_sec * 25 + now->tv_nsec / 40000000;
    if (present != tick && access("hurry", F_OK) == 0)
        gained += 600;
    tick = present;
    now->tv_sec += gained;
    return result;
}
END
    cc -shared -fPIC clock.c -o clock.so
}

# start_agent RUN FLAG...: with no checkpoints by time.
start_agent() {
    write_agent
    write_clock
    LD_PRELOAD=$PWD/clock.so stoker run --run-dir "$1" --detach --set checkpoint.every=1000000 "${@:2}" \
        env -u LD_PRELOAD python3 agent.py
}

start_paused_agent() {
    start_agent run --set "$(script 5 pause)"
    await_state run paused
}

it_takes_only_the_reply_to_its_own_request_and_hands_on_the_result() {
    start_paused_agent
    stoker ctl run eval | grep 'step 5: loss 0.5'
    stoker ctl run checkpoint
    test "$(find run/checkpoints -type f -printf '%P\n' | sort | xargs)" = 'step-5.safetensors step-5/first-half step-5/second-half'
    # Without the loop's state, a rollback is a request too.
    rm -r run/checkpoints/step-5
    stoker ctl run rollback
    status_is run '.best_step == 5'
    touch lost
    stoker ctl run rollback
    status_is run '.best_step == 0'
}

it_gives_a_save_up_at_its_deadline_and_never_counts_it() {
    start_paused_agent
    touch hold hurry
    refuses 1 "has not answered \`save\` after 30 min" stoker ctl run checkpoint
    rm hurry
    refuses 1 'still working on an earlier request' stoker ctl run eval
    rm hold
    eventually grep 'save done' run/output.log
    eventually stoker ctl run eval
    test "$(saved_steps run)" = ''
    refuses 1 'no checkpoint yet' stoker ctl run rollback
    stoker ctl run continue
    eventually status_is run '.step > 5'
    stoker ctl run stop
    local last
    last=$(status_of run .saved_step)
    test "$(cd run/checkpoints && echo *)" = "step-$last step-$last.safetensors"
}

it_does_not_resume_from_a_state_that_was_half_written() {
    start_agent run --set "$(script 5 checkpoint 8 pause)"
    await_state run paused
    stoker ctl run stop
    mkdir run/checkpoints/step-8.tmp
    touch run/checkpoints/step-8.tmp/unfinished
    stoker resume run --detach
    eventually logged run 'step 5: resumed'
    test ! -e run/checkpoints/step-8.tmp
}

it_lets_a_save_finish_at_the_first_stop() {
    start_paused_agent
    touch hold
    stoker ctl run checkpoint >saved &
    eventually test -e working
    kill -TERM "$(status_of run .pid)"
    eventually holds run/script.json '.stop.is_asked and .stop.sent == 0'
    rm hold
    wait $!
    await_state run stopped
    test "$(saved_steps run)" = 5
}

it_breaks_a_save_off_at_the_second_stop() {
    start_paused_agent
    touch hold
    stoker ctl run stop >first &
    eventually test -e working
    stoker ctl run stop | grep 'sent the script SIGINT'
    wait $!
    grep 'stopped at step 5' first
    test -z "$(ls -A run/checkpoints)"
}

it_stops_during_a_validation_that_does_not_end() {
    start_paused_agent
    touch hold
    not stoker ctl run eval 2>refused &
    eventually test -e working
    refuses 1 'reads its own data' stoker ctl run drop 3
    kill -TERM "$(status_of run .pid)"
    eventually holds run/script.json .stop.is_asked
    touch hurry
    await_state run stopped
    wait $!
    grep 'was interrupted' refused
}

BLOWS_UP=(--set optimizer.lr=1e30 --set optimizer.clip_norm=0 --set schedule.warmup=0 --set train.epochs=9)

it_fails_either_kind_of_run_when_nobody_answers_the_pause() {
    NAN_FROM=4 NAN_TO=4 start_agent script --set train.on_nonfinite=pause
    LD_PRELOAD=$PWD/clock.so stoker train "${SMALL[@]}" "${BLOWS_UP[@]}" --run-dir built-in --detach --set train.on_nonfinite=pause
    local run
    for run in script built-in; do
        eventually status_is "$run" '.state == "paused" and .trouble_id == "non-finite"'
    done
    touch hurry
    for run in script built-in; do
        await_state "$run" failed
        status_is "$run" '.trouble_id == "non-finite" and (.trouble | test("^non-finite.*nobody answered the pause"))'
        test "$(saved_steps "$run" | xargs -n1 | tail -1)" = "$(status_of "$run" .saved_step)"
    done
    status_is script '.saved_step == 3'
}

it_skips_a_hundred_updates_of_either_kind_and_then_fails() {
    NAN_FROM=2 NAN_TO=999 start_agent script --set train.on_nonfinite=skip
    not train built-in "${BLOWS_UP[@]}" --set train.on_nonfinite=skip
    local run
    for run in script built-in; do
        await_state "$run" failed
        status_is "$run" '.saved_step == 101 and (.trouble | test("update 102.*so were the hundred before it"))'
        test "$(logged "$run" 'skipping it' | wc -l)" = 1
    done
}

it_skips_the_update_when_a_paused_script_is_continued() {
    NAN_FROM=4 NAN_TO=4 start_agent run --set train.on_nonfinite=pause
    await_state run paused
    logged run 'paused: stop, or continue to skip it'
    stoker ctl run continue
    eventually grep 'skipped 4' run/output.log
    touch hurry
    eventually status_is run '.state == "running" and .trouble_id == "" and .elapsed_seconds > 4000'
}

it_rolls_a_script_back_three_times_and_then_fails() {
    NAN_FROM=6 NAN_TO=999 start_agent run --set train.on_nonfinite=rollback --set "$(script 2 checkpoint)"
    await_state run failed
    status_is run '.groups[0].manual == 0.125 and (.trouble | test("three rollbacks did not help"))'
}

it_only_warns_a_script_that_nobody_watches() {
    NAN_FROM=4 NAN_TO=4 start_agent run
    eventually grep 'applied 4' run/output.log
    logged run 'warning: .*non-finite gradient in update 4$'
}

run_tests
