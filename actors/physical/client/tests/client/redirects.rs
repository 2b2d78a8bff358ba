//! Where a redirect leads, and what goes along.

use downbeat_operations::{HttpFailure, HttpRequest};

use crate::server::{Server, reply};
use crate::{Member, get, pairs, post};

/// `/STATUS?LOCATION` redirects.
fn redirecting() -> Server {
    Server::plain(|seen, out| match seen.line().split_once(" /").unwrap().1.split_once('?') {
        Some((status, to)) => reply(out, status.parse().unwrap(), &format!("Location: {to}\r\n"), "moved"),
        None => reply(out, 200, "", "here"),
    })
}

#[test]
fn each_status_keeps_or_drops_the_method_and_the_body() {
    let cases = [(301, "POST", "GET"), (302, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET")];
    for (status, method, then) in cases.into_iter().chain([(307, "POST", "POST"), (308, "POST", "POST")]) {
        let (server, headers) = (redirecting(), pairs(&[("content-type", "a/b"), ("x-key", "k")]));
        let request =
            HttpRequest { method: method.into(), headers, ..post(server.url(&format!("/{status}?end")), "b") };
        let call = Member::new().call(&request);
        assert_eq!((call.result.unwrap().body.unwrap(), call.measures.redirects), ("here".into(), 1));
        let last = &server.seen()[1];
        assert_eq!((last.line(), last.connection, last.header("X-Key")), (&*format!("{then} /end"), 0, Some("k")));
        let expected = if then == "GET" { ("", None) } else { ("b", Some("a/b")) };
        assert_eq!((&*last.body, last.header("Content-Type")), expected, "{status}");
    }
}

#[test]
fn a_cookie_that_a_redirect_sets_goes_to_its_target() {
    let server = Server::plain(|seen, out| match seen.header("Cookie") {
        None => reply(out, 303, "Set-Cookie: id=7\r\nLocation: /home\r\n", ""),
        Some(cookie) => reply(out, 200, "", cookie),
    });
    assert_eq!(Member::new().response(&post(server.url("/login"), "x")).body.unwrap(), "id=7");
}

#[test]
fn no_credential_goes_to_another_origin_or_comes_back_from_one() {
    let (home, away) = (redirecting(), redirecting());
    let url = home.url(&format!("/302?{}", away.url(&format!("/302?{}", home.url("/end")))));
    let headers = pairs(&[("x-api-key", "k"), ("cookie", "c=1"), ("accept-language", "fi")]);
    Member::new().response(&HttpRequest { headers, ..get(url.replacen("//", "//Aladdin:open%20sesame@", 1)) });
    let (at_home, names) = (home.seen(), ["Authorization", "X-Api-Key", "Cookie", "Accept-Language"]);
    // The example of RFC 7617.
    let basic = "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==";
    assert_eq!(names.map(|name| at_home[0].header(name)), [basic, "k", "c=1", "fi"].map(Some));
    for seen in [&away.seen()[0], &at_home[1]] {
        assert_eq!(names.map(|name| seen.header(name)), [None, None, None, Some("fi")]);
    }
}

#[test]
fn a_body_is_not_sent_to_another_origin() {
    let (home, away) = (redirecting(), redirecting());
    let request = post(home.url(&format!("/307?{}", away.url("/"))), "password=x");
    assert_eq!((Member::new().failure(&request), away.seen().len()), (HttpFailure::BodyRedirected, 0));
}

#[test]
fn redirects_end() {
    let (circle, member) = (Server::plain(|_, out| reply(out, 302, "Location: /\r\n", "")), Member::new());
    assert_eq!((member.failure(&get(circle.url("/"))), circle.seen().len()), (HttpFailure::TooManyRedirects, 11));
    for to in ["mailto:someone", "http://[/"] {
        assert_eq!(member.failure(&get(redirecting().url(&format!("/302?{to}")))), HttpFailure::BadRedirect);
    }
    let nowhere = Server::plain(|_, out| reply(out, 302, "", ""));
    assert_eq!(member.response(&get(nowhere.url("/"))).status, 302);
}
