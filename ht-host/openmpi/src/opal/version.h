/* The names and facts that differ between Open MPI 4.1 and 5.0. */
#if OPAL_MAJOR_VERSION == 4
#include "opal/mca/pmix/pmix.h"
#define HT_POOL_VERSION MCA_MPOOL_BASE_VERSION_3_0_0
#define HT_THIS_MACHINE OPAL_PMIX_LOCAL
#define HT_WINDOWS_NEED_SELF false
/* Here a device's memory counts as scattered. */
#define ht_is_on_device(convertor) false
#else
#include "opal/mca/pmix/pmix-internal.h"
#define HT_POOL_VERSION MCA_MPOOL_BASE_VERSION_3_1_0
#define HT_THIS_MACHINE PMIX_LOCAL
/* Else osc/rdma sends its puts, gets and atomics as messages. */
#define HT_WINDOWS_NEED_SELF true
#define ht_is_on_device(convertor) opal_convertor_on_device(convertor)
#endif
