/* The arithmetic of the floating-point formats that Rust lacks, from which ht-mpi's `op` chooses.
 * Each kernel sets out = left op right on packed values at any alignment, with Rust's NaN rules. */
#include <float.h>
#include <stddef.h>
#include <string.h>

typedef void kernel(const char *left, const char *right, char *out, size_t bytes);

/* An x87 number fills 10 of its bytes. The rest are cleared, so that equal results are equal bits. */
#define USED_long_double (LDBL_MANT_DIG == 64 ? 10 : sizeof(long double))
#define USED_half sizeof(half)
#define USED_quad sizeof(quad)

/* `expression` gives part `i` of the result from the parts `a[]` and `b[]` of two values. */
#define KERNEL(real, name, parts, expression)                                                      \
    static void real##_##name(const char *left, const char *right, char *out, size_t bytes)        \
    {                                                                                              \
        real a[parts], b[parts];                                                                   \
        for (size_t at = 0; at + sizeof a <= bytes; at += sizeof a) {                               \
            memcpy(a, left + at, sizeof a);                                                        \
            memcpy(b, right + at, sizeof b);                                                       \
            memset(out + at, 0, sizeof a);                                                         \
            for (size_t i = 0; i < parts; i++) {                                                   \
                real result = expression;                                                          \
                memcpy(out + at + i * sizeof result, &result, USED_##real);                        \
            }                                                                                      \
        }                                                                                          \
    }

#define KERNELS(real)                                                                              \
    KERNEL(real, sum, 1, a[0] + b[0])                                                              \
    KERNEL(real, product, 1, a[0] * b[0])                                                          \
    KERNEL(real, min, 1, a[0] <= b[0] || a[0] != a[0] ? a[0] : b[0])                               \
    KERNEL(real, max, 1, a[0] >= b[0] || a[0] != a[0] ? a[0] : b[0])                               \
    KERNEL(real, complex_product, 2, i ? a[0] * b[1] + a[1] * b[0] : a[0] * b[0] - a[1] * b[1])

#define FLOATS(real) {real##_sum, real##_product, real##_min, real##_max, real##_complex_product}

typedef long double long_double;
KERNELS(long_double)

#ifdef __FLT16_MAX__
#define HAS_HALF
typedef _Float16 half;
KERNELS(half)
#endif

#if LDBL_MANT_DIG == 113
#define HAS_QUAD
typedef long double quad;
KERNELS(quad)
#elif defined __SIZEOF_FLOAT128__
#define HAS_QUAD
typedef __float128 quad;
KERNELS(quad)
#endif

static void located(const char *left, const char *right, char *out, size_t bytes, int want_max)
{
    struct __attribute__((packed)) {
        long double value;
        int index;
    } a, b;
    for (size_t at = 0; at + sizeof a <= bytes; at += sizeof a) {
        memcpy(&a, left + at, sizeof a);
        memcpy(&b, right + at, sizeof b);
        int b_is_nan = b.value != b.value;
        int tied = a.value == b.value || (a.value != a.value && b_is_nan);
        int better = b_is_nan || (want_max ? b.value > a.value : b.value < a.value);
        memmove(out + at, ((tied ? b.index < a.index : better) ? right : left) + at, sizeof a);
    }
}

static void min_located(const char *left, const char *right, char *out, size_t bytes)
{
    located(left, right, out, bytes, 0);
}

static void max_located(const char *left, const char *right, char *out, size_t bytes)
{
    located(left, right, out, bytes, 1);
}

/* `WideFloats` in ht-mpi's `op/predefined.rs`. */
__attribute__((visibility("hidden"))) const struct {
    kernel *half[5], *long_double[5], *quad[5], *min_located, *max_located;
} ht_wide_floats = {
#ifdef HAS_HALF
    .half = FLOATS(half),
#endif
    .long_double = FLOATS(long_double),
#ifdef HAS_QUAD
    .quad = FLOATS(quad),
#endif
    .min_located = min_located,
    .max_located = max_located,
};
