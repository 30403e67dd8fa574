/* A printed line's values and counters, before headings are applied and tags are chosen. */
#ifndef STOKER_SCRIPT_PRINTED_LINE_H
#define STOKER_SCRIPT_PRINTED_LINE_H

#include "engine/script/printed/tokens.h"

enum { MOST_PRINTED = 32, MOST_PHRASE_WORDS = 16 };

/* A count such as "3/10". */
typedef struct Count {
    bool found;
    int64_t done, total; /* `total` is 0 if none was printed */
} Count;

typedef struct Counters {
    Count epoch, step, bar;
    bool counts_batches; /* `step` is called a batch or has no name, so it may not count updates */
} Counters;

/* Words that follow each other with one space between them. */
typedef struct Phrase {
    const Token *words[MOST_PHRASE_WORDS];
    size_t count;
    unsigned whole, any; /* the WordKinds of its whole words, and of their parts too */
} Phrase;

/* The name that a phrase gives to a number. */
typedef struct Name {
    char full[LONGEST_NAME + 1];  /* the meaningful words, joined by underscores */
    char brief[LONGEST_NAME + 1]; /* the same without the optional words */
    Meaning meaning;              /* of `brief` */
    Role role; /* from a role word that stands alone, which both texts leave out */
    bool is_best;
} Name;

typedef struct NamedValue {
    Name name;
    const char *label; /* the "ema" of "EMA: loss 0.5"; or NULL */
    Role nearby;       /* the latest role on the line, even one inside another name */
    const Token *number;
    const Token *average; /* the 0.6 of "0.5 (0.6)"; or NULL */
} NamedValue;

/* This points into the line's tokens, which must outlive it. */
typedef struct PrintedLine {
    NamedValue values[MOST_PRINTED]; /* must come first: printed_read clears only what follows it */
    size_t count;
    Counters counters;
    Role counted_role; /* the role that is written before the count of batches or the bar */
    Role title_role;   /* the latest role word that named no value */
    bool is_best;      /* the line reports the best point so far, and not the present one */
    bool is_settings;
    Phrase ending; /* the last phrase, if no number belongs to it */
} PrintedLine;

/* A negative or huge number gives a count that is not `found`. */
Count count_of(const Token *number);
/* Returns false if the phrase is full. */
bool phrase_add(Phrase *phrase, const Token *word);
/* Returns false if the phrase is prose, or is about a duration or an earlier value. */
bool name_from_phrase(Name *name, const Phrase *phrase);
/* Whether the name alone shows that its number is a metric. */
bool name_is_familiar(const Name *name);
/* Adds a value and returns it. Returns NULL if the line is full, or the number only identifies
 * something. */
NamedValue *line_add(PrintedLine *line, const Name *name, const Token *number);

/* Reads the pairs of names and numbers, and the counters, into a line that is empty. */
void printed_read_pairs(PrintedLine *line, const Tokens *tokens);

struct Printed;
/* Gives each value of the line a tag of its own, and adds it to `printed`. */
void names_tag_line(struct Printed *printed, const PrintedLine *line);

#endif
