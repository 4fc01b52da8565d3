/* Handles and statuses as integers, and the data that MPICH's Fortran library shares with this one. */
#include "runtime.h"

#define CONVERSIONS(type, toint, c2f, fromint, f2c)                                                \
    int toint(type handle) { return (int)(intptr_t)handle; }                                       \
    int c2f(type handle) { return toint(handle); }                                                 \
    type fromint(int number) { return (type)(intptr_t)number; }                                    \
    type f2c(int number) { return fromint(number); }

CONVERSIONS(int, mpich_Comm_toint, mpich_Comm_c2f, mpich_Comm_fromint, mpich_Comm_f2c)
CONVERSIONS(int, mpich_Errhandler_toint, mpich_Errhandler_c2f, mpich_Errhandler_fromint, mpich_Errhandler_f2c)
CONVERSIONS(file_handle, mpich_File_toint, mpich_File_c2f, mpich_File_fromint, mpich_File_f2c)
CONVERSIONS(int, mpich_Group_toint, mpich_Group_c2f, mpich_Group_fromint, mpich_Group_f2c)
CONVERSIONS(int, mpich_Info_toint, mpich_Info_c2f, mpich_Info_fromint, mpich_Info_f2c)
CONVERSIONS(int, mpich_Message_toint, mpich_Message_c2f, mpich_Message_fromint, mpich_Message_f2c)
CONVERSIONS(int, mpich_Op_toint, mpich_Op_c2f, mpich_Op_fromint, mpich_Op_f2c)
CONVERSIONS(int, mpich_Request_toint, mpich_Request_c2f, mpich_Request_fromint, mpich_Request_f2c)
CONVERSIONS(int, mpich_Session_toint, mpich_Session_c2f, mpich_Session_fromint, mpich_Session_f2c)
CONVERSIONS(int, mpich_Type_toint, mpich_Type_c2f, mpich_Type_fromint, mpich_Type_f2c)
CONVERSIONS(int, mpich_Win_toint, mpich_Win_c2f, mpich_Win_fromint, mpich_Win_f2c)

/* A status has one layout in all three languages. */
#define STATUS_CONVERSION(name)                                                                    \
    int name(const short_status *from, short_status *to) {                                         \
        if (!is_status(from) || !is_status(to))                                                    \
            return refuse("converting a status", "it is null or ignored", MPI_ERR_ARG);            \
        *to = *from;                                                                               \
        return MPI_SUCCESS;                                                                        \
    }

STATUS_CONVERSION(mpich_Status_c2f)
STATUS_CONVERSION(mpich_Status_f2c)
STATUS_CONVERSION(mpich_Status_c2f08)
STATUS_CONVERSION(mpich_Status_f082c)
STATUS_CONVERSION(mpich_Status_f2f08)
STATUS_CONVERSION(mpich_Status_f082f)

/* The Fortran library sets the first two as it starts. */
int *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
short_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];
short_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
short_status *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;
MPI_T_pvar_handle const all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;
