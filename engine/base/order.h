/* Comparisons of plain numbers, for qsort and bsearch: the smallest first. */
#ifndef STOKER_BASE_ORDER_H
#define STOKER_BASE_ORDER_H

#include <stdint.h>

static inline int order_double(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static inline int order_int64(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static inline int order_uint64(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

#endif
