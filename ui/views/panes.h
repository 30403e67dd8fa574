/* Panes that more than one view shows. Each draws inside a box that its caller has drawn. */
#ifndef STOKER_UI_VIEWS_PANES_H
#define STOKER_UI_VIEWS_PANES_H

#include "ui/app.h"
#include "ui/widgets/table.h"

/* layers.c */

enum { MOST_LAYERS = 1024 };

typedef struct LayerList {
    const Series *series[MOST_LAYERS];
    size_t count;
} LayerList;

/* Finds the layers whose tags contain `filter`. One that never had a gradient has no snapshots. */
void layers_find(LayerList *list, const Watched *run, const char *filter);
/* Returns "gradients", or "histograms" if another tool's tags are not all of gradients. */
const char *layers_title(const Watched *run, const LayerList *list);
const char *layer_name(const Series *series);
/* The name, with the type if the name is only a number: "3 Linear". */
Path layer_label(const Watched *run, const Series *series);
/* Returns the series of the layer's update-to-weight ratio, or NULL. */
const Series *layer_ratio(const Watched *run, const Series *series);
/* Draws a row for each layer from `first` on, with the columns' names on the box's `edge`. */
void layers_draw(Area inside, Area edge, const Watched *run, const LayerList *list, size_t first);

/* scores.c */

/* A row per validation, and a column per metric. */
typedef struct Scores {
    const Watched *run;
    const char *title;
    const Series *series[TABLE_COLUMNS];
    size_t count;
    size_t first, shown; /* the range of validations in the table; a row of baselines may follow */
    const Series *headline; /* of a script: the metric that scores it, which is also the first */
} Scores;

/* `with_training` adds the epochs' training metrics. */
Scores scores_find(const Watched *run, bool with_training);
Table scores_table(const Scores *scores);
/* Returns a table of as many validations as fit in `rows`, including number `validation`. */
Table scores_window(Scores *scores, size_t validation, int rows);
/* Returns the number of the validation whose weights the run has kept, or else of the latest. */
size_t scores_kept_row(const Scores *scores);
/* Draws the metrics of the validation that scores_kept_row gives, one to a row. */
void scores_draw_latest(Area inside, Watched *run, const Scores *scores);
/* Draws the headline's latest value and its best, with its curve on the next row. */
void scores_draw_headline(Area inside, Watched *run, const Scores *scores);

/* report.c */

enum { REPORT_ROWS = 64 };

/* A Markdown table: its heading, a rule, then rows. A report that was not found has no columns. */
typedef struct Report {
    const char *lines[REPORT_ROWS];
    size_t line_count, columns;
    bool square, named_rows;
} Report;

Report report_find(const Watched *run, const char *tag, int64_t step);
/* Returns the newest report with this tag, and writes its step to `*step`. */
Report report_latest(const Watched *run, const char *tag, int64_t *step);
Table report_table(const Report *report);

/* Whether the report holds a language model's replies. */
bool report_has_replies(const Report *report);

static inline size_t report_rows(const Report *report)
{
    return MAX(report->line_count, 2) - 2;
}

static inline const char *report_row(const Report *report, size_t row)
{
    return report->lines[row + 2];
}

/* list.c */

/* Draws a table in which the user selects a row, by key or by click. */
void list_draw(App *app, ViewState *state, Area inside, Table *table);

/* text.c */

/* Shows text, scrolled from its start or from its end. `state`, which may be NULL, gets the
 * scrolling limits. */
void text_draw(Area inside, const char *text, ViewState *state, bool from_end);

/* machine.c */

/* Draws the machine's gauges and the ranks' time in boxes of their own, and cuts them off the area.
 */
void machine_draw(Area *area, Watched *run);

/* replies.c */

/* Draws the replies at that step beside the earliest ones, with as many steps between as fit. It
 * starts at prompt number `first`. */
void replies_draw(Area inside, const Watched *run, int64_t step, size_t first);

/* samples.c */

/* Draws as many samples as fit, from number `first` on. */
void samples_draw(Area inside, const Report *samples, size_t first);

/* settings.c */

/* The settings in which the runs differ, a row each. Free the dictionary. */
typedef struct Differences {
    const Watchlist *watchlist;
    size_t runs[TABLE_COLUMNS / 4], count; /* the runs that have settings */
    Dictionary keys;
} Differences;

Differences differences_find(const Watchlist *watchlist);
Table differences_table(const Differences *differences);

#endif
