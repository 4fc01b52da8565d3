// What MPICH's C++ library needs of the C library beyond the standard's functions.
#include <mpi.h>

#include <cassert>

static int deletions;

static void add(const void *in, void *inout, int length, const MPI::Datatype &datatype) {
    assert(datatype == MPI::INT && length == 1);
    *static_cast<int *>(inout) += *static_cast<const int *>(in);
}

static int copy(const MPI::Comm &, int, void *, void *in, void *out, bool &flag) {
    *static_cast<int **>(out) = static_cast<int *>(in) + 1;
    flag = true;
    return MPI::SUCCESS;
}

static int count_deletion(MPI::Comm &, int, void *, void *) {
    deletions++;
    return MPI::SUCCESS;
}

int main() {
    MPI::Init();
    MPI::Op op;
    op.Init(add, true);
    int total = MPI::COMM_WORLD.Get_rank(), values[2], *found;
    MPI::COMM_WORLD.Allreduce(MPI::IN_PLACE, &total, 1, MPI::INT, op);
    op.Free();
    assert(total == 3);

    int key = MPI::Comm::Create_keyval(copy, count_deletion, nullptr);
    MPI::COMM_WORLD.Set_attr(key, values);
    MPI::Intracomm copied = MPI::COMM_WORLD.Dup();
    assert(copied.Get_attr(key, &found) && found == values + 1);
    copied.Free();
    assert(deletions == 1);
    MPI::Finalize();
}
