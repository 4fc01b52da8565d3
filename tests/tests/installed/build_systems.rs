//! Build systems find HT.

use crate::site::Site;

#[test]
fn cmake_builds_and_runs_all_three_languages() {
    let site = Site::new();
    let report = site.sh(r#"cp -r "$SOURCES/cmake" project
        cmake -S project -B build
        cmake --build build
        ctest --test-dir build --output-on-failure"#);
    assert!(report.contains("0 tests failed out of 3"), "{report}");
    let prefix = site.prefix.display();
    for language in ["C", "CXX", "Fortran"] {
        assert!(
            report.contains(&format!("Found MPI_{language}: {prefix}/lib/")),
            "{report}"
        );
    }
}

#[test]
fn pkg_config_gives_all_the_flags() {
    let site = Site::new();
    for (compiler, package, source) in [
        ("cc", "ht", "sum.c"),
        ("c++", "ht-cxx", "sum.cpp"),
        ("gfortran", "ht-fortran", "sum.f90"),
    ] {
        let script = format!(
            "export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
             {compiler} \"$SOURCES/cmake/{source}\" $(pkg-config --cflags --libs {package})
             htrun -n 3 ./a.out"
        );
        assert_eq!(site.sh(&script), "3 ranks sum to 3");
    }
}
