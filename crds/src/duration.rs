use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{borrow::Cow, time};

const LONGEST: time::Duration = time::Duration::from_secs(24 * 60 * 60);
// Kubernetes 1.30 prices a rule on an int-or-string as if the string filled a request, times the length of
// its regular expression, and refuses a CRD over its budget. So these are terse, and a type is tested with `in`.
const SYNTAX: &str = r"^(\d+(\.\d+)?(ms?|s|h))+$";
const BARE: &str = r"^[\d.]+$";
const OVERFLOW: &str = r"(^|[a-z])(\d{9}|\d{5,}[\d.]*h)";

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
    format!("(type({value}) in [string] && {value}.matches(r'{SYNTAX}') && !{value}.matches(r'{OVERFLOW}'))")
}

impl TryFrom<Value> for Duration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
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
        let in_range = format!("!self.matches(r'{OVERFLOW}') && duration(self) <= duration('24h')");
        let rules = rules(
            &format!("!self.matches(r'{BARE}')"),
            &format!("self.matches(r'^-|{BARE}|{SYNTAX}')"),
            (&format!("!self.matches(r'{SYNTAX}') || {in_range}"), TOO_LONG),
        );
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32, "x-kubernetes-validations": rules})
    }
}

/// In a list no regular expression fits the budget, so a pattern checks the syntax and the rules only advise.
pub(crate) fn in_a_list(schema: &mut Schema) {
    let unit = "(self.endsWith('s') || self.endsWith('m') || self.endsWith('h'))";
    let in_range = format!("!{unit} || duration(self) <= duration('24h')");
    schema.insert("pattern".into(), SYNTAX.into());
    schema.insert(
        "x-kubernetes-validations".into(),
        rules("true", unit, (&in_range, &format!("{TOO_LONG}: {MALFORMED}"))),
    );
}

/// From what must hold of a string.
fn rules(not_bare: &str, well_formed: &str, (in_range, too_long): (&str, &str)) -> Value {
    let rule = |of_int: &str, of_text: &str| format!("type(self) in [int] ? {of_int} : ({of_text})");
    json!([
        {
            "rule": rule("self < 0", not_bare),
            "message": format!("{NEEDS_UNIT}: write 30s for 30 seconds"),
            "messageExpression": format!("'{NEEDS_UNIT}: write %ss for %s seconds'.format([self, self])"),
        },
        {"rule": rule("self >= 0", "!self.startsWith('-')"), "message": NEGATIVE},
        {"rule": rule("true", well_formed), "message": MALFORMED},
        {"rule": rule("true", in_range), "message": too_long},
    ])
}
