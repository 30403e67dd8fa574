/* Progress reports from slow work, such as reading or downloading. */
#ifndef STOKER_BASE_PHASE_H
#define STOKER_BASE_PHASE_H

/* `hear` is called with a description of each new phase. It may be NULL. */
typedef struct PhaseListener {
    void (*hear)(void *context, const char *phase);
    void *context;
} PhaseListener;

#endif
