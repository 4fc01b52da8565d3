  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
