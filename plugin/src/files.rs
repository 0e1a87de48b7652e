//! The objects of `-f`: files, folders and standard input.

use crate::workload::{text, title};
use anyhow::{Context, ensure};
use lull_admission::opt_in::check_name;
use lull_crds::{
    Scope, check_policy,
    manifest::{self, Unreadable},
};
use serde_json::{Value, json};
use std::{
    fs::File,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Value>,
    /// What a folder holds that was not read, each with why.
    pub left_out: Vec<String>,
    /// Some of that may be a manifest with a mistake in it.
    pub has_unreadable_file: bool,
}

/// An object that names no namespace gets `namespace`. A policy is checked as the API server would check it.
pub fn read(paths: &[PathBuf], namespace: &str) -> anyhow::Result<Manifests> {
    let mut manifests = Manifests::default();
    for path in paths {
        if path.is_dir() {
            manifests.add_folder(path, namespace)?;
        } else {
            manifests.objects.extend(read_file(path, namespace)?);
        }
    }
    Ok(manifests)
}

impl Manifests {
    fn add_folder(&mut self, folder: &Path, namespace: &str) -> anyhow::Result<()> {
        let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry));
        while let Some(entry) = entries.next().transpose()? {
            let path = entry.path();
            if entry.file_type().is_dir() && path.join("Chart.yaml").is_file() {
                entries.skip_current_dir();
                self.left_out.push(format!("{} is a Helm chart: pipe helm template to -f -", path.display()));
            } else if entry.depth() > 0 && entry.path_is_symlink() && path.is_dir() {
                self.left_out.push(format!("{} is a link to a folder: name it with another -f", path.display()));
            } else if path.is_file() && has_manifest_extension(path) {
                self.add_found_file(path, namespace)?;
            }
        }
        Ok(())
    }

    /// One stray file must not cost a whole folder its table.
    fn add_found_file(&mut self, path: &Path, namespace: &str) -> anyhow::Result<()> {
        let error = match read_file(path, namespace) {
            Ok(objects) => {
                self.objects.extend(objects);
                return Ok(());
            }
            Err(error) => error.downcast::<Unreadable>()?,
        };
        // Kustomize needs no apiVersion in its own file.
        if matches!(error, Unreadable::NoManifest) || path.file_stem().is_some_and(|stem| stem == "kustomization") {
            self.left_out.push(format!("{} holds no Kubernetes object", path.display()));
        } else {
            self.has_unreadable_file = true;
            self.left_out.push(format!("{} can't be read: {error}", path.display()));
        }
        Ok(())
    }
}

pub fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}

fn read_file(path: &Path, namespace: &str) -> anyhow::Result<Vec<Value>> {
    let read = || {
        let mut objects =
            if path == Path::new("-") { manifest::read(std::io::stdin()) } else { manifest::read(File::open(path)?) }?;
        objects.iter_mut().try_for_each(|object| complete(object, namespace))?;
        anyhow::Ok(objects)
    };
    read().with_context(|| path.display().to_string())
}

fn complete(object: &mut Value, namespace: &str) -> anyhow::Result<()> {
    let metadata = &object["metadata"];
    ensure!(metadata.is_object() || metadata.is_null(), "{}: metadata must be a mapping", title(object));
    if metadata["namespace"].as_str().is_none_or(str::is_empty) {
        object["metadata"]["namespace"] = json!(namespace);
    }
    let is_policy = Scope::of_kind(text(&object["kind"])).is_some();
    if is_policy || (text(&object["apiVersion"]).starts_with("lull.dev/") && object["kind"] != "LagRecord") {
        ensure!(is_policy, "kind is {}: write GracefulPolicy or ClusterGracefulPolicy", object["kind"]);
        check_policy_name(object)?;
        check_policy(object).with_context(|| title(object))?;
    }
    Ok(())
}

fn check_policy_name(policy: &Value) -> anyhow::Result<()> {
    let name = &policy["metadata"]["name"];
    let is_label = |part: &str| !part.is_empty() && !part.starts_with('-') && !part.ends_with('-');
    ensure!(
        check_name(text(name)).is_ok() && text(name).split('.').all(is_label),
        "a {}'s metadata.name is {name}, which can't be a policy's name: write text of lower-case letters, digits, - and .",
        text(&policy["kind"])
    );
    Ok(())
}
