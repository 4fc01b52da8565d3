//! `mpicc` and its kin.

use crate::site::Site;

const SUM_OF_THREE: &str = "3 ranks sum to 3";

#[test]
fn every_name_builds_or_starts_a_program() {
    let site = Site::new();
    let wrappers = [
        ("mpicc", "sum.c"),
        ("mpicxx", "sum.cpp"),
        ("mpic++", "sum.cpp"),
        ("mpiCC", "sum.cpp"),
        ("mpifort", "sum.f90"),
        ("mpif90", "sum.f90"),
        ("mpif77", "sum.f90"),
    ];
    for ((wrapper, source), launcher) in wrappers
        .iter()
        .zip(["htrun", "mpiexec", "mpirun"].iter().cycle())
    {
        let script = format!(
            "rm -f sum sum.o
             {wrapper} -Wall -Wextra -Werror -c \"$SOURCES/cmake/{source}\"
             {wrapper} sum.o -o sum
             {launcher} -n 3 ./sum"
        );
        assert_eq!(site.sh(&script), SUM_OF_THREE, "{wrapper}");
    }
}

#[test]
fn show_prints_a_command_that_works_and_runs_nothing() {
    let site = Site::named("my ht");
    let script = r#"line=$(mpicc -show "$SOURCES/cmake/sum.c" -o 'a $b')
        test ! -e 'a $b'
        eval "$line"
        htrun -n 3 './a $b'"#;
    assert_eq!(site.sh(script), SUM_OF_THREE);
}

#[test]
fn flags_for_linking_are_added_only_when_linking() {
    let site = Site::new();
    let include = format!("-I{}/include", site.prefix.display());
    assert_eq!(
        site.sh("mpicc -show -c a.c"),
        format!("cc {include} -c a.c")
    );
    assert_eq!(site.sh("mpicc --showme:compile"), include);
    assert!(site.sh("mpicc -showme:link").ends_with("-lmpi_abi"));
    assert_eq!(site.sh("HT_CC=echo mpicc -v"), format!("{include} -v"));
    let forms = "for form in command incdirs libdirs libs; do mpifort --showme:$form; done";
    let prefix = site.prefix.display();
    assert_eq!(
        site.sh(forms),
        format!("gfortran\n{prefix}/include\n{prefix}/lib\nht_fortran mpi_abi")
    );
    site.attempt("mpicc -showme:moon")
        .failed_with(&["-showme:moon is unknown"]);
}

#[test]
fn the_compiler_can_be_replaced() {
    let site = Site::new();
    for (wrapper, variable, flag) in [
        ("mpicc", "HT_CC", "cc"),
        ("mpicxx", "HT_CXX", "cxx"),
        ("mpifort", "HT_FC", "fc"),
    ] {
        assert!(
            site.sh(&format!("{variable}='echo two words' {wrapper} a"))
                .starts_with("two words -I")
        );
        assert!(
            site.sh(&format!("{variable}=one {wrapper} -{flag}=other -show"))
                .starts_with("other -I")
        );
    }
}

#[test]
fn a_wrapper_works_through_a_link_from_elsewhere() {
    let script = r#"ln -s "$PREFIX/bin/mpicc" compile; ./compile "$SOURCES/cmake/sum.c"; htrun -n 3 ./a.out"#;
    assert_eq!(Site::new().sh(script), SUM_OF_THREE);
}

#[test]
fn static_programs_need_no_library_of_ours() {
    let script = r#"mpicc -static-mpi "$SOURCES/cmake/sum.c" -o c
        mpifort -static-mpi "$SOURCES/cmake/sum.f90" -o fortran
        rm -r "$PREFIX/lib"
        htrun -n 3 ./c
        htrun -n 3 ./fortran"#;
    assert_eq!(Site::new().sh(script), [SUM_OF_THREE; 2].join("\n"));
}

#[test]
fn a_c_profiler_sees_c_and_fortran_calls_in_either_kind_of_link() {
    let site = Site::new();
    site.sh(r#"mpicc -Wall -Wextra -Werror -c "$SOURCES/cmake/profiler.c""#);
    for (wrapper, source) in [("mpicc", "sum.c"), ("mpifort", "sum.f90")] {
        for linking in ["", "-static-mpi"] {
            let script =
                format!("{wrapper} {linking} \"$SOURCES/cmake/{source}\" profiler.o; ./a.out");
            assert!(
                site.sh(&script).contains("the profiler saw MPI_Allreduce"),
                "{wrapper} {linking}"
            );
        }
    }
}
