/* Reading a line as phrases, each of which may name the number after it. */
#include "engine/script/printed/line.h"

typedef struct Parser {
    const Token *first, *at;
    PrintedLine *line;
    Role role;          /* of the latest role word that stood alone */
    bool role_is_title; /* that word named no value, as in "Test: [3/10]" */
    Role nearby;
    const char *label;
    Name topic;   /* the "loss" of "loss: train 0.5, val 0.6" */
    bool in_call; /* after the bracket of "Dropout(p=0.1)" */
    /* The step counter so far has a plural name, so a singular one would replace it. */
    bool is_plural;
} Parser;

/* The number that follows a phrase. */
typedef struct Value {
    const Token *number; /* NULL if there is none */
    bool is_assigned;    /* by a colon, an equals sign, or the border of a table of two columns */
    bool in_brackets;
} Value;

static Value find_value(const Parser *parser)
{
    const Token *at = parser->at;
    bool is_cell = token_is(parser->first, "|") && token_is(at, "|") && token_is(at + 2, "|") &&
                   at[3].kind == TOKEN_END && parser->first[1].kind == TOKEN_WORD &&
                   !parser->line->count && !parser->line->counters.epoch.found;
    Value value = {.is_assigned = is_cell || token_is(at, ":=")};
    at += value.is_assigned;
    at += value.in_brackets = token_is(at, "[") || (token_is(at, "(") && at[1].total);
    value.number = at->kind == TOKEN_NUMBER ? at : NULL;
    return value;
}

static void take_role(Parser *parser, const Phrase *phrase, bool is_title)
{
    for (size_t i = 0; i < phrase->count; i++) {
        Role role = words_role(phrase->words[i]->meaning.whole);
        if (role) {
            parser->role = parser->nearby = role;
            parser->role_is_title = is_title;
        }
    }
}

static void set_step(Parser *parser, Count count, bool counts_batches)
{
    PrintedLine *line = parser->line;
    line->counters.step = count;
    line->counters.counts_batches = counts_batches;
    line->counted_role = parser->role_is_title ? parser->role : ROLE_NONE;
}

/* Returns the kinds of a word when it names a counter. "Epoch(val)" is an epoch that has a role. */
static unsigned counter_kinds(const Token *word)
{
    const Meaning *meaning = &word->meaning;
    bool has_role = meaning->first & WORD_COUNTER && meaning->last & WORD_ROLE &&
                    strchr(word->text, '_') == strrchr(word->text, '_');
    return has_role ? meaning->first | meaning->last : meaning->whole;
}

/* Reads a counter such as "epoch 3" or "step: 5/100". `word` has just been read, after the phrase
 * `before`. */
static bool read_counter(Parser *parser, const Phrase *before, const Token *word)
{
    unsigned kinds = counter_kinds(word);
    Value value = find_value(parser);
    if (!(kinds & WORD_COUNTER) || !value.number || before->whole & (WORD_SETTING | WORD_DURATION))
        return false;
    bool in_name = before->any & WORD_DIRECTED;
    bool is_fractional_epoch = kinds & WORD_EPOCH && !before->count && !(kinds & WORD_PLURAL);
    bool is_length =
        kinds & WORD_PLURAL && !value.number->total && (before->count || kinds & WORD_EPOCH);
    if (is_length || (!value.number->is_whole && !is_fractional_epoch) ||
        (in_name && !(before->words[before->count - 1]->meaning.whole & WORD_PREPOSITION)))
        return false;
    take_role(parser, before, !in_name);
    if (kinds & WORD_ROLE) {
        parser->role = words_role(kinds);
        parser->role_is_title = true;
    }
    Counters *counters = &parser->line->counters;
    if (before->whole & WORD_BEST) {
        parser->line->is_best |= !parser->line->count;
    } else if (kinds & WORD_EPOCH && !counters->epoch.found) {
        counters->epoch = count_of(value.number);
    } else if (kinds & WORD_STEP &&
               (!counters->step.found || (parser->is_plural && !(kinds & WORD_PLURAL)))) {
        set_step(parser, count_of(value.number), kinds & WORD_BATCH);
        parser->is_plural = kinds & WORD_PLURAL;
    }
    parser->at = value.number + 1;
    parser->at += value.in_brackets && token_is(parser->at, "])");
    return true;
}

