/* Calls the transport's entry points that no MPI function leads to. */
#include "ompi_config.h"

#include "../c/check.h"
#include "ompi/mca/pml/pml.h"
#include "opal/mca/btl/base/base.h"

static mca_btl_base_module_t *module_of(const char *name)
{
    mca_btl_base_selected_module_t *selected;
    OPAL_LIST_FOREACH(selected, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
        if (!strcmp(selected->btl_component->btl_version.mca_component_name, name))
            return selected->btl_module;
    return NULL;
}

int main(void)
{
    start();
    mca_btl_base_module_t *ht = module_of("ht");
    CHECK(ht != NULL);
#if OPAL_MAJOR_VERSION == 4
    CHECK_EQ(ht->btl_ft_event(OPAL_CRS_NONE), OPAL_SUCCESS);
    CHECK_EQ(ht->btl_ft_event(OPAL_CRS_CHECKPOINT), OPAL_ERR_NOT_SUPPORTED);
    CHECK_EQ(ht->btl_ft_event(OPAL_CRS_RESTART), OPAL_ERR_NOT_SUPPORTED);
#endif

    /* Messages still flow, and the dump counts them. */
    for (int i = 0, value; i < 3; i++) {
        if (rank == 0) MPI_Send(&i, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(rank != 1 || value == i);
    }
    if (rank == 0) CHECK_EQ(mca_pml.pml_dump(MPI_COMM_WORLD, 1), OMPI_SUCCESS);
    return MPI_Finalize();
}
