//! From the arguments of `http` to a request, and to what a dry run takes its response to be.

use std::collections::HashMap;

use downbeat_core::text::MAX_TEXT_BYTES;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{Bytes, ComponentId, Kind, Lab, Nanos};
use downbeat_operations::{HttpBody, HttpRequest};
use http::{HeaderName, HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::{Arguments, Assumption};
use crate::misuse::Misuse;
use crate::value::Value;

const DEFAULT_TIMEOUT: Nanos = Nanos::secs(60);
const EXAMPLE: &str = "write, say, \"http://server:8080/login\"";

/// One call of `http`.
pub struct Http {
    pub request: HttpRequest,
    pub is_secure: bool,
    pub assumption: Assumption,
}

/// The components, by each host that a URL may name them with.
#[derive(Default)]
pub struct Hosts(HashMap<String, (ComponentId, Option<String>)>);

impl Hosts {
    /// An address that several components have is the first server's, as `127.0.0.1` is under `--local`.
    pub fn of(lab: &Lab) -> Self {
        let ids = || lab.ids().filter(|&id| lab[id].kind != Kind::Switch);
        let mut at_address = HashMap::<_, Vec<_>>::new();
        ids().for_each(|id| at_address.entry(lab.address(id).to_lowercase()).or_default().push(id));
        let owner = |(address, ids): (String, Vec<ComponentId>)| {
            let server = ids.iter().find(|&&id| lab[id].kind == Kind::Server || ids.len() == 1)?;
            Some((address, (*server, None)))
        };
        let by_name = ids().map(|id| {
            let machine = &lab[id].machine;
            let has_address = machine.modelled || machine.address.is_some() || machine.agent.is_some();
            (lab[id].name.to_lowercase(), (id, has_address.then(|| lab.address(id))))
        });
        Self(at_address.into_iter().filter_map(owner).chain(by_name).collect())
    }
}

impl Http {
    /// No mistake quotes the URL or a header's value, where a secret may be. The URL is looked at last, so that `check`
    /// finds the other mistakes even where it does not know it.
    pub fn of(arguments: &Arguments, hosts: &Hosts, is_read: bool) -> Result<Self, Misuse> {
        let assumption = Assumption::of(arguments.get("assume"))?;
        let (body, kind) = arguments.get("body").map(body).transpose()?.unzip();
        let mut headers = arguments.get("headers").map_or(Ok(Vec::new()), headers)?;
        if let Some(kind) = kind.filter(|_| headers.iter().all(|(name, _)| name != "content-type")) {
            headers.push(("content-type".into(), kind.into()));
        }
        if let Some((name, _)) =
            headers.iter().find(|(name, _)| matches!(&**name, "content-length" | "transfer-encoding"))
        {
            return Err(Misuse::of_type(format!("`{name}` follows from the body")).hint("remove it"));
        }
        let method = match arguments.text("method") {
            Some(word) if Method::from_bytes(word.as_bytes()).is_ok() => word.to_ascii_uppercase(),
            Some(_) => return Err(Misuse::of_value("this `method` is not one word").hint("write, say, \"PUT\"")),
            None => if body.is_some() { "POST" } else { "GET" }.into(),
        };
        let ca = arguments.text("ca").cloned();
        if ca.as_ref().is_some_and(|pem| !pem.contains("-----BEGIN CERTIFICATE-----")) {
            return Err(Misuse::of_value("`ca` holds no certificate in PEM").hint("write ca = read(\"lab-ca.pem\")"));
        }
        let url = url(arguments.text("url").expect("it is required"))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let (server, address) = hosts.0.get(host).cloned().unzip();
        let (is_secure, address) = (url.scheme() == "https", address.flatten());
        let timeout = arguments.duration("timeout").unwrap_or(DEFAULT_TIMEOUT);
        let request = HttpRequest { url: url.into(), server, address, method, headers, body, timeout, ca, is_read };
        Ok(Self { request, is_secure, assumption })
    }
}

fn url(text: &str) -> Result<Url, Misuse> {
    let misuse = |why: &dyn std::fmt::Display| Misuse::of_value(format!("this is no URL: {why}")).hint(EXAMPLE);
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err(misuse(&"it must start with http:// or https://")),
        Err(why) => Err(misuse(&why)),
    }
}

