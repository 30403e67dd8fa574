/* The rules that derive findings from a run's curves and status. findings.c has their table. */
#ifndef STOKER_DIAGNOSE_RULES_H
#define STOKER_DIAGNOSE_RULES_H

#include "engine/diagnose/findings.h"
#include "engine/diagnose/symptoms.h"

/* With fewer blocks of the loss, or fewer validations, the rules cannot judge a curve. */
enum { FEWEST_BLOCKS = 5, FEWEST_VALIDATIONS = 3 };

/* A rule fills in the finding, except for its id, or else returns false. */
typedef bool Rule(Finding *finding, const Symptoms *symptoms);

Rule rule_failed, rule_lost, rule_paused;               /* ending_rules.c */
Rule rule_lr_too_high, rule_lr_too_low, rule_nonfinite; /* rate_rules.c */
Rule rule_lr_raised;                                    /* rate_changes.c: a case of lr-too-high */
Rule rule_lr_zero;                                      /* schedule_rules.c */
Rule rule_bad_rows, rule_long_tail;                     /* data_rules.c */
Rule rule_no_signal, rule_overfitting, rule_cut_short, rule_waiting; /* learning_rules.c */

/* Writes which checks the symptoms allow, and why the others are impossible. */
void verdict_write(char *out, size_t size, const Symptoms *symptoms);

#endif
