//! Reads the probes that a model wrote: public functions that take and give plain data.

use quote::ToTokens;

use super::calls::Signature;
use super::ty::Ty;
use crate::guard::inspect_rust;

/// `source` is the body of `module`. The error is for the model.
pub fn signatures(module: &str, source: &str) -> Result<Vec<Signature>, String> {
    let read = |file: &syn::File| {
        let functions = file.items.iter().filter_map(|item| match item {
            syn::Item::Fn(it) if matches!(it.vis, syn::Visibility::Public(_)) => Some(&it.sig),
            _ => None,
        });
        functions.map(|function| signature(module, function)).collect::<Result<Vec<_>, _>>()
    };
    let found =
        inspect_rust(source.as_bytes(), read).map_err(|why| format!("the source {why}"))??;
    if found.is_empty() { Err("the source has no `pub fn`".to_owned()) } else { Ok(found) }
}

fn signature(module: &str, function: &syn::Signature) -> Result<Signature, String> {
    let name = &function.ident;
    let read = |ty: &syn::Type| {
        plain(ty).ok_or(format!("`{name}` has `{}`, which is not plain data", ty.to_token_stream()))
    };
    let parameters = function.inputs.iter().filter_map(|input| match input {
        syn::FnArg::Typed(typed) => Some(read(&typed.ty)),
        syn::FnArg::Receiver(_) => None,
    });
    let parameters = parameters.collect::<Result<Vec<_>, _>>()?;
    let syn::ReturnType::Type(_, result) = &function.output else {
        return Err(format!("`{name}` returns nothing, so there is nothing to compare"));
    };
    let values = Vec::from_iter((0..parameters.len()).map(|at| format!("${at}"))).join(", ");
    Ok(Signature {
        template: format!("{module}::{name}({values})"),
        parameters,
        result: read(result)?,
    })
}

fn plain(ty: &syn::Type) -> Option<Ty> {
    Some(match ty {
        syn::Type::Reference(it) if it.mutability.is_none() => plain(&it.elem)?.borrowed(),
        syn::Type::Slice(it) => Ty::Slice(plain(&it.elem)?.into()),
        syn::Type::Array(it) => {
            Ty::Array(plain(&it.elem)?.into(), it.len.to_token_stream().to_string().parse().ok()?)
        }
        syn::Type::Tuple(it) => Ty::Tuple(it.elems.iter().map(plain).collect::<Option<_>>()?),
        syn::Type::Path(it) => named(it.path.segments.last()?)?,
        _ => return None,
    })
}

fn named(segment: &syn::PathSegment) -> Option<Ty> {
    let mut arguments = Vec::new();
    if let syn::PathArguments::AngleBracketed(all) = &segment.arguments {
        for argument in &all.args {
            let syn::GenericArgument::Type(ty) = argument else { return None };
            arguments.push(plain(ty)?);
        }
    }
    let name = segment.ident.to_string();
    Some(match (name.as_str(), &arguments[..]) {
        ("String", []) => Ty::string(),
        ("Vec", [element]) => element.clone().in_vec(),
        ("Option", [inner]) => inner.clone().in_option(),
        ("Result", [_, _]) => Ty::standard("result::Result", arguments),
        (_, []) if name.starts_with(char::is_lowercase) => Ty::primitive(&name),
        _ => return None,
    })
}
