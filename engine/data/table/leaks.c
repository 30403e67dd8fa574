/* Finding columns that give the target away. */
#include <math.h>
#include <stdlib.h>

#include "engine/data/near_leak.h"
#include "engine/data/table/table.h"

enum {
    FEWEST_ROWS = 30,
    ROWS_PER_GROUP = 5,
    MOST_ROWS = 1000,
    EARLY_ROWS = 4096,
    MOST_ROWS_FOR_A_LINE = 20000,
    MOST_COLUMNS = 256,
    MOST_TERMS = 16
};
#define TELLING_SHARE 0.9999 /* of the target's variance */

static void suspect(Source *source, const Column *column)
{
    char *leak = source->suspicions.leak;
    text_append(leak, sizeof source->suspicions.leak, "%s%s", *leak ? "," : "", column->name);
}

static bool is_linear(ColumnSample e)
{
    double n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t row = 0; row < e.rows; row += CEIL_DIV(e.rows, MOST_ROWS_FOR_A_LINE)) {
        double a = e.codes[row * e.stride], b = e.targets[row];
        if (isnan(a))
            continue;
        n++, x += a, y += b, xx += a * a, yy += b * b, xy += a * b;
    }
    return n >= FEWEST_ROWS &&
           pow(n * xy - x * y, 2) > TELLING_SHARE * (n * xx - x * x) * (n * yy - y * y) + 1e-9;
}

typedef struct Span {
    float least, most;
    size_t rows;
} Span;

static int by_least(const void *a, const void *b)
{
    return (((const Span *)a)->least > ((const Span *)b)->least) -
           (((const Span *)a)->least < ((const Span *)b)->least);
}

typedef enum Parting { PARTING_MIXED, PARTING_UNCLEAR, PARTING_CLEAN } Parting;

/* With `by_category`, tests whether each category has only one target. Otherwise tests whether the
 * classes have separate ranges of the number. */
static Parting parting_of(ColumnSample e, size_t groups, bool by_category)
{
    Span *spans = calloc(groups + 1, sizeof *spans);
    size_t used = 0, counted = 0;
    for (size_t row = 0; spans && row < e.rows; row++) {
        float code = e.codes[row * e.stride], value = by_category ? e.targets[row] : code;
        if (isnan(code) || (by_category && code < 0))
            continue;
        Span *span = &spans[(size_t)(by_category ? code : e.targets[row])];
        *span = span->rows ? (Span){MIN(span->least, value), MAX(span->most, value), span->rows + 1}
                           : (Span){value, value, 1};
        counted++;
    }
    for (size_t i = 0; spans && i < groups; i++)
        if (spans[i].rows)
            spans[used++] = spans[i];
    if (used)
        qsort(spans, used, sizeof *spans, by_least);
    bool tells = used > 1 && 2 * counted > e.rows && spans[0].least < spans[used - 1].least,
         apart = true;
    for (size_t i = 0; apart && i < used; i++)
        apart = by_category ? spans[i].least == spans[i].most
                            : !i || spans[i - 1].most < spans[i].least;
    free(spans);
    return !apart ? PARTING_MIXED : tells ? PARTING_CLEAN : PARTING_UNCLEAR;
}

/* Tests the first rows first: if they are mixed, then so is the whole column. */
static bool separates(ColumnSample e, size_t groups, bool by_category)
{
    ColumnSample early = e;
    early.rows = MIN(e.rows, EARLY_ROWS);
    return groups * ROWS_PER_GROUP <= e.rows &&
           parting_of(early, groups, by_category) != PARTING_MIXED &&
           parting_of(e, groups, by_category) == PARTING_CLEAN;
}

/* The covariance, as sums of products, of the numeric inputs and the target, which comes last. */
typedef struct Covariance {
    const Column *columns[MOST_COLUMNS];
    size_t places[MOST_COLUMNS]; /* among the codes */
    size_t count, rows;
    double sums[MOST_COLUMNS + 1][MOST_COLUMNS + 1];
} Covariance;

/* Uses a sample of the rows. It skips columns with many missing cells, which would leave too
 * few. */
