#include "engine/base/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/*
 * Up to 15 digits and a power of ten up to 1e15 are both exact as doubles. Their quotient is thus
 * rounded once, and equals strtod's result (Clinger 1990).
 */
bool number_parse_short(const char *text, char decimal, double *value)
{
    enum { MOST_DIGITS = 15 };
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *first = text + (*text == '-'), *at = first, *mark = NULL;
    uint64_t digits = 0;
    for (;; at++) {
        if ((unsigned)(*at - '0') <= 9)
            digits = 10 * digits + (unsigned)(*at - '0');
        else if (*at == decimal && !mark)
            mark = at;
        else
            break;
    }
    ptrdiff_t count = at - first - (mark != NULL);
    if (*at || count < 1 || count > MOST_DIGITS)
        return false;
    *value = (double)(int64_t)digits / powers[mark ? at - mark - 1 : 0];
    *value = first > text ? -*value : *value;
    return true;
}

bool number_parse(const char *text, double *value)
{
    if (number_parse_short(text, '.', value))
        return true;
    if (!*text || text[strspn(text, "0123456789+-.eE")])
        return false;
    char *end;
    *value = strtod(text, &end);
    return !*end && isfinite(*value);
}

bool number_parse_integer(const char *text, int64_t *value)
{
    double real;
    if (!number_parse(text, &real))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (!*end)
        return errno == 0;
    if (real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

Label number_exact(double value)
{
    Label label = text_label("%.15g", value);
    for (int digits = 16; digits <= 17 && strtod(label.text, NULL) != value; digits++)
        label = text_label("%.*g", digits, value);
    return label;
}

Label number_exact_float(float value)
{
    Label label = text_label("%.7g", value);
    for (int digits = 8; digits <= 9 && strtof(label.text, NULL) != value; digits++)
        label = text_label("%.*g", digits, value);
    return label;
}

Label number_brief(double value)
{
    double size = fabs(value);
    if (isnan(value))
        return text_label("n/a");
    if (size == 0)
        return text_label("0");
    if (size < 1e-3 || size >= 1e7)
        return number_rate(value);
    int decimals = size < 0.01   ? 5
                   : size < 1    ? 4
                   : size < 10   ? 3
                   : size < 100  ? 2
                   : size < 1000 ? 1
                                 : 0;
    return text_label("%.*f", decimals, value);
}

Label number_logged(double value)
{
    return isnan(value) ? text_label("NaN") : number_brief(value);
}

Label number_rate(double value)
{
    return isnan(value) ? text_label("n/a") : text_label("%.2e", value);
}

/* Scales by thousands, keeping about three digits. */
static Label scaled(double value, const char *const units[5])
{
    int unit = 0;
    for (; unit < 4 && fabs(value) >= 999.5; unit++)
        value /= 1000;
    bool whole = fabs(value) >= 99.95 || (unit == 0 && value == floor(value));
    return text_label("%.*f%s", whole ? 0 : 1, value, units[unit]);
}

Label number_count(double count)
{
    return scaled(count, (const char *const[]){"", "k", "M", "G", "T"});
}

Label number_bytes(double bytes)
{
    return scaled(bytes, (const char *const[]){" B", " kB", " MB", " GB", " TB"});
}

Label number_duration(double seconds)
{
    if (!(seconds >= 0 && seconds < 1e9))
        return text_label("-:--");
    long whole = lround(seconds);
    if (whole < 3600)
        return text_label("%ld:%02ld", whole / 60, whole % 60);
    return text_label("%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}

Label number_age(double seconds)
{
    if (seconds < 60)
        return text_label("%.0f s", floor(fmax(seconds, 0)));
    if (seconds < 3600)
        return text_label("%.0f min", floor(seconds / 60));
    if (seconds < 2 * 86400)
        return text_label("%.0f h", floor(seconds / 3600));
    return text_label("%.0f d", floor(seconds / 86400));
}
