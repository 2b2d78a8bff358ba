//! A cookie jar (RFC 6265) that no server can fill without bound.

use cookie_store::{Cookie, CookieStore};
use hyper::HeaderMap;
use hyper::header::{HeaderValue, SET_COOKIE};
use url::Url;

/// RFC 6265, 6.1.
const LARGEST: usize = 4096;
/// As many as a browser keeps for one site.
const MOST: usize = 180;

#[derive(Clone, Default)]
pub struct Cookies(CookieStore);

impl Cookies {
    /// The `Cookie` header for a request, with longer paths first (RFC 6265, 5.4).
    pub fn header(&self, url: &Url) -> Option<HeaderValue> {
        let mut cookies = self.0.matches(url);
        if cookies.is_empty() {
            return None;
        }
        cookies.sort_by(|a, b| b.path.len().cmp(&a.path.len()).then(a.name().cmp(b.name())));
        let pairs: Vec<_> = cookies.iter().map(|cookie| format!("{}={}", cookie.name(), cookie.value())).collect();
        HeaderValue::from_bytes(pairs.join("; ").as_bytes()).ok()
    }

    /// A cookie that is malformed, too large or not the server's to set is ignored, as in a browser.
    pub fn take_from(&mut self, headers: &HeaderMap, url: &Url) {
        for line in headers.get_all(SET_COOKIE).iter().filter(|line| line.len() <= LARGEST) {
            let Ok(cookie) = Cookie::parse(String::from_utf8_lossy(line.as_bytes()), url) else { continue };
            let newest = key(&cookie);
            if self.0.insert(cookie.into_owned(), url).is_ok() && self.0.iter_any().count() > MOST {
                let others = self.0.iter_any().map(|cookie| (!cookie.is_expired(), key(cookie)));
                if let Some((_, [domain, path, name])) = others.filter(|(_, key)| *key != newest).min() {
                    self.0.remove(&domain, &path, &name);
                }
            }
        }
    }
}

fn key(cookie: &Cookie) -> [String; 3] {
    [String::from(&cookie.domain), String::from(&cookie.path), cookie.name().to_owned()]
}
