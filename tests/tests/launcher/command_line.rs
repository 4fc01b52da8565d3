//! Options, settings and mistakes in them.

use crate::{assert_fails, sorted_lines, user_types};

#[track_caller]
fn prints(script: &str, lines: &[&str]) {
    let outcome = user_types(script).succeeded();
    assert_eq!(sorted_lines(&outcome.stdout), lines, "{outcome}");
    assert_eq!(outcome.stderr, "");
}

#[test]
fn several_programs_share_one_numbering() {
    prints(
        "htrun --oversubscribe --allow-run-as-root -np 2 sh -c 'echo a$HT_RANK/$HT_SIZE' : sh -c 'echo b$HT_RANK/$HT_SIZE'",
        &["a0/3", "a1/3", "b2/3"],
    );
}

#[test]
fn variables_reach_the_programs_that_they_are_for() {
    prints(
        "export I=i; S='echo $HT_RANK $I $X $E $G'; htrun -x I -x X=a=b -env E -e sh -c \"$S\" : -genv G g sh -c \"$S\"",
        &["0 i a=b -e g", "1 i a=b g"],
    );
}

#[test]
fn each_program_has_its_working_directory_and_is_found_from_either() {
    prints(
        "mkdir a b; printf '#!/bin/sh\\nbasename $PWD\\n' | tee here >b/there; chmod +x here b/there
         htrun -wdir a ./here : -wdir b there",
        &["a", "b"],
    );
}

#[test]
fn arguments_arrive_as_they_were_typed() {
    prints(
        r#"htrun -n 1 printf '<%s>\n' -n '' 'a b' '$x' --help"#,
        &["<$x>", "<--help>", "<-n>", "<>", "<a b>"],
    );
}

#[test]
fn ranks_that_fit_get_disjoint_cpus_and_others_get_all() {
    let masks = |options: &str| {
        let script = format!("htrun {options} grep Cpus_allowed_list /proc/self/status");
        let mut masks: Vec<_> = user_types(&script)
            .succeeded()
            .stdout
            .lines()
            .map(String::from)
            .collect();
        masks.sort();
        masks.dedup();
        masks
    };
    let cpus: usize = user_types("env -u OMP_NUM_THREADS nproc")
        .stdout
        .trim()
        .parse()
        .unwrap();
    let all = masks("-n 1 --bind-to none");
    assert_eq!(masks("-n 1"), all);
    assert_eq!(masks(&format!("-n {cpus}")).len(), cpus);
    assert_eq!(masks(&format!("-n {cpus} --bind-to none")), all);
    assert_eq!(masks(&format!("-n {}", cpus + 1)), all);
    assert_eq!(
        masks(&format!("-n {} --bind-to hwthread", cpus + 1)).len(),
        cpus
    );
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    for (line, status, phrase) in [
        ("htrun", 2, "no program"),
        ("htrun echo ran :", 2, "no program"),
        ("htrun -n 0 echo ran", 2, "'0'"),
        ("htrun -n -1 echo ran", 2, "'-1'"),
        ("htrun -n four echo ran", 2, "'four'"),
        (
            "ulimit -v 500000; htrun -n 4000000000 echo ran",
            2,
            "1 to 4096 ranks",
        ),
        ("ulimit -n 100; htrun -n 100 echo ran", 1, "ulimit -Hn"),
        ("htrun -hostfile h echo ran", 2, "hostfile"),
        ("htrun --bind-to moon echo ran", 2, "moon"),
        ("htrun --timeout soon echo ran", 2, "soon"),
        ("htrun -env =1 echo ran", 2, "variable's name"),
        ("htrun -wdir nowhere echo ran", 1, "nowhere"),
        ("htrun echo ran : missing-program", 127, "missing-program"),
        ("touch plain; htrun ./plain", 126, "./plain"),
        ("htrun --set eager_limit echo ran", 2, "NAME=VALUE"),
        ("htrun --set eagre_limit=1 echo ran", 2, "eagre_limit"),
        ("htrun --set eager_limit=lots echo ran", 2, "eager_limit"),
        ("htrun --set ring_slots=3 echo ran", 2, "ring_slots"),
        ("HT_EAGRE_LIMIT=1 htrun echo ran", 2, "HT_EAGRE_LIMIT"),
        (
            "htrun -x HT_SINGLE_COPY=maybe echo ran",
            2,
            "HT_SINGLE_COPY",
        ),
    ] {
        assert_eq!(
            assert_fails(user_types(line), status, &[phrase]).stdout,
            "",
            "{line}"
        );
    }
}

#[test]
fn variables_of_other_software_are_passed_on() {
    prints(
        "HT_HOME=/opt HT_ROOT=/ htrun -n 1 printenv HT_HOME",
        &["/opt"],
    );
}

#[test]
fn info_shows_the_values_that_a_job_would_get() {
    let info =
        user_types("HT_EAGER_LIMIT=1K HT_FREE_LIST_INC=3 htrun --info --set Eager_Limit='2 KiB'")
            .succeeded()
            .stdout;
    let rows: Vec<Vec<_>> = info
        .lines()
        .map(|line| line.split_whitespace().take(2).collect())
        .collect();
    assert!(rows.contains(&vec!["eager_limit", "2048"]), "{info}");
    assert!(rows.contains(&vec!["free_list_inc", "3"]), "{info}");
}

#[test]
fn info_tells_when_single_copy_is_denied() {
    let job = ht_tests::Job::new("true")
        .launcher_args(["--info"])
        .without_single_copy();
    assert!(
        job.run()
            .succeeded()
            .stdout
            .contains("single copy: does not work")
    );
}

#[test]
fn the_manual_lists_every_setting() {
    let manual = std::fs::read_to_string(ht_tests::build::root().join("docs/settings.md")).unwrap();
    let info = user_types("htrun --info").succeeded().stdout;
    let names: Vec<_> = info
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    assert!(names.contains(&"eager_limit"));
    for name in names {
        assert!(
            manual.contains(&format!("| `{name}` |")),
            "docs/settings.md lacks {name}"
        );
    }
}

#[test]
fn a_low_soft_limit_on_files_is_raised_for_the_launcher_alone() {
    prints(
        "ulimit -Sn 50; htrun -n 40 sh -c 'ulimit -n' | uniq",
        &["50"],
    );
}
