/* Turning a column into model inputs. */
#include "engine/data/columns/column.h"

#include <stdlib.h>

enum { SAMPLED_FOR_BINS = 10000 };

static float standardised(const Column *column, double value)
{
    value = (value - column->mean) / column->deviation;
    return isnan(value) ? NAN : (float)CLAMP(value, -COLUMN_LARGEST_CODE, COLUMN_LARGEST_CODE);
}

static bool fit_bins(Column *column, const ColumnCells *cells, const bool *training, size_t most,
                     Error *error)
{
    size_t rows = cells->sheet->rows, count = 0;
    double *sample = memory_array(MIN(rows, SAMPLED_FOR_BINS), sizeof *sample, error);
    for (size_t i = 0; sample && i < rows && count < SAMPLED_FOR_BINS; i++) {
        size_t row = i * 1000003 % rows; /* a prime apart, since the file may be sorted */
        double value = parsed_value(cells->parsed, row);
        if (training[row] && !isnan(value))
            sample[count++] = standardised(column, value);
    }
    bool ok = sample && bins_fit(&column->bins, sample, count, most, error);
    free(sample);
    return ok;
}

static void fit_number(Column *column, const ColumnCells *cells, const bool *training)
{
    double count = 0, mean = 0, squares = 0, least = INFINITY, most = -INFINITY;
    for (size_t row = 0; row < cells->sheet->rows; row++) {
        double value = parsed_value(cells->parsed, row);
        column->flagged |= training[row] && isnan(value);
        if (!training[row] || isnan(value))
            continue;
        double step = value - mean; /* Welford's method */
        mean += step / ++count;
        squares += step * (value - mean);
        least = MIN(least, value);
        most = MAX(most, value);
        if (column->is_date && cells->settings->infer)
            calendar_add(&column->calendar, value);
    }
    column->mean = mean;
    column->deviation = squares > 0 ? sqrt(squares / count) : 1;
    column->least = least;
    column->most = most;
}

static bool keep_spellings(Column *column, const ParsedColumn *parsed)
{
    for (size_t i = 0; i < parsed->texts.count; i++) {
        const char *at = parsed->texts.words[i];
        while (*at && (unsigned char)*at < 0x80)
            at++;
        if (*at && parsed->meanings[i] >= 0 &&
            dictionary_add(&column->spellings, parsed->texts.words[i]) == DICTIONARY_ABSENT)
            return false;
    }
    return true;
}

/* An embedded column keeps only the categories that occur twice, and the others train its "unknown"
 * vector. During the loop, `meanings` counts each text's occurrences, up to two. */
static bool fit_categories(Column *column, const ColumnCells *cells, const bool *training,
                           Error *error)
{
    const ParsedColumn *parsed = cells->parsed;
    Dictionary all = {0}, repeated = {0};
    bool ok = true;
    memset(parsed->meanings, 0, parsed->texts.count * sizeof *parsed->meanings);
    for (size_t row = 0; ok && row < cells->sheet->rows; row++) {
        size_t text = parsed_text(parsed, row), known = all.count;
        if (!training[row] || parsed->meanings[text] == 2)
            continue;
        parsed->meanings[text]++;
        Label spare;
        const char *category = column_category(cells, parsed->texts.words[text], &spare);
        size_t number = dictionary_add(&all, category);
        if (number < known && repeated.count < COLUMN_MOST_CATEGORIES - 1)
            number = dictionary_add(&repeated, category);
        ok = number != DICTIONARY_ABSENT;
    }
    column->embedded = all.count > COLUMN_MOST_ONE_HOT;
    column->categories = column->embedded ? repeated : all;
    dictionary_free(column->embedded ? &all : &repeated);
    return (ok && column_read_values(column, cells, error) && keep_spellings(column, parsed)) ||
           error_memory(error);
}

bool column_fit(Column *column, const ColumnCells *cells, const bool *training, size_t bins,
                Error *error)
{
    if (column->type == COLUMN_CATEGORY)
        return fit_categories(column, cells, training, error);
    fit_number(column, cells, training);
    column->softened = bins > 0;
    return !bins || fit_bins(column, cells, training, bins, error);
}

size_t column_codes(const Column *column)
{
    size_t count = 1;
    for (CalendarPart part = 0; column->is_date && part < CALENDAR_PARTS; part++)
        count += calendar_width(&column->calendar, part) > 0;
    return count;
}

void column_encode(const Column *column, double value, float *codes)
{
    *codes++ = column->type == COLUMN_CATEGORY ? (float)value : standardised(column, value);
    if (!column->is_date)
        return;
    int parts[CALENDAR_PARTS];
    calendar_split(isnan(value) ? 0 : value, parts);
    for (CalendarPart part = 0; part < CALENDAR_PARTS; part++)
        if (calendar_width(&column->calendar, part))
            *codes++ =
                isnan(value) ? -1 : (float)calendar_code(&column->calendar, part, parts[part]);
}

size_t column_features(const Column *column)
{
    if (column->type == COLUMN_CATEGORY)
        return column->embedded ? 0 : column->categories.count;
    size_t count = 1 + column->flagged + column->bins.count;
    for (CalendarPart part = 0; column->is_date && part < CALENDAR_PARTS; part++)
        count += calendar_width(&column->calendar, part);
    return count;
}

static float *one_hot(float code, size_t width, float *features)
{
    memset(features, 0, width * sizeof *features);
    if (code >= 0)
        features[(size_t)code] = 1;
    return features + width;
}

/* A missing number gives each of its inputs that input's mean. */
void column_expand(const Column *column, const float *codes, float *features)
{
    float code = *codes++, share = code / COLUMN_SOFT_LIMIT;
    if (column->type == COLUMN_CATEGORY) {
        one_hot(code, column->categories.count, features);
        return;
    }
    *features++ = isnan(code) ? 0 : column->softened ? code / sqrtf(1 + share * share) : code;
    if (column->flagged)
        *features++ = isnan(code) ? 1 : 0;
    if (isnan(code))
        memset(features, 0, column->bins.count * sizeof *features);
    else
        bins_expand(&column->bins, code, features);
    features += column->bins.count;
    for (CalendarPart part = 0; column->is_date && part < CALENDAR_PARTS; part++)
        if (calendar_width(&column->calendar, part))
            features = one_hot(*codes++, calendar_width(&column->calendar, part), features);
}

void column_free(Column *column)
{
    bins_free(&column->bins);
    dictionary_free(&column->categories);
    dictionary_free(&column->spellings);
}
