#include "engine/script/printed/headings.h"

enum { MOST_HEADING_WORDS = 5 };

static const Token *last_token(const Tokens *tokens)
{
    return &tokens->items[tokens->count ? tokens->count - 1 : 0];
}

/* Whether the line has several records of a list, or the list's first record. */
static bool lists_records(const Tokens *tokens)
{
    for (const Token *at = tokens->items; at->kind != TOKEN_END; at++)
        if (token_is(at, "}") && token_is(at + 1, ",") &&
            (token_is(at + 2, "{") || (at[2].kind == TOKEN_END && token_is(tokens->items, "["))))
            return true;
    return false;
}

bool headings_follow_blocks(Headings *headings, const Tokens *tokens)
{
    const Token *first = tokens->items, *last = last_token(tokens);
    /* Generated text may leave a bracket open, so a line that is not JSON ends a block too. */
    bool is_json = tokens->count <= 2 || strchr("\"'{}[]", tokens->opening);
    headings->in_block &= is_json && tokens->indent > headings->block_indent;
    headings->in_list &= is_json && tokens->indent > headings->list_indent;
    /* json.dumps ends a line with the bracket, and pprint starts one with it. */
    bool goes_on = token_is(last, ",") && token_is(first + token_is(first, "["), "{");
    if (!headings->in_block && (token_is(last, "{[") || goes_on)) {
        headings->in_block = true;
        headings->block_indent = tokens->indent;
        headings->blocks++;
    }
    if (!headings->in_list && (token_is(last, "[") || (goes_on && token_is(first, "[")))) {
        headings->in_list = true;
        headings->list_indent = tokens->indent;
    }
    return !headings->in_list && !lists_records(tokens);
}

/* Whether the phrase has only the words of a title, as "Test results" and "Running validation"
 * do. */
static bool is_title(const Phrase *phrase)
{
    enum { TITLE_WORDS = WORD_ROLE | WORD_FILLER | WORD_OPTIONAL | WORD_DIRECTED };
    for (size_t i = 0; i < phrase->count; i++)
        if (!(phrase->words[i]->meaning.whole & TITLE_WORDS))
            return false;
    return true;
}

/* Reads a line with no values as a heading. The reach is REACH_NONE if the line is not one. */
static Heading heading_of(const PrintedLine *line, const Tokens *tokens)
{
    const Phrase *phrase = &line->ending;
    const Token *last = last_token(tokens);
    bool has_colon = token_is(last, ":{");
    Heading heading = {.indent = tokens->indent,
                       .role = line->title_role,
                       .is_best = line->is_best && has_colon,
                       .is_settings = line->is_settings};
    /* After "Validating...", a script may well print its training's values first. */
    bool announces = heading.role != ROLE_TEST &&
                     (phrase->whole & WORD_ACTIVITY || (token_is(last, ".") && !last->gap));
    bool is_short = has_colon ? phrase->count <= MOST_HEADING_WORDS : is_title(phrase);
    if (heading.is_best || (heading.role && is_short && has_colon))
        heading.reach = REACH_NEXT;
    else if (heading.role && is_short && !announces)
        heading.reach = REACH_UNCOUNTED;
    else if ((heading.role && is_short) || heading.is_settings)
        heading.reach = REACH_INDENTED;
    return heading;
}

static void read_heading(Headings *headings, const PrintedLine *line, const Tokens *tokens)
{
    Heading *present = &headings->heading, heading = heading_of(line, tokens);
    bool is_inside = present->reach && tokens->indent > present->indent;
    bool is_rule = !tokens->shape && !tokens->has_numbers && !token_is(tokens->items, "}");
    /* "Test: Total time: 0:00:07" stands between a validation's progress and its summary. */
    bool continues = present->batches && line->title_role == present->role;
    if (is_inside && (present->is_settings || !heading.reach))
        return;
    if (!is_rule && !continues)
        *present = heading;
}

static bool covers(const Headings *headings, const PrintedLine *line, const Tokens *tokens)
{
    const Heading *heading = &headings->heading;
    const Counters *counters = &line->counters;
    bool is_first = !*heading->names, is_indented = tokens->indent > heading->indent;
    if (heading->batches && counters->step.total == heading->batches)
        return true;
    bool is_counted = counters->step.found || counters->epoch.found || counters->bar.found;
    if (heading->is_settings)
        return is_indented && !is_counted;
    if (!is_indented &&
        (heading->reach <= REACH_INDENTED ||
         (!is_first && headings->latest_recurs && tokens->shape == headings->latest_shape)))
        return false;
    if (!heading->reach || (is_counted && !(is_first && heading->reach == REACH_NEXT)))
        return false;
    for (const NamedValue *value = line->values; value < line->values + line->count; value++) {
        Role own = value->name.role ? value->name.role : words_role(value->name.meaning.any);
        if (text_among(value->name.full, heading->names) && !heading->is_best)
            return false;
        /* A line that names roles itself, such as "loss 0.5, val loss 0.6", needs no heading. */
        if (own && !heading->is_best && (own != heading->role || line->count > 1))
            return false;
    }
    return true;
}

void headings_apply(Headings *headings, PrintedLine *line, const Tokens *tokens)
{
    Heading *heading = &headings->heading;
    if (!line->count) {
        if (!line->counters.bar.found)
            read_heading(headings, line, tokens);
        return;
    }
    if (!covers(headings, line, tokens)) {
        *heading = (Heading){0};
        headings->latest_recurs = tokens->shape == headings->latest_shape;
        headings->latest_shape = tokens->shape;
        return;
    }
    line->is_best |= heading->is_best;
    line->is_settings |= heading->is_settings;
    /* The training's values have the same tags with a heading and without one. */
    Role role = heading->role == ROLE_TRAIN ? ROLE_NONE : heading->role;
    if (!line->counted_role)
        line->counted_role = role;
    for (NamedValue *value = line->values; value < line->values + line->count; value++) {
        value->name.role = value->name.role ? value->name.role : role;
        value->name.is_best |= heading->is_best;
        text_append(heading->names, sizeof heading->names, "%s|", value->name.full);
    }
    /* Under a heading that is not indented, a line of several values is the whole report. */
    if (tokens->indent > heading->indent || line->count > 1 || heading->is_best)
        heading->reach = REACH_INDENTED;
}

void headings_expect_summary(Headings *headings, Role role, int64_t batches, const Tokens *tokens)
{
    headings->heading = (Heading){REACH_UNCOUNTED, tokens->indent, role, .batches = batches};
}
