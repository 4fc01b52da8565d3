/* What Open MPI offers only as macros and inline functions. */
#include "opal_config.h"

#include "opal/mca/base/mca_base_var.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/mpool/mpool.h"
#include "opal/util/proc.h"

#include "facts.h"
#include "version.h"

/* Whether the Open MPI that has loaded this is like that of the headers. */
bool ht_opal_fits(void)
{
    return OBJ_CLASS(opal_proc_t)->cls_sizeof == sizeof(opal_proc_t) &&
           OBJ_CLASS(opal_convertor_t)->cls_sizeof == sizeof(opal_convertor_t) &&
           OBJ_CLASS(opal_free_list_item_t)->cls_sizeof == sizeof(opal_free_list_item_t);
}

struct place {
    const char *session, *node;
    uint32_t job, world_rank;
    int32_t local_rank, local_peers;
};

struct place ht_opal_place(void)
{
    return (struct place){
        opal_process_info.job_session_dir, opal_process_info.nodename,
        OPAL_PROC_MY_NAME.jobid,           OPAL_PROC_MY_NAME.vpid,
        opal_process_info.my_local_rank,   opal_process_info.num_local_peers,
    };
}

void ht_opal_parameter(const mca_base_component_t *component, const char *name, const char *help,
                       size_t *value)
{
    mca_base_component_var_register(component, name, help, MCA_BASE_VAR_TYPE_SIZE_T, NULL, 0, 0,
                                    OPAL_INFO_LVL_4, MCA_BASE_VAR_SCOPE_READONLY, value);
}

int ht_opal_publish(const mca_base_component_t *component, void *card, size_t size)
{
    int result;
    OPAL_MODEX_SEND(result, HT_THIS_MACHINE, component, card, size);
    return result;
}

/* Copies what another process of this job and node has published, if it has. */
bool ht_opal_look_up(const mca_base_component_t *component, opal_proc_t *proc, void *card,
                     size_t size)
{
    if (!OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags) || proc == opal_proc_local_get() ||
        proc->proc_name.jobid != OPAL_PROC_MY_NAME.jobid)
        return false;
    int result;
    uint8_t *found = NULL;
    size_t found_size = 0;
    OPAL_MODEX_RECV(result, component, &proc->proc_name, &found, &found_size);
    bool fits = result == OPAL_SUCCESS && found_size == size;
    if (fits)
        memcpy(card, found, size);
    free(found);
    return fits;
}

size_t ht_opal_pack(opal_convertor_t *convertor, void *to, size_t size)
{
    struct iovec room = {to, size};
    uint32_t count = 1;
    opal_convertor_pack(convertor, &room, &count, &size);
    return size;
}

/* Where the rest of a message lies, or NULL if it has to be packed. */
void *ht_opal_contiguous(opal_convertor_t *convertor)
{
    void *start = NULL;
    if (!opal_convertor_need_buffers(convertor) && !ht_is_on_device(convertor))
        opal_convertor_get_current_pointer(convertor, &start);
    return start;
}
