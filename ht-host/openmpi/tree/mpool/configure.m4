dnl The pool's code is in the transport's library, so both are static or both are modules.

AC_DEFUN([MCA_opal_mpool_ht_CONFIG], [
    AC_CONFIG_FILES([opal/mca/mpool/ht/Makefile])
    MCA_COMPONENT_COMPILE_MODE(opal, mpool, ht, mpool_ht_mode)
    AS_IF([test "$btl_ht_built" != yes], [$2],
          [test "$mpool_ht_mode" = "$btl_ht_mode"], [$1],
          [AC_MSG_WARN([mpool ht is left out: it would be $mpool_ht_mode, and btl ht is $btl_ht_mode])
           $2])
])
