//! The derive and the test attribute of `ht-mpi`. Use them through that crate.

mod element;
mod ranks;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

/// Lets a struct of elements travel in messages. Its padding is never read.
#[proc_macro_derive(Element)]
pub fn derive_element(item: TokenStream) -> TokenStream {
    element::expand(parse_macro_input!(item))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Runs `fn name(mpi: &Mpi)`, which may return a `Result<()>`, as a test on several ranks:
/// `#[ht_mpi::test(ranks = 4)]`, or `ranks = [1, 2, 5]` for one job of each size.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    ranks::expand(arguments.into(), parse_macro_input!(item))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}
