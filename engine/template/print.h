/* Values as text: Python's str and json.dumps. */
#ifndef STOKER_TEMPLATE_PRINT_H
#define STOKER_TEMPLATE_PRINT_H

#include "engine/template/value.h"

typedef struct Style {
    bool json, ascii, sorted;
    Value indent;       /* a string, or undefined for one line */
    Value comma, colon; /* with their spaces */
} Style;

Value print_styled(Work *work, Value value, const Style *style);
/* As {{ value }} would. */
Value print_value(Work *work, Value value);

#endif