/* Takes a number within a phrase: "class 3: accuracy" and "accuracy on the 10000 test images". */
static bool read_inner_number(Parser *parser, Phrase *phrase, const Token *word)
{
    const Token *number = parser->at, *next = number + 1;
    if (!number->is_whole || number->total || number->kind != TOKEN_NUMBER)
        return false;
    if (word->meaning.whole & WORD_MEMBER && phrase_add(phrase, number)) {
        parser->at = next + (token_is(next, ":,") && next[1].kind == TOKEN_WORD);
        return true;
    }
    bool counts_data = word->meaning.whole & WORD_PREPOSITION && phrase->any & WORD_DIRECTED &&
                       next->kind == TOKEN_WORD && next->gap == 1;
    parser->at += counts_data;
    return counts_data;
}

/* Reads words up to a mark, a number or a wide gap. The phrase is empty if a counter has ended
 * it. */
static Phrase read_phrase(Parser *parser)
{
    Phrase phrase = {0};
    do {
        const Token *word = parser->at++;
        if (word->meaning.whole & WORD_JOINER)
            break;
        if (read_counter(parser, &phrase, word)) {
            /* The phrase of "loss at step 100: 0.5" goes on after the counter. */
            if (!(phrase.any & WORD_DIRECTED))
                return (Phrase){0};
        } else if (phrase_add(&phrase, word)) {
            read_inner_number(parser, &phrase, word);
        } else {
            phrase.whole |= WORD_REMARK;
        }
    } while (parser->at->kind == TOKEN_WORD && parser->at->gap <= 1);
    return phrase;
}

/* With only a space before the number, the phrase must end in a usual metric, as "val loss 0.5",
 * "loss D 0.5" and "the loss is 0.5" do. Beside a counter or a role, any short name will do if its
 * number has decimals. */
static bool leads_to_number(const Parser *parser, const Phrase *phrase, const Name *name)
{
    const Token *last = phrase->words[phrase->count - 1], *number = parser->at;
    const Counters *counters = &parser->line->counters;
    bool is_report = counters->step.found || counters->epoch.found || phrase->any & WORD_ROLE;
    if (is_report && !number->is_whole && phrase->count <= 3 && !(phrase->whole & WORD_FILLER))
        return true;
    bool is_metric = name->meaning.any & WORD_METRIC || name->meaning.whole & WORD_OPTIMIZER;
    if (last->meaning.whole & WORD_LINK)
        return is_metric;
    bool is_suffix = last->kind == TOKEN_WORD && !(last->meaning.whole & WORD_FILLER) &&
                     (last->meaning.whole & WORD_ROLE || strlen(last->text) == 1);
    return name->meaning.whole & WORD_OPTIMIZER || last->meaning.any & WORD_METRIC ||
           (is_metric && is_suffix);
}

/* Whether the number is followed by a unit of its own, such as "1.5 s" or "40 MB". */
static bool has_unit(const Token *number)
{
    const Token *unit = number + 1;
    if (unit->kind != TOKEN_WORD || unit->gap != 1 || token_is(unit + 1, ":="))
        return false;
    bool ends_phrase = unit[1].kind != TOKEN_WORD || unit[1].gap > 1;
    return unit[1].kind != TOKEN_NUMBER &&
           (unit->meaning.whole & WORD_UNIT || (ends_phrase && unit->meaning.any & WORD_DURATION) ||
            (unit->meaning.any & WORD_DURATION && strchr(unit->text, '/')));
}

/* Whether the number is part of a list such as [0.5, 0.4], of a table's row, or of a decimal-comma
 * number such as 0,53. */
static bool is_in_list(Value value)
{
    const Token *next = value.number + 1;
    if (value.in_brackets)
        return !token_is(next, "])");
    if (!value.is_assigned && value.number->gap > 1 && next->kind == TOKEN_NUMBER && !next->total)
        return true;
    return value.number->is_whole && token_is(next, ",") && next[1].kind == TOKEN_NUMBER &&
           !next[1].gap;
}

/* A role with no name of its own takes the name of the topic. With no topic, as in "Train: 0.9,
 * Val: 0.8", it is only called a value. */
static bool name_bare_role(const Parser *parser, Name *name, Value value)
{
    Role role = name->role;
    if (!role || value.number->is_whole || !(*parser->topic.brief || value.is_assigned))
        return false;
    *name = *parser->topic.brief ? parser->topic : (Name){.full = "value", .brief = "value"};
    name->role = role;
    return true;
}

