#!/usr/bin/env bash
# `stoker check`, and the mistakes that are planted in the scripts of scripts/.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# A script that would train for days, and that overwrites, appends to and deletes files.
write_long_script() {
    mkdir work
    cd work
    echo old | tee model.pt log.txt stale.txt >/dev/null
    cat >train.py <<'END'
import os, torch
from torch import nn
os.remove("stale.txt")
x = torch.randn(400, 4)
x_train, x_val = x[:300], x[300:]
model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 4))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(10**9):
    rows = x_train[torch.randint(300, (16,))]
    optimizer.zero_grad()
    nn.functional.mse_loss(model(rows), rows).backward()
    optimizer.step()
    if step % 10**6 == 10**6 - 1:
        model.eval()
        with torch.no_grad():
            print("val loss", nn.functional.mse_loss(model(x_val), x_val).item())
        model.train()
        torch.save(model.state_dict(), "model.pt")
        print(step, file=open("log.txt", "a"))
END
}

it_refuses_a_command_that_trains_nothing() {
    refuses 2 'nothing was checked' stoker check true
    exits 1 stoker check --json sh -c 'exit 3' >result
    holds result '.findings[0].cause == "failed" and .updates == 0'
    test ! -e runs
}

it_reaches_a_far_validation_and_leaves_the_files_as_they_were() {
    slow --sanitize
    needs_torch
    write_long_script
    cp -r . ../before
    stoker check --json python train.py >../result
    holds ../result '.findings == [] and .not_checked == {} and (.checked | length) == 28 and .updates < 30'
    diff -r ../before .
    sed -i 's/model.eval()/pass/' train.py
    exits 1 stoker check python train.py >../result
    same <(sed 's/in [0-9]* updates/in N updates/' ../result) - <<'END'
train.py:16  The model is validated in training mode, so its scores are off.
  16 |             print("val loss", nn.functional.mse_loss(model(x_val), x_val).item())
  In a pass over held-out data, dropout behaved as in training. Call model.eval() before validating, and model.train() afterwards.

1 finding in N updates.
END
}

it_lists_what_a_compiled_model_hides() {
    slow
    needs_python torch
    write_long_script
    sed -i 's/^optimizer =/model = torch.compile(model, backend="eager")\n&/; /zero_grad/d' train.py
    exits 1 stoker check --json python train.py >../result
    holds ../result '[.findings[].cause] == ["no-zero-grad"] and .not_checked["rows-mixed"] == "the model is compiled"'
}

it_names_each_planted_mistake_and_changes_no_number_of_a_correct_script() {
    slow
    needs_python torch transformers lightning accelerate gymnasium
    OMP_NUM_THREADS=1 python "$TESTS/checks/in_process.py" | tee result
    note "$(cat result)"
}

it_compares_ranks() {
    slow --full
    needs_python torch
    python "$TESTS/bench/mistakes.py" --stoker "$(command -v stoker)" '(nothing|same-order|repeated-data|replicas-differ) in checks/scripts/ranks\.py' >result
    grep 'no finding: 1 of 1' result
}

run_tests
