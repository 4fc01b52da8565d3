//! Every function of the API's table, with each of its pointers null in turn.

use ht_mpi_api::{Direction, Function, Kind, Parameter};
use ht_tests::Job;

/// Whether the standard lets the pointer be null on rank 0, or it is no pointer.
fn is_exempt(function: &Function, parameter: &Parameter) -> bool {
    let is_written = parameter.direction != Direction::In;
    match (function.base_name(), parameter.name) {
        ("MPI_Free_mem", "base") | ("MPI_Get_address", "location") => return true,
        ("MPI_Exscan" | "MPI_Iexscan" | "MPI_Exscan_init", "recvbuf") => return true,
        _ => {}
    }
    match parameter.kind {
        Kind::Status => parameter.direction == Direction::Out,
        Kind::State | Kind::SmallState if !is_written => true,
        Kind::MainArgc | Kind::MainArgv | Kind::Callback(_) => true,
        _ => !(is_written || parameter.is_indirect()) || function.returns.is_some(),
    }
}

/// A valid argument where that is easy, as `any_call.c` spells it.
fn plausible(parameter: &Parameter) -> String {
    let amounts = [
        "count",
        "len",
        "dims",
        "size",
        "partitions",
        "degree",
        "nodes",
        "index",
    ];
    let is_amount =
        parameter.name == "n" || amounts.iter().any(|part| parameter.name.contains(part));
    let by_address = parameter.direction != Direction::In || parameter.is_indirect();
    match parameter.kind {
        Kind::Handle(kind) if by_address => format!("&{}", kind.name()),
        Kind::Handle(kind) => kind.name(),
        Kind::Callback(_) => "function".into(),
        Kind::String if parameter.direction == Direction::In => "text".into(),
        _ if by_address => ["zeroes", "ones"][usize::from(is_amount)].into(),
        _ => u8::from(is_amount).to_string(),
    }
}

#[test]
fn every_null_pointer_is_refused() {
    let (mut calls, mut names) = (String::new(), vec![]);
    for function in &ht_mpi_api::api().functions {
        for (index, parameter) in function.parameters.iter().enumerate() {
            if !is_exempt(function, parameter) {
                let mut words: Vec<_> = function.parameters.iter().map(plausible).collect();
                words[index] = "0".into();
                calls += &format!("{} {}\n", function.name, words.join(" "));
                names.push(format!("{} of {}", parameter.name, function.name));
            }
        }
    }
    let outcome = Job::c("any_call").ranks(1).stdin(calls).run();
    let classes: Vec<_> = outcome.stdout.lines().collect();
    assert_eq!(names.get(classes.len()), None, "{}", outcome.stderr);
    assert!(outcome.status.success(), "{}", outcome.stderr);
    let accepted = names.iter().zip(classes).filter(|(_, class)| *class == "0");
    let accepted: Vec<_> = accepted.map(|(name, _)| name).collect();
    assert!(accepted.is_empty(), "{accepted:#?}");
}
