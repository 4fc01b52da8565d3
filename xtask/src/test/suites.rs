//! Finds the test suites for the steps that run them again in another way.
//!
//! A step names only those that it leaves out, so a new suite takes part in all.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::shell::Run;
use crate::workspace::cargo;

/// They start no processes that are ranks of this library.
pub const WITHOUT_JOBS: &[&str] = &[
    "corruption",
    "fabric",
    "formats",
    "injection",
    "layers",
    "open_mpi",
    "simulated_cluster",
];
/// Their programs crash, hang or misuse MPI on purpose.
pub const WITH_FAULTS: &[&str] = &["launcher", "null_pointers", "observed"];
/// They have no C program.
pub const ONLY_RUST: &[&str] = &["queues", "rust_api"];

/// `cargo test` leaves these out, and the steps of the same names run them.
const WITH_OWN_STEP: [&str; 3] = ["boards", "cluster", "installed"];

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    test: bool,
}

/// Cargo's arguments for the suites of these packages, but for the groups that are `left_out`.
pub fn all_but(packages: &[&str], left_out: &[&[&str]]) -> Result<Vec<String>> {
    let metadata = cargo(["metadata", "--no-deps", "--format-version=1"]).read()?;
    select(
        serde_json::from_str(&metadata)?,
        packages,
        &left_out.concat(),
    )
}

fn select(workspace: Workspace, packages: &[&str], left_out: &[&str]) -> Result<Vec<String>> {
    let mut suites: Vec<_> = (workspace.packages.into_iter())
        .filter(|package| packages.contains(&package.name.as_str()))
        .flat_map(|package| package.targets)
        .filter(|target| target.kind == ["test"] && !WITH_OWN_STEP.contains(&&*target.name))
        .collect();
    for name in left_out {
        let index = suites.iter().position(|suite| suite.name == *name);
        suites.remove(index.with_context(|| format!("there is no suite {name} to leave out"))?);
    }
    let mut arguments = Vec::from_iter(packages.iter().map(|name| format!("--package={name}")));
    for Target { name, test, .. } in suites {
        ensure!(
            test,
            "no step runs the suite {name}, which has `test = false`"
        );
        arguments.push(format!("--test={name}"));
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_new_suite(test: bool, left_out: &[&str]) -> Result<Vec<String>> {
        let target = |name, kind, test| json!({ "name": name, "kind": [kind], "test": test });
        let targets = [
            target("old", "test", true),
            target("new", "test", test),
            target("boards", "test", false),
            target("helper", "bin", true),
        ];
        let workspace = json!({ "packages": [{ "name": "tests", "targets": targets }] });
        select(serde_json::from_value(workspace)?, &["tests"], left_out)
    }

    #[test]
    fn a_new_suite_takes_part() {
        let arguments = with_new_suite(true, &["old"]).unwrap();
        assert_eq!(arguments, ["--package=tests", "--test=new"]);
    }

    #[test]
    fn a_suite_that_nothing_runs_and_a_stale_exception_are_named() {
        let error = |test, left_out| with_new_suite(test, left_out).unwrap_err().to_string();
        assert!(error(false, &[]).contains("no step runs the suite new"));
        assert!(error(true, &["gone"]).contains("no suite gone"));
    }
}
