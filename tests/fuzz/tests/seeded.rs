//! Each target on random bytes, so that the targets keep working between fuzzing runs.

fn survives(target: fn(&[u8])) {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = vec![0; 1 << random.u32(..10)];
        random.fill(&mut bytes);
        // Shown only when the test fails.
        println!("seed {seed}");
        target(&bytes);
    }
}

#[test]
fn header() {
    survives(ht_fuzz::header::run);
}

#[test]
fn fragments() {
    survives(ht_fuzz::fragments::run);
}

#[test]
fn handshake() {
    survives(ht_fuzz::handshake::run);
}

#[test]
fn datatypes() {
    survives(ht_fuzz::datatypes::run);
}

#[test]
fn links() {
    survives(ht_fuzz::links::run);
}
