/* With version.h, all that differs between Open MPI 4.1 and 5.0. */
#include "opal_config.h"

#include "opal/mca/btl/btl.h"
#include "opal/mca/mpool/mpool.h"
#include "opal/runtime/opal_params.h"
#include "opal/util/proc.h"

#include "version.h"

#if OPAL_MAJOR_VERSION == 4

/* A checkpoint could not restore the region, so none is allowed. */
static int refuse_checkpoints(int state)
{
    return state == OPAL_CRS_NONE ? OPAL_SUCCESS : OPAL_ERR_NOT_SUPPORTED;
}

void ht_opal_complete(mca_btl_base_module_t *btl, mca_btl_base_module_flush_fn_t flush)
{
    btl->btl_ft_event = refuse_checkpoints;
    btl->btl_flush = flush;
}

void ht_opal_deliver(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                     const mca_btl_active_message_callback_t *trigger, mca_btl_base_tag_t tag,
                     mca_btl_base_segment_t *segments, size_t count)
{
    (void)endpoint;
    mca_btl_base_descriptor_t descriptor;
    descriptor.des_segments = segments;
    descriptor.des_segment_count = count;
    trigger->cbfunc(btl, tag, &descriptor, trigger->cbdata);
}

#else

void ht_opal_complete(mca_btl_base_module_t *btl, mca_btl_base_module_flush_fn_t flush)
{
    /* Without it osc/rdma would send its puts as messages. */
    btl->btl_flags |= MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION;
    /* CUDA adds two sizes before this field, and the headers may be from a build without it. */
    int sizes = 2 * (opal_built_with_cuda_support - OPAL_CUDA_SUPPORT);
    char *field = (char *)btl + offsetof(mca_btl_base_module_t, btl_flush);
    memcpy(field + sizes * (int)sizeof(size_t), &flush, sizeof flush);
}

void ht_opal_deliver(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *endpoint,
                     const mca_btl_active_message_callback_t *trigger, mca_btl_base_tag_t tag,
                     mca_btl_base_segment_t *segments, size_t count)
{
    mca_btl_base_receive_descriptor_t descriptor = {endpoint, segments, count, tag, trigger->cbdata};
    trigger->cbfunc(btl, &descriptor);
}

#endif