/* Whether the number is a logger's source line, as in "(trainer:486)" before the line's own
 * text. */
static bool is_source_line(const PrintedLine *line, const Token *number)
{
    return number->is_whole && !number->gap && token_is(number - 1, ":") && !line->count &&
           !line->counters.epoch.found && !line->counters.step.found;
}

static void read_pair(Parser *parser, const Phrase *phrase, Value value)
{
    Name name;
    bool is_named = name_from_phrase(&name, phrase);
    if (is_named && !*name.brief) {
        is_named = name_bare_role(parser, &name, value);
    } else {
        take_role(parser, phrase, false);
        is_named = is_named && (value.is_assigned || leads_to_number(parser, phrase, &name));
        name.role = name.role ? name.role : parser->role;
    }
    bool is_quantity = has_unit(value.number);
    parser->at = value.number + 1 + is_quantity;
    if (!is_named || is_in_list(value) ||
        ((is_quantity || parser->in_call || is_source_line(parser->line, value.number)) &&
         !name_is_familiar(&name)))
        return;
    if (name.meaning.any & WORD_ROLE)
        parser->nearby = words_role(name.meaning.any);
    name.is_best |= parser->line->is_best;
    NamedValue *added = line_add(parser->line, &name, value.number);
    if (!added)
        return;
    added->label = parser->label;
    added->nearby = parser->nearby;
    /* Brackets after a value hold its running average, or the counts that it is a share of. */
    const Token *after = parser->at;
    if (token_is(after, "(") && after[1].kind == TOKEN_NUMBER && token_is(after + 2, ")")) {
        added->average = after[1].total || strchr(after[1].text, '%') ? NULL : after + 1;
        parser->at += 3;
    }
}

/* Gives the role of "loss 0.5 (val)" or "loss 0.5 on the test set" to the values before it. */
static bool read_trailing_role(Parser *parser, const Phrase *phrase, const Name *name)
{
    const Token *first = phrase->words[0];
    PrintedLine *line = parser->line;
    if (!line->count || !name->role || *name->brief)
        return false;
    const Token *number = line->values[line->count - 1].number;
    bool in_brackets = first == number + 2 && token_is(first - 1, "(") && token_is(parser->at, ")");
    if (!in_brackets && !(first == number + 1 && first->meaning.whole & WORD_PREPOSITION))
        return false;
    for (size_t i = line->count; i > 0 && !line->values[i - 1].name.role; i--)
        line->values[i - 1].name.role = name->role;
    return true;
}

/* Whether the phrase just read says whose values follow, as "[EMA]" and "critic:" do. A phrase with
 * a digit is not a label, because it might differ on every line. */
static bool is_label(const Parser *parser, const Phrase *phrase)
{
    const Token *first = phrase->words[0], *next = parser->at;
    bool is_bracketed = first > parser->first && token_is(first - 1, "[(") &&
                        (token_is(next, "]") || (token_is(next, ")") && token_is(next + 1, ":[")));
    bool introduces =
        token_is(next, ":") && (next[1].kind == TOKEN_WORD || token_is(next + 1, "{"));
    return (is_bracketed || introduces) && phrase->count <= 2 &&
           !(first->meaning.any & (WORD_ROLE | WORD_FILLER)) && !strpbrk(first->text, "0123456789");
}

/* A phrase with no number says something about the values after it. */
static void read_title(Parser *parser, const Phrase *phrase)
{
    PrintedLine *line = parser->line;
    Name name;
    bool is_name = name_from_phrase(&name, phrase);
    if (is_name && read_trailing_role(parser, phrase, &name))
        return;
    take_role(parser, phrase, true);
    line->is_best |= phrase->whole & WORD_BEST && !line->count;
    line->is_settings |= phrase->whole & WORD_SETTINGS && !line->count;
    line->ending = *phrase;
    const Token *first = phrase->words[0], *next = parser->at;
    parser->in_call |= token_is(next, "(") && !next->gap;
    if (is_name && name_is_familiar(&name))
        parser->topic = name;
    else if (is_name && *name.brief && is_label(parser, phrase))
        parser->label = first->text;
    else if (first > parser->first + 1 && first[-2].text == parser->label &&
             token_is(first - 1, ":"))
        parser->label = NULL; /* "optimizer: Adam" is a pair */
}

