//! The objects of `-f`: files, folders and standard input.

use crate::workload::{text, title};
use anyhow::{Context, ensure};
use lull_crds::{Scope, check_policy, manifest};
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// An object that names no namespace gets `namespace`. A policy is checked as the API server would check it.
pub fn read(paths: &[PathBuf], namespace: &str) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for path in paths {
        for file in files(path).with_context(|| path.display().to_string())? {
            objects.extend(read_file(&file, namespace).with_context(|| file.display().to_string())?);
        }
    }
    Ok(objects)
}

/// A folder stands for the manifests in it, and any other path for itself.
fn files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known)));
    files.sort();
    Ok(files)
}

fn read_file(path: &Path, namespace: &str) -> anyhow::Result<Vec<Value>> {
    let mut objects =
        if path == Path::new("-") { manifest::read(std::io::stdin()) } else { manifest::read(fs::File::open(path)?) }?;
    for object in &mut objects {
        ensure!(
            object["metadata"].is_object() || object["metadata"].is_null(),
            "{}: metadata must be a mapping",
            title(object)
        );
        if object["metadata"]["namespace"].as_str().is_none_or(str::is_empty) {
            object["metadata"]["namespace"] = json!(namespace);
        }
        let is_policy = Scope::of_kind(text(&object["kind"])).is_some();
        if is_policy || (text(&object["apiVersion"]).starts_with("lull.dev/") && object["kind"] != "LagRecord") {
            ensure!(is_policy, "kind is {}: write GracefulPolicy or ClusterGracefulPolicy", object["kind"]);
            check_policy(object).with_context(|| title(object))?;
        }
    }
    Ok(objects)
}
