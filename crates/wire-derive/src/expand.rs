//! Writes the implementations for a declaration.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Expr;

use crate::declaration::{Declaration, FieldDeclaration};

pub(crate) fn implementations(declaration: &Declaration) -> TokenStream {
    let name = &declaration.name;
    let defaults = declaration.fields.iter().map(|field| {
        let (name, default) = (&field.name, default_of(field));
        quote!(#name: #default)
    });
    let (encode, decode) = (encode_body(declaration), decode_body(declaration));
    let (message, request) = (message(declaration), request(declaration));
    quote! {
        impl Default for #name {
            fn default() -> Self {
                Self { #(#defaults),* }
            }
        }

        impl crate::codec::Struct for #name {}

        impl crate::codec::Field for #name {
            fn encode(&self, encoder: &mut crate::codec::Encoder<'_>) {
                #encode
            }

            fn decode(decoder: &mut crate::codec::Decoder<'_>) -> crate::codec::Decoded<Self> {
                #decode
            }
        }

        #message
        #request
    }
}

fn default_of(field: &FieldDeclaration) -> TokenStream {
    field.default.as_ref().map_or(quote!(Default::default()), |default| quote!(#default))
}

fn holds(versions: Option<&Expr>, codec: TokenStream) -> TokenStream {
    versions.map_or(quote!(true), |versions| quote!(matches!(#codec.version, #versions)))
}

fn encode_body(declaration: &Declaration) -> TokenStream {
    let mut plain = Vec::new();
    let mut tagged = Vec::new();
    for field in &declaration.fields {
        let name = &field.name;
        let present = holds(field.versions.as_ref(), quote!(encoder));
        if let Some(tag) = &field.tag {
            let default = default_of(field);
            tagged.push(quote! {
                (#present && crate::codec::differs(&self.#name, &#default))
                    .then_some((#tag, &self.#name as &dyn crate::codec::Field))
            });
            continue;
        }
        let write = match &field.nullable {
            Some(nullable) => {
                let allowed = holds(Some(nullable), quote!(encoder));
                quote!(encoder.sometimes_nullable(&self.#name, #allowed);)
            }
            None => quote!(crate::codec::Field::encode(&self.#name, encoder);),
        };
        plain.push(if field.versions.is_some() { quote!(if #present { #write }) } else { write });
    }
    quote! {
        #(#plain)*
        encoder.tagged_fields(&[#(#tagged),*]);
    }
}

fn decode_body(declaration: &Declaration) -> TokenStream {
    let mut initial = Vec::new();
    let mut tagged = Vec::new();
    for field in &declaration.fields {
        let (name, default) = (&field.name, default_of(field));
        let present = holds(field.versions.as_ref(), quote!(decoder));
        let read = match &field.nullable {
            Some(nullable) => {
                let allowed = holds(Some(nullable), quote!(decoder));
                quote!(decoder.sometimes_nullable(#allowed)?)
            }
            None => quote!(crate::codec::Field::decode(decoder)?),
        };
        if let Some(tag) = &field.tag {
            initial.push(quote!(#name: #default));
            tagged.push(quote!(if tag == #tag && #present { value.#name = #read; }));
        } else if field.versions.is_some() {
            initial.push(quote!(#name: if #present { #read } else { #default }));
        } else {
            initial.push(quote!(#name: #read));
        }
    }
    if tagged.is_empty() {
        return quote! {
            let value = Self { #(#initial),* };
            decoder.skip_tagged_fields()?;
            Ok(value)
        };
    }
    quote! {
        let mut value = Self { #(#initial),* };
        decoder.tagged_fields(&mut |tag, decoder| {
            #(#tagged)*
            Ok(())
        })?;
        Ok(value)
    }
}

fn message(declaration: &Declaration) -> Option<TokenStream> {
    let (name, versions) = (&declaration.name, declaration.versions.as_ref()?);
    let flexible_from =
        declaration.flexible_from.as_ref().map_or(quote!(i16::MAX), |first| quote!(#first));
    let has_throttle = declaration.fields.iter().any(|field| field.name == "throttle_time_ms");
    let throttle = has_throttle.then(|| {
        quote! {
            fn throttle_time_ms(&mut self) -> Option<&mut i32> {
                Some(&mut self.throttle_time_ms)
            }
        }
    });
    Some(quote! {
        impl crate::Message for #name {
            const VERSIONS: std::ops::RangeInclusive<i16> = #versions;
            const FLEXIBLE_FROM: i16 = #flexible_from;
            #throttle
        }
    })
}

fn request(declaration: &Declaration) -> Option<TokenStream> {
    let (name, key) = (&declaration.name, declaration.key.as_ref()?);
    let api = name.to_string().trim_end_matches("Request").to_owned();
    let response = format_ident!("{api}Response");
    Some(quote! {
        impl crate::Request for #name {
            const KEY: crate::ApiKey = crate::ApiKey(#key);
            const NAME: &'static str = #api;
            type Response = #response;
        }
    })
}