/* Whether the number is a date, such as the "10/28" of "10/28 12:00:01". */
static bool is_date(const Token *number)
{
    return number->total <= 31 && number[1].kind == TOKEN_OTHER && strchr(number[1].text, ':');
}

/* A count with no name: "[85/100]", "50/ 100 batches", "[0/25][10/782]" with its epoch first,
 * "[1, 2000]", and the "[12]" of boosting libraries. */
static void read_bare_number(Parser *parser)
{
    const Token *number = parser->at++;
    Counters *counters = &parser->line->counters;
    bool in_brackets = number > parser->first && token_is(number - 1, "[");
    bool opens_line = in_brackets && number == parser->first + 1;
    if (has_unit(number))
        parser->at++;
    if (!number->is_whole || parser->at != number + 1 || counters->bar.found)
        return;
    if (opens_line && token_is(number + 1, ",") && number[2].is_whole &&
        token_is(number + 3, "]")) {
        counters->epoch = count_of(number);
        set_step(parser, count_of(number + 2), true);
        parser->at += 2;
    } else if (opens_line && !number->total && token_is(number + 1, "]")) {
        set_step(parser, count_of(number), false);
    } else if (number->total && number->value <= number->total && !is_date(number)) {
        bool follows_count =
            in_brackets && number > parser->first + 2 && token_is(number - 2, "])");
        if (counters->step.found && follows_count && !counters->epoch.found)
            counters->epoch = counters->step;
        else if (counters->step.found || (parser->line->count && !in_brackets && number->gap < 2))
            return;
        set_step(parser, count_of(number), true);
        parser->at +=
            parser->at->meaning.whole & WORD_BATCH && parser->at->meaning.whole & WORD_PLURAL;
    }
}

/* Whether the phrase is only a title for a count, as in "Test: [3/10]" and "Train: 3 [50/100]". */
static bool titles_count(Parser *parser, const Phrase *phrase, Value value)
{
    const Token *number = value.number;
    for (size_t i = 0; i < phrase->count; i++)
        if (!(phrase->words[i]->meaning.whole & (WORD_ROLE | WORD_FILLER)))
            return false;
    if (!number->is_whole || parser->line->count)
        return false;
    bool is_epoch = !number->total && token_is(number + 1, "[") && number[2].total;
    take_role(parser, phrase, number->total || is_epoch);
    parser->at = number;
    if (phrase->whole & WORD_ROLE && is_epoch)
        parser->line->counters.epoch = count_of(parser->at++);
    return true;
}

static void read_words(Parser *parser)
{
    const Token *first = parser->at;
    /* In "model=resnet", "resnet" is a value and not part of the next name. */
    if (first > parser->first + 1 && token_is(first - 1, "=") && first[-2].kind == TOKEN_WORD &&
        !first->gap) {
        take_role(parser, &(Phrase){{parser->at++}, .count = 1}, true);
        return;
    }
    Phrase phrase = read_phrase(parser);
    if (!phrase.count)
        return;
    Value value = find_value(parser);
    if (!value.number || parser->at[-1].meaning.whole & WORD_JOINER) {
        read_title(parser, &phrase);
        return;
    }
    parser->line->ending.count = 0;
    if (!titles_count(parser, &phrase, value))
        read_pair(parser, &phrase, value);
}

static void read_mark(Parser *parser)
{
    const Token *token = parser->at++;
    if (token->kind == TOKEN_BAR && parser->at->total) {
        parser->line->counters.bar = count_of(parser->at++);
        parser->line->counted_role = parser->role_is_title ? parser->role : ROLE_NONE;
    } else if (token_is(token, "}")) {
        parser->role = ROLE_NONE;
        parser->label = NULL;
    }
}

void printed_read_pairs(PrintedLine *line, const Tokens *tokens)
{
    Parser parser = {.first = tokens->items, .at = tokens->items, .line = line};
    while (parser.at->kind != TOKEN_END) {
        if (parser.at->kind == TOKEN_WORD)
            read_words(&parser);
        else if (parser.at->kind == TOKEN_NUMBER)
            read_bare_number(&parser);
        else
            read_mark(&parser);
    }
    line->title_role = parser.role_is_title ? parser.role : ROLE_NONE;
}
