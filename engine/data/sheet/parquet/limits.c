#include "engine/data/sheet/parquet/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "engine/base/memory.h"
#include "engine/base/number.h"
#include "engine/base/text.h"

#define FREE_ROWS 10e6
#define ROWS_PER_BYTE 100
#define FREE_TEXT 128e6
#define TEXT_PER_BYTE 256
#define TEXT_PER_CELL 64
#define FREE_MEMORY 300e6
#define MEMORY_PER_BYTE 64

/* The memory that this process has used against RLIMIT_DATA, or 0 if that is unknown. */
static double data_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    double bytes = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (text_starts_with(line, "VmData:"))
            bytes = 1024 * strtod(line + strlen("VmData:"), NULL);
    if (status)
        fclose(status);
    return bytes;
}

/* The cap is an rlimit, because DuckDB's own memory_limit does not cover the texts and lists of the
 * current rows. */
void limits_start_part(Limits *limits, int descriptor)
{
    struct stat facts;
    double size = fstat(descriptor, &facts) == 0 ? (double)facts.st_size : 0;
    limits->file_bytes += size;
    limits->memory = FREE_MEMORY + MEMORY_PER_BYTE * size;
    struct rlimit cap;
    if (getrlimit(RLIMIT_DATA, &cap) != 0)
        return;
    rlim_t wanted = (rlim_t)(data_bytes() + limits->memory);
    cap.rlim_cur = MIN(wanted, cap.rlim_max);
    setrlimit(RLIMIT_DATA, &cap);
}

bool limits_count_rows(Limits *limits, double rows, Error *error)
{
    double most = FREE_ROWS + ROWS_PER_BYTE * limits->file_bytes;
    limits->rows += rows;
    return limits->rows <= most ||
           error_input(error, "its footer says %.0f rows; the limit for %s of Parquet is %.0f",
                       limits->rows, number_bytes(limits->file_bytes).text, most);
}

bool limits_count_cells(Limits *limits, size_t cells, size_t bytes, Error *error)
{
    limits->cells += (double)cells;
    limits->text_bytes += (double)bytes;
    double most = FREE_TEXT + TEXT_PER_BYTE * limits->file_bytes + TEXT_PER_CELL * limits->cells;
    return limits->text_bytes <= most ||
           error_input(error, "it unpacks to more than %s of text, the limit for %s of Parquet",
                       number_bytes(most).text, number_bytes(limits->file_bytes).text);
}

void limits_explain(const Limits *limits, Error *error)
{
    static const char *const signs[] = {"out of memory", "bad_alloc", "failed to allocate",
                                        "allocation failure"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(error->message, signs[i]))
            error_set(error, ERROR_INPUT,
                      "unpacking its values needs more memory than is free, or than the limit of "
                      "%s for a file of its size",
                      number_bytes(limits->memory).text);
}
