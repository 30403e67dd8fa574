#!/usr/bin/env bash
# stoker report, as a real browser shows it.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"
# shellcheck source=t/support/script.sh
. "$TESTS/support/script.sh"

# Prints the page as it is once its scripts have run. The script in $2 runs after the page's own.
rendered() {
    needs chromium command -v chromium
    cat "$1" - <<<"<script>${2:-}</script>" >probed.html
    chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
        --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$PWD/browser" --dump-dom "file://$PWD/probed.html" 2>/dev/null |
        perl -0pe 's/<script.*?<\/script>//gs'
}

with_dygraphs() {
    needs dygraphs test -f "$SHARNESS_BUILD_DIRECTORY/dygraph.min.js"
}

embedded() {
    perl -ne 'print $1 if /id="runs">(.*?)<\/script>/' "$1"
}

it_thins_a_long_curve_and_keeps_its_spike_and_its_end() {
    with_dygraphs
    stoker run --run-dir run awk 'BEGIN { for (i = 1; i <= 70000; i++) print "step " i " loss " (i == 33333 ? 77 : 1 / i) }' >/dev/null
    stoker report run -o run.html
    test "$(wc -c <run.html)" -lt 2000000
    embedded run.html | holds - '.[0].curves["script/loss"] | length < 20000 and .[-2] == 70000 and .[index(77) - 1] == 33333'
    refuses 2 '-o report.html' stoker report run
    refuses 2 '-o report.html' stoker report run -o table.csv
}

it_draws_overlaid_runs_that_zoom_and_keeps_their_text_as_text() {
    slow
    with_dygraphs
    needs chromium command -v chromium
    local markup='<img src=x onerror=document.write(7*191)>'
    train a --epochs 3 --lr 0.001
    train "$markup" --epochs 3 --lr 1e-7
    stoker note a "</script>$markup"
    stoker run --run-dir script echo "<!--<script>$markup"
    stoker report a "$markup" script -o page.html
    # shellcheck disable=SC2016 # a JavaScript template
    rendered page.html 'const first = charts[0].chart; first.doZoomXDates_(10, 20);
        document.body.append(`lines ${first.getLabels().length - 1}, points ${first.numRows()}, zoom ${charts[1].chart.xAxisRange()}, first ${first.getValue(0, 1).toFixed(4)}`)' >dom
    grep "lines 3, points 60, zoom 10,20, first $(printf '%.4f' "$(value_at a train/loss 1)")" dom
    grep -F '&lt;/script&gt;&lt;img src=x' dom
    not grep -E '<img|>1337' dom
    grep 'class="finding"' dom
    grep 'class="histogram"' dom
    grep -E 'optimizer.lr</td><td>0.001</td><td>1e-7' dom
}

run_tests
