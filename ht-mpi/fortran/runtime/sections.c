/* Array sections with gaps, in calls that return before MPI has finished with them.
 *
 * Where a buffer has a count and a datatype to itself, a derived datatype describes the section
 * in place. A collective's counts and datatypes apply to several blocks or buffers, so there the
 * section is staged: copied to contiguous memory that is kept with the request. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

static MPI_Count element_count(const CFI_cdesc_t *section) {
    MPI_Count count = 1;
    for (int d = 0; d < section->rank; d++) count *= section->dim[d].extent;
    return count;
}

/* An assumed-size array, whose last extent is -1, has none. */
static int has_gaps(const CFI_cdesc_t *section) {
    CFI_index_t expected = (CFI_index_t)section->elem_len;
    int gaps = 0;
    for (int d = 0; d < section->rank; d++) {
        if (section->dim[d].extent <= 0) return 0;
        gaps |= section->dim[d].extent > 1 && section->dim[d].sm != expected;
        expected *= section->dim[d].extent;
    }
    return gaps && section->elem_len > 0;
}

void *ht_contiguous_section(ht_call *call, CFI_cdesc_t *section) {
    if (has_gaps(section)) call->refusal = "the array must be contiguous";
    return ht_buffer(section->base_addr);
}

/* The first `count` items of a section whose elements hold `per_element` items each: some whole
 * slices along the last dimension, then some along the one before, and so on down to items. */
static MPI_Datatype first_items(const CFI_cdesc_t *section, MPI_Count count, MPI_Datatype item,
                                MPI_Count per_element) {
    enum { LEVELS = CFI_MAX_RANK + 1 };
    MPI_Datatype slices[LEVELS] = {item}, pieces[LEVELS], whole;
    MPI_Count items[LEVELS] = {1}, strides[LEVELS] = {(MPI_Count)section->elem_len / per_element};
    MPI_Count ones[LEVELS], offsets[LEVELS], offset = 0;
    for (int d = 0; d < section->rank; d++) {
        MPI_Count extent = d == 0 ? per_element : section->dim[d - 1].extent;
        PMPI_Type_create_hvector_c(extent, 1, strides[d], slices[d], &slices[d + 1]);
        items[d + 1] = items[d] * extent;
        strides[d + 1] = section->dim[d].sm;
    }
    int used = 0;
    for (int level = section->rank; level >= 0; level--) {
        MPI_Count taken = count / items[level];
        if (taken > 0) {
            PMPI_Type_create_hvector_c(taken, 1, strides[level], slices[level], &pieces[used]);
            ones[used] = 1;
            offsets[used++] = offset;
        }
        offset += taken * strides[level];
        count %= items[level];
        if (level > 0) PMPI_Type_free(&slices[level]);
    }
    PMPI_Type_create_struct_c(used, ones, offsets, pieces, &whole);
    PMPI_Type_commit(&whole);
    while (used > 0) PMPI_Type_free(&pieces[--used]);
    return whole;
}

ht_data ht_typed_section(ht_call *call, CFI_cdesc_t *section, MPI_Count count, int datatype) {
    ht_data data = {ht_buffer(section->base_addr), count, PMPI_Type_fromint(datatype)};
    MPI_Count lb, extent, true_lb, true_extent, element = (MPI_Count)section->elem_len;
    if (count <= 0 || data.datatype == MPI_DATATYPE_NULL || !has_gaps(section) ||
        PMPI_Type_get_extent_c(data.datatype, &lb, &extent) != MPI_SUCCESS)
        return data;
    PMPI_Type_get_true_extent_c(data.datatype, &true_lb, &true_extent);
    if (extent <= 0 || element % extent != 0 || true_lb < 0 || true_lb + true_extent > extent) {
        call->refusal = "an array section with gaps needs a datatype that fits in one element";
    } else if (count > element_count(section) * (element / extent)) {
        call->refusal = "the count is larger than the array section";
    } else {
        data.datatype = first_items(section, count, data.datatype, element / extent);
        data.count = 1;
        call->datatypes[call->datatype_count++] = data.datatype;
    }
    return data;
}

