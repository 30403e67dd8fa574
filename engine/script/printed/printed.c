#include "engine/script/printed/printed.h"

#include <ctype.h>
#include <stddef.h>

/* Returns the line's count of batches: that of its bar, or else a printed count that has a
 * total. */
static Count batches_of(const PrintedLine *line)
{
    const Counters *counters = &line->counters;
    if (counters->bar.found)
        return counters->bar;
    return counters->step.total ? counters->step : (Count){0};
}

/* "Test: [3/100]" counts a validation's batches, unless it repeats the training's own count, as
 * "Validation [3/10]" does in the third of ten epochs. "Eval step 3/100" counts them only if the
 * training's steps have another total. */
static bool counts_validation(const PrintedReader *reader, const PrintedLine *line, Count batches)
{
    const Count *epoch = &reader->epoch, *pass = &reader->pass;
    if (line->counted_role <= ROLE_TRAIN || line->counters.bar.found)
        return line->counted_role > ROLE_TRAIN;
    if (!line->counters.counts_batches)
        return pass->found && batches.total != pass->total;
    /* Where the epochs have no total, the count must have moved on with the epoch. */
    bool follows_epoch = epoch->found && batches.done == epoch->done &&
                         reader->validated_count == reader->validated_epoch &&
                         reader->validated_epoch && reader->validated_epoch < epoch->done;
    return !follows_epoch && !(batches.total == epoch->total && batches.done == epoch->done) &&
           !(batches.total == pass->total && batches.done == pass->done);
}

/* Some scripts print their training and their validation alike. Only the count tells them apart: it
 * starts again within the epoch, with another length. */
static bool counts_second_pass(const PrintedReader *reader, const PrintedLine *line, Count batches)
{
    const Count *pass = &reader->pass;
    return line->count && !line->counted_role && reader->pass_is_new &&
           batches.total != pass->total && pass->done + 1 >= pass->total;
}

static void prefix_name(Name *name, const char *prefix)
{
    Name plain = *name;
    text_format(name->full, sizeof name->full, "%s%s", prefix, plain.full);
    text_format(name->brief, sizeof name->brief, "%s%s", prefix, plain.brief);
}

/* While a validation runs, its values cover only some batches, so only its last line counts. A
 * value on that line with no average beside it gets `prefix`, because it may be only the last
 * batch's. */
static void keep_final_values(PrintedLine *line, Count batches, const char *prefix)
{
    if (batches.done < batches.total)
        line->count = 0;
    for (NamedValue *value = line->values; value < line->values + line->count; value++) {
        if (value->average)
            value->number = value->average;
        else
            prefix_name(&value->name, prefix);
    }
    line->counters = (Counters){0};
}

static void follow_passes(PrintedReader *reader, PrintedLine *line, const Tokens *tokens,
                          bool inner_bar)
{
    Count batches = batches_of(line);
    if (!batches.found)
        return;
    bool is_validation = counts_validation(reader, line, batches);
    if (line->counted_role > ROLE_TRAIN) {
        reader->validated_epoch = reader->epoch.done;
        reader->validated_count = batches.done;
    }
    if (is_validation) {
        if (!line->counters.bar.found)
            headings_expect_summary(&reader->headings, line->counted_role, batches.total, tokens);
        reader->shows_batches |=
            line->count && (batches.done < batches.total || line->counters.bar.found);
        keep_final_values(line, batches, reader->shows_batches ? "running_" : "");
    } else if (!inner_bar && counts_second_pass(reader, line, batches)) {
        keep_final_values(line, batches, "");
        for (size_t i = 0; i < line->count; i++)
            prefix_name(&line->values[i].name, "second_pass_");
    } else if (!inner_bar && line->count && line->counted_role <= ROLE_TRAIN) {
        reader->pass = batches;
        reader->pass_is_new = reader->epoch.found;
    }
}

/* On a line of its own, "epoch: 100" may be a setting. It counts as the present epoch if it is the
 * first epoch or the next one, or if it has a total. */
static void follow_epoch(PrintedReader *reader, PrintedLine *line)
{
    Count *epoch = &line->counters.epoch, *known = &reader->epoch;
    if (!epoch->found)
        return;
    bool is_place = line->count || epoch->total || epoch->done <= 1 || epoch->done == known->done ||
                    epoch->done == reader->mentioned_epoch + 1;
    reader->mentioned_epoch = epoch->done;
    if (!is_place) {
        *epoch = (Count){0};
    } else if (!known->found || epoch->done != known->done) {
        *known = *epoch;
        reader->pass_is_new = false;
        reader->moves++;
    }
}

/* A closing table or block of JSON goes over epochs that plain lines have reported already. */
static bool recalls_past_epoch(PrintedReader *reader, const PrintedLine *line, Layout layout)
{
    const Count *epoch = &line->counters.epoch;
    for (size_t i = 0; i < line->count && layout == LAYOUT_LINE && epoch->found; i++)
        if (name_is_familiar(&line->values[i].name))
            reader->line_epoch = epoch->done;
    if (layout != LAYOUT_BLOCK || epoch->found)
        reader->recalls = layout != LAYOUT_LINE && epoch->found && epoch->done < reader->line_epoch;
    return reader->recalls;
}

/* A quick test, so that a flood of plain text is not split into tokens. */
static bool may_matter(const PrintedReader *reader, const char *text)
{
    enum { TELLING = WORD_ROLE | WORD_COUNTER | WORD_BEST | WORD_SETTINGS | WORD_NONFINITE };
    if (reader->headings.heading.reach || reader->headings.in_block ||
        strpbrk(text, "0123456789{["))
        return true;
    for (const char *word = text, *end; *word; word = end + (*end != '\0')) {
        for (end = word; isalpha((unsigned char)*end);)
            end++;
        if (words_kinds(word, (size_t)(end - word)) & TELLING)
            return true;
    }
    return false;
}

void printed_read(PrintedReader *reader, Printed *printed, const char *text)
{
    /* Clearing the arrays too would take longer than reading most lines. */
    Tokens tokens;
    PrintedLine line;
    memset(&line.count, 0, sizeof line - offsetof(PrintedLine, count));
    memset(&printed->count, 0, sizeof *printed - offsetof(Printed, count));
    if (!may_matter(reader, text))
        return;
    tokens_split(&tokens, text);
    if (!tokens.count || !headings_follow_blocks(&reader->headings, &tokens) ||
        table_read_header(&reader->table, &tokens))
        return;
    if (table_read_row(&reader->table, &line, &tokens)) {
        printed->layout = LAYOUT_ROW;
    } else {
        printed->layout = reader->headings.in_block ? LAYOUT_BLOCK : LAYOUT_LINE;
        printed_read_pairs(&line, &tokens);
        headings_apply(&reader->headings, &line, &tokens);
    }
    if (recalls_past_epoch(reader, &line, printed->layout))
        return;
    printed->shape = tokens.shape;
    printed->has_bar = line.counters.bar.found;
    printed->inner_bar = strstr(text, "\033[A");
    if (line.is_best || line.is_settings)
        line.counters = (Counters){0};
    follow_epoch(reader, &line);
    follow_passes(reader, &line, &tokens, printed->inner_bar);
    if (line.counters.step.found && line.counters.step.done != reader->step) {
        reader->step = line.counters.step.done;
        reader->moves++;
    }
    printed->counters = line.counters;
    names_tag_line(printed, &line);
}
