//! The safe API's spawn.

use ht_mpi::{ErrorClass, Program};
use ht_tests::Job;

#[test]
fn the_example_gets_its_answer_from_workers() {
    let job = Job::example("spawn");
    for job in [job.clone().ranks(1), job.without_launcher()] {
        assert_eq!(
            job.succeeds().stdout,
            "4 workers found 9592 primes below 100000\n"
        );
    }
}

#[ht_mpi::test(ranks = 2)]
fn a_program_that_cannot_start_is_an_error_on_every_rank(mpi: &ht_mpi::Mpi) {
    assert!(mpi.take_parent().is_none());
    let error = mpi
        .world()
        .spawn(1, [Program::new("./absent", 2)])
        .unwrap_err();
    assert_eq!(error.class(), ErrorClass::Spawn);
    assert!(error.to_string().contains("./absent"), "{error}");
    let error = mpi.world().spawn(0, []).unwrap_err();
    assert_eq!(error.class(), ErrorClass::Spawn, "{error}");
}
