/* What several subcommands print. Nothing here lets a control code through. */
#ifndef STOKER_OUTPUT_H
#define STOKER_OUTPUT_H

#include <stdio.h>

#include "engine/diagnose/findings.h"

/* One line on standard output. Takes over the value. */
void output_json(json_t *value);
void output_line(const char *text);
/* So many bytes of a text, with its line ends and tabs as they are. */
void output_lines(const char *text, size_t length);
/* One field of a CSV row. */
void output_csv(const char *text);
/* Text, padded with spaces to that many cells. */
void output_padded(const char *text, int width);
int output_width(const char *text);
/* Lines of cells, in columns as wide as they need. */
void output_table(FILE *out, size_t lines, size_t columns,
                  Path (*cell)(const void *context, size_t line, size_t column),
                  const void *context);
/* A warning on standard error for each line. */
void output_warnings(const Buffer *lines);

/* How the run ended, and what can be done with it. */
void output_summary(FILE *out, const char *run, const RunStatus *status);
/* On standard output: that summary or the JSON, and for a sweep its trials too. */
void output_report(const char *run, const RunStatus *status, bool as_json);
/* `name` is what the user calls the run. */
void output_finding(FILE *out, const Finding *finding, const char *name, const char *run);
/* On standard error: the last lines that a run's script printed, or all of its traceback. */
void output_script_end(const char *run);

#endif
