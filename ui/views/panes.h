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

/* The series that have histograms, and `filter` in their tag. */
void layers_find(LayerList *list, const Watched *run, const char *filter);
/* "gradients", unless some of another tool's tags do not say so. */
const char *layers_title(const Watched *run, const LayerList *list);
const char *layer_name(const Series *series);
/* Its update-to-weight ratio, or NULL. */
const Series *layer_ratio(const Watched *run, const Series *series);
/* A row per layer from `first` on, with the columns' names on the box's `edge`. */
void layers_draw(Area inside, Area edge, const Watched *run, const LayerList *list, size_t first);

/* scores.c */

/* A row per validation, and a column per metric. */
typedef struct Scores {
    const Watched *run;
    const char *title;
    const Series *series[TABLE_COLUMNS];
    size_t count;
    size_t first, shown; /* the validations in its table. A row of baselines may follow them. */
} Scores;

/* `with_training` adds the epochs' training metrics. */
Scores scores_find(const Watched *run, bool with_training);
Table scores_table(const Scores *scores);
/* The table of as many validations as fit in so many rows, with that one among them. */
Table scores_window(Scores *scores, size_t validation, int rows);
/* The validation of the weights that the run has kept, or else the latest. */
size_t scores_kept_row(const Scores *scores);
/* That one's metrics, a row each. */
void scores_draw_latest(Area inside, Watched *run, const Scores *scores);

/* report.c */

enum { REPORT_ROWS = 64 };

/* A Markdown table: its heading, a rule, then rows. With none, it has no columns. */
typedef struct Report {
    const char *lines[REPORT_ROWS];
    size_t line_count, columns;
    bool square, named_rows;
} Report;

Report report_find(const Watched *run, const char *tag, int64_t step);
/* The latest of any step, which it sets. */
Report report_latest(const Watched *run, const char *tag, int64_t *step);
Table report_table(const Report *report);

/* Whether it has the samples of a language model. */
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

/* A table of which the view's selection is a row, by key or by click. */
void list_draw(App *app, ViewState *state, Area inside, Table *table);

/* replies.c */

/* The replies at that step, beside the first ones and as many between as fit, from prompt number
 * `first` on. */
void replies_draw(Area inside, const Watched *run, int64_t step, size_t first);

/* samples.c */

/* As many as fit, from `first` on. */
void samples_draw(Area inside, const Report *samples, size_t first);

/* settings.c */

/* The settings in which the runs differ, a row each. Free the dictionary. */
typedef struct Differences {
    const Watchlist *watchlist;
    size_t runs[TABLE_COLUMNS / 4], count; /* those that have settings */
    Dictionary keys;
} Differences;

Differences differences_find(const Watchlist *watchlist);
Table differences_table(const Differences *differences);

#endif
