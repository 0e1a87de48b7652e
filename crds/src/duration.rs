use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, time};

const LONGEST: time::Duration = time::Duration::from_secs(24 * 60 * 60);
const SYNTAX: &str = r"^([0-9]+([.][0-9]+)?(ms|s|m|h))+$";

const NEEDS_UNIT: &str = "a duration needs its unit";
const NEGATIVE: &str = "a duration can't be negative: write 0s or more";
const MALFORMED: &str = "write a duration as a number and a unit (ms, s, m or h), such as 30s or 1m30s";
const TOO_LONG: &str = "a duration can be at most 24h";

/// A length of time with its unit, from `0s` to `24h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub struct Duration(time::Duration);

impl Duration {
    pub fn get(self) -> time::Duration {
        self.0
    }
}

/// A CEL test that `value` is a duration that `duration()` can parse without overflow.
pub(crate) fn readable(value: &str) -> String {
    format!(
        "(type({value}) == string && {value}.matches('{SYNTAX}') && !{value}.matches('(^|[a-z])([0-9]{{9}}|[0-9]{{5,}}[0-9.]*h)'))"
    )
}

impl TryFrom<serde_json::Value> for Duration {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if text.starts_with('-') {
            return Err(NEGATIVE.into());
        }
        if !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return Err(format!("{NEEDS_UNIT}: write {text}s for {text} seconds"));
        }
        match humantime::parse_duration(&text) {
            Ok(duration) if duration <= LONGEST => Ok(Self(duration)),
            Ok(_) | Err(humantime::DurationError::NumberOverflow) => Err(TOO_LONG.into()),
            Err(_) => Err(MALFORMED.into()),
        }
    }
}

impl From<time::Duration> for Duration {
    fn from(duration: time::Duration) -> Self {
        Self(duration.min(LONGEST))
    }
}

impl From<Duration> for String {
    fn from(Duration(duration): Duration) -> Self {
        match duration.subsec_millis() {
            0 => format!("{}s", duration.as_secs()),
            _ => format!("{}ms", duration.as_millis()),
        }
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    // Integers pass the type check only so that a rule can say what to write instead.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let bare = "(type(self) == int ? self >= 0 : self.matches('^[0-9.]+$'))";
        let negative = "(type(self) == int ? self < 0 : self.startsWith('-'))";
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 32,
            "x-kubernetes-validations": [
                {
                    "rule": format!("!{bare}"),
                    "message": format!("{NEEDS_UNIT}: write 30s for 30 seconds"),
                    "messageExpression": format!("'{NEEDS_UNIT}: write %ss for %s seconds'.format([self, self])"),
                },
                {"rule": format!("!{negative}"), "message": NEGATIVE},
                {"rule": format!("type(self) == int || self.matches('^-|^[0-9.]+$|{SYNTAX}')"), "message": MALFORMED},
                {
                    "rule": format!(
                        "type(self) == int || !self.matches('{SYNTAX}') || {} && duration(self) <= duration('24h')",
                        readable("self")
                    ),
                    "message": TOO_LONG,
                },
            ],
        })
    }
}
