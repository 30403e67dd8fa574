#!/usr/bin/env bash
# The files that the trials of a script write.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# write_script: from standard input, after a start that gives it X and `meet`. The second trial wins.
write_script() {
    needs python3 hash python3
    {
        cat <<'END'
import os, pathlib, shutil, sys, time
X = sys.argv[1]
SCRATCH = os.environ["STOKER_SCRATCH"]

def meet(name, count):
    """Waits until that many trials have come here."""
    os.system(f"echo >>{SCRATCH}/{name}")
    while len(open(f"{SCRATCH}/{name}").read()) < count:
        time.sleep(0.02)

def report():
    print(f"step 1 loss={abs(int(X) - 2)}.5", flush=True)
END
        cat
    } >train.py
}

# sweep FLAG... -- ARGUMENT...: three trials of that script.
sweep() {
    local flags=()
    while (($#)) && [ "$1" != -- ]; do flags+=("$1"); shift; done
    timeout "$PATIENCE" stoker sweep --vary x=1,2,3 --run-dir sweep "${flags[@]}" -- python3 train.py '{x}' "${@:2}" >summary
}

has() {
    test "$(cat "$1")" = "$2"
}

# A file too large for a mirror to copy.
write_large() {
    echo "$2" >"$1"
    truncate -s 20M "$1"
}

it_keeps_trials_apart_and_leaves_the_winners_files() {
    write_script <<'END'
assert not os.path.exists("model.pt") and os.listdir("out") == ["notes.txt"]
pathlib.Path("model.pt").write_text(X)
os.makedirs(f"out/epoch-{X}")
pathlib.Path("out/best.tmp").write_text(X)
os.replace("out/best.tmp", "out/best.pt")
os.symlink(os.path.abspath("out/best.pt"), "latest")
(pathlib.Path(__file__).resolve().parent / "beside").write_text(X)
print(X, file=open("log.txt", "a"), flush=True)
os.system(f"echo {X} >by-shell")
meet("written", 3)
assert {open(name).read().strip() for name in ("model.pt", "out/best.pt", "beside", "by-shell")} == {X}
assert open("log.txt").read() == f"old\n{X}\n"
report()
END
    mkdir out
    echo notes >out/notes.txt
    echo old >log.txt
    echo old >by-shell
    sweep --jobs 3
    for file in model.pt out/best.pt latest beside by-shell; do has "$file" 2; done
    has log.txt $'old\n2'
    test "$(echo out/*)" = 'out/best.pt out/epoch-2 out/notes.txt'
    has by-shell.~1~ old
    has sweep/trial-1/files/model.pt 1
    has sweep/trial-3/files/out/best.pt 3
    test ! -e sweep/trial-3/files/train.py
    grep 'The files of trial-2 are where the script writes them: beside, by-shell, latest, log.txt and 2 more' summary
    test "$(ls -A sweep/files)" = placed
    holds sweep/trial-2/command.json ".folder == \"$PWD\""
    stoker rm sweep
    test ! -e sweep
    has model.pt 2
}

it_loses_no_file_of_the_users() {
    write_script <<'END'
pathlib.Path("model.pt").write_text(X)
with open("patched", "r+") as file:
    file.write(X)
os.system(f"echo {X} >model.h5")
shutil.rmtree("out")
os.remove("table.csv")
os.system(f"echo edited >{SCRATCH}/work/notes.txt")
report()
END
    write_large model.pt old
    write_large patched old
    cp patched original
    cp patched model.h5
    echo older >model.pt.~1~
    mkdir out
    echo kept >out/kept
    echo first >notes.txt
    sweep
    has model.pt 2
    has model.pt.~1~ older
    cmp model.pt.~2~ original
    cmp patched.~1~ original
    cmp model.h5.~1~ original
    test "$(head -n 1 patched)" = 2ld
    has out/kept kept
    test -f table.csv
    has notes.txt edited
    grep 'What was there is kept as' summary
}

it_fetches_data_once_and_reads_above_the_working_folder() {
    mkdir project shelf
    cd project
    write_script <<'END'
assert open("../table.csv").readline()
for folder in ("data/raw", "../data"):
    if not os.path.exists(folder):
        os.system(f"echo {folder} >>{SCRATCH}/fetched")
        os.makedirs(folder)
        pathlib.Path(folder, "images").write_text("pixels")
report()
assert not os.path.exists("data/model.pt") and not os.path.exists("../shelf/model.pt")
pathlib.Path("data/model.pt").write_text(X)
pathlib.Path("../shelf/model.pt").write_text(X)
END
    sweep --jobs 1
    has "$STOKER_SCRATCH/fetched" $'data/raw\n../data'
    has data/raw/images pixels
    has ../data/images pixels
    has data/model.pt 2
    has ../shelf/model.pt 2
    test "$(find sweep -name images)" = ''
}

it_takes_turns_at_an_output_outside_the_working_folder() {
    local out=$STOKER_SCRATCH/out
    write_script <<'END'
out = pathlib.Path(sys.argv[3])
meet("started", 3)
(out / "model.tmp").write_text(X)
assert (out / "model.pt").read_text() == "old" and not (out / "tree").exists()
os.replace(out / "model.tmp", out / "model.pt")
os.mkdir(out / "tree")
os.system(f"echo {X} >{out}/tree/by-shell")
os.remove(out / "removed")
report()
assert (out / "model.pt").read_text() == X
END
    mkdir "$out"
    printf old >"$out/model.pt"
    echo kept >"$out/removed"
    sweep --jobs 3 -- --folder "$out"
    has "$out/model.pt" 2
    has "$out/tree/by-shell" 2
    has "$out/model.pt.~1~" old
    has "$out/removed" kept
    has "sweep/trial-3/files/_absolute$out/model.pt" 3
    grep 'one trial runs at a time' sweep/run.log
}

it_makes_a_folder_again_that_went_with_the_trial_before() {
    write_script <<'END'
out = pathlib.Path(sys.argv[2], "deep")
if X == "1":
    os.makedirs(out)
meet("made", 3)
if X == "1":
    meet("writing", 3)
else:
    sys.addaudithook(lambda event, _: event == "os.symlink" and os.system(f"echo >>{SCRATCH}/writing"))
(out / "model").write_text(X)
report()
END
    sweep --jobs 3 -- "$STOKER_SCRATCH/out"
    has "$STOKER_SCRATCH/out/deep/model" 2
    for x in 1 3; do has "sweep/trial-$x/files/_absolute$STOKER_SCRATCH/out/deep/model" $x; done
}

it_starts_no_trial_while_another_has_its_output_folder() {
    write_script <<'END'
assert not os.path.exists(sys.argv[3])
os.mkdir(sys.argv[3])
pathlib.Path(sys.argv[3], "model").write_text(X)
report()
END
    sweep --jobs 3 -- --output_dir "$STOKER_SCRATCH/out"
    test "$(grep -c '^trial-. *finished' summary)" = 3
    has "$STOKER_SCRATCH/out/model" 2
}

it_gives_a_trial_that_runs_alone_all_the_cores() {
    unset OMP_NUM_THREADS
    needs 'two cores' test "$(nproc)" -ge 2
    write_script <<'END'
print(X, os.environ["OMP_NUM_THREADS"], len(os.sched_getaffinity(0)), file=open(f"{SCRATCH}/threads", "a"))
report()
END
    sweep --jobs 2 -- --output_dir "$STOKER_SCRATCH/out"
    test "$(grep '^3 ' "$STOKER_SCRATCH/threads" | cut -d' ' -f3)" = "$(nproc)"
    test "$(grep '^3 ' "$STOKER_SCRATCH/threads" | cut -d' ' -f2)" = $(($(jq .threads sweep/sweep.json) * 2))
}

it_leaves_each_trial_the_paths_that_the_command_gives_it_alone() {
    write_script <<'END'
for folder in sys.argv[2:]:
    os.makedirs(folder)
    pathlib.Path(folder, "model.pt").write_text(X)
meet("written", 3)
report()
END
    sweep --jobs 3 -- 'out/x{x}' "$PWD/far/{x}"
    for x in 1 2 3; do
        has "out/x$x/model.pt" $x
        has "far/$x/model.pt" $x
    done
}

it_runs_a_command_that_is_bound_to_its_folder_in_that_folder() {
    write_script <<'END'
assert os.getcwd() == f"{SCRATCH}/work" and open("model.pt").read() == "old"
pathlib.Path("model.pt").write_text(X)
report()
END
    printf '#!/bin/sh\nshift\nexec "$@"\n' >poetry
    chmod +x poetry
    printf old >model.pt
    stoker sweep --vary x=1,2,3 --jobs 1 --run-dir sweep -- ./poetry run python3 train.py '{x}'
    has model.pt 2
    has model.pt.~1~ old
    has sweep/trial-3/files/model.pt 3
}

it_leaves_the_best_so_far_when_stopped_and_takes_it_back_when_resumed() {
    write_script <<'END'
assert X == "2" or open("model.pt").read() == "old" and not os.path.exists("out")
pathlib.Path("model.pt").write_text(X)
os.makedirs(f"out/epoch-{X}", exist_ok=True)
report()
while X == "2" and not os.path.exists(f"{SCRATCH}/go"):
    time.sleep(0.02)
END
    printf old >model.pt
    sweep --jobs 1 --detach
    eventually status_is sweep/trial-2 '.step == 1'
    has model.pt old
    stoker ctl sweep stop
    await_state sweep stopped
    has model.pt 1
    touch "$STOKER_SCRATCH/go"
    stoker resume sweep --json >sweep.json
    holds sweep.json 'all(.trials[]; .state == "finished")'
    has model.pt 2
    test "$(echo model.pt* out/*)" = 'model.pt model.pt.~1~ out/epoch-2'
    has model.pt.~1~ old
    echo later >model.pt
    stoker resume sweep
    has model.pt later
}

# shellcheck disable=SC2016  # for the script's shell
it_gives_back_the_disk_of_pruned_scripts() {
    stoker sweep --vary x=3,2,4,7,8,9 --jobs 1 --run-dir sweep --json -- bash -c 'echo $0 >model
        for step in $(seq 9); do echo "step $step/9 loss=$0.5"; if (($0 > 5 && step == 4)); then sleep 1000; fi; done' '{x}' >sweep.json
    has model 2
    test "$(echo sweep/trial-*/files)" = 'sweep/trial-1/files sweep/trial-2/files sweep/trial-3/files'
    refuses 2 'has pruned this trial' stoker resume sweep/trial-6
}

it_keeps_what_pytorchs_native_writers_write_apart() {
    slow
    needs_python torch safetensors
    write_script <<'END'
import torch, safetensors.torch
weights = {"w": torch.tensor([float(X)])}
torch.save(weights, "model.pt")
safetensors.torch.save_file(weights, "model.safetensors")
meet("written", 2)
torch.save(weights, f"{SCRATCH}/far.pth")
for loaded in torch.load("model.pt"), torch.load(f"{SCRATCH}/far.pth"), safetensors.torch.load_file("model.safetensors"):
    assert loaded["w"] == float(X)
report()
END
    write_large model.pt old
    cp model.pt model.safetensors
    cp model.pt original
    stoker sweep --vary x=2,3 --jobs 2 --run-dir sweep --json -- python train.py '{x}' >sweep.json
    holds sweep.json 'all(.trials[]; .state == "finished")'
    cmp model.pt sweep/trial-1/files/model.pt
    cmp "$STOKER_SCRATCH/far.pth" "sweep/trial-1/files/_absolute$STOKER_SCRATCH/far.pth"
    cmp model.pt.~1~ original
    cmp model.safetensors.~1~ original
}

run_tests
