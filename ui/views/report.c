/* The Markdown tables that a validation leaves among the events. */
#include "engine/run/events.h"
#include "ui/views/panes.h"

Report report_find(const Watched *run, const char *tag, int64_t step)
{
    Report report = {.square = text_equal(tag, TAG_CONFUSION),
                     .named_rows = text_among(tag, TAG_CONFUSION "|" TAG_IMPORTANCE)};
    const Note *note = history_note_at(&run->history, tag, step);
    for (const char *line = note ? note->text : "";
         *line == '|' && report.line_count < REPORT_ROWS;) {
        report.lines[report.line_count++] = line;
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }
    for (const char *at = report.line_count >= 2 ? report.lines[0] + 1 : ""; *at && *at != '\n';
         at++)
        report.columns += *at == '|';
    return report;
}

Report report_latest(const Watched *run, const char *tag, int64_t *step)
{
    const History *history = &run->history;
    *step = -1;
    for (size_t i = history->note_count; *step < 0 && i-- > 0;)
        if (!history->notes[i].abandoned && text_equal(history->notes[i].tag, tag))
            *step = history->notes[i].step;
    return report_find(run, tag, *step);
}

bool report_has_replies(const Report *report)
{
    return report->columns && text_starts_with(report->lines[0], REPLIES_HEADING);
}

static TableCell report_cell(const void *context, size_t row, size_t column)
{
    const Report *report = context;
    const char *at = (row == TABLE_HEADING ? report->lines[0] : report_row(report, row)) + 1;
    for (size_t i = 0; i < column; i++) {
        at += strcspn(at, "|\n");
        at += *at == '|';
    }
    TableCell cell = {text_label("%.*s", (int)strcspn(at, "|\n"), at), STYLE_PLAIN,
                      report->named_rows ? !column : column >= 2};
    if (report->square && row != TABLE_HEADING && column)
        cell.style = row + 1 == column                 ? STYLE_GOOD
                     : text_equal(cell.text.text, "0") ? STYLE_FAINT
                                                       : STYLE_PLAIN;
    return cell;
}

Table report_table(const Report *report)
{
    return (Table){.rows = report_rows(report),
                   .columns = report->columns,
                   .cell = report_cell,
                   .context = report,
                   .widest = report->square       ? 12
                             : report->named_rows ? 20
                                                  : 0};
}
