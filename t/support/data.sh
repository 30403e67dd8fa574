# shellcheck shell=bash
# Made-up data for each model family, small enough to learn in a second.

# write_table FILE [ROWS]: 500 rows by default, with an id, two numbers (one has gaps) and a category.
# The columns `price` and `label` depend on those.
write_table() {
    awk -v rows="${2:-500}" 'function draw() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
    BEGIN {
        seed = 1; split("red green blue", colours, " "); print "id,x,y,colour,price,label"
        for (i = 1; i <= rows; i++) {
            x = 4 * draw() - 2; y = 4 * draw() - 2; c = int(3 * draw()) + 1
            printf "%d,%.3f,%s,%s,%.0f,%s\n", i, x, i % 50 ? sprintf("%.3f", y) : "?", colours[c],
                200000 + 30000 * x + 10000 * c + 2000 * draw(), (x + y + draw() - 0.5 > 0 ? "yes" : "no")
        }
    }' >"$1"
}

# write_orders FILE [ROWS]: a table with a column of each type. `weekend` depends on the date, `slow` on
# the wait, and `cost` on the wait and the postal code. `fraud` is rare, and depends partly on the amount.
write_orders() {
    awk -v rows="${2:-1000}" 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 7; split("Zürich,ÉCOLE,Straße,New York,a,A,NA", towns, ",")
        print "order,placed,wait,age,zip,town,shop,amount,weekend,slow,cost,fraud,size"
        for (i = 0; i < rows; i++) {
            month = draw(2); day = draw(28); wait = draw(9000); zip = draw(8); amount = draw(100000) / 1000
            printf "%d,2021-%02d-%02d %02d:%02d:00,%d:%02d:%02d,%d days,%d,%s,s%d,%s,%s,%s,%.2f,%d,%s\n",
                1e8 + draw(8e8), 2 + month, 1 + day, draw(24), draw(60), wait / 3600, wait / 60 % 60, wait % 60, draw(900),
                10001 + 1013 * zip, towns[1 + draw(7)], draw(50), i % 40 ? amount : "", (day % 7 > 4 ? "yes" : "no"),
                (wait > 4000 ? "yes" : "no"), wait / 100 + 30 * (zip % 2), (draw(1000) < (amount > 80 ? 250 : 10)),
                (amount < 30 ? "small" : amount < 60 ? "medium" : "large")
        }
    }' >"$1"
}

# orders RUN TARGET FLAG...: trains on orders.csv with no recipe, and without the other targets.
orders() {
    local others=,weekend,slow,cost,fraud,size,
    [ -f orders.csv ] || write_orders orders.csv
    stoker train orders.csv --target "$2" --set "data.ignore=${others/,$2,/,}" --run-dir "$1" --json "${@:3}" >"$1.json" 2>"$1.log"
}

# Writes a click log of 1,000 rows and its recipe. A user clicks when user + item is odd.
write_log() {
    awk 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 1; print "click,user,item,views,price"
        for (i = 0; i < 1000; i++) {
            user = draw(12); item = draw(draw(20) + 1)
            printf "%d,u%d,i%d,%s,%.2f\n", (user + item) % 2, user, item, i % 9 ? draw(500) : "", draw(900) / 7
        }
    }' >log.csv
    cat >log.cfg <<END
data = { kind = "fields"; train = "log.csv"; target = "click"; bucket = ["views"]; numeric = ["price"]; };
model = { embedding = 4; hidden = [16]; dropout = 0.1; };
optimizer = { kind = "adam"; lr = 2e-2; };
train = { epochs = 3; batch_size = 50; };
END
}

# Writes reviews whose mood depends on one adjective, and documents that each have one of two topics.
write_texts() {
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' '[MASK]' . , the a film book was very good great bad dull '##s' >vocab.txt
    awk 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 1; split("good great bad dull", adjectives, " "); split("film book", nouns, " ")
        print "id,review,mood,stars" >"reviews.csv"
        for (i = 1; i <= 200; i++) {
            a = draw(4) + 1
            printf "%d,\"The %s, was %s%s.\",%s,%.1f\n", i, nouns[draw(2) + 1], substr("very very ", 1, 5 * draw(3)),
                adjectives[a], a < 3 ? "happy" : "sad", 100.5 - 10 * a >"reviews.csv"
            for (j = 0; j < 3; j++) printf "the %s was %s.\n", nouns[i % 2 + 1], adjectives[i % 4 + 1] >"documents.txt"
            print "" >"documents.txt"
        }
    }'
}

# Writes sentences in which a colour comes before its noun in one language, and after it in the other.
write_pairs() {
    awk 'function draw(n) { seed = seed * 16807 % 2147483647; return seed % n + 1 }
    function phrase(a, c, n) {
        a = draw(2); c = draw(3); n = draw(3)
        en = en English[a] (c < 3 ? " " English[2 + c] : "") " " English[4 + n] " "
        fr = fr French[a] " " French[4 + n] (c < 3 ? " " French[2 + c] : "") " "
    }
    BEGIN {
        seed = 1
        split("the a red blue dog cat bird sees likes", English); split("le un rouge bleu chien chat oiseau voit aime", French)
        for (i = 0; i < 430; i++) {
            en = fr = ""; phrase(); v = 7 + draw(2); en = en English[v] " "; fr = fr French[v] " "; phrase()
            print en "." >(i < 400 ? "train.en" : "valid.en"); print fr "." >(i < 400 ? "train.fr" : "valid.fr")
        }
    }'
    cat >pairs.cfg <<END
data = { kind = "parallel"; train = ["train.en", "train.fr"]; valid = ["valid.en", "valid.fr"]; };
model = { layers = 1; width = 32; heads = 2; feed_forward = 48; dropout = 0.02; };
optimizer = { lr = 8e-3; clip_norm = 1; };
schedule = { kind = "linear"; warmup = 0.1; };
train = { epochs = 1; batch_size = 16; };
END
}

# write_broken LINE...: copies table.csv to broken.csv, with 30 times the price on those lines.
write_broken() {
    awk -F, -v OFS=, -v lines=" $* " 'index(lines, " " NR " ") { $5 *= 30 } 1' table.csv >broken.csv
}

write_mlp() {
    echo 'data = { train = "table.csv"; target = "label"; }; model = { hidden = [16, 8]; dropout = 0.2; norm = "batch"; };
        optimizer = { kind = "sgd"; lr = 0.1; }; loss = { balanced = true; }; train = { batch_size = 19; accumulate = 3; };' >mlp.cfg
}

write_bert() {
    write_texts
    echo 'data = { kind = "text"; train = "reviews.csv"; text = "review"; target = "mood"; vocab = "vocab.txt"; };
        model = { layers = 2; width = 16; heads = 2; }; optimizer = { lr = 5e-3; }; train = { batch_size = 13; };' >bert.cfg
    echo 'data = { kind = "corpus"; train = "documents.txt"; vocab = "vocab.txt"; };
        model = { layers = 1; width = 16; heads = 2; }; train = { batch_size = 5; };' >corpus.cfg
}

write_corpus() {
    write_bert
}

write_prose() {
    write_texts
    echo 'data = { kind = "prose"; train = "documents.txt"; tokenizer = "characters"; max_tokens = 20; };
        model = { layers = 2; width = 32; heads = 2; feed_forward = 48; }; train = { batch_size = 4; }; eval = { reply_tokens = 2; };' >prose.cfg
}
