//! The launcher of HT jobs.

fn main() {}
