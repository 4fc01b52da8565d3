/* Prints, as Rust, the numbers that depend on the version and the configuration of Open MPI. */
#include "opal_config.h"

#include <stdio.h>

#include "opal/mca/btl/btl.h"
#include "opal/mca/mpool/mpool.h"

#include "version.h"

#define VERSION(name, component, part)                                                             \
    printf("pub const " name ": [c_int; 3] = [%d, %d, %d];\n",                                     \
           component.mca_##part##_major_version, component.mca_##part##_minor_version,             \
           component.mca_##part##_release_version)
#define FLAG(name, value) printf("pub const " name ": bool = %s;\n", value ? "true" : "false")

int main(void)
{
    mca_base_component_t btl = {MCA_BTL_DEFAULT_VERSION("ht")}, pool = {HT_POOL_VERSION};
    VERSION("OPAL_VERSION", btl, project);
    VERSION("BTL_VERSION", btl, type);
    VERSION("POOL_VERSION", pool, type);
    printf("pub const LIST_ITEM_WORDS: usize = %zu;\n",
           sizeof(opal_free_list_item_t) / sizeof(void *));
    FLAG("IS_DEBUG", OPAL_ENABLE_DEBUG);
    FLAG("WINDOWS_NEED_SELF", HT_WINDOWS_NEED_SELF);
    return 0;
}
