#!/usr/bin/env bash
# stoker export FILE.onnx, against ONNX Runtime.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# agree DATA RUN...
agree() {
    local run
    for run in "${@:2}"; do [ -f "$run.onnx" ] || stoker export "$run" "$run.onnx"; done
    needs_python onnx onnxruntime
    python "$TESTS/oracle/tabular.py" onnx "$@"
}

it_exports_a_marker_of_missing_values() {
    awk -F, -v OFS=, 'NR > 1 && NR % 10 == 0 { $2 = -999 } 1' table.csv >marked.csv
    stoker train marked.csv --target label --epochs 2 --run-dir marked
    grep 'taken as missing' marked/run.log
    agree marked.csv marked
}

it_exports_tables_with_their_preprocessing() {
    slow --sanitize
    orders rare fraud --epochs 9
    orders three size --epochs 3 --set data.missing=-999,unknown --set model.norm=layer \
        --set model.hidden=16,16 --set model.residual=true
    orders number cost --epochs 3 --set model.activation=relu
    orders linear slow --epochs 3 --set model.hidden= --set loss.kind=cross_entropy --set eval.threshold=0.3
    orders mlp slow --epochs 3 --set model.kind=mlp --set model.norm=batch --set model.activation=tanh --set data.ignore=wait
    # Other spellings, unseen categories, gaps and far values.
    awk -F, -v OFS=, 'BEGIN { split("zürich,ZÜRICH,école,Paris,,n/a,unknown, new york,STRASSE", towns, ",") }
        NR > 1 && NR % 3 == 0 { $6 = towns[1 + NR / 3 % 9]; $7 = toupper($7) (NR % 2 ? "" : "x"); $5 = $5 ".0" }
        NR > 1 && NR % 7 == 0 { $2 = NR % 2 ? "" : "2030-07-04 00:00:00"; $3 = ""; $8 = NR % 2 ? "-999" : 1e9 } 1' orders.csv >new.csv
    agree new.csv rare three number linear mlp
}

it_exports_every_click_model() {
    slow --sanitize
    local kind kinds=(dnn widedeep deepfm pnn dcn dcnv2 dlrm)
    for kind in "${kinds[@]}"; do learn "$kind" log.cfg "model.kind=$kind"; done
    learn stacked log.cfg model.kind=dcnv2 model.stacked=true model.norm=batch data.hash=item data.hash_size=13
    learn bare log.cfg model.kind=dlrm data.numeric= data.ignore=price
    awk -F, -v OFS=, 'NR > 1 && NR % 5 == 0 { $2 = NR % 2 ? "" : "u99"; $4 = NR % 3 ? NR % 4 : 1e6; $5 = "" } 1' log.csv >new.csv
    agree new.csv "${kinds[@]}" stacked bare
}

it_reads_padded_and_decomposed_categories_as_predict_does() {
    slow
    needs python3 command -v python3
    python3 -c 'import csv, unicodedata
towns = ["Zürich", "São Paulo", "École", "new york", "서울", "Straße", "a", "7", unicodedata.normalize("NFD", "Århus"), ""]
pads = ["{}", "   {}  ", "\xa0{}", "{}\xa0 \xa0", "\t{} \t", "{}\n"]
spelt = [unicodedata.normalize(form, case(town)) for town in [*towns, "n/a", "Oslo", "newyork", "new  york", "7.0"]
         for form in ("NFC", "NFD") for case in (str, str.upper, str.lower)]
spelt += [town.replace(" ", "\xa0") for town in towns]
def write(name, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("click", "town", "item"), *rows])
write("towns.csv", [(i % 10 % 3 % 2, towns[i % 10], f"i{i % 7}") for i in range(300)])
write("new.csv", [(0, pad.format(town), pad.format("i1")) for town in spelt for pad in pads if "\n" not in pad])
write("ends.csv", [(0, pads[-1].format(town), "i1") for town in towns])
write("blank.csv", [(0, "", " ")])'
    local kind
    for kind in table fields; do
        stoker train towns.csv --target click --set data.kind=$kind --epochs 3 --lr 0.02 --run-dir $kind
    done
    agree new.csv table fields
    agree blank.csv table fields
    agree ends.csv table
}

it_exports_a_released_run() {
    slow --sanitize
    cp -R "$TESTS"/format-1/{mlp,data} .
    chmod -R u+w .
    agree data/table.csv mlp
}

it_says_why_it_cannot() {
    learn pairs pairs.cfg train.max_steps=1
    refuses 2 'ONNX is for tables and click logs' stoker export pairs pairs.onnx
    sed -i '1s/,x,/,prediction,/' table.csv
    train run --epochs 1
    refuses 2 'the column "prediction"' stoker export run run.onnx
    test ! -e run.onnx
}

run_tests
