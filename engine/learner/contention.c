#include "engine/learner/contention.h"

#define SETTLED_SECONDS 0.1
#define PROBE_SECONDS 0.04
#define LONG_UPDATE_SECONDS 0.05 /* longer updates synchronise too seldom to suffer */
#define BUSY_PREEMPTIONS 20      /* per second */
#define WORTH_CHANGING 1.1

enum { MOST_DOUBLINGS = 4 };

static void end_probe(Contention *c, double speed)
{
    c->is_probe = false;
    if (speed > c->settled_speed * WORTH_CHANGING) {
        c->lost_probes = 0;
        return;
    }
    c->serial = !c->serial;
    c->lost_probes += c->lost_probes < MOST_DOUBLINGS;
}

void contention_add(Contention *c, double examples, double seconds, long (*preemptions)(void))
{
    if (seconds > LONG_UPDATE_SECONDS && !c->serial && !c->is_probe)
        return;
    c->examples += examples;
    c->seconds += seconds;
    if (c->seconds < (c->is_probe ? PROBE_SECONDS : SETTLED_SECONDS * (1 << c->lost_probes)))
        return;
    long total = preemptions();
    double speed = c->examples / c->seconds;
    if (c->is_probe) {
        end_probe(c, speed);
    } else if (c->serial || (double)(total - c->preemptions) > BUSY_PREEMPTIONS * c->seconds) {
        c->settled_speed = speed;
        c->serial = !c->serial;
        c->is_probe = true;
    }
    c->preemptions = total;
    c->examples = c->seconds = 0;
}
