#!/usr/bin/env bash
# The list of runs, tags, and removing runs.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/tmux.sh
. "$TESTS/support/tmux.sh"

three_runs() {
    stoker train "${SMALL[@]}" --epochs 3 --name good --lr 0.02 --tag keep
    stoker train "${SMALL[@]}" --epochs 3 --name slow --lr 1e-5 --tag keep --tag odd
    stoker train "${SMALL[@]}" --epochs 3 --name fair --lr 0.002 --batch-size 40
}

listed() {
    stoker runs --csv "$@" | tail -n +2 | cut -d, -f1 | sed 's,runs/,,; s/-1$//' | paste -sd' '
}

it_shows_the_settings_that_differ_and_the_kept_score() {
    three_runs
    stoker runs >list
    grep -E '^run .*score.* lr' list
    grep batch_size list
    not grep -E 'epochs|hidden' list
    grep -E "good-1 .*loss $(printf %.4f "$(status_of good-1 .score)")" list
    stoker runs --csv | first 1 | grep ',optimizer.lr'
}

it_sorts_and_filters() {
    three_runs
    test "$(listed --sort score)" = 'good fair slow'
    test "$(listed --sort optimizer.lr)" = 'slow fair good'
    test "$(listed --sort lr --where 'lr>1e-4')" = 'fair good'
    test "$(listed --where 'optimizer.lr<0.01' --where train.batch_size=20)" = slow
    test "$(listed --where lr=2e-2)" = good
    test "$(listed --sort score --tag keep)" = 'good slow'
    refuses 2 'nonsense' stoker runs --sort nonsense
    refuses 2 'nonsense' stoker runs --where nonsense=1
}

it_adds_and_removes_tags() {
    three_runs
    stoker tag fair-1 odd
    stoker tag slow-1 odd --remove
    test "$(listed --tag odd)" = fair
    exits 2 stoker tag fair-1 $'red\e[31m'
}

it_removes_only_runs_that_have_ended() {
    train ended --epochs 2
    start_paused live 5
    mkdir photos
    touch photos/cat
    refuses 2 'live' stoker rm ended live
    refuses 2 'photos' stoker rm ended photos
    refuses 2 'run' stoker rm .
    test -f photos/cat -a -f ended/status.json -a -f live/status.json
    stoker rm ended --checkpoints
    not compgen -G 'ended/checkpoints/*'
    stoker predict ended table.csv
    stoker rm ended
    test ! -e ended
}

it_keeps_last_and_names_within_the_project() {
    mkdir mine theirs
    cp table.csv mine
    cp table.csv theirs
    (cd mine; stoker train "${SMALL[@]}" --epochs 1)
    (cd theirs; start_paused runs/other-1 5 --lr 0.5; start_paused far/table-1 5)
    refuses 2 "never another project's" stoker ctl last stop
    cd mine || return
    status_is last '.run == "runs/table-1"'
    status_is table-1 '.run == "runs/table-1"'
    status_is other-1 '.state == "paused"'
    test "$(stoker runs --json --sort step | jq -c 'map(.here)')" = '[true,false,false]'
    stoker runs >list
    sed -n '/^Started elsewhere:/,$p' list | grep theirs/runs/other-1
    not grep -w lr list

    kill_run ../theirs/runs/other-1
    refuses 2 'give its folder' stoker rm other-1
    stoker rm last
    test ! -e runs/table-1 -a -f ../theirs/runs/other-1/status.json
    refuses 2 "never another project's" stoker rm last
}

it_counts_a_run_dir_as_the_projects_own() {
    stoker train "${SMALL[@]}" --epochs 1
    mkdir a b
    train a/run --epochs 1
    train b/run --epochs 1
    status_is last '.run == "b/run"'
    refuses 2 'run could be b/run or a/run' stoker rm run
    stoker rm last
    test ! -e b/run -a -d a/run -a -d runs/table-1

    # Another project's run takes the place of one that was deleted by hand.
    rm -r a/run
    cp table.csv b
    (cd b; train ../a/run --epochs 1)
    status_is last '.run == "runs/table-1"'
}

it_removes_only_what_it_wrote() {
    mkdir here
    cd here || return
    stoker train ../table.csv "${SMALL[@]:1}" --epochs 2 --run-dir . --tag a --set log.formats=jsonl
    mkdir checkpoints/abandoned-1
    touch checkpoints/{abandoned-1/step-3.safetensors,step-9.safetensors.tmp}
    local mine=(./.gitignore ./assets/logo.png ./checkpoints/step-40-good.safetensors ./events.out.tfevents.1.host ./metrics.csv ./notes.txt)
    touch "${mine[@]}"
    stoker rm . --checkpoints
    test "$(ls checkpoints)" = step-40-good.safetensors
    stoker rm . | grep 'did not write: .*notes.txt'
    test "$(find . -type f | sort | paste -sd' ')" = "${mine[*]}"
    cd ..

    stoker run --plain --run-dir out sh -c 'mkdir -p out/assets; cd out; touch model.safetensors metrics.csv assets/data.json'
    stoker rm out
    test "$(find out -type f | sort | paste -sd' ')" = 'out/assets/data.json out/metrics.csv out/model.safetensors'
}

