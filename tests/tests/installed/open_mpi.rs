//! The components for Open MPI, loaded as the manual says.

use ht_tests::open_mpi::{ENVIRONMENT, is_installed};

use crate::site::Site;

#[test]
fn open_mpi_finds_and_chooses_the_components() {
    if !is_installed(&[]) {
        return;
    }
    let exports = ENVIRONMENT.map(|(name, value)| format!("export {name}={value}\n"));
    let script = r#"theirs=$(ompi_info --parsable --path pkglibdir | cut -d: -f3)
        export OMPI_MCA_opal_mca_base_component_path="$PREFIX/lib/openmpi:$theirs"
        test -L "$PREFIX/lib/openmpi/mca_mpool_ht.so"
        ompi_info | grep ': ht '
        mpicc.openmpi "$SOURCES/open_mpi/pairs.c"
        mpirun.openmpi --host localhost:2 -n 2 --mca pml ob1 --mca btl_ht_statistics 1 ./a.out 2>&1"#;
    let printed = Site::new().sh(&(exports.concat() + script));
    for line in ["btl: ht ", "mpool: ht ", "btl ht: rank 0 to rank 1: "] {
        assert!(printed.contains(line), "{printed}");
    }
    assert!(!printed.contains(": 0 messages"), "{printed}");
}
