/* What a line means for the lines below it. A heading such as "Test results:" gives them its role,
 * and an open bracket makes them one block of JSON. */
#ifndef STOKER_SCRIPT_PRINTED_HEADINGS_H
#define STOKER_SCRIPT_PRINTED_HEADINGS_H

#include "engine/script/printed/line.h"

/* Which lines a heading covers, besides those that are indented under it. */
typedef enum Reach {
    REACH_NONE,      /* there is no heading */
    REACH_INDENTED,  /* only the indented lines */
    REACH_UNCOUNTED, /* the following lines, until a counter or a repeated name */
    REACH_NEXT       /* the same, and also the next line even if it has a counter */
} Reach;

typedef struct Heading {
    Reach reach;
    size_t indent;
    Role role;
    bool is_best, is_settings;
    int64_t batches; /* the length of the validation that it heads, or 0 */
    char names[512]; /* the names of the values under it so far: "loss|acc" */
} Heading;

/* Start from {0}. */
typedef struct Headings {
    Heading heading;
    uint64_t latest_shape;  /* of the latest line with values and no heading */
    bool latest_recurs;     /* the line before that one had the same shape */
    bool in_block, in_list; /* a list within a block holds the records of many steps */
    size_t block_indent, list_indent;
    uint64_t blocks; /* how many blocks have begun */
} Headings;

/* Notes the blocks that a line opens and closes. Returns false for a line in a list of records. */
bool headings_follow_blocks(Headings *headings, const Tokens *tokens);
/* Takes the line as a heading, or applies the present heading to its values. */
void headings_apply(Headings *headings, PrintedLine *line, const Tokens *tokens);
/* Treats a validation's progress line as a heading, for the summary that follows the last such
 * line. */
void headings_expect_summary(Headings *headings, Role role, int64_t batches, const Tokens *tokens);

#endif
