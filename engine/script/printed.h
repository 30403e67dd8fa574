/* Finding metrics and progress in a line that a script has printed. */
#ifndef STOKER_SCRIPT_PRINTED_H
#define STOKER_SCRIPT_PRINTED_H

#include "engine/base/text.h"

enum { MOST_PRINTED = 32 };

typedef struct PrintedMetric {
    Label tag;
    double value;
    bool familiar; /* its name says that it is a metric; others count only if they recur */
} PrintedMetric;

/* "3/10". */
typedef struct Count {
    bool found;
    int64_t done, total; /* 0 for no total */
} Count;

typedef struct Printed {
    PrintedMetric metrics[MOST_PRINTED];
    size_t count;
    Count step, epoch, bar;
    bool inner_bar; /* one of tqdm's, below another */
} Printed;

void printed_parse(Printed *printed, const char *line);

/* The tag for a name of the script's: "val_loss" is valid/loss, "test/acc" stays, and "loss" is
 * script/loss. */
Label printed_tag(const char *name);
/* 1 for a metric that should rise, -1 for one that should fall, and 0 if the name does not say. */
int printed_direction(const char *name);

#endif
