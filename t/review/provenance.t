#!/usr/bin/env bash
# What made a run: show, diff and note.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

commit_all() {
    needs git command -v git
    git init -qb trunk .
    git add .
    git -c user.name=test -c user.email=test@example.org commit -qm first
}

it_shows_the_commit_the_settings_and_what_was_done_by_hand() {
    echo 'one' >tracked.txt
    commit_all
    echo 'HF_TOKEN=abcdefgh https://hooks.slack.com/services/T0/B0/abcdefgh' >>tracked.txt
    train run --epochs 2 --set "$(script 10 'lr 0.02')"
    stoker show run --json >page
    holds page ".code.commit == \"$(git rev-parse HEAD)\" and .code.branch == \"trunk\""
    holds page '.code.diff | contains("+HF_TOKEN=*** https://hooks.slack.com/services/***")'
    holds page '.settings["train.epochs"] == 2 and .settings["optimizer.weight_decay"] == 0.01'
    holds page '.scores["valid loss"] == .metrics.loss and .steering[0].step == 10 and .checkpoints[-1].step == 40'
    not grep -r abcdefgh run
    stoker show run >text
    grep -E '^code +commit [0-9a-f]{12} on trunk, with uncommitted changes' text
    grep -E '^by hand +step 10: .*2.00e-02' text
    stoker rm run
    test ! -e run
}

it_compares_settings_data_and_steering_and_then_the_scores() {
    train a --epochs 1 --lr 0.001
    train same --epochs 1 --lr 0.001
    sed -i 2d table.csv
    train b --epochs 1 --lr 0.5 --set "$(script 10 'lr 0.02')"
    stoker diff a b >text
    grep -E '^  optimizer.lr +0.001 +0.5$' text
    not grep batch_size text
    grep -E '^data ' text
    grep -E '^  b, step 10: ' text
    grep -E "^  valid loss +$(printf '%.4f' "$(status_of a .metrics.loss)") " text
    stoker diff a same >text
    grep 'same settings' text
    refuses 2 missing stoker diff a missing
}

it_shows_a_run_of_the_first_release() {
    cp -R "$TESTS/format-1/tabular" old
    stoker show old --json | holds - '.code.commit == "" and .settings.seed == 1'
    stoker diff old old >text
    grep 'same settings' text
}

it_keeps_notes_as_text_and_takes_them_from_the_menu() {
    mkdir runs
    train runs/a --epochs 1
    stoker note a first
    stoker note a "$(printf 'wider\nnet \033[31m')" --  --hf_token=abcdefgh
    stoker show a --json | holds - '[.notes[].text] == ["first", "wider net \\x1b[31m --hf_token=***"]'
    stoker runs >list
    grep -F 'wider net \x1b[31m' list
    refuses 2 'a note is some text' stoker note a ' '
    open_terminal 120
    enter stoker
    shows 'wider net'
    press N
    press -l 'from the menu'
    press Enter
    shows 'finished.*from the menu'
}

it_records_a_scripts_code_packages_and_resolved_arguments() {
    slow --sanitize
    needs_torch omegaconf
    mkdir mnist
    cp "$SCRIPTS/settings.py" mnist/main.py
    stoker run --set "$(script 6 stop)" --set log.histograms_every=1 python mnist/main.py --lr 0.2
    stoker show mnist-1 --json >page
    holds page '.settings | .lr == 0.2 and .["batch-size"] == 16 and .["api-key"] == "***" and .rows == 64'
    # shellcheck disable=SC2016 # the interpolation must stay unresolved
    holds page '.settings | .["net.hidden"] == 8 and .["optimizer.momentum"] == 0.5 and (.home | startswith("${"))'
    holds page ".packages.torch == \"$(python -c 'import torch.version as v; print(v.__version__)')\""
    holds page '.code.sources | has("mnist/main.py") and (keys | any(contains("torch/")) | not)'
    not grep -r --exclude='*.safetensors' plainwords runs
    sed -i 's/^model.0..requires_grad_(False)/&  # frozen/' mnist/main.py
    stoker resume mnist-1 2>err
    grep 'changed since the run last started: mnist/main.py' err
    stoker diff mnist-1 >text
    grep -Fx '+model[0].requires_grad_(False)  # frozen' text
    stoker runs --where batch_size=16 --where 'lr>0.1' --json | holds - 'length == 1 and .[0].headline == "accuracy"'
    open_terminal
    enter stoker view runs/mnist-1
    shows 'accuracy 0\.[0-9]+  best 0\.[0-9]+'
    shows '0 Linear +no gradient'
    shows '2 Linear'
}

run_tests
