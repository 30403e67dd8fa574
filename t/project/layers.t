#!/usr/bin/env bash
# Includes point one way, as layers.txt says.
# shellcheck source=t/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# strays: reads lines of FILE:#include "HEADER", and prints those that the table does not allow.
strays() {
    awk 'function part(path,    parent) {
            if (path in rows) return path
            for (sub(/\.[a-z]+$/, "", path); !(path in rows); path = parent) {
                parent = path
                if (!sub(/\/[^\/]*$/, "", parent)) return ""
                if ((parent "/*") in rows && path != stem) return path
            }
            return path
        }
        function part_of(path) { stem = path; sub(/\.[a-z]+$/, "", stem); return part(path) }
        function row(name) { if (!(name in rows)) sub(/[^\/]*$/, "*", name); return name }
        NR == FNR && !/^#/ {
            for (i = 2; i <= NF; i++) {
                if (!($i in rows)) print "layers.txt: " $1 " names " $i ", which is not above it"
                for (other in rows) if (other == $i || ($i, other) in may) may[$1, other] = 1
            }
            rows[$1] = 1
        }
        NR != FNR {
            split($0, words, /:#include "|"/)
            from = part_of(words[1]); to = part_of(words[2])
            if (from == "" || (from != to && !((row(from), to) in may))) print words[1] " may not include " words[2]
        }' "$TESTS/project/layers.txt" -
}

it_has_includes_that_point_one_way() {
    (cd "$TESTS/.."; grep -rE '^#include "[^"]*/' engine ui src) >includes
    test "$(wc -l <includes)" -gt 500
    strays <includes >found
    not grep . found
}

it_notices_an_include_against_the_table() {
    printf '%s:#include "%s"\n' \
        engine/models/bert/import.c engine/run/directory.h \
        engine/recipe/value.c engine/hub/hub.h \
        engine/optim/optimizer.h engine/data/source.h \
        engine/run/host/host.c engine/train/trainer.h \
        engine/models/mlp/mlp.c engine/models/bert/bert.h \
        engine/models/model.c engine/models/bert/bert.h \
        engine/data/table/table.c engine/registry.h \
        engine/unlisted/new.c engine/base/text.h \
        ui/views/menu.c engine/train/trainer.h >includes
    test "$(strays <includes | wc -l)" = "$(wc -l <includes)"
}

run_tests
