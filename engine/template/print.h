/* Values as text: Python's str and json.dumps. */
#ifndef STOKER_TEMPLATE_PRINT_H
#define STOKER_TEMPLATE_PRINT_H

#include "engine/template/value.h"

typedef struct Style {
    bool json, ascii, sorted;
    Value indent;       /* a string, or undefined for one line */
    Value comma, colon; /* with their spaces */
} Style;

Value print_styled(Context *context, Value value, const Style *style);
/* Converts a value to text as {{ value }} does. */
Value print_value(Context *context, Value value);

#endif
