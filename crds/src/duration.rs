//! A duration in a policy: how it is read, and the CRD's rules for it.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{borrow::Cow, time};

const LONGEST: time::Duration = time::Duration::from_secs(24 * 60 * 60);
// Kubernetes 1.30 prices a rule on an int-or-string as if the string filled a request, times the length of
// its regular expression, and refuses a CRD over its budget. So these are terse, and a type is tested with `in`.

/// One or more numbers, each with its unit.
pub(crate) const SYNTAX: &str = r"^(\d+(\.\d+)?(ms?|s|h))+$";
/// A number with no unit.
const BARE: &str = r"^[\d.]+$";
/// A number so long that CEL's `duration()` could overflow.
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
        let rules = rules(&StringTests {
            has_unit: format!("!self.matches(r'{BARE}')"),
            // A negative number and a bare one pass here, since each has a rule with better advice.
            is_well_formed: format!("self.matches(r'^-|{BARE}|{SYNTAX}')"),
            is_in_range: format!("!self.matches(r'{SYNTAX}') || {in_range}"),
            out_of_range_message: TOO_LONG.into(),
        });
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32, "x-kubernetes-validations": rules})
    }
}

/// The schema of a duration inside a list. No rule with a regular expression fits the budget there, so a
/// pattern checks the syntax, and the rules only advise.
pub(crate) fn in_a_list(schema: &mut Schema) {
    let ends_in_unit = "(self.endsWith('s') || self.endsWith('m') || self.endsWith('h'))";
    let rules = rules(&StringTests {
        has_unit: "true".into(),
        is_well_formed: ends_in_unit.into(),
        is_in_range: format!("!{ends_in_unit} || duration(self) <= duration('24h')"),
        // This test also fails on text that ends in a unit and is no duration.
        out_of_range_message: format!("{TOO_LONG}: {MALFORMED}"),
    });
    schema.insert("pattern".into(), SYNTAX.into());
    schema.insert("x-kubernetes-validations".into(), rules);
}

/// Whether this part of the CRD describes a duration.
pub(crate) fn is_described_by(schema: &Value) -> bool {
    let Some(rules) = schema["x-kubernetes-validations"].as_array() else { return false };
    rules.iter().any(|rule| rule["message"] == MALFORMED)
}

/// CEL expressions that must hold when `self` is a string.
struct StringTests {
    has_unit: String,
    is_well_formed: String,
    is_in_range: String,
    out_of_range_message: String,
}

/// One rule for each kind of mistake, so that each has its own advice.
fn rules(string: &StringTests) -> Value {
    // An integer is always refused, by the first rule or by the second.
    json!([
        {
            "rule": ByType { integer: "self < 0", string: &string.has_unit }.rule(),
            "message": format!("{NEEDS_UNIT}: write 30s for 30 seconds"),
            "messageExpression": format!("'{NEEDS_UNIT}: write %ss for %s seconds'.format([self, self])"),
        },
        {"rule": ByType { integer: "self >= 0", string: "!self.startsWith('-')" }.rule(), "message": NEGATIVE},
        {"rule": ByType { integer: "true", string: &string.is_well_formed }.rule(), "message": MALFORMED},
        {
            "rule": ByType { integer: "true", string: &string.is_in_range }.rule(),
            "message": string.out_of_range_message,
        },
    ])
}

/// A CEL test for each type that an int-or-string can have.
struct ByType<'a> {
    integer: &'a str,
    string: &'a str,
}

impl ByType<'_> {
    fn rule(&self) -> String {
        format!("type(self) in [int] ? {} : ({})", self.integer, self.string)
    }
}
