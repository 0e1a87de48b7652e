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
    #[error("document 1 is no Kubernetes object, and nor is any other: each needs apiVersion and kind")]
    NoManifest,
}

/// Every object of every YAML or JSON document, with lists unpacked and empty fields left out.
pub fn read(file: impl Read) -> Result<Vec<Value>, Unreadable> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Unreadable::TooLarge);
    }
    // A byte-order mark overrides the encoding that is named here.
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Unreadable::Encoding);
    }
    // The default budget is below what a large chart renders. The file's size bounds these.
    // One anchor may well be used hundreds of times, and the limits on events bound what its aliases expand to.
    let budget = serde_saphyr::budget! {
        max_documents: 100_000,
        max_nodes: 4_000_000,
        max_events: 8_000_000,
        enforce_alias_anchor_ratio: false,
    };
    // An error's snippet of the file could quote a Secret.
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&text, options)
        .map_err(|error| Unreadable::Syntax(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?;

    let is_foreign = |document: &Value| document["kind"].is_null() && document["apiVersion"].is_null();
    if documents.iter().all(is_foreign) && !documents.iter().all(Value::is_null) {
        return Err(Unreadable::NoManifest);
    }
    let mut objects = Vec::new();
    for (number, mut document) in (1..).zip(documents) {
        drop_nulls(&mut document);
        unpack(document, &mut objects).map_err(|NotAnObject| Unreadable::NoObject(number))?;
    }
    Ok(objects)
}

struct NotAnObject;

/// Adds the document to `objects`, or its items if it is a list.
fn unpack(mut document: Value, objects: &mut Vec<Value>) -> Result<(), NotAnObject> {
    if document.is_null() {
        return Ok(());
    }
    let kind = document["kind"].as_str().ok_or(NotAnObject)?.to_owned();
    let version = document["apiVersion"].clone();
    // A custom resource's kind may end in "List" too, but that has a spec.
    let item_kind = if document["spec"].is_null() { kind.strip_suffix("List") } else { None };
    let Some(item_kind) = item_kind else {
        if !version.is_string() {
            return Err(NotAnObject);
        }
        objects.push(document);
        return Ok(());
    };

    let items = match document["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(NotAnObject),
    };
    for mut item in items {
        // In a list of one kind, such as a PodList, the API server leaves both fields out of the items.
        if !item_kind.is_empty()
            && let Some(fields) = item.as_object_mut()
        {
            fields.entry("apiVersion").or_insert(version.clone());
            fields.entry("kind").or_insert(item_kind.into());
        }
        unpack(item, objects)?;
    }
    Ok(())
}

/// Removes every null field, as the API server does. It takes a field with nothing after it for unset.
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
