#include "engine/run/data_findings.h"

Finding finding_of_label_leak(const char *columns, const char *ignored, double error_ratio)
{
    Finding finding = {"label-leak",
                       .remedy = remedy_make(REMEDY_RETRAIN, "start again without it",
                                             path_format("data.ignore=%s", ignored).text, NULL)};
    FINDING_WRITE(finding.summary, "The target is given away by %s.", text_excerpt(columns).text);
    FINDING_WRITE(finding.evidence,
                  "Predicting from that alone makes %.0f%% of the baseline's error. If it will "
                  "not be known when predicting, the scores mean nothing.",
                  100 * error_ratio);
    return finding;
}

Finding finding_of_split_overlap(double share, bool can_split)
{
    Finding finding = {.id = "split-overlap"};
    FINDING_WRITE(finding.summary, "%.0f%% of the validation rows are also in training.",
                  100 * share);
    FINDING_WRITE(finding.evidence, "That is far more than chance would repeat, so the scores "
                                    "reward memorising and are too good.");
    finding.remedy =
        can_split
            ? remedy_make(REMEDY_RETRAIN, "start again with copies on one side",
                          "data.hold_out=distinct", NULL)
            : remedy_make(REMEDY_ADVICE,
                          "remove those rows from the training data, and train again", NULL, NULL);
    return finding;
}
