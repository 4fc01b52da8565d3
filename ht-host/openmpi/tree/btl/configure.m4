dnl The transport needs Linux, and Cargo to build it with.

AC_DEFUN([MCA_opal_btl_ht_CONFIG], [
    AC_CONFIG_FILES([opal/mca/btl/ht/Makefile])
    AC_ARG_VAR([CARGO], [Rust's build tool, for the ht components])
    AC_ARG_WITH([ht], [AS_HELP_STRING([--with-ht],
        [Stop if the ht components cannot be built; --without-ht leaves them out])])
    AC_PATH_PROG([CARGO], [cargo])
    AC_CHECK_TOOL([OBJCOPY], [objcopy])

    btl_ht_lacks=
    AS_IF([test -z "$OBJCOPY"], [btl_ht_lacks="objcopy: install binutils"])
    AS_IF(["$CARGO" --version >/dev/null 2>&1], [],
          [btl_ht_lacks="cargo: install Rust from https://rustup.rs, or set CARGO"])
    AS_IF([test "$cross_compiling" = yes], [btl_ht_lacks="a native build"])
    AS_CASE([$host_os], [linux*], [], [btl_ht_lacks=Linux])

    AS_IF([test "$with_ht" = no], [$2],
          [test -z "$btl_ht_lacks"], [MCA_COMPONENT_COMPILE_MODE(opal, btl, ht, btl_ht_mode)
                                      $1],
          [test -z "$with_ht"], [AC_MSG_WARN([the ht components are left out: they need $btl_ht_lacks])
                                 $2],
          [AC_MSG_ERROR([the ht components need $btl_ht_lacks])])

    dnl Version 5.0 names the library, and 4.1 only its prefix.
    AC_SUBST([btl_ht_opal], ["lib${OPAL_LIB_NAME:-${OPAL_LIB_PREFIX}open-pal}.la"])
])

dnl Its argument also takes --enable-mca-no-build into account.
AC_DEFUN([MCA_opal_btl_ht_POST_CONFIG], [
    AS_IF([test "$1" = 1], [btl_ht_built=yes])
])
