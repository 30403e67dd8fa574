/* Notices the moments at which a run needs its user: it ends, fails, is stuck, pauses itself, or
 * has a new finding. The dashboard and --notify both report these. */
#ifndef STOKER_DIAGNOSE_NEWS_H
#define STOKER_DIAGNOSE_NEWS_H

#include "engine/diagnose/findings.h"

/* What has been noticed so far. Start from {0}. */
typedef struct NewsWatch {
    Label situation; /* the latest event that the status has shown, or "" */
    Dictionary findings;
} NewsWatch;

typedef struct News {
    Label event;     /* "finished", "stopped", "failed", "lost", "stuck", "paused" or "finding" */
    char text[1024]; /* one printable line: the state, the score, and the finding or the error */
} News;

/* Returns whether there is news since the last call. `name` is what the text calls the run. */
bool news_notice(NewsWatch *watch, const char *name, const RunStatus *status,
                 const Findings *findings, News *news);
void news_free(NewsWatch *watch);

#endif
