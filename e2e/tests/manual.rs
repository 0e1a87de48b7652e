//! The manual holds together.

#![cfg(test)]

use lull_e2e::cluster::REPOSITORY;
use std::{
    fs,
    path::{Path, PathBuf},
};

fn pages(folders: &[&str]) -> Vec<PathBuf> {
    let files = folders.iter().flat_map(|folder| fs::read_dir(Path::new(REPOSITORY).join(folder)).unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&letter| letter.is_alphanumeric() || letter == '-').collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in
        pages(&["", "docs", "e2e", "e2e/releases", "plan", "release", "probe-agent/core", "probe-agent/src/proxy"])
    {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let target = fs::read_to_string(&target).unwrap();
                target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(target.exists() && (wanted.is_empty() || has_heading()), "{page:?} links to {link}");
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(format!("{REPOSITORY}/README.md")).unwrap();
    for page in pages(&["", "docs"]).iter().map(|page| page.strip_prefix(REPOSITORY).unwrap().display().to_string()) {
        assert!(page == "README.md" || readme.contains(&format!("]({page})")), "{page}");
    }
}
