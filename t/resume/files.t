#!/usr/bin/env bash
# A resume and the script's own files; checkpoints that are damaged or of another model; old and new Pythons.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/resuming.sh
. "$TESTS/support/resuming.sh"

write_fussy_script() {
    cat >"$1/fussy.py" <<'END'
import csv, logging, os, shutil, sys, torch
from torch.utils.tensorboard import SummaryWriter
if os.path.exists("out"):
    sys.exit("out exists")
os.mkdir("out")
shutil.rmtree("samples", ignore_errors=True)
os.makedirs("samples")
logging.basicConfig(filename="out/train.log", filemode="w", format="%(message)s", level=logging.INFO)
table = csv.writer(open("out/losses.csv", "w"))
board = SummaryWriter("board")
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
torch.save(model.state_dict(), "out/best.pt")
logging.info("starting")
for step in range(45):
    if step % 10 == 0:
        os.mkdir(f"samples/{step}")
        torch.save(model(torch.ones(4)).detach(), f"samples/{step}/sample.pt")
    x = torch.randn(8, 4)
    loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    table.writerow([step, loss.item()])
    logging.info("step %d", step)
    board.add_scalar("loss", loss, step)
    if step == 3:
        torch.save(model.state_dict(), "out/best.pt")
board.close()
END
}

it_neither_destroys_nor_duplicates_the_scripts_files() {
    slow --sanitize
    needs_torch tensorboard
    mkdir plain work
    write_fussy_script plain
    write_fussy_script work
    inside plain python fussy.py
    start_until 27 --set checkpoint.every=11 python fussy.py
    power_cut run
    # A kill in the run-up, after the script has saved its untrained model, loses nothing either.
    KILL_AT='open step-22.safetensors 1' exits 137 go_on
    cmp plain/out/best.pt work/out/best.pt
    diff -r plain/samples/10 work/samples/10
    status_is run '.step == 27'
    go_on
    diff -r -x board plain work
    test "$(find work/board -type f | wc -l)" = 1
    same <(curve plain/board loss) <(curve work/board loss)
}

# is_refused WORDS: the resume fails with those words, and changes neither the script's files nor the run.
is_refused() {
    rm -rf before
    cp -r work before
    results run >curves
    exits 1 go_on
    grep -F "stoker: cannot go on from step 24: " run.err | grep -E -- "$1"
    diff -r -x __pycache__ before work
    results run | same curves -
    status_is run '.step == 27'
    test "$(saved_steps run | awk '{ print $NF }')" = 24
}

flip_a_byte() {
    perl -e 'open F, "+<", $ARGV[0]; seek F, -9, 2; read F, $b, 1; seek F, -9, 2; print F ~$b' "$1"
}

it_refuses_a_damaged_checkpoint_another_model_and_other_data() {
    slow --sanitize
    needs_torch
    reference python own_resume.py
    start_until 27 --set checkpoint.every=12 python own_resume.py
    power_cut run
    local file
    for file in run/checkpoints/step-24{.safetensors,/state-0.safetensors}; do
        flip_a_byte "$file"
        is_refused "$file is damaged"
        flip_a_byte "$file"
    done
    sed -i 's/24/32/g' work/own_resume.py
    is_refused 'another model: model.0.weight had the shape \[24, 8\], and now it has \[32, 8\]'
    sed 's/optim.Adam/optim.SGD/' plain/own_resume.py >work/own_resume.py
    is_refused 'another model: the optimizer'
    sed 's/for x, y in loader:/for x, y in [next(iter(loader))]:\n      for _ in "a":/' plain/own_resume.py >work/own_resume.py
    is_refused 'no longer has the statement'
    cp plain/own_resume.py work/
    go_on
    same_files
}

it_stores_neither_the_data_nor_a_secret_and_refuses_other_data() {
    slow
    needs_torch
    mkdir work
    cat >work/large.py <<'END'
import os, torch
torch.manual_seed(int(open("seed.txt").read()) and 1)
access = os.environ["ACCESS"]
x = torch.randn(20000, 256) + float(open("seed.txt").read())
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1))
optimizer = torch.optim.Adam(model.parameters())
for batch in x[:2000].split(50):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
END
    echo 1 >work/seed.txt
    export ACCESS=a-long-word-that-nobody-may-see
    start_until 27 --set checkpoint.every=12 python large.py
    power_cut run
    local weights=$((3 * 4 * (257 * 1024 + 1025)))
    test "$(du -bc run/checkpoints/step-24* | awk 'END { print $1 }')" -lt $((weights * 105 / 100))
    python - run/checkpoints/step-24/state-0.safetensors <<'END'
import os, sys, zlib
from safetensors.numpy import load_file
text = zlib.decompress(load_file(sys.argv[1])["snapshot"].tobytes()).decode()
assert "access" in text and os.environ["ACCESS"] not in text
END
    echo 2 >work/seed.txt
    is_refused "the script's data is not what it was \(x\)"
}

it_resumes_on_the_oldest_and_the_newest_python() {
    slow
    needs STOKER_TEST_PYTHONS test -n "${STOKER_TEST_PYTHONS:-}"
    local python style
    for python in $STOKER_TEST_PYTHONS; do
        STOKER_TEST_TORCH=$python needs_python torch
        note "$(python -c 'import sys, torch; print("Python", sys.version.split()[0], "with PyTorch", torch.__version__)')"
        for style in epochs generator; do
            survives python "$style.py"
            rm -r plain work run
        done
    done
}

run_tests
