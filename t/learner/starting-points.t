#!/usr/bin/env bash
# model.init and freezing.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

it_starts_from_all_of_an_earlier_runs_weights() {
    train first --set train.epochs=5
    train second --set model.init=first --set train.epochs=1 --set "$(script 0 eval)"
    grep 'model.init: loaded 6 tensors' second.log
    grep 'model.init: left new 0 tensors' second.log
    holds first.json ".metrics.loss - $(value_at second valid/loss 0) | fabs < 1e-6"
    train third --set model.init=first/checkpoints/step-100.safetensors --set train.epochs=1
    grep 'skipped 0 tensors' third.log
    not grep warning second.log third.log
    rm -r first
    stoker replay second --run-dir again
    same_runs second again
}

it_puts_a_new_head_on_a_frozen_body() {
    train first --set train.epochs=5
    train second --set model.init=first --set 'model.init_layers=layer *' --set train.epochs=5 --set loss.kind=cross_entropy \
        --set 'optimizer.groups={body = {layers = "layer *"; frozen = true;};}'
    grep 'loaded 4 tensors: hidden.0.linear.weight' second.log
    grep 'skipped 2 tensors: output.weight, output.bias' second.log
    grep 'left new 2 tensors: output.weight, output.bias' second.log
    not grep warning second.log
    test "$(tensor first/model.safetensors hidden.1.linear.weight)" = "$(tensor second/model.safetensors hidden.1.linear.weight)"
    test "$(tensor second/checkpoints/step-0.safetensors output.weight)" != "$(tensor second/model.safetensors output.weight)"
    stoker resume second --set train.epochs=9 --set optimizer.groups.body.frozen=false
    test "$(tensor first/model.safetensors hidden.1.linear.weight)" != "$(tensor second/checkpoints/step-180.safetensors hidden.1.linear.weight)"
}

it_refuses_what_does_not_fit_and_warns_of_other_data() {
    train first --set train.epochs=1
    local from=(stoker train "${SMALL[@]}" --set model.init=first)
    refuses 2 'hidden.1.linear.weight is F32 [8, 16], but the model needs F32 [4, 16]' "${from[@]}" --set model.hidden=16,4
    refuses 2 'no layer is called "body"' "${from[@]}" --set model.init_layers=body
    refuses 2 'has no tensor hidden.2.linear.weight' "${from[@]}" --set model.hidden=16,8,8 --set 'model.init_layers=layer 3'
    refuses 2 'not a whole safetensors file' "${from[@]}" --set model.init=table.csv
    refuses 2 'cannot read' "${from[@]}" --set model.init=absent
    refuses 2 'every layer is frozen' "${from[@]}" --set optimizer.groups.net.frozen=true
    not compgen -G 'runs/*'
    "${from[@]}" --set train.epochs=1 --set seed=2 2>&1 | grep 'warning: model.init: first was trained on other columns or rows'
}

it_takes_weights_that_another_program_saved_with_our_metadata() {
    train first --set train.epochs=1
    LC_ALL=C sed -E 's/("checksum":"[0-9a-f]{8}"),("format":"pt")/\2,\1/' first/model.safetensors >resaved.safetensors
    not cmp first/model.safetensors resaved.safetensors
    train second --set model.init=resaved.safetensors --set train.epochs=1
    grep 'model.init: loaded 6 tensors' second.log
    { head -c -4 first/model.safetensors; printf oops; } >damaged.safetensors
    refuses 2 'its checksum does not match' stoker train "${SMALL[@]}" --set model.init=damaged.safetensors
}

run_tests