it_removes_a_sweep_but_not_the_users_files_in_it() {
    stoker sweep "${SMALL[@]}" --epochs 1 --vary optimizer.lr=0.01,0.02 --jobs 1 --run-dir sweep
    stoker fork sweep/trial-1 --run-dir sweep/fork
    touch sweep/trial-2/plot.png
    stoker rm sweep sweep/trial-1
    test "$(find sweep -path sweep/fork -prune -o -type f -print)" = sweep/trial-2/plot.png
    status_is sweep/fork '.state == "finished"'
    test ! -e sweep/trial-1
}

it_refuses_to_remove_the_base_of_adapters() {
    local base='the "base"'
    jq -nc 'range(8) | {prompt: "who", completion: "Ada"}' >chats.jsonl
    local short=(--set train.max_steps=2 --set eval.reply_tokens=1)
    stoker train chats.jsonl --set data.kind=chat --set model.width=32 --set model.layers=1 "${short[@]}" --run-dir "$base"
    mkdir other
    (cd other; stoker train ../chats.jsonl --pretrained "../$base" --set lora.rank=2 "${short[@]}" --name lora)
    stoker train chats.jsonl --pretrained "./$base" --set lora.rank=0 "${short[@]}" --run-dir whole
    refuses 2 'is needed by other/runs/lora-1 for model.pretrained' stoker rm whole "$base"
    stoker rm "$base" --checkpoints
    stoker eval other/runs/lora-1 chats.jsonl
    stoker rm "$base" other/runs/lora-1
    stoker resume whole --set train.max_steps=3
    stoker replay whole
}

it_refuses_to_remove_what_another_run_has_yet_to_read() {
    stoker train - "${SMALL[@]:1}" --epochs 1 --run-dir piped < <(cat table.csv)
    stoker fork piped --run-dir fork
    refuses 2 'piped is needed by fork for data.train' stoker rm piped
    stoker rm fork

    train first --epochs 1
    start_paused busy 5
    stoker fork first --run-dir fork --queue --detach
    refuses 2 'first is needed by fork to start from' stoker rm first --checkpoints
    stoker ctl fork stop
    stoker train "${SMALL[@]}" --set model.init=first/checkpoints/step-20.safetensors --run-dir next --queue --detach
    refuses 2 'first is needed by next for model.init' stoker rm first --checkpoints
    stoker ctl next stop
    stoker run --detach --run-dir script sh -c 'sleep 600' --weights=first/model.safetensors
    refuses 2 'first is needed by script in its command' stoker rm first next
    stoker ctl script stop
    stoker sweep "${SMALL[@]}" --set model.init=first --vary optimizer.lr=0.1,0.2 --run-dir sweep --queue --detach
    refuses 2 'first is needed by sweep for its remaining trials' stoker rm first next
    stoker ctl sweep stop
    stoker rm first next piped sweep
}

it_exports_without_replacing_or_leaving_anything() {
    train run --epochs 1
    echo mine >model.onnx
    refuses 2 'model.onnx is in the way' stoker export run model.onnx
    test "$(cat model.onnx)" = mine

    mkdir out out/empty
    local target
    for target in model.onnx new/folder empty; do
        exits 153 prlimit --fsize=500 --core=0 stoker export run "out/$target" # killed in mid-write
        for _ in 1 2 3; do stoker export run "out/$target" >>won 2>>lost & done
        wait
        test "$(grep -c "^out/$target has" won)" = 1
        test "$(grep -c "out/$target is in the way" lost)" = 2
    done
    stoker export run alone.onnx
    cmp alone.onnx out/model.onnx
    diff -r out/new/folder out/empty
    test -z "$(find out -name '.*')"
}

it_shows_no_secret_and_stores_it_for_its_owner_alone() {
    umask 022
    not stoker run --plain env WANDB_API_KEY=hush1 false --hf_token hush2 --tokenizer gpt2 2>said
    stoker run --plain sh -c 'true --hf_token hush3' --hf_token hush4 --tokenizer bert 2>>said
    status_is env-1 '.script.command == "env WANDB_API_KEY=*** false --hf_token *** --tokenizer gpt2"'
    test "$(grep -rl hush "$STOKER_SCRATCH/stoker" runs said | sort | paste -sd' ')" = 'runs/env-1/command.json runs/sh-1/command.json'
    test "$(stat -c %a runs/env-1/command.json)" = 600
    refuses 127 'HF_TOKEN=***' stoker run --plain HF_TOKEN=hush5 true
    jq 'del(.cannot.resume)' runs/env-1/status.json >resumable
    mv resumable runs/env-1/status.json
    XDG_STATE_HOME=$PWD/stranger refuses 2 '--hf_token ***' stoker resume env-1

    # Runs of version 0.1 hold their commands whole.
    sed -i 's/\*\*\*/hush6/g' runs/env-1/{status.json,recipe.cfg}
    { stoker runs; stoker runs --csv; stoker runs --json; stoker ctl env-1 status; } >shown
    grep gpt2 shown
    not grep hush shown
}

it_filters_the_menu_by_a_setting() {
    three_runs
    open_terminal 120 30
    enter stoker
    shows 'slow-1 .*1e-0?5'
    press / 'lr>0.01' Enter
    eventually not on_screen slow-1
    on_screen good-1
}

run_tests
