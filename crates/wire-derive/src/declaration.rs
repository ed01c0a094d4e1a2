//! Reads a struct and its `#[wire(...)]` attributes.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Error, Expr, Ident, LitInt, Result};

pub(crate) struct Declaration {
    pub(crate) name: Ident,
    /// Present on a whole message, absent on a struct nested in one.
    pub(crate) versions: Option<Expr>,
    pub(crate) flexible_from: Option<LitInt>,
    /// Present on a request.
    pub(crate) key: Option<LitInt>,
    pub(crate) fields: Vec<FieldDeclaration>,
}

pub(crate) struct FieldDeclaration {
    pub(crate) name: Ident,
    /// Absent if every version has the field.
    pub(crate) versions: Option<Expr>,
    /// Present if the field is an `Option` that only some of its versions let be null.
    pub(crate) nullable: Option<Expr>,
    pub(crate) tag: Option<LitInt>,
    pub(crate) default: Option<Expr>,
}

impl Declaration {
    pub(crate) fn parse(input: &DeriveInput) -> Result<Declaration> {
        let Data::Struct(data) = &input.data else {
            return Err(Error::new_spanned(&input.ident, "only a struct can derive Wire"));
        };
        let mut declaration = Declaration {
            name: input.ident.clone(),
            versions: None,
            flexible_from: None,
            key: None,
            fields: data.fields.iter().map(FieldDeclaration::parse).collect::<Result<_>>()?,
        };
        each_setting(&input.attrs, |name, setting| {
            match name {
                "versions" => declaration.versions = Some(setting.value()?.parse()?),
                "flexible_from" => declaration.flexible_from = Some(setting.value()?.parse()?),
                "key" => declaration.key = Some(setting.value()?.parse()?),
                _ => return Err(setting.error("expected versions, flexible_from or key")),
            }
            Ok(())
        })?;
        Ok(declaration)
    }
}

impl FieldDeclaration {
    fn parse(field: &syn::Field) -> Result<FieldDeclaration> {
        let name = field.ident.clone().ok_or(Error::new_spanned(field, "a field needs a name"))?;
        let mut declaration =
            FieldDeclaration { name, versions: None, nullable: None, tag: None, default: None };
        each_setting(&field.attrs, |name, setting| {
            match name {
                "versions" => declaration.versions = Some(setting.value()?.parse()?),
                "nullable" => declaration.nullable = Some(setting.value()?.parse()?),
                "tag" => declaration.tag = Some(setting.value()?.parse()?),
                "default" => declaration.default = Some(setting.value()?.parse()?),
                _ => return Err(setting.error("expected versions, nullable, tag or default")),
            }
            Ok(())
        })?;
        Ok(declaration)
    }
}

fn each_setting(
    attributes: &[Attribute],
    mut read: impl FnMut(&str, ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("wire")).try_for_each(|wire| {
        wire.parse_nested_meta(|setting| read(&setting.path.require_ident()?.to_string(), setting))
    })
}
