/* Reduction operations, locally and across ranks. */
#include "check.h"
#include <complex.h>

#define LOCAL(c, type, op, left, right, expected)                                                  \
    do {                                                                                           \
        c in[3] = {left, left, left}, inout[3] = {right, right, right};                            \
        CHECK_EQ(MPI_Reduce_local(in, inout, 2, type, op), MPI_SUCCESS);                           \
        CHECK(inout[0] == (expected) && inout[1] == (expected) && inout[2] == (right));            \
    } while (0)

static void wide_and_narrow_numbers(void)
{
    LOCAL(long double, MPI_LONG_DOUBLE, MPI_SUM, 1, 0x1p-63L, 1 + 0x1p-63L);
    LOCAL(long double, MPI_LONG_DOUBLE, MPI_MIN, -1, 2, -1);
    LOCAL(long double, MPI_LONG_DOUBLE, MPI_MAX, 3, 2, 3);
    LOCAL(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_SUM, 1 + 2 * I, 3 + 4 * I, 4 + 6 * I);
    LOCAL(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I);
    LOCAL(float complex, MPI_C_FLOAT_COMPLEX, MPI_PROD, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I);
    LOCAL(_Bool, MPI_C_BOOL, MPI_LXOR, 1, 1, 0);
#ifdef __SIZEOF_FLOAT128__
    LOCAL(__float128, MPI_REAL16, MPI_SUM, 1, 0x1p-100, (__float128)1 + 0x1p-100);
#endif
#ifdef __FLT16_MAX__
    LOCAL(_Float16, MPI_REAL2, MPI_PROD, 1.5, 3, 4.5);
#endif
}

#define LOCATED(c, type)                                                                           \
    do {                                                                                           \
        struct {                                                                                   \
            c value;                                                                               \
            int index;                                                                             \
        } own[2] = {{rank % 2, rank}, {-rank, rank}}, best[2];                                     \
        MPI_Allreduce(own, best, 2, type, MPI_MAXLOC, MPI_COMM_WORLD);                             \
        CHECK(best[0].value == (size > 1) && best[0].index == (size > 1) && best[1].index == 0);   \
        MPI_Allreduce(own, best, 2, type, MPI_MINLOC, MPI_COMM_WORLD);                             \
        CHECK(best[0].index == 0 && best[1].value == 1 - size && best[1].index == size - 1);       \
    } while (0)

/* A number and its count of decimal digits, with padding between them. */
struct digits {
    char count;
    long long value;
};

static MPI_Datatype digits_type;

static void join(void *in, void *inout, MPI_Count *len, MPI_Datatype *type)
{
    CHECK(*type == digits_type);
    struct digits *left = in, *right = inout;
    for (MPI_Count i = 0; i < *len; i++) {
        long long shifted = left[i].value;
        for (int digit = 0; digit < right[i].count; digit++)
            shifted *= 10;
        right[i] = (struct digits){left[i].count + right[i].count, shifted + right[i].value};
    }
}

static void ordered_user_operation(void)
{
    enum { COUNT = 5000 };
    static struct digits own[COUNT], all[COUNT];
    MPI_Op op;
    int commutes;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, MPI_LONG_LONG}, &digits_type);
    MPI_Type_commit(&digits_type);
    MPI_Op_create_c(join, 0, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    for (int i = 0; i < COUNT; i++)
        own[i] = (struct digits){1, (rank + i) % 10};
    MPI_Allreduce(own, all, COUNT, digits_type, op, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) {
        long long expected = 0;
        for (int from = 0; from < size; from++)
            expected = 10 * expected + (from + i) % 10;
        CHECK_EQ(all[i].value, expected);
    }
    MPI_Reduce_local(&own[1], &own[2], 1, digits_type, op);
    CHECK_EQ(own[2].value, 10 * ((rank + 1) % 10) + (rank + 2) % 10);
    MPI_Op_free(&op);
    MPI_Type_free(&digits_type);
}

static void errors_have_their_class(void)
{
    long double a[2] = {0}, b[2] = {0};
    MPI_Op sum = MPI_SUM;
    CHECK_FAILS(MPI_Reduce_local(a, b, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(a, b, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_MAX), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_OP_NULL), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(a, a, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Reduce_local(a, b, -1, MPI_INT, MPI_SUM), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Op_free(&sum), MPI_ERR_OP);
    CHECK_FAILS(MPI_Op_create(NULL, 1, &sum), MPI_ERR_ARG);
}

int main(void)
{
    start();
    wide_and_narrow_numbers();
    LOCATED(short, MPI_SHORT_INT);
    LOCATED(double, MPI_DOUBLE_INT);
    LOCATED(long double, MPI_LONG_DOUBLE_INT);
    ordered_user_operation();
    return_errors();
    errors_have_their_class();
    return MPI_Finalize();
}
