#include "engine/data/sheet/workbook/styles.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "engine/base/dictionary.h"
#include "engine/base/number.h"

enum { DAY_SECONDS = 86400, DAY_OF_1970 = 25569, DAY_OF_1904 = 1462, DAY_OF_10000 = 2958466 };
/* Excel counts a 29 February 1900, though that year had none. */
enum { FALSE_LEAP_DAY = 60 };

typedef enum Meaning { MEANS_NUMBER, MEANS_PERCENT, MEANS_MOMENT, MEANS_DURATION } Meaning;

typedef struct Reader {
    Styles *styles;
    Dictionary formats; /* the ids of the number formats that the workbook defines */
    Buffer meanings;    /* [formats.count] */
    bool in_formats, in_cell_styles;
} Reader;

/* Tells a format's meaning from its letters. Quoted and escaped text does not count, nor do colours
 * and locales in brackets. */
static Meaning meaning_of_code(const char *code)
{
    Meaning meaning = MEANS_NUMBER;
    for (const char *at = code; *at; at += *at != '\0') {
        size_t units = *at == '[' ? strspn(at + 1, "hHmMsS") : 0;
        if (units && at[1 + units] == ']')
            return MEANS_DURATION;
        if (*at == '[' || *at == '"')
            at = strchrnul(at + 1, *at == '[' ? ']' : '"');
        else if (strchr("\\_*", *at))
            at++;
        else if (strchr("ymdhs", tolower((unsigned char)*at)))
            meaning = MEANS_MOMENT;
        else if (*at == '%' && meaning == MEANS_NUMBER)
            meaning = MEANS_PERCENT;
    }
    return meaning;
}

/* Formats below 164 are built in; those for dates include East Asian and Thai ones. */
static Meaning meaning_of_format(const Reader *reader, const char *format)
{
    static const long moments[][2] = {{14, 22}, {27, 36}, {45, 47}, {50, 58}, {71, 81}};
    size_t own = dictionary_find(&reader->formats, format);
    long number = strtol(format, NULL, 10);
    if (own != DICTIONARY_ABSENT)
        return (Meaning)reader->meanings.data[own];
    if (number == 9 || number == 10 || number == 67 || number == 68) /* 0% and 0.00% */
        return MEANS_PERCENT;
    if (number == 46 || number == 79) /* [h]:mm:ss */
        return MEANS_DURATION;
    for (size_t i = 0; i < COUNT_OF(moments); i++)
        if (number >= moments[i][0] && number <= moments[i][1])
            return MEANS_MOMENT;
    return MEANS_NUMBER;
}

static bool start(void *context, const char *name, const char **attributes, Error *error)
{
    Reader *reader = context;
    const char *format = xml_attribute(attributes, "numFmtId");
    reader->in_formats |= text_equal(name, "numFmts");
    reader->in_cell_styles |= text_equal(name, "cellXfs");
    if (reader->in_formats && text_equal(name, "numFmt") &&
        dictionary_find(&reader->formats, format) == DICTIONARY_ABSENT) {
        char meaning = (char)meaning_of_code(xml_attribute(attributes, "formatCode"));
        buffer_append(&reader->meanings, &meaning, 1);
        reader->meanings.failed |= dictionary_add(&reader->formats, format) == DICTIONARY_ABSENT;
    } else if (reader->in_cell_styles && text_equal(name, "xf")) {
        buffer_append(&reader->styles->meanings, &(char){(char)meaning_of_format(reader, format)},
                      1);
    }
    return !(reader->meanings.failed || reader->styles->meanings.failed) || error_memory(error);
}

static bool end(void *context, const char *name, const char *text, Error *error)
{
    (void)text, (void)error;
    Reader *reader = context;
    reader->in_formats &= !text_equal(name, "numFmts");
    reader->in_cell_styles &= !text_equal(name, "cellXfs");
    return true;
}

bool styles_read(Styles *styles, Package *package, const char *member, Error *error)
{
    Reader reader = {.styles = styles};
    bool ok = xml_walk(package, member, (XmlVisitor){start, end, &reader}, error);
    dictionary_free(&reader.formats);
    buffer_free(&reader.meanings);
    return ok;
}

/* Spells a date or a time to the millisecond, which is all that Excel keeps. A value under 1 is a
 * time with no date. */
static Label spell_moment(const Styles *styles, double value)
{
    long long milliseconds = llround(value * DAY_SECONDS * 1000);
    long long day = milliseconds / 1000 / DAY_SECONDS;
    int shift = styles->counts_from_1904 ? DAY_OF_1904 : day < FALSE_LEAP_DAY;
    time_t seconds = milliseconds / 1000 + (time_t)(shift - DAY_OF_1970) * DAY_SECONDS;
    bool has_time = milliseconds % (1000LL * DAY_SECONDS) != 0;
    struct tm parts;
    Label label;
    strftime(label.text, sizeof label,
             !day       ? "%T"
             : has_time ? "%F %T"
                        : "%F",
             gmtime_r(&seconds, &parts));
    if (milliseconds % 1000)
        text_append(label.text, sizeof label, ".%03lld", milliseconds % 1000);
    return label;
}

static Meaning meaning_of_style(const Styles *styles, size_t style)
{
    return style < styles->meanings.length ? (Meaning)styles->meanings.data[style] : MEANS_NUMBER;
}

bool styles_is_percent(const Styles *styles, size_t style)
{
    return meaning_of_style(styles, style) == MEANS_PERCENT;
}

/* The point is moved in the text, because 100 times 0.07 is 7.000000000000001. */
Label styles_spell_percent(const char *number)
{
    static const char zeros[] = "00000000000000000000";
    const char *sign = *number == '-' ? "-" : "", *at = number + strlen(sign);
    int whole = (int)strcspn(at, ".e"), length = (int)strcspn(at, "e");
    long exponent = at[length] ? strtol(at + length + 1, NULL, 10) + 2 : 2;
    if (labs(exponent) >= (long)strlen(zeros))
        return text_label("%s%.*se%ld%%", sign, length, at, exponent);
    Label padded = text_label("%s%.*s%.*s%s", zeros, whole, at, MAX(length - whole - 1, 0),
                              at + MIN(whole + 1, length), zeros);
    const char *point = padded.text + strlen(zeros) + whole + exponent, *start = padded.text;
    while (*start == '0' && start + 1 < point)
        start++;
    int decimals = (int)strlen(point);
    while (decimals && point[decimals - 1] == '0')
        decimals--;
    return text_label("%s%.*s%s%.*s%%", sign, (int)(point - start), start, decimals ? "." : "",
                      decimals, point);
}

Label styles_spell(const Styles *styles, size_t style, double value)
{
    Meaning meaning = meaning_of_style(styles, style);
    if (meaning == MEANS_MOMENT && value >= 0 && value < DAY_OF_10000)
        return spell_moment(styles, value);
    return meaning == MEANS_DURATION ? text_label("%s days", number_exact(value).text)
                                     : number_exact(value);
}
