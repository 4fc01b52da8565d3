/* Buffers for testing collectives. An item is two unsigned integers, whatever the layout. */
#ifndef COLLECTIVE_BUFFERS_H
#define COLLECTIVE_BUFFERS_H

#include <stdint.h>

#include "check.h"

enum { MOST_RANKS = 80, LAYOUTS = 4 };
#define UNTOUCHED 0xdeadbeefu

typedef struct {
    unsigned a, b;
} item;

typedef struct {
    MPI_Datatype type;
    int per_item; /* elements of `type` in an item */
    int words;    /* from one item to the next */
    int a, b;     /* where the halves lie */
} layout;

/* All have one signature. The odd ones hold a whole item in an element. */
static layout layouts[LAYOUTS] = {
    {MPI_UNSIGNED, 2, 2, 0, 1}, {0, 1, 2, 0, 1}, {0, 2, 4, 0, 2}, {0, 1, 3, 2, 0}};

static inline void make_layouts(void)
{
    MPI_Datatype reversed;
    MPI_Type_contiguous(2, MPI_UNSIGNED, &layouts[1].type);
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &layouts[2].type);
    MPI_Type_create_indexed_block(2, 1, (int[]){2, 0}, MPI_UNSIGNED, &reversed);
    MPI_Type_create_resized(reversed, 0, 3 * sizeof(unsigned), &layouts[3].type);
    MPI_Type_free(&reversed);
    for (int i = 1; i < LAYOUTS; i++) MPI_Type_commit(&layouts[i].type);
}

/* A number that depends on its arguments alone, so any rank can work out another's choices. */
static inline unsigned mix(uint64_t seed, int x, int y, int z)
{
    uint64_t bits = seed * 0x9e3779b97f4a7c15u + ((uint64_t)x << 44 ^ (uint64_t)y << 26 ^ (uint64_t)z);
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 29) * 0x94d049bb133111ebu;
    return (unsigned)(bits >> 32);
}

/* Blocks of items, described as the plain, `v` and `w` forms want them. */
typedef struct {
    const layout *layout[MOST_RANKS];
    int items[MOST_RANKS], counts[MOST_RANKS], displs[MOST_RANKS], byte_displs[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    unsigned *data, *expected;
    size_t words;
} blocks;

enum spacing { END_TO_END, SCATTERED, MIXED_TYPES };

/* Lays out `n` blocks whose `items` are set. Scattered blocks lie backwards, with gaps. */
static inline void lay_out(blocks *all, int n, int first_layout, enum spacing spacing)
{
    all->words = 0;
    for (int turn = 0; turn < n; turn++) {
        int i = spacing == END_TO_END ? turn : n - 1 - turn;
        const layout *l = &layouts[(first_layout + (spacing == MIXED_TYPES ? i : 0)) % LAYOUTS];
        if (spacing != END_TO_END) all->words += (size_t)(i % 3 * l->words);
        all->layout[i] = l;
        all->types[i] = l->type;
        all->counts[i] = all->items[i] * l->per_item;
        all->displs[i] = (int)all->words / l->words * l->per_item;
        all->byte_displs[i] = (int)(all->words * sizeof(unsigned));
        all->words += (size_t)all->items[i] * (size_t)l->words;
    }
    all->words += 4;
    all->data = malloc(all->words * sizeof(unsigned));
    all->expected = malloc(all->words * sizeof(unsigned));
    for (size_t i = 0; i < all->words; i++) all->data[i] = all->expected[i] = UNTOUCHED;
}

static inline void put(const blocks *all, unsigned *into, int block, int index, item value)
{
    const layout *l = all->layout[block];
    unsigned *at = into + all->byte_displs[block] / (int)sizeof(unsigned) + index * l->words;
    at[l->a] = value.a;
    at[l->b] = value.b;
}

/* An input, which the call must leave as it is unless `expect` says otherwise. */
static inline void give(blocks *all, int block, int index, item value)
{
    put(all, all->data, block, index, value);
    put(all, all->expected, block, index, value);
}

static inline void expect(blocks *all, int block, int index, item value)
{
    put(all, all->expected, block, index, value);
}

/* Compares everything, the gaps included, and frees it. */
static inline int is_as_expected(blocks *all)
{
    int same = !all->data || !memcmp(all->data, all->expected, all->words * sizeof(unsigned));
    free(all->data);
    free(all->expected);
    return same;
}

enum form { BLOCKING, NONBLOCKING, PERSISTENT };

/* Calls one form of a collective, and waits for it. */
#define COLLECTIVE(form, Name, name, ...)                                                         \
    do {                                                                                          \
        MPI_Request request;                                                                      \
        if ((form) == BLOCKING) {                                                                 \
            MPI_##Name(__VA_ARGS__);                                                              \
            break;                                                                                \
        } else if ((form) == NONBLOCKING) {                                                       \
            MPI_I##name(__VA_ARGS__, &request);                                                   \
        } else {                                                                                  \
            MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request);                              \
            MPI_Start(&request);                                                                  \
        }                                                                                         \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                    \
        if ((form) == PERSISTENT) MPI_Request_free(&request);                                     \
    } while (0)

#endif
