//! The programs in `tests/fortran`.

use crate::site::Site;

/// Builds a program without a warning in each style that `styles.h` knows, and runs it.
fn passes(program: &str, styles: &[&str]) {
    let site = Site::new();
    for style in styles {
        // In routines without interfaces, buffers of several types draw warnings.
        let strictness = if *style == "MPIF_H" {
            ""
        } else {
            "-Wall -Werror"
        };
        site.sh(&format!(
            "mpifort -O2 {strictness} -Wno-unused-dummy-argument -Wno-compare-reals -D{style} \
                \"$SOURCES/fortran/checks.f90\" \"$SOURCES/fortran/{program}.F90\"
             for ranks in 1 2 3; do htrun -n $ranks ./a.out; done"
        ));
    }
}

const ALL_STYLES: &[&str] = &["MPIF_H", "USE_MPI", "USE_MPI_F08"];

#[test]
fn point_to_point() {
    passes("point_to_point", ALL_STYLES);
}

#[test]
fn collectives() {
    passes("collectives", ALL_STYLES);
}

#[test]
fn one_sided() {
    passes("one_sided", ALL_STYLES);
}

#[test]
fn callbacks() {
    passes("callbacks", ALL_STYLES);
}

#[test]
fn strings_and_files() {
    passes("strings_and_files", ALL_STYLES);
}

#[test]
fn spawn() {
    passes("spawn", ALL_STYLES);
}

#[test]
fn sections_in_nonblocking_calls() {
    passes("sections", &["USE_MPI", "USE_MPI_F08"]);
}

#[test]
fn what_only_mpi_f08_has() {
    passes("modern", &["USE_MPI_F08"]);
}

#[test]
fn fixed_form_with_mixed_buffers_and_removed_routines() {
    let site = Site::new();
    for width in ["72", "132"] {
        site.sh(&format!(
            "mpif77 -O2 -ffixed-line-length-{width} \"$SOURCES/fortran/old.f\"; htrun -n 2 ./a.out"
        ));
    }
}

#[test]
fn mpif_h_is_fortran_95() {
    Site::new().sh(
        r#"printf '%s\n' 'implicit none' 'include "mpif.h"' end > empty.f90
        mpifort -std=f95 -pedantic -Wall -Werror empty.f90"#,
    );
}

#[test]
fn attributes_and_requests_pass_between_languages() {
    Site::new().sh(r#"mpicc -c "$SOURCES/fortran/languages.c" -o half.o
        mpifort -O2 "$SOURCES/fortran/checks.f90" "$SOURCES/fortran/languages.F90" half.o
        htrun -n 2 ./a.out"#);
}

#[test]
fn plugins_that_are_loaded_privately_share_the_sentinels() {
    let site = Site::new();
    site.sh(r#"mpicc "$SOURCES/fortran/plugins.c" -ldl"#);
    // Linkers differ in whether a plugin keeps its own copy of a common block.
    for linker in ["bfd", "gold"] {
        site.sh(&format!(
            "for style in {}; do
                mpifort -fuse-ld={linker} -shared -fPIC -D$style \"$SOURCES/fortran/plugin.F90\" -o $style.so
             done
             htrun -n 2 ./a.out ./*.so",
            ALL_STYLES.join(" ")
        ));
    }
}

const KINDS: &str = r#""$SOURCES/fortran/kinds.F90""#;

#[test]
fn promoted_reals_are_right_and_a_double_of_16_bytes_is_refused() {
    let site = Site::new();
    for style in ALL_STYLES {
        for flags in ["", "-fdefault-real-8 -fdefault-double-8"] {
            site.sh(&format!(
                "mpifort -O2 {flags} -D{style} {KINDS}; htrun -n 2 ./a.out double"
            ));
        }
        site.sh(&format!(
            "mpifort -O2 -fdefault-real-8 -D{style} {KINDS}; htrun -n 2 ./a.out"
        ));
        site.attempt("htrun -n 2 ./a.out double")
            .failed_with(&["-fdefault-real-8", "add -fdefault-double-8"]);
    }
}

#[test]
fn kinds_that_would_be_wrong_are_refused_with_the_flag_named() {
    let site = Site::new();
    let without_wrapper = |flag: &str, style: &str| {
        site.attempt(&format!(
            "export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
             gfortran {flag} -D{style} {KINDS} $(pkg-config --cflags --libs ht-fortran)
             htrun -n 2 ./a.out double"
        ))
    };
    for flag in ["-fdefault-integer-8", "-freal-4-real-8", "-freal-8-real-4"] {
        site.attempt(&format!("mpifort {flag} -DUSE_MPI {KINDS}"))
            .failed_with(&[flag, "not supported"]);
    }
    without_wrapper("-fdefault-integer-8", "MPIF_H").failed_with(&["ht_no_fdefault_integer_8"]);
    without_wrapper("-fdefault-real-8 -fdefault-double-8", "MPIF_H").succeeded();
    for style in ["USE_MPI", "USE_MPI_F08"] {
        without_wrapper("-fdefault-real-8", style).failed_with(&["-fdefault-real-8", "mpifort"]);
        without_wrapper("-freal-4-real-8", style).failed_with(&["-freal-4-real-8"]);
    }
}

#[test]
fn a_failed_check_fails_the_job() {
    Site::new()
        .attempt(
            r#"echo 'use checks; call start; call check(.false., "on purpose"); end' > fails.f90
            mpifort "$SOURCES/fortran/checks.f90" fails.f90; htrun -n 2 ./a.out"#,
        )
        .failed_with(&["on purpose"]);
}

#[test]
fn the_modules_reject_a_wrong_argument() {
    let site = Site::new();
    for (module, complaint) in [
        ("mpi", "Type mismatch"),
        ("mpi_f08", "no specific subroutine"),
    ] {
        site.attempt(&format!(
            "echo 'use {module}; call MPI_Comm_rank(MPI_COMM_WORLD, x, i); end' > wrong.f90
             LC_ALL=C gfortran -I\"$PREFIX/include\" -c wrong.f90"
        ))
        .failed_with(&[complaint]);
    }
}
