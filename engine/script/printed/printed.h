/* Finding metrics and counters in the lines that a script prints. These are the rules, with
 * the files that hold them:
 *
 * - A metric's name is the whole phrase before its number, less words that say nothing (pairs.c).
 * - A role word, such as train, val, dev or test, counts wherever it stands: in the name, earlier
 *   on the line, or in a heading above (names.c, pairs.c, headings.c).
 * - Two metrics of one line never share a tag (names.c).
 * - A header with a counter and a metric names the columns of the rows below it (table.c).
 * - Durations are not metrics, and nor are the running values of a validation (printed.c).
 * - Settings, repeats and closing summaries add no points (points.c).
 * - Where no optimizer reports, the printed counters give the steps (steps.c).
 *
 * Where a line can be read in two ways, a missing curve is better than a wrong or merged one. */
#ifndef STOKER_SCRIPT_PRINTED_PRINTED_H
#define STOKER_SCRIPT_PRINTED_PRINTED_H

#include "engine/script/printed/headings.h"
#include "engine/script/printed/table.h"

typedef struct PrintedMetric {
    /* "Average loss" has the tag script/loss and the full tag script/average_loss. It takes the
     * full tag if the script also prints another "loss". For most metrics the two tags are the
     * same. */
    Label tag, full_tag;
    double value;
    double rounding; /* half a unit of its last printed digit */
    bool is_whole;   /* it was printed with no decimals */
    bool familiar;   /* its name says that it is a metric; others count only if they recur */
} PrintedMetric;

typedef enum Layout { LAYOUT_LINE, LAYOUT_ROW, LAYOUT_BLOCK } Layout;

/* What one line says. */
typedef struct Printed {
    /* Must come first: printed_read clears only what follows it. */
    PrintedMetric metrics[MOST_PRINTED];
    size_t count;
    Counters counters; /* the training's counters; a validation's own are left out */
    bool has_bar;      /* a progress bar, which shows the same values again and again */
    bool inner_bar;    /* a tqdm bar below another one */
    Layout layout;     /* a table's row, or a line of JSON that spans several */
    uint64_t shape;    /* a hash of its words: the same for lines of one print statement */
} Printed;

/* What earlier lines mean for later ones. Start from {0}; it owns no memory. */
typedef struct PrintedReader {
    Headings headings;
    Table table;
    Count epoch;             /* the latest epoch that was announced */
    int64_t mentioned_epoch; /* the latest epoch that was printed, even as a setting */
    int64_t line_epoch;      /* the latest epoch on a plain line with metrics */
    bool recalls;            /* a table or block is repeating an epoch before line_epoch */
    Count pass;              /* the training's latest count of batches */
    bool pass_is_new;        /* that count is of the present epoch */
    int64_t validated_epoch; /* the epoch in which a validation last printed a count */
    int64_t validated_count; /* the count that it printed */
    bool shows_batches;      /* validations print running values before they finish */
    uint64_t moves;          /* how often a counter has changed */
    int64_t step;            /* the latest step counter's value */
} PrintedReader;

void printed_read(PrintedReader *reader, Printed *printed, const char *text);

/* The tag for a name of the script's: "val_loss" and "loss_val" are valid/loss, "test/acc" stays,
 * and "loss" is script/loss. */
Label printed_tag(const char *name);
/* 1 for a metric that should rise, -1 for one that should fall, and 0 if the name does not say. */
int printed_direction(const char *name);

#endif