int ht_refusal_code(ht_call *call, const char *routine) {
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "%s: %s", routine, call->refusal);
    if (PMPI_Add_error_code(MPI_ERR_BUFFER, &call->refusal_code) == MPI_SUCCESS)
        PMPI_Add_error_string(call->refusal_code, text);
    else
        call->refusal_code = MPI_ERR_BUFFER;
    return call->refusal_code;
}

struct ht_stage {
    ht_stage *next;
    int request;
    /* The request's place among those of the call that has claimed it. */
    int position;
    int active, written;
    /* Its address is null if the memory is no copy of a section. */
    CFI_CDESC_T(CFI_MAX_RANK) section;
    _Alignas(16) char bytes[];
};

/* The stages of requests that no call is working on. Without the lock it is only tested for null. */
static ht_stage *_Atomic waiting;
static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;

enum direction { TO_STAGE, TO_SECTION };

static void copy(ht_stage *stage, enum direction direction) {
    const CFI_cdesc_t *section = (const CFI_cdesc_t *)&stage->section;
    char *element = section->base_addr, *staged = stage->bytes;
    CFI_index_t subscripts[CFI_MAX_RANK] = {0};
    while (element) {
        if (direction == TO_STAGE) memcpy(staged, element, section->elem_len);
        else memcpy(element, staged, section->elem_len);
        staged += section->elem_len;
        int d = 0;
        for (; d < section->rank && ++subscripts[d] == section->dim[d].extent; d++) {
            element -= (subscripts[d] - 1) * section->dim[d].sm;
            subscripts[d] = 0;
        }
        element = d < section->rank ? element + section->dim[d].sm : NULL;
    }
}

void *ht_lasting(ht_call *call, MPI_Count count, size_t size) {
    ht_stage *stage = ht_allocate(sizeof *stage + (size_t)count * size);
    *stage = (ht_stage){.next = call->stages};
    call->stages = stage;
    return stage->bytes;
}

void *ht_staged_section(ht_call *call, CFI_cdesc_t *section, int written, int persistent) {
    if (!has_gaps(section)) return ht_buffer(section->base_addr);
    ht_lasting(call, element_count(section), section->elem_len);
    ht_stage *stage = call->stages;
    memcpy(&stage->section, section, sizeof *section + (size_t)section->rank * sizeof *section->dim);
    stage->written = written;
    stage->active = !persistent;
    /* Also when it is written: MPI may read it too, or write only a part. */
    copy(stage, TO_STAGE);
    return stage->bytes;
}

static void put_aside(ht_stage *stage) {
    pthread_mutex_lock(&waiting_lock);
    stage->next = waiting;
    waiting = stage;
    pthread_mutex_unlock(&waiting_lock);
}

void ht_keep_until_complete(ht_call *call, int error, int request) {
    for (ht_stage *stage; (stage = call->stages);) {
        call->stages = stage->next;
        stage->request = request;
        if (error == MPI_SUCCESS) put_aside(stage);
        else free(stage);
    }
}

ht_stage *ht_claim(int count, const int *requests, int starting) {
    if (!waiting) return NULL;
    ht_stage *claimed = NULL, *left = NULL;
    pthread_mutex_lock(&waiting_lock);
    for (ht_stage *stage = waiting, *next; stage; stage = next) {
        next = stage->next;
        stage->position = 0;
        while (stage->position < count && requests[stage->position] != stage->request)
            stage->position++;
        ht_stage **list = stage->position < count ? &claimed : &left;
        stage->next = *list;
        *list = stage;
    }
    waiting = left;
    pthread_mutex_unlock(&waiting_lock);
    for (ht_stage *stage = claimed; stage && starting; stage = stage->next) {
        if (!stage->active) copy(stage, TO_STAGE);
        stage->active = 1;
    }
    return claimed;
}

void ht_settle(ht_stage *stages, const MPI_Request *requests) {
    for (ht_stage *stage = stages, *next; stage; stage = next) {
        next = stage->next;
        MPI_Request request = requests[stage->position];
        int complete = request == MPI_REQUEST_NULL;
        if (stage->active && !complete) PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
        if (stage->active && complete) {
            if (stage->written) copy(stage, TO_SECTION);
            stage->active = 0;
        }
        if (request == MPI_REQUEST_NULL) free(stage);
        else put_aside(stage);
    }
}
