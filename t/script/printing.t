#!/usr/bin/env bash
# Which of the numbers that a script prints become points, and at which steps. printed.c tests how
# single lines are read.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# Runs a script that prints standard input.
prints() {
    rm -rf run
    cat >lines
    watched run cat lines
}

# has_curves 'TAG STEP,VALUE...'...: the run has these curves, and no others.
has_curves() {
    same <(printf '%s\n' "$@" | sort) <(stoker metrics run | awk -F, '
        NR > 1 { points[$1] = points[$1] " " $2 "," $4 }
        END { for (tag in points) print tag points[tag] }' | sort)
}

it_makes_no_curves_of_what_is_printed_at_the_start() {
    prints <<'END'
Namespace(batch=64, epoch=30, lr=0.5, kl=0.25)
lr = 0.5
epoch: 30
epoch=30 batch=64 lr=0.5
epoch=30 batch=64 lr=0.5
Loading validation part: 0 rows
Loading validation part: 32 rows
Loading validation part: 64 rows
dropout: 0.25
dropout: 0.25
dropout: 0.25
epoch 0: loss 1.5 lr 0.25
epoch 1: loss 0.5 lr 0.25
END
    has_curves 'script/loss 0,1.5 1,0.5' 'script/lr 0,0.25 1,0.25'
    status_is run '.step == 1 and (.metrics | length) == 0'
}

it_makes_a_curve_of_an_unfamiliar_name_that_keeps_changing() {
    printf 'residual: %s\ntolerance: 0.5\n' 4.5 2.5 1.5 0.5 | prints
    has_curves 'script/residual 0,4.5 1,2.5 2,1.5 3,0.5'
    printf 'round %s: solved=7\n' 10 20 | prints
    has_curves 'script/solved 10,7 20,7'
}

it_adds_no_points_for_a_closing_summary() {
    prints <<'END'
epoch 1 loss 1.5
epoch 2 loss 0.5
{
  "history": [
    {
      "epoch": 1,
      "validation": {
        "loss": 3.5
      }
    }
  ],
  "loss": 1.0,
  "test": {
    "accuracy": 0.75
  }
}
epoch  loss  val_acc
1      1.5   0.25
Final loss: 0.50
END
    has_curves 'script/loss 1,1.5 2,0.5' 'test/accuracy 2,0.75'
    status_is run '.step == 2'
}

it_adds_no_points_for_a_history_that_is_printed_again() {
    {
        printf 'epoch %s loss %s\n' 1 1.25 2 0.75 3 0.50
        printf "{'epoch': %s, 'loss': %s}\n" 1 1.2512 2 0.7512 3 0.5012
    } | prints
    has_curves 'script/loss 1,1.25 2,0.75 3,0.5'
    printf '%s epoch %s loss %s\n' warm 1 1.5 warm 2 0.75 tuning 1 0.5 | prints
    has_curves 'script/loss 1,1.5 2,0.75 3,0.5'
}

it_reads_a_json_block_for_each_epoch() {
    printf '{\n  "epoch": %s,\n  "val_loss": %s\n}\n' 1 2.5 2 1.5 3 1.5 | prints
    has_curves 'valid/loss 1,2.5 2,1.5 3,1.5'
}

it_tells_a_repeat_from_a_plateau() {
    prints <<'END'
step 1 test loss: 0.7500
test loss 0.75 is a new best
step 2 test loss: 0.1250
step 2 test loss: 0.1250
Saving the model with test loss 0.12
step 3 test loss: 0.1250
END
    has_curves 'test/loss 1,0.75 2,0.125 3,0.125'
    printf 'loss %s\n' 0.5 0.5 0.5 | prints
    has_curves 'script/loss 0,0.5 1,0.5 2,0.5'
}

it_keeps_the_phrases_of_different_lines_apart() {
    prints <<'END'
Initial: val loss 9.5
step 1 loss 2.5
step 1 average loss 3.5
step 1 average val loss 4.5
[EMA] val loss 5.5
step 2 loss 1.5
step 2 average loss 2.5
step 2 average val loss 3.5
END
    has_curves 'script/loss 1,2.5 2,1.5' 'script/average_loss 1,3.5 2,2.5' \
        'valid/loss 0,9.5 1,4.5 2,3.5' 'valid/ema_loss 1,5.5'
}

it_counts_steps_across_epochs() {
    printf '| epoch %s | %s/ 100 batches | loss %s\n' 1 40 4.5 1 80 3.5 2 40 2.5 2 80 1.5 | prints
    has_curves 'script/loss 40,4.5 80,3.5 140,2.5 180,1.5'
    printf 'Epoch %s/2\n10/10 - 1s - loss: %s\n' 1 2.5 2 1.5 | prints
    has_curves 'script/loss 10,2.5 20,1.5'
    printf 'Epoch %s\nloss: %s\n' 1 2.5 2 1.5 | prints
    has_curves 'script/loss 1,2.5 2,1.5'
}

run_tests
