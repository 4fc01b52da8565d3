/* Null pointers, values out of range, and null, freed and wrong-kind handles. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int value, flag;

static void values_and_pointers(void)
{
    MPI_Request request;
    CHECK_FAILS(MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Send(&value, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Send_init(&value, 1, MPI_INT, size, 0, WORLD, &request), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Recv_init(&value, 1, MPI_INT, 0, -7, WORLD, &request), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Recv(NULL, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Recv(&value, 1, MPI_INT, -9, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Bsend(&value, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Iprobe(0, 0, WORLD, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_set_name(WORLD, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Get_processor_name(NULL, &value), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Get_count(NULL, MPI_INT, &value), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_create_errhandler(NULL, (MPI_Errhandler *)&request), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_get_attr(WORLD, 12345, &request, &flag), MPI_ERR_KEYVAL);
    CHECK_FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
}

/* Each kind of handle refuses `bad`. */
static void refused_by_every_kind(void *bad)
{
    MPI_Request request = bad;
    MPI_Message message = bad;
    MPI_Offset offset;
    CHECK_FAILS(MPI_Send(&value, 1, MPI_INT, 0, 0, bad), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Send(&value, 1, bad, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Group_size(bad, &value), MPI_ERR_GROUP);
    CHECK_FAILS(MPI_Op_commutative(bad, &value), MPI_ERR_OP);
    CHECK_FAILS(MPI_Info_get_nkeys(bad, &value), MPI_ERR_INFO);
    CHECK_FAILS(MPI_Comm_set_errhandler(WORLD, bad), MPI_ERR_ERRHANDLER);
    CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Testany(1, &request, &value, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Win_fence(0, bad), MPI_ERR_WIN);
    CHECK_FAILS(MPI_File_get_size(bad, &offset), MPI_ERR_FILE);
    CHECK_FAILS(MPI_Session_get_num_psets(bad, MPI_INFO_NULL, &value), MPI_ERR_SESSION);
}

static void handles(void)
{
    MPI_Comm comm, freed_comm;
    MPI_Info info, freed_info;
    MPI_Datatype type, freed_type;
    MPI_Request request, freed_request;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Info_create(&info);
    MPI_Type_contiguous(1, MPI_INT, &type);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    CHECK_FAILS(MPI_Send(&value, 1, type, 0, 0, WORLD), MPI_ERR_TYPE); /* not committed */
    CHECK_FAILS(MPI_Comm_size((MPI_Comm)info, &value), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_size((MPI_Comm)MPI_INT, &value), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Type_size((MPI_Datatype)comm, &value), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Info_get_nkeys((MPI_Info)request, &value), MPI_ERR_INFO);
    CHECK_FAILS(MPI_Start(&request), MPI_ERR_REQUEST); /* not persistent */

    freed_comm = comm, freed_info = info, freed_type = type, freed_request = request;
    MPI_Comm_free(&comm);
    MPI_Info_free(&info);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FAILS(MPI_Comm_size(comm, &value), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Type_size(type, &value), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Info_free(&info), MPI_ERR_INFO);
    CHECK_FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);

    /* A new object in the old one's place does not revive the old handle. */
    MPI_Info_create(&info);
    refused_by_every_kind(freed_comm);
    refused_by_every_kind(freed_info);
    refused_by_every_kind(freed_type);
    refused_by_every_kind(freed_request);
    refused_by_every_kind(NULL);
    refused_by_every_kind(&value);
    MPI_Info_free(&info);
}

int main(void)
{
    start();
    return_errors();
    values_and_pointers();
    handles();
    CHECK_FAILS(MPI_Close_port("port"), MPI_ERR_PORT);
    return MPI_Finalize();
}
