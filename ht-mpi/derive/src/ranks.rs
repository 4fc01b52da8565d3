//! `#[ht_mpi::test(ranks = N)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, ItemFn, MetaNameValue, Result};

pub fn expand(arguments: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let ranks = match syn::parse2::<MetaNameValue>(arguments.clone()) {
        Ok(setting) if setting.path.is_ident("ranks") => setting.value,
        _ => {
            return Err(Error::new_spanned(
                arguments,
                "expected `ranks = N` or `ranks = [N, ...]`",
            ));
        }
    };
    let sizes = match ranks {
        Expr::Array(list) if list.elems.is_empty() => {
            return Err(Error::new_spanned(list, "an empty list would run no test"));
        }
        Expr::Array(list) => list.elems.into_iter().collect(),
        one => vec![one],
    };
    if function.sig.inputs.len() != 1 {
        return Err(Error::new_spanned(
            &function.sig,
            "the test must take one argument, `mpi: &Mpi`",
        ));
    }
    // `ignore`, `should_panic` and the like belong to the outer function.
    let attributes = std::mem::take(&mut function.attrs);
    let name = &function.sig.ident;
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            #(::ht_mpi::internal::run_test(#sizes, #name);)*
        }
    })
}
