//! `POST /api/VERB`: a [`Steer`] as people write it, and its reply.

use downbeat_core::steer::{Reply, Steer};
use downbeat_core::units::{Dimension, Quantity};
use hyper::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Refusal, Request, Response};

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub value: Option<String>,
}

pub fn answer(reply: Reply) -> Result<Response, Refusal> {
    reply.map(|value| crate::json(&Answer { value })).map_err(Refusal::bad)
}

pub async fn read_steer(request: Request) -> Result<Steer, Refusal> {
    let verb = request.path().strip_prefix("/api/").filter(|verb| Steer::VERBS.contains(verb)).map(str::to_owned);
    let verb = verb.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("there is no {}", request.path())))?;
    if request.method() != Method::POST {
        return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, format!("`{verb}` needs a POST")));
    }
    parse(&verb, &request.body().await?).map_err(Refusal::bad)
}

/// A value may be any JSON, a duration has its unit, and what has a default may be left out.
fn parse(verb: &str, body: &[u8]) -> Result<Steer, String> {
    let body = Some(String::from_utf8_lossy(body)).filter(|body| !body.trim().is_empty()).unwrap_or("{}".into());
    let mut fields: Map<String, Value> =
        serde_json::from_str(&body).map_err(|why| format!("the body must be a JSON object: {why}"))?;
    let as_text = |value: &mut Value| *value = value.as_str().map_or_else(|| value.to_string(), str::to_owned).into();
    fields.get_mut("value").map(as_text);
    if let Some(timeout) = fields.get_mut("timeout").filter(|timeout| !timeout.is_null()) {
        as_text(timeout);
        let nanos = Quantity::parse(timeout.as_str().unwrap_or_default())?.as_dimension(Dimension::Duration);
        *timeout = json!(nanos.filter(|nanos| *nanos >= 0.0).ok_or("`timeout` is a duration, such as \"30s\"")? as i64);
    }
    match verb {
        "log" => drop(fields.entry("level").or_insert("info".into())),
        "publish" => {
            let properties = fields.entry("properties").or_insert(json!({}));
            properties.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(as_text);
        }
        "hold" | "release" | "stop" if !fields.is_empty() => return Err(format!("`{verb}` takes no fields")),
        "hold" | "release" | "stop" => return serde_json::from_value(verb.into()).map_err(|why| why.to_string()),
        _ => {}
    }
    serde_json::from_value(json!({ verb: fields })).map_err(|why| why.to_string())
}

#[cfg(test)]
mod tests {
    use downbeat_core::Nanos;
    use downbeat_core::record::Level;

    use super::*;

    #[test]
    fn bodies_are_read_as_people_write_them() {
        let set = Steer::Set { name: "w".into(), value: "[1,0.5]".into(), member: None };
        assert_eq!(parse("set", br#"{"name": "w", "value": [1, 0.5]}"#), Ok(set));
        let lock = Steer::Lock { name: "db".into(), timeout: Some(Nanos::secs(2)) };
        assert_eq!(parse("lock", br#"{"name": "db", "timeout": "2s"}"#), Ok(lock));
        let log = Steer::Log { message: "caf\u{fffd}".into(), level: Level::Info };
        assert_eq!(parse("log", b"{\"message\": \"caf\xe9\"}"), Ok(log));
        assert_eq!(parse("hold", b""), Ok(Steer::Hold));
    }

    #[test]
    fn a_misspelt_field_never_widens_a_change() {
        assert!(parse("set", br#"{"name": "w", "value": 1, "membr": "a"}"#).unwrap_err().contains("`membr`"));
        assert!(parse("stop", br#"{"member": "a"}"#).is_err());
    }
}
