//! Prints `mpi.h`.

fn main() {
    print!("{}", ht_mpi_api::header());
}
