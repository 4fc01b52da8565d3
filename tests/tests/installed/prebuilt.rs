//! Programs that were not linked to this installation.

use crate::site::Site;

#[test]
fn the_wheel_and_that_of_mpi4py_need_no_variable() {
    let script = r#"
        rm -r "$PREFIX"
        python3 -m venv 'my env'
        . 'my env/bin/activate'
        pip install --quiet --disable-pip-version-check --only-binary=:all: "$HT_TEST_WHEEL" mpi4py==4.1.2
        mpiexec -n 4 python "$SOURCES/prebuilt/hello.py"
        python "$SOURCES/prebuilt/hello.py"
        python "$SOURCES/prebuilt/pool.py"
        mpicc "$SOURCES/c/p2p.c" -o p2p && mpirun -n 2 ./p2p"#;
    assert_eq!(Site::new().sh(script), "HT 4 10\nHT 1 1");
}

#[test]
fn a_program_with_no_run_path_finds_the_launchers_libraries() {
    let site = Site::new();
    site.sh(r#"cc -I"$PREFIX/include" "$SOURCES/c/p2p.c" -L"$PREFIX/lib" -lmpi_abi -o p2p"#);
    site.attempt("./p2p").failed_with(&["libmpi_abi.so.1"]);
    site.sh("htrun -n 2 ./p2p");
    let lists = "LD_LIBRARY_PATH=/mine htrun -n 1 htrun -n 1 printenv LD_LIBRARY_PATH";
    assert_eq!(
        site.sh(lists),
        format!("/mine:{}/lib/ht", site.prefix.display())
    );
}

/// Links `program` to a library of that name, whose `MPI_Init` fails, with a run path.
fn linked_to(library: &str) -> Site {
    let site = Site::new();
    site.sh(&format!(
        "echo 'int MPI_Init(void) {{ return 9; }} int MPI_Finalize(void) {{ return 9; }}' |
             cc -xc -shared -fPIC -Wl,-soname,{library} -o {library} -
         echo 'int MPI_Init(void *, void *), MPI_Finalize(void);
               int main(void) {{ return MPI_Init(0, 0) || MPI_Finalize(); }}' |
             cc -xc - -xnone ./{library} -Wl,--disable-new-dtags,-rpath,$PWD -o program
         ! ./program"
    ));
    site
}

#[test]
fn a_run_path_to_mpich_is_overridden() {
    for library in ["libmpi.so.12", "libmpich.so.12"] {
        linked_to(library).sh("htrun -n 2 ./program");
    }
}

#[test]
fn a_program_for_open_mpi_is_pointed_to_the_component() {
    let outcome = linked_to("libmpi.so.40").attempt("htrun -n 2 ./program");
    outcome.failed_with(&["Open MPI's ABI", "component"]);
}
