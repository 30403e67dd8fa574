/* The findings that are stored among a run's events.
 *
 * A finding says that the code or the data is wrong, so a rollback does not undo it, and neither
 * does a change of host. It lapses at a resume or a fork: see MARK_RESTARTED. */
#ifndef STOKER_RUN_READ_STORED_FINDINGS_H
#define STOKER_RUN_READ_STORED_FINDINGS_H

#include "engine/run/finding.h"
#include "engine/run/read/history.h"

/* Start from {0}. */
typedef struct FindingList {
    Finding *items;
    size_t count, capacity;
} FindingList;

/* Returns the list's copy, or NULL when memory is out. */
Finding *finding_list_add(FindingList *list, const Finding *finding);
void finding_list_free(FindingList *list);

/* Lists the findings that have not lapsed, oldest first, with one for each id, file and line. */
FindingList stored_findings(const History *history);

#endif