static void measure_covariance(Covariance *c, const Table *table, ColumnSample e)
{
    size_t place = 0;
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (column->role == USE_INPUT && column->type == COLUMN_NUMBER &&
            10 * column->missing < e.rows && c->count < MOST_COLUMNS) {
            c->columns[c->count] = column;
            c->places[c->count++] = place;
        }
        place += column->role == USE_INPUT ? column_codes(column) : 0;
    }
    double x[MOST_COLUMNS + 1], totals[MOST_COLUMNS + 1] = {0};
    for (size_t row = 0; row < e.rows; row += CEIL_DIV(e.rows, MOST_ROWS)) {
        double all = x[c->count] = e.targets[row];
        for (size_t i = 0; i < c->count; i++)
            all += x[i] = e.codes[row * e.stride + c->places[i]];
        c->rows += !isnan(all);
        for (size_t i = 0; !isnan(all) && i <= c->count; i++) {
            totals[i] += x[i];
            for (size_t j = 0; j <= c->count; j++)
                c->sums[i][j] += x[i] * x[j];
        }
    }
    for (size_t i = 0; c->rows && i <= c->count; i++)
        for (size_t j = 0; j <= c->count; j++)
            c->sums[i][j] -= totals[i] * totals[j] / (double)c->rows;
}

/* One step of Gauss-Jordan elimination. After it, the last column holds each chosen term's
 * coefficient, and the last cell what is still unexplained. */
static void add_term(Covariance *c, size_t term)
{
    double pivot = c->sums[term][term];
    for (size_t j = 0; j <= c->count; j++)
        c->sums[term][j] /= pivot;
    for (size_t i = 0; i <= c->count; i++) {
        double factor = i == term ? 0 : c->sums[i][term];
        for (size_t j = 0; j <= c->count; j++)
            c->sums[i][j] -= factor * c->sums[term][j];
    }
}

/* Forward selection by least squares. Fills `names` if a few columns explain the whole target. */
static void find_terms(Covariance *c, Source *source, char *names, size_t size)
{
    size_t y = c->count;
    bool chosen[MOST_COLUMNS] = {0};
    double enough = (1 - TELLING_SHARE) * c->sums[y][y];
    for (size_t terms = 1; terms <= MOST_TERMS && c->sums[y][y] > enough &&
                           c->rows >= FEWEST_ROWS + ROWS_PER_GROUP * terms;
         terms++) {
        size_t best = y;
        double most = 0;
        for (size_t i = 0; i < y; i++) {
            bool open = !chosen[i] && c->sums[i][i] > 1e-8 * (double)c->rows;
            double gain = open ? c->sums[i][y] * c->sums[i][y] / c->sums[i][i] : 0;
            best = gain > most ? i : best;
            most = fmax(most, gain);
        }
        if (best == y)
            return;
        chosen[best] = true;
        add_term(c, best);
    }
    for (size_t i = 0; c->sums[y][y] <= enough && i < y; i++)
        if (chosen[i] && fabs(c->sums[i][y]) > 1e-3) {
            text_append(names, size, "%s\"%s\"", *names ? ", " : "",
                        text_excerpt(c->columns[i]->name).text);
            suspect(source, c->columns[i]);
        }
}

static void warn_of_sums(Source *source, ColumnSample e)
{
    Covariance *covariance = calloc(1, sizeof *covariance);
    char names[600] = "";
    if (covariance) {
        measure_covariance(covariance, source->state, e);
        find_terms(covariance, source, names, sizeof names);
    }
    free(covariance);
    if (*names)
        source_warn(source, "label-leak",
                    "columns %s together give the target away; if they will not be known when "
                    "predicting, list them in data.ignore",
                    names);
}

void table_warn_of_leaks(Source *source)
{
    const Table *table = source->state;
    size_t classes = task_classes(&source->task);
    const ColumnSample all = {(const float *)source->train.records, source->train.targets,
                              table->codes, source->train.rows};
    ColumnSample e = all;
    bool found = false;
    LeakSearch search = {.source = source};
    for (const Column *column = table->columns;
         e.rows >= FEWEST_ROWS && column < table->columns + table->count; column++) {
        if (column->role != USE_INPUT)
            continue;
        if (column->type == COLUMN_CATEGORY ? separates(e, column->categories.count, true)
            : classes                       ? separates(e, classes, false)
                                            : is_linear(e)) {
            found = true;
            suspect(source, column);
            source_warn(source, "label-leak",
                        "column \"%s\" gives the target away; if it will not be known when "
                        "predicting, list it in data.ignore",
                        text_excerpt(column->name).text);
        } else {
            near_leak_offer(&search, column->name, e, column->type == COLUMN_CATEGORY);
        }
        e.codes += column_codes(column);
    }
    if (!found && !classes && all.rows >= FEWEST_ROWS)
        warn_of_sums(source, all);
    if (found || !*source->suspicions.leak)
        near_leak_conclude(&search);
}
