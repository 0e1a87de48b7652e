#![cfg(test)]

use lull_crds::manifest::read;
use serde_json::json;

const CLEAN: &str =
    "apiVersion: v1\nkind: Pod\nmetadata: {name: é}\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: b}\n";

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let pods = ["é", "b"].map(|name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}));
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("# head\n---\n---\n# only a comment\n---\n{CLEAN}spec:\n...\n---\n"),
        json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string(),
        "apiVersion: v1\nkind: PodList\nitems: [{metadata: {name: é}}, {metadata: {name: b}}]".into(),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&file[..]).unwrap(), pods, "{}", file.escape_ascii());
    }
}

#[test]
fn one_anchor_may_be_used_many_times() {
    let items = "- {apiVersion: v1, kind: Pod, metadata: {labels: *labels}}\n".repeat(1500);
    let pods =
        read(format!("apiVersion: v1\nkind: List\nx-labels: &labels {{team: shop}}\nitems:\n{items}").as_bytes())
            .unwrap();
    assert!(pods.len() == 1500 && pods.iter().all(|pod| pod["metadata"]["labels"]["team"] == "shop"));
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let laughs: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (file, cause) in [
        (b"kind: Pod\nkind: Pod".to_vec(), "line 2"),
        (b"a: [".to_vec(), "line"),
        (b"# caf\xe9".to_vec(), "save it as UTF-8"),
        (format!("{CLEAN}---\nreplicas: 2").into(), "document 3 is no Kubernetes object"),
        (b"just words".to_vec(), "document 1"),
        ("[".repeat(100_000).into(), "line 1"),
        (format!("a0: &a0 x\n{laughs}").into(), "line"),
        (vec![b' '; 17 << 20], "larger than 16 MiB"),
    ] {
        let error = read(&file[..]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
