/* Atomic operations on predefined types of every width, against MPI_Reduce_local. */
#include <stdint.h>

#include "windows.h"

/* The longest run crosses several stripes. */
enum { MOST = 700, BYTES = 16 * MOST + 2304 };
static const int STARTS[] = {0, 3, 2042}, COUNTS[] = {1, 2, 33, MOST};
static int right;
/* What the window on the right should hold. */
static unsigned char model[BYTES];

#define LENGTH(array) (sizeof array / sizeof *array)

/* As floating-point numbers, these bytes are neither NaN nor infinite. */
static void fill(unsigned char *bytes, int length)
{
    static uint32_t state = 1;
    for (int i = 0; i < length; i++) bytes[i] = (state = state * 1664525 + 1013904223) >> 26;
}

static void check_window(window w)
{
    static unsigned char seen[BYTES];
    MPI_Get(seen, BYTES, MPI_BYTE, right, w.starts[right], BYTES, MPI_BYTE, w.win);
    MPI_Win_flush(right, w.win);
    CHECK(!memcmp(seen, model, BYTES));
}

/* Each of the three calls in turn. */
static void combine(window w, MPI_Datatype type, MPI_Op op, int start, int count)
{
    static unsigned char operand[BYTES], old[BYTES];
    MPI_Aint at = w.starts[right] + start;
    int width;
    MPI_Type_size(type, &width);
    int length = width * count;
    for (int call = 0; call < (count == 1 ? 3 : 2); call++) {
        fill(operand, length);
        old[length] = 0xff;
        if (call == 0) MPI_Accumulate(operand, count, type, right, at, count, type, op, w.win);
        if (call == 1) MPI_Get_accumulate(operand, count, type, old, count, type, right, at, count, type, op, w.win);
        if (call == 2) MPI_Fetch_and_op(operand, old, type, right, at, op, w.win);
        MPI_Win_flush(right, w.win);
        CHECK(old[length] == 0xff && (call == 0 || !memcmp(old, model + start, length)));
        if (op == MPI_REPLACE)
            memcpy(model + start, operand, length);
        else if (op != MPI_NO_OP)
            MPI_Reduce_local(operand, model + start, count, type, op);
    }
    check_window(w);
}

/* First with an expected value that differs in its last byte, then with the right one. */
static void swap(window w, MPI_Datatype type, int start)
{
    unsigned char new[16], expected[16], old[16];
    int width;
    MPI_Type_size(type, &width);
    for (int equal = 0; equal < 2; equal++) {
        fill(new, width);
        memcpy(expected, model + start, width);
        expected[width - 1] ^= !equal;
        MPI_Compare_and_swap(new, expected, old, type, right, w.starts[right] + start, w.win);
        MPI_Win_flush(right, w.win);
        CHECK(!memcmp(old, model + start, width));
        if (equal) memcpy(model + start, new, width);
        check_window(w);
    }
}

static void every_width(window w)
{
    const struct { MPI_Datatype type; MPI_Op op; } cases[] = {
        {MPI_INT8_T, MPI_SUM},      {MPI_BYTE, MPI_BXOR},        {MPI_SHORT, MPI_PROD},
        {MPI_INT, MPI_MAX},         {MPI_UNSIGNED, MPI_LXOR},    {MPI_INT64_T, MPI_SUM},
        {MPI_LONG, MPI_REPLACE},    {MPI_UINT64_T, MPI_NO_OP},   {MPI_FLOAT, MPI_MIN},
        {MPI_DOUBLE, MPI_SUM},      {MPI_2INT, MPI_MAXLOC},      {MPI_C_DOUBLE_COMPLEX, MPI_SUM}};
    const MPI_Datatype integers[] = {MPI_BYTE, MPI_SHORT, MPI_INT, MPI_UINT64_T, MPI_INTEGER16};
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, w.win);
    for (size_t s = 0; s < LENGTH(STARTS); s++) {
        for (size_t c = 0; c < LENGTH(cases); c++) {
            fill(model, BYTES);
            MPI_Put(model, BYTES, MPI_BYTE, right, w.starts[right], BYTES, MPI_BYTE, w.win);
            MPI_Win_flush(right, w.win);
            for (size_t n = 0; n < LENGTH(COUNTS); n++) combine(w, cases[c].type, cases[c].op, STARTS[s], COUNTS[n]);
        }
        for (size_t i = 0; i < LENGTH(integers); i++) swap(w, integers[i], STARTS[s]);
    }
    MPI_Win_unlock(right, w.win);
}

int main(void)
{
    start();
    right = (rank + 1) % size;
    on_every_kind(every_width, BYTES);
    return MPI_Finalize();
}
