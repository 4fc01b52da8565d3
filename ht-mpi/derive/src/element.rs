//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        let reason = "only a struct can be an `Element`: a peer may send any bits";
        return Err(Error::new_spanned(&item.ident, reason));
    };
    if !item.generics.params.is_empty() {
        let bounds = &mut item.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: Copy + Send + Sync + 'static));
        for field in &data.fields {
            let ty = &field.ty;
            bounds.push(parse_quote!(#ty: ::ht_mpi::Element));
        }
    }
    let fields = data.fields.iter().zip(data.fields.members()).map(|(field, member)| {
        let ty = &field.ty;
        quote_spanned!(ty.span()=> ::ht_mpi::internal::datatype::Field::of::<#ty>(::core::mem::offset_of!(Self, #member)))
    });
    let (name, count) = (&item.ident, data.fields.len());
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    // Sound because `Field::of` takes only elements, and every field is listed.
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::ht_mpi::Element for #name #arguments #bounds {
            const DATATYPE: &'static ::ht_mpi::internal::datatype::Datatype =
                &::ht_mpi::internal::datatype::Datatype::fixed(const {
                    &::ht_mpi::internal::datatype::Shape::record::<Self, #count>(const {
                        &::ht_mpi::internal::datatype::Record::new([#(#fields),*])
                    })
                });
        }
    })
}
