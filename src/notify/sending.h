/* Sends one piece of news to the user's places. */
#ifndef STOKER_SRC_NOTIFY_SENDING_H
#define STOKER_SRC_NOTIFY_SENDING_H

#include "engine/diagnose/news.h"
#include "src/notify/places.h"

/* Takes a few seconds at most. A failure is only a warning in the run's log. */
void sending_send(const Places *places, const char *run, const RunStatus *status,
                  const Findings *findings, const News *news);

#endif
