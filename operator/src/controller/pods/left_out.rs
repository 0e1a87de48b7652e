//! The Event of a pod that started without some of its policy, or without any.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    jiff::{SignedDuration, Timestamp},
};
use lull_admission::names::{LEFT_OUT, LEFT_OUT_EXPECTED};
use lull_events::{Notice, Reason};

/// Only a new pod is told of, and so only once. Its workload's Event is the one that lasts.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(10);

pub fn notice(pod: &ObjectMeta, now: Timestamp) -> Option<Notice> {
    let annotation = |key: &str| pod.annotations.as_ref()?.get(key);
    let words = annotation(LEFT_OUT)?;
    let age = now.duration_since(pod.creation_timestamp.as_ref()?.0);
    (age.abs() < NEW_FOR).then(|| Notice {
        warning: annotation(LEFT_OUT_EXPECTED).is_none(),
        reason: Reason::PolicyLeftOut,
        note: format!("Its policy doesn't fit this pod, so {words}."),
    })
}
