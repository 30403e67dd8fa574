/* What several subcommands print. Nothing here lets a control code through. */
#ifndef STOKER_OUTPUT_H
#define STOKER_OUTPUT_H

#include <stdio.h>

#include "engine/diagnose/findings.h"

/* Prints the value as one line on standard output, and takes it over. */
void output_json(json_t *value);
void output_line(const char *text);
/* Prints that many bytes of a text, keeping its line ends and tabs. */
void output_lines(const char *text, size_t length);
/* Prints one field of a CSV row. */
void output_csv(const char *text);
/* Prints text, padded with spaces to that many terminal cells. */
void output_padded(const char *text, int width);
int output_width(const char *text);
/* Prints lines of cells, in columns that are as wide as they need to be. */
void output_table(FILE *out, size_t lines, size_t columns,
                  Path (*cell)(const void *context, size_t line, size_t column),
                  const void *context);
/* Prints each line as a warning, on standard error. */
void output_warnings(const Buffer *lines);

/* Prints how the run ended, and what can be done with it. */
void output_summary(FILE *out, const char *run, const RunStatus *status);
/* Prints that summary, or the JSON, on standard output. For a sweep it prints the trials too. */
void output_report(const char *run, const RunStatus *status, bool as_json);
/* `name` is what the user calls the run. */
void output_finding(FILE *out, const Finding *finding, const char *name, const char *run);
/* A finding as `why --json` has it. `run` may be "". */
json_t *output_finding_json(const Finding *finding, const char *fix, const char *run);
/* The same for all of a run's findings, as an array. */
json_t *output_findings_json(const Findings *findings, const char *run);
/* Prints the last lines of a script's output, or its whole traceback, on standard error. */
void output_script_end(const char *run);

#endif
