#!/bin/sh
# Runs the @LANGUAGE@ compiler with what it needs to build against HT.
#
#   -show                  print the command instead of running it
#   -showme:compile        print only the flags for compiling; also :link, :command, :incdirs,
#                          :libdirs, :libs and :version
#   -@OPTION@=COMPILER     use this compiler; so does the variable @VARIABLE@
#   -static-mpi            link HT's static libraries
set -eu

prefix=$(dirname "$(dirname "$(readlink -f "$0")")")
compiler=$(printenv '@VARIABLE@') || true
compiler=${compiler:-@COMPILER@}
show='' static='' links=yes inputs=''

for argument do
    shift
    case $argument in
    -show | -showme | --showme | -link-info | -link_info) show=line && continue ;;
    -compile-info | -compile_info) show=line links='' && continue ;;
    -showme:* | --showme:*) show=${argument#*:} && continue ;;
    -@OPTION@=*) compiler=${argument#*=} && continue ;;
    -static-mpi) static=yes && continue ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) links='' ;;
    - | [!-]*) inputs=yes ;;
    esac
    set -- "$@" "$argument"
done

# Flags that change Fortran's default kinds need modules of their own, or are refused.
language='@LANGUAGE@' real='' double=''
# shellcheck disable=SC2086 # the compiler may be several words
[ "$language" != Fortran ] || for argument in $compiler "$@"; do
    case $argument in
    -fdefault-real-8) real='real-8' ;;
    -fno-default-real-8) real='' ;;
    -fdefault-double-8) double=-double-8 ;;
    -fno-default-double-8) double='' ;;
    -fdefault-integer-8 | -finteger-4-integer-8 | -fdefault-real-1[06] | -freal-[48]-real-*)
        echo "${0##*/}: $argument is not supported; of the flags that change kinds," \
            "HT supports -fdefault-real-8 and -fdefault-double-8" >&2
        exit 2
        ;;
    esac
done

case $show in
compile) links='' && set -- ;;
link) set -- ;;
command) printf '%s\n' "$compiler" && exit ;;
incdirs) printf '%s\n' "$prefix/include" && exit ;;
libdirs) printf '%s\n' "$prefix/lib" && exit ;;
libs) echo '@LIBRARIES@' && exit ;;
version) echo "HT @VERSION@" && exit ;;
line) ;;
# With nothing to build, as in `--version`, libraries would make the compiler try to link.
'') [ "$inputs" ] || links='' ;;
*) echo "${0##*/}: -showme:$show is unknown; there are compile, link, command, incdirs, libdirs, libs and version" >&2 && exit 2 ;;
esac

flags='@FLAGS@'
# shellcheck disable=SC2086 # there may be several flags, or none
[ "$show" = link ] || set -- ${real:+"-I$prefix/include/$real$double"} "-I$prefix/include" $flags "$@"
if [ "$links" ]; then
    set -- "$@" "-L$prefix/lib"
    [ "$static" ] || set -- "$@" "-Wl,-rpath,$prefix/lib" -Wl,--enable-new-dtags
    libraries='@LIBRARIES@'
    for library in $libraries; do
        if [ "$static" ]; then set -- "$@" "-l:lib$library.a"; else set -- "$@" "-l$library"; fi
    done
    [ -z "$static" ] || set -- "$@" -lpthread -ldl -lm
fi

# shellcheck disable=SC2086 # the compiler may be several words, as in `ccache gcc`
[ "$show" ] || exec $compiler "$@"

line=''
[ "$show" != line ] || line=$compiler
for argument do
    case $argument in
    *[!A-Za-z0-9_/.,:=+@%-]*)
        # Quoted after its option, which is the form that CMake reads.
        case $argument in
        -I*) option=-I ;;
        -L*) option=-L ;;
        -Wl,*) option=-Wl, ;;
        *) option='' ;;
        esac
        argument=$option\"$(printf '%s' "${argument#"$option"}" | sed 's/["$`\\]/\\&/g')\"
        ;;
    esac
    line=${line:+$line }$argument
done
printf '%s\n' "$line"
