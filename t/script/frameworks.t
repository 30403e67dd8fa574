#!/usr/bin/env bash
# `stoker run` on Transformers' Trainer and on Lightning, and the logs that they write.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

TRAINER=(python "$SCRIPTS/hf_trainer.py")
LIGHTNING=(python "$SCRIPTS/lightning_trainer.py")

# Prints the files without what differs between any two runs.
timeless() {
    sed -E "s/'[a-z_]*(runtime|per_second)': '[^']*'//g; s/Writing model shards.*//; /mtime may not be reliable|triton not found/d" "$@"
}

# The same as alone: untouched; at half the rate, doubled; and with a validation, a rollback, a stop and a resume.
ends_the_same() {
    "$@" out 0.004 >alone.out 2>alone.err
    mv out alone
    watched run "$@" out 0.004
    same <(timeless alone.out alone.err) <(timeless run.out run.err)
    same <(cd alone; find . | sort) <(cd out; find . | sort)
    cmp alone/model.safetensors out/model.safetensors
    not logged run warning
    status_is run '.step == 30 and .steps == 30 and .epochs == 3'

    at_rate doubled 0.004 "$@" doubled.out 0.002
    cmp alone/model.safetensors doubled.out/model.safetensors
    same <(curve run train/loss) <(curve doubled train/loss)

    stoker run --run-dir resumed --detach --set "$(script 5 eval 10 checkpoint 20 pause)" "$@" resumed.out 0.004
    await_state resumed paused
    stoker ctl resumed rollback 10 | grep 'rolled back to step 10'
    stoker ctl resumed continue
    eventually status_is resumed '.state == "paused" and .step == 20'
    stoker ctl resumed stop
    status_is resumed '.state == "stopped" and .step == 20 and .script.exit_status == 0'
    stoker resume resumed --set 'script=()'
    cmp alone/model.safetensors resumed.out/model.safetensors
    same <(curve run train/loss) <(curve resumed train/loss)
    test "$(curve resumed valid/loss | cut -d, -f1 | xargs)" = '5 10 20 30'
    not logged resumed warning
}

it_follows_steers_and_resumes_trainer() {
    slow
    needs_python torch transformers accelerate
    ends_the_same "${TRAINER[@]}"
    local name
    for name in loss:train/loss grad_norm:train/grad_norm learning_rate:train/lr eval_accuracy:valid/accuracy; do
        jq -r ".log_history[] | select(.${name%:*}) | \"\\(.step),\\(.${name%:*})\"" alone/trainer_state.json >expected
        agrees run "${name#*:}" 1e-5 <expected
    done
    agrees alone eval/accuracy 0 <expected
}

it_follows_steers_and_resumes_lightning() {
    slow
    needs_python torch lightning safetensors
    ends_the_same "${LIGHTNING[@]}"
    # Lightning numbers its steps from 0.
    curve alone train_loss | awk -F, '{ print $1 + 1 "," $2 }' >expected
    agrees run train/loss 1e-6 <expected
    agrees run script/train_loss 1e-6 <expected
    curve alone val_acc | awk -F, '{ print $1 + 1 "," $2 }' | agrees run valid/acc 1e-6
    open_terminal
    enter stoker view alone doubled.out
    shows 'lr +0\.004 +0\.002'
}

it_resumes_trainer_from_the_newest_weights_that_were_not_rejected() {
    slow
    needs_python transformers accelerate
    stoker run --run-dir run --detach --set "$(script 3 checkpoint 12 checkpoint 12 pause 22 pause)" \
        python "$SCRIPTS/hf_overshoot.py" best
    await_state run paused
    stoker runs | grep -E 'loss [0-9.]+e-0[78]'
    # With Trainer's own state gone, only the weights go back.
    rm -r run/checkpoints/step-3
    stoker ctl run rollback 3
    not grep loss <(stoker runs)
    kill -TERM "$(status_of run .pid)"
    await_state run stopped
    status_is run '.script.exit_status == 143'
    not grep published run/output.log

    # Killed with its host and its relay, so that the newest checkpoint is the script's own.
    stoker resume run --detach
    eventually status_is run '.state == "paused" and .step == 22'
    grep 'from step 12 with 0.3' run/output.log
    local relay
    relay=$(pgrep -P "$(status_of run .pid)")
    # shellcheck disable=SC2046  # a list of processes
    kill -KILL "$relay" $(pgrep -P "$relay") "$(status_of run .pid)"
    await_state run lost
    stoker resume run --set 'script=()' >resumed.out
    grep 'from step 20 with 1.1' resumed.out
    # The best of the abandoned stretch, 1.0 at step 10, is neither loaded nor shown.
    grep 'published 1.1' resumed.out
    stoker runs | grep 'loss 0.1000'
}

it_shows_the_last_score_of_a_trainer_that_keeps_its_last_weights() {
    slow --full
    needs_python transformers accelerate
    watched run python "$SCRIPTS/hf_overshoot.py"
    grep 'published 4.0' run.out
    stoker runs | grep 'loss 3.000'
    test "$(saved_steps run)" = '10 40'
}

it_saves_lightning_after_its_callbacks_and_takes_its_best_back() {
    slow
    needs_python torch lightning
    python "$SCRIPTS/lightning_average.py" >alone.out
    watched run --set "$(script 15 stop)" python "$SCRIPTS/lightning_average.py"
    stoker resume run >resumed.out
    cmp alone.out resumed.out
    grep 'keeps .*step=20.ckpt' alone.out
    # After a rollback of the weights alone, the best of the abandoned stretch is no longer Lightning's best.
    rm -r saved
    stoker run --run-dir back --detach --set "$(script 5 checkpoint 25 pause)" python "$SCRIPTS/lightning_average.py"
    await_state back paused
    rm -r back/checkpoints/step-5
    stoker ctl back rollback 5
    finish back
    grep 'keeps .*step=30.ckpt' back/output.log
}

it_shows_the_hyperparameters_that_tensorboard_was_given() {
    slow --full
    needs_python torch tensorboard
    python -c 'if 1:
        from torch.utils.tensorboard import SummaryWriter
        for name, lr in ("a", 0.1), ("b", 3e-05):
            with SummaryWriter("logs") as writer:
                writer.add_hparams({"lr": lr, "optimizer": name + "dam", "fused": name == "a", "depth": 4}, {"f1": 0.5}, run_name=name)'
    rm logs/events*
    open_terminal
    enter stoker view logs
    shows 'lr +0\.1 +3e-05'
    shows 'optimizer +adam +bdam'
    shows 'fused +(true +false|1 +0)'
    not on_screen depth
}

it_validates_and_ends_trainer_after_a_cooldown() {
    slow --full
    needs_python transformers accelerate
    watched run --set "$(script 10 'finish 3')" "${TRAINER[@]}" out 0.004
    status_is run '.state == "finished" and .step == 13 and .script.exit_status == 0'
    test -n "$(value_at run valid/loss 13)"
}

run_tests
