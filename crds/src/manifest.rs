//! Reads Kubernetes objects from a file as people save it.

use serde_json::Value;
use std::io::Read;

const LARGEST_FILE: u64 = 16 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is larger than 16 MiB")]
    TooLarge,
    #[error("it is neither UTF-8, nor UTF-16 with a byte-order mark: save it as UTF-8")]
    Encoding,
    #[error("{0}")]
    Syntax(String),
    #[error("document {0} is no Kubernetes object: it needs apiVersion and kind")]
    NoObject(usize),
}

/// Every object of every YAML or JSON document, with lists unpacked and empty fields left out.
pub fn read(file: impl Read) -> Result<Vec<Value>, Unreadable> {
    let mut bytes = Vec::new();
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(Unreadable::TooLarge);
    }
    let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else { return Err(Unreadable::Encoding) };
    // The default budget is below what a large chart renders. The file's size bounds these.
    let budget = serde_saphyr::budget! { max_documents: 100_000, max_nodes: 4_000_000, max_events: 8_000_000 };
    // A snippet could quote a Secret.
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&text, options)
        .map_err(|error| Unreadable::Syntax(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?;

    let mut objects = Vec::new();
    for (number, mut document) in (1..).zip(documents) {
        drop_nulls(&mut document);
        unpack(document, &mut objects).ok_or(Unreadable::NoObject(number))?;
    }
    Ok(objects)
}

fn unpack(mut document: Value, objects: &mut Vec<Value>) -> Option<()> {
    let (version, kind) = (document["apiVersion"].clone(), document["kind"].as_str().map(str::to_owned));
    match kind.as_deref().map(|kind| kind.strip_suffix("List").filter(|_| document["spec"].is_null())) {
        _ if document.is_null() => {}
        Some(Some(of)) => {
            for mut item in
                serde_json::from_value::<Option<Vec<Value>>>(document["items"].take()).ok()?.into_iter().flatten()
            {
                // The API server leaves both out of the items of a list of one kind.
                if let Some(item) = item.as_object_mut().filter(|_| !of.is_empty()) {
                    item.entry("apiVersion").or_insert(version.clone());
                    item.entry("kind").or_insert(of.into());
                }
                unpack(item, objects)?;
            }
        }
        Some(None) if version.is_string() => objects.push(document),
        _ => return None,
    }
    Some(())
}

/// As the API server does, which takes a field with nothing after it for unset.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
