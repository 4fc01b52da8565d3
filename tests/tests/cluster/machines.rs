//! Jobs on several machines, under each launcher.

use crate::{assert_prints, hidden, launch, shell, spread};

const PLACES: [&str; 4] = [
    "rank 0 of program 0 on one: 0 of 2 after 0",
    "rank 1 of program 0 on one: 1 of 2 after 0",
    "rank 2 of program 0 on two: 0 of 1 after 2",
    "rank 3 of program 0 on three: 0 of 1 after 3",
];

#[test]
fn the_ranks_of_each_machine_share_memory() {
    assert_prints(spread("machines", "\"$P\" places"), &PLACES);
}

#[test]
fn a_job_on_one_machine_leaves_the_network_alone() {
    launch(2, "machines", "\"$P\" no_network").succeeded();
}

#[test]
fn htrun_hands_a_job_over_with_its_programs_and_their_text() {
    let script = r#"mkdir "it's here" && $HT_TEST_ALLOCATE "$HTRUN" -H one:2,two,three \
        -n 3 "$P" places : -wdir "it's here" -env WORDS '$(a) "b' --set link_timeout=9 \
        sh -c 'echo "${PWD##*/} $WORDS $HT_LINK_TIMEOUT $0"; exec "$P" places' '*;'"#;
    let last = PLACES[3].replace("program 0", "program 1");
    let lines = [
        r#"it's here $(a) "b 9 *;"#,
        PLACES[0],
        PLACES[1],
        PLACES[2],
        &last,
    ];
    assert_prints(shell("machines", script), &lines);
}

#[test]
fn a_failure_on_one_machine_ends_the_ranks_of_all() {
    for (case, status, report) in [
        ("aborts 42", 42, "rank 1 aborted the job with code 42"),
        ("own_bug 1", 139, "rank 1 was killed by SIGSEGV"),
    ] {
        let outcome = spread("crashes", &hidden(case)).succeeded();
        assert_eq!(outcome.stderr.matches("HT: ").count(), 1, "{outcome}");
        assert!(outcome.stderr.contains(report), "{outcome}");
        for line in [0, 2, 3].map(|rank| format!("rank {rank}: {status}\n")) {
            assert!(outcome.stdout.contains(&line), "{outcome}");
        }
    }
}

mod in_slurm {
    use super::*;

    #[test]
    fn htrun_uses_the_whole_allocation() {
        let places = |options: &str| {
            let script =
                format!("salloc -Q -N 3 --ntasks-per-node 1 \"$HTRUN\" {options} \"$P\" places");
            let stdout = shell("machines", &script).succeeded().stdout;
            ["one", "two", "three"].map(|name| stdout.matches(&format!(" on {name}:")).count())
        };
        assert_eq!(places(""), [1, 1, 1]);
        assert_eq!(places("-ppn 2"), [2, 2, 2]);
        assert_eq!(places("-n 6"), [2, 2, 2]);
        assert_eq!(places("-H localhost:2"), [0, 0, 0]);
    }
}
