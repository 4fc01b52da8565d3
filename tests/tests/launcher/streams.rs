//! Standard input and output.

use crate::{assert_fails, shell, sorted_lines, user_types};

#[test]
fn input_reaches_rank_0_exactly_even_when_read_slowly() {
    user_types(
        "head -c 10000000 /dev/urandom >input
         cat input | htrun -n 3 sh -c '{ head -c 1; sleep 0.3; dd bs=997 status=none; } >got$HT_RANK'
         cmp input got0 && test ! -s got1 -a ! -s got2",
    )
    .succeeded();
}

#[test]
fn lines_written_in_pieces_come_out_whole() {
    let script = "for i in 1 2 3; do printf $HT_RANK; sleep 0.15; echo $HT_RANK; done";
    let outcome = shell(3, script).run().succeeded();
    assert_eq!(
        sorted_lines(&outcome.stdout),
        ["00", "00", "00", "11", "11", "11", "22", "22", "22"]
    );
}

#[test]
fn lines_far_longer_than_a_pipe_stay_whole() {
    let script = r"for i in 1 2; do head -c 1000000 /dev/zero | tr '\0' $HT_RANK; echo; done";
    let outcome = shell(3, script).run().succeeded();
    let expected = ["0", "0", "1", "1", "2", "2"].map(|digit| digit.repeat(1_000_000));
    assert!(sorted_lines(&outcome.stdout) == expected);
}

#[test]
fn a_last_unfinished_line_is_kept_and_kept_apart() {
    let outcome = shell(2, "printf end$HT_RANK; printf err$HT_RANK >&2")
        .run()
        .succeeded();
    assert_eq!(sorted_lines(&outcome.stdout), ["end0", "end1"]);
    assert_eq!(sorted_lines(&outcome.stderr), ["err0", "err1"]);
}

#[test]
fn the_report_starts_a_line_of_its_own() {
    let outcome = shell(2, "printf oops >&2; exit 1").run();
    assert!(outcome.stderr.contains("oops\nhtrun: rank "), "{outcome}");
}

#[test]
fn binary_output_of_one_rank_is_unchanged() {
    user_types("head -c 9000000 /dev/urandom >data; htrun cat data : true | cmp - data")
        .succeeded();
}

#[test]
fn tags_name_the_rank_on_both_streams() {
    let outcome = shell(2, "echo a; echo b >&2")
        .launcher_args(["--tag-output"])
        .run()
        .succeeded();
    assert_eq!(sorted_lines(&outcome.stdout), ["[0] a", "[1] a"]);
    assert_eq!(sorted_lines(&outcome.stderr), ["[0] b", "[1] b"]);
}

#[test]
fn a_slow_reader_gets_everything() {
    let outcome = user_types("htrun -n 4 seq 10000 | { sleep 1.5; wc -l; }").succeeded();
    assert_eq!(outcome.stdout.trim(), "40000");
}

#[test]
fn a_reader_that_has_had_enough_ends_the_job() {
    assert_eq!(
        assert_fails(user_types("htrun -n 2 yes | head -1"), 141, &[]).stdout,
        "y\n"
    );
}

#[test]
fn a_reader_that_never_reads_does_not_hold_back_the_timeout() {
    assert_fails(
        user_types("mkfifo full; exec 3<>full; htrun -n 2 --timeout 0.3 yes >full"),
        124,
        &["timeout"],
    );
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    user_types("htrun -n 2 echo lost >/dev/full").failed_with(&["cannot write", "No space left"]);
}

#[test]
fn on_a_terminal_ranks_see_one_and_a_prompt_is_shown() {
    let outcome = user_types(
        r#"cat >rank <<'END'
test -t 1 || exit 9
printf 'number? '
until grep -qs number screen; do sleep 0.05; done
END
           script -qefc 'htrun sh rank : true' /dev/null >screen"#,
    );
    outcome.succeeded();
}