/// With its `Content-Type`.
fn body(value: &Value) -> Result<(HttpBody, &'static str), Misuse> {
    match *value {
        Value::Text(ref text) => Ok((HttpBody::Text(text.clone()), "text/plain; charset=utf-8")),
        Value::Map(_) | Value::List(_) | Value::Unknown => {
            Ok((HttpBody::Text(value.to_json()?.into()), "application/json"))
        }
        Value::Quantity(Quantity { value, dimension: Dimension::Size }) if value >= 0.0 => {
            Ok((HttpBody::Filler(Bytes(value.round() as u64)), "application/octet-stream"))
        }
        Value::Quantity(Quantity { dimension: Dimension::Size, .. }) => {
            Err(Misuse::of_value("`body` cannot be negative"))
        }
        _ => Err(Misuse::of_type(format!("`body` takes text, a map, a list or a size, not {}", value.noun()))
            .hint("write, say, { user = \"ann\" } or 500KB")),
    }
}

/// With their names in lower case, and no white space around their values.
pub(super) fn headers(map: &Value) -> Result<Vec<(String, String)>, Misuse> {
    let Value::Map(map) = map else {
        return Err(
            Misuse::of_type(format!("`headers` takes a map, not {}", map.noun())).hint("write { Accept = \"...\" }")
        );
    };
    let header = |(name, value): (&downbeat_core::Name, &Value)| {
        if HeaderName::from_bytes(name.as_bytes()).is_err() {
            return Err(Misuse::of_value(format!("{name:?} cannot name a header")).hint("use letters, digits and -"));
        }
        let value = value.to_string().trim().to_owned();
        if HeaderValue::from_bytes(value.as_bytes()).is_err() {
            return Err(Misuse::of_value(format!("the header `{name}` has a line break or a control character in it")));
        }
        Ok((name.to_ascii_lowercase(), value))
    };
    map.iter().map(header).collect()
}

/// Text with all but the unreserved characters escaped (RFC 3986, 2.3), or a map as a query. A list repeats its key.
pub(super) fn url_encode(value: &Value) -> Result<Value, Misuse> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let escaped = |value: &Value| match value {
        Value::Map(_) | Value::List(_) | Value::Record(_) => {
            Err(Misuse::of_type(format!("a URL cannot hold {}", value.noun())).hint("json() makes text of it"))
        }
        _ => Ok(utf8_percent_encode(&value.to_string(), ESCAPED).to_string()),
    };
    let Value::Map(map) = value else { return Value::text(escaped(value)?) };
    let mut query = String::new();
    for (key, value) in map.iter() {
        let items = if let Value::List(list) = value { &list.items } else { std::slice::from_ref(value) };
        // Past the limit on text, it is refused below.
        for item in items {
            if query.len() <= MAX_TEXT_BYTES {
                query.extend(Some("&").filter(|_| !query.is_empty()));
                query.extend(utf8_percent_encode(key, ESCAPED).chain(["=", &escaped(item)?]));
            }
        }
    }
    Value::text(query)
}

/// A URL as results show it: its origin, and its path.
///
/// It is made from the score's own text, which is masked before any of it is cut or respelt. The user, the password,
/// the query and the fragment are left out, since they often hold what nobody declared to be secret.
pub fn shown_url(text: &str) -> (String, String) {
    /// Keeps a row small.
    const LONGEST_PATH: usize = 200;
    let masked = downbeat_secret::mask(text);
    let located = masked.trim().split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = located.split_at(located.find("://").map_or(0, |at| at + 3));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let path = if path.is_empty() { "/" } else { &path[..path.floor_char_boundary(LONGEST_PATH)] };
    ([scheme, host].concat(), path.to_owned())
}
