//! The derive macro behind Kafka message codecs.
//!
//! `#[derive(Wire)]` gives a struct its `Default` and its codec. It is for use inside
//! `klamm-wire`, whose `messages` module describes the attributes.

mod declaration;
mod expand;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use crate::declaration::Declaration;

/// Derives `Default` and `Field`, and also `Message` and `Request` where the attributes ask.
#[proc_macro_derive(Wire, attributes(wire))]
pub fn derive_wire(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    match Declaration::parse(&input) {
        Ok(declaration) => expand::implementations(&declaration).into(),
        Err(error) => error.to_compile_error().into(),
    }
}
