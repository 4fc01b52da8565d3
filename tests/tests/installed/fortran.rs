//! The programs in `tests/fortran`.

use crate::site::Site;

/// Builds a program without a warning in each style that `styles.h` knows, and runs it.
fn passes(program: &str, styles: &[&str]) {
    let site = Site::new();
    for style in styles {
        // Without interfaces, buffers of several types draw warnings.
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
