/* column_encode and column_expand, as ONNX nodes. */
#include "engine/data/table/cell_onnx.h"
#include "engine/data/table/table.h"
#include "engine/data/values/duration.h"

static Path meaning_of(const Column *column)
{
    const char *unit = column->unit.name;
    if (column->is_date)
        return path_format("a date, as the days since 1970-01-01 00:00 UTC, with the time of day "
                           "as their fraction");
    if (duration_unit(unit) > 0)
        return path_format("a duration, as a number of %s", unit);
    if (text_equal(unit, UNIT_MULTIPLIED))
        return path_format("a number, multiplied out: 1.2K is 1200");
    return *unit ? path_format("a number in %s, without the unit", unit)
                 : path_format("a number, without any currency or percent sign");
}

static OnnxValue pieces_to_onnx(Onnx *onnx, const Bins *bins, OnnxValue code)
{
    if (!bins->count)
        return NULL;
    OnnxValue rise =
        ONNX(onnx, "Sub", code, onnx_constant(onnx, ONNX_FLOAT, 0, bins->count, bins->edges));
    rise = ONNX(onnx, "Mul", rise, onnx_constant(onnx, ONNX_FLOAT, 0, bins->count, bins->slopes));
    rise = ONNX(onnx, "Clip", rise, onnx_float(onnx, 0), onnx_float(onnx, 1));
    return ONNX(onnx, "Sub", rise, onnx_constant(onnx, ONNX_FLOAT, 0, bins->count, bins->centres));
}

static OnnxValue number_to_onnx(Onnx *onnx, const Column *column, const DataSettings *data)
{
    OnnxNumber x = cell_onnx_number(onnx, column->name, meaning_of(column).text, data,
                                    &column->notation, column->mean);
    OnnxValue code = ONNX(onnx, "Div", ONNX(onnx, "Sub", x.value, onnx_double(onnx, column->mean)),
                          onnx_double(onnx, column->deviation));
    code = ONNX(onnx, "Clip", onnx_cast(onnx, code, ONNX_FLOAT),
                onnx_float(onnx, -COLUMN_LARGEST_CODE), onnx_float(onnx, COLUMN_LARGEST_CODE));
    OnnxValue parts[3] = {code, column->flagged ? onnx_cast(onnx, x.missing, ONNX_FLOAT) : NULL};
    if (column->softened) {
        OnnxValue share = ONNX(onnx, "Div", code, onnx_float(onnx, COLUMN_SOFT_LIMIT));
        parts[0] =
            ONNX(onnx, "Div", code,
                 ONNX(onnx, "Sqrt",
                      ONNX(onnx, "Add", ONNX(onnx, "Mul", share, share), onnx_float(onnx, 1))));
    }
    const OnnxValue rest[] = {pieces_to_onnx(onnx, &column->bins, code),
                              calendar_to_onnx(&column->calendar, onnx, x.value)};
    if (rest[0] || rest[1])
        parts[2] = ONNX(onnx, "Where", x.missing, onnx_float(onnx, 0),
                        onnx_join(onnx, rest, COUNT_OF(rest)));
    return onnx_join(onnx, parts, COUNT_OF(parts));
}

static OnnxValue one_hot_to_onnx(Onnx *onnx, OnnxValue number, size_t width)
{
    int64_t all[COLUMN_MOST_ONE_HOT];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = (int64_t)i;
    return onnx_cast(onnx,
                     ONNX(onnx, "Equal", number,
                          onnx_constant(onnx, ONNX_INT64, 0, MIN(width, COUNT_OF(all)), all)),
                     ONNX_FLOAT);
}

OnnxBatch table_to_onnx(const Source *source, Onnx *onnx)
{
    const Table *table = source->state;
    const DataSettings *data = &source->recipe->data;
    OnnxValue *features = onnx_scratch(onnx, table->count, sizeof *features),
              *ids = onnx_scratch(onnx, table->count, sizeof *ids);
    int64_t unknown_id = 0;
    for (size_t i = 0; features && ids && i < table->count; i++) {
        const Column *column = &table->columns[i];
        if (column->role != USE_INPUT)
            continue;
        if (column->type == COLUMN_NUMBER) {
            features[i] = number_to_onnx(onnx, column, data);
            continue;
        }
        OnnxValue number = cell_onnx_word(onnx, column->name, data,
                                          (OnnxWords){&column->categories, &column->spellings});
        if (column->embedded) {
            ids[i] = ONNX(onnx, "Add", number, onnx_integer(onnx, unknown_id + 1));
            unknown_id += (int64_t)column->categories.count + 1;
        } else {
            features[i] = one_hot_to_onnx(onnx, number, column->categories.count);
        }
    }
    return (OnnxBatch){source->shape, onnx_join(onnx, features, table->count),
                       onnx_join(onnx, ids, table->count)};
}
