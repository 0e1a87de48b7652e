//! A port in a policy: how it is read, and the CRD's rules for it.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, fmt};

const MALFORMED: &str = "write a port as a number from 1 to 65535, or as the name of a container port";

/// A container port, by number or by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, try_from = "serde_json::Value")]
pub enum Port {
    Number(u16),
    Name(String),
}

impl TryFrom<serde_json::Value> for Port {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        // A port's name always has a letter, so "8080" in quotes can only be the number.
        let number = match value {
            serde_json::Value::String(name) if name.contains(|c: char| c.is_ascii_lowercase()) => {
                return Ok(Self::Name(name));
            }
            serde_json::Value::String(digits) => digits.parse().ok(),
            other => other.as_u64().and_then(|number| u16::try_from(number).ok()),
        };
        number.filter(|&number| number > 0).map(Self::Number).ok_or(MALFORMED)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl JsonSchema for Port {
    fn schema_name() -> Cow<'static, str> {
        "Port".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // The API server prices a rule on an int-or-string as if the string filled a request, which
        // puts a regular expression or `==` in a list over its budget. A pattern and `in` cost next to nothing.
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 15,
            "pattern": "^([-a-z0-9]*[a-z][-a-z0-9]*|[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$",
            "x-kubernetes-validations": [{
                "rule": "type(self) in [string] || (self >= 1 && self <= 65535)",
                "message": MALFORMED,
            }],
        })
    }
}
