//! An HTTP request, as checks, actions and the warm-up write it.

use crate::{Port, schema::exactly_one_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const HOST: &str = r"^[A-Za-z0-9_.:-]{1,253}$";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// The method. Default: POST for an action, else GET.
    pub method: Option<Method>,

    /// The path, with any query. Default: /.
    #[schemars(length(max = 2048))]
    pub path: Option<String>,

    /// The port, as a name or a number. Default: the first in spec.ports, else the app's first.
    pub port: Option<Port>,

    /// A host name or an IP address. Default: the pod's address.
    #[schemars(regex(pattern = HOST))]
    pub host: Option<String>,

    /// HTTP or HTTPS. The certificate is verified only for an action on another host, or where a
    /// Secret would be sent to one. Default: HTTP.
    pub scheme: Option<Scheme>,

    /// Headers to send. Default: none.
    #[schemars(length(max = 16))]
    pub http_headers: Option<Vec<Header>>,

    /// The body, as text. Without a Content-Type header, one that is JSON is sent as that. Default: none.
    #[schemars(length(max = 16384))]
    pub body: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = |schema: &mut schemars::Schema| exactly_one_of(schema, &["value", "secretKeyRef"]))]
pub struct Header {
    /// The header's name. Required.
    #[schemars(regex(pattern = r"^[-!#$%&'*+.^_`|~A-Za-z0-9]{1,128}$"))]
    pub name: String,

    /// Its value, which shows in the pod's spec. Required, or secretKeyRef.
    #[schemars(length(max = 4096), regex(pattern = r"^[^\x00-\x08\x0a-\x1f\x7f]*$"))]
    pub value: Option<String>,

    /// Its value, from a Secret. Required, or value.
    pub secret_key_ref: Option<SecretKeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// A Secret in the pod's namespace. Required.
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"))]
    pub name: String,

    /// A key of that Secret. Required.
    #[schemars(regex(pattern = r"^[.]?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$"))]
    pub key: String,
}
