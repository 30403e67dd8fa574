#!/usr/bin/env bash
# The tests' own assertions fail when they should, and no test has a line that cannot fail.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# verdicts VERDICT: makes a test of each line of standard input. All must end "ok", or all "not ok".
verdicts() {
    cat >lines
    {
        printf '#!/usr/bin/env bash\n. %q\n' "$TESTS/support/lib.sh"
        awk '{ printf "it_%d() {\n    %s\n    true\n}\n", NR, $0 }' lines
        echo run_tests
    } >inner.t
    ONLY='' STOKER_TESTS=all STOKER_TEST_PATIENCE=0 bash inner.t >report 2>errors || true
    same <(sed "s/^/$1: /" lines) <(grep -oE '^(not )?ok' report | paste -d: - <(sed 's/^/ /' lines))
}

it_counts_every_failure() {
    verdicts 'not ok' <<'END'
false | true
echo "$(false)"
echo "$(false; true)"
local word=$(cat absent)
cat <(cat absent)
{ false; } & wait
not grep word absent
not no-such-command
not sh -c 'kill -SEGV $$'
not true
two() { false; true; }; eventually two
two() { test "$(false)" = ''; }; eventually two
refuses 1 '' sh -c 'echo no >&2; exit 1'
same <(true) <(true)
near /dev/null /dev/null
near <(echo 1) <(echo 1.1)
near <(echo nan) <(echo nan)
near <(seq 2) <(seq 3)
not near <(seq 2) <(seq 3)
holds /dev/null true
echo '{"metrics": {}, "loss": 0}' | holds - '.metrics.loss < 1'
echo '[{}]' | holds - '.[0].a == .[0].b'
echo '[]' | holds - 'all(. > 0)'
echo '[1]' | holds - '.[] | select(. > 1)'
echo '[1, 2]' | holds - '.[] == 2'
END
}

it_passes_what_is_true() {
    verdicts ok <<'END'
head -n 1 <(seq 1000000)
seq 1000000 | first 1
not grep word table.csv
eventually not false
echo a | same - <(echo a)
near <(echo a,1) <(echo a,1.0001)
near <(echo 100) <(echo 101) 0 0.01
echo '{"a": {"b.c": [0.5]}, "d": "e .f"}' | holds - '.a["b.c"][0] < 1 and .d == "e .f" and .g == null and (.h // true)'
END
}

it_has_no_line_that_cannot_fail() {
    perl "$TESTS/project/weak-lines.pl" "$TESTS"/*/*.t "$TESTS"/support/*.sh
}

it_notices_each_kind_of_weak_line() {
    cat >weak <<'END'
test a = b && test "it's" = "$(echo "c")"
! grep word file
diff <(one) <(two)
one | cmp - <(two)
one | head -n 1
one | grep -qF word
awk '$1 > 2 { exit 1 }' file
grep word file || true
END
    not perl "$TESTS/project/weak-lines.pl" weak >found
    same <(cut -d: -f2 found) <(seq "$(wc -l <weak)")
}

run_tests
