//! Requests, responses, kept connections and cookies.

use std::time::Duration;

use downbeat_client::Direct;
use downbeat_core::{Bytes, Nanos, TestId};
use downbeat_operations::{HttpBody, HttpFailure, HttpRequest, HttpResponse};

use crate::server::{Server, close, reply};
use crate::{Member, get, pairs, post};

#[test]
fn a_call_sends_what_it_was_given_and_counts_every_byte() {
    const RESPONSE: &str = "HTTP/1.1 201 X\r\nVary: a\r\nX-One: é\r\nvary: b\r\nContent-Length: 4\r\n\r\ndone";
    let server = Server::plain(|_, out| {
        std::thread::sleep(Duration::from_millis(50));
        out.write_all(RESPONSE.as_bytes())
    });
    let headers = pairs(&[("x-name", "Zoë"), ("accept", "text/csv")]);
    let call = Member::new().call(&HttpRequest { headers, ..post(server.url("/a b?q=ü#part"), "hello") });
    let seen = &server.seen()[0];
    assert_eq!((seen.line(), &*seen.body), ("POST /a%20b?q=%C3%BC", "hello"));
    let host = format!("127.0.0.1:{}", server.port);
    assert_eq!(["Host", "X-Name", "Accept"].map(|name| seen.header(name).unwrap()), [&host, "Zoë", "text/csv"]);
    let headers = pairs(&[("vary", "a, b"), ("x-one", "é"), ("content-length", "4")]);
    assert_eq!(call.result, Ok(HttpResponse { status: 201, headers, body: Some("done".into()), size: Bytes(4) }));
    let measures = call.measures;
    assert_eq!((measures.up.0, measures.down.0), (seen.head.len() as u64 + 5, RESPONSE.len() as u64));
    let [connect, sent, first_byte] = [measures.connect, measures.sent, measures.first_byte].map(Option::unwrap);
    assert!(connect <= sent && sent <= first_byte && connect + Nanos::millis(50) <= first_byte, "{measures:?}");
}

#[test]
fn a_post_without_a_body_states_its_length_and_a_head_waits_for_none() {
    let server = Server::plain(|seen, out| match seen.line() {
        "HEAD /" => out.write_all(b"HTTP/1.1 200 X\r\nContent-Length: 500\r\n\r\n"),
        _ => reply(out, 200, "", ""),
    });
    let member = Member::new();
    for method in ["HEAD", "POST", "GET"] {
        assert_eq!(member.response(&HttpRequest { method: method.into(), ..get(server.url("/")) }).size, Bytes(0));
    }
    let seen = server.seen();
    assert_eq!(seen.iter().map(|seen| seen.header("Content-Length")).collect::<Vec<_>>(), [None, Some("0"), None]);
}

#[test]
fn a_components_name_is_reached_at_its_address() {
    let server = Server::plain(|seen, out| reply(out, if seen.nth == 0 { 302 } else { 200 }, "Location: /b\r\n", ""));
    let request = HttpRequest { address: Some("127.0.0.1".into()), ..get(format!("http://app:{}/", server.port)) };
    assert_eq!(Member::new().response(&request).status, 200);
    assert_eq!(server.seen()[1].header("Host").unwrap(), format!("app:{}", server.port));
}

#[test]
fn a_connection_is_kept_for_one_member_and_one_test() {
    let server = Server::plain(|_, out| reply(out, 200, "", "ok"));
    let (mut member, request) = (Member::new(), get(server.url("/")));
    assert_eq!([(); 3].map(|()| member.call(&request).measures.connect.is_some()), [true, false, false]);
    Member::new().response(&request);
    member.test = TestId(1);
    member.response(&request);
    member.client.end(Some(TestId(1)));
    member.test = TestId(0);
    member.response(&request);
    member.client.end(None);
    member.response(&request);
    assert_eq!(server.connections(), [0, 0, 0, 1, 2, 0, 3]);
}

#[test]
fn calls_at_once_have_a_connection_each() {
    let both = std::sync::Barrier::new(2);
    let server = Server::plain(move |_, out| {
        both.wait();
        reply(out, 200, "", "")
    });
    let (member, request, dialer) = (Member::new(), get(server.url("/")), Direct::default());
    for _ in 0..2 {
        let call = || member.client.call(member.test, &request, &dialer);
        let (one, other) = member.run(async { tokio::join!(call(), call()) });
        assert!(one.result.is_ok() && other.result.is_ok());
    }
    assert_eq!(server.connections().into_iter().max(), Some(1));
}

#[test]
fn a_connection_that_the_server_has_closed_is_replaced() {
    let server = Server::plain(|_, out| reply(out, 200, "Connection: close\r\n", "ok").and(close()));
    let member = Member::new();
    (0..3).for_each(|_| assert_eq!(member.response(&post(server.url("/"), "x")).status, 200));
    assert_eq!(server.connections(), [0, 1, 2]);
}

#[test]
fn only_a_request_that_is_safe_to_repeat_is_sent_again_and_only_once() {
    let server = Server::plain(|seen, out| match (seen.nth, seen.line()) {
        (0, "GET /") => reply(out, 200, "", ""),
        _ => close(),
    });
    let member = Member::new();
    (0..2).for_each(|_| assert_eq!(member.response(&get(server.url("/"))).status, 200));
    assert_eq!(member.failure(&post(server.url("/"), "pay")), HttpFailure::Closed);
    member.response(&get(server.url("/")));
    assert_eq!(member.failure(&get(server.url("/never"))), HttpFailure::Closed);
    assert_eq!(server.connections(), [0, 0, 1, 1, 2, 2, 3]);
}

#[test]
fn large_bodies_are_counted_and_not_kept() {
    let server = Server::plain(|seen, out| {
        let (form, size) = seen.line().split_once(" /").unwrap().1.split_once('/').unwrap();
        let body = "x".repeat(size.parse().unwrap());
        match form {
            "sized" => reply(out, 200, "", &body),
            _ => write!(
                out,
                "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
                body.len()
            ),
        }
    });
    let (member, limit) = (Member::new(), HttpResponse::LARGEST_BODY);
    for (form, size) in [("sized", limit), ("sized", limit + 1), ("chunked", limit), ("chunked", limit + 1)] {
        let response = member.response(&get(server.url(&format!("/{form}/{size}"))));
        let kept = response.body.map(|body| body.len());
        assert_eq!((response.size.0, kept), (size as u64, (size == limit).then_some(size)), "{form}");
    }
    let body = Some(HttpBody::Filler(Bytes(50_000_001)));
    let unread = member.response(&HttpRequest { body, is_read: false, ..post(server.url("/sized/5"), "") });
    assert_eq!(unread, HttpResponse { status: 200, size: Bytes(5), ..HttpResponse::default() });
    assert_eq!((server.seen()[4].size, server.connections()), (50_000_001, vec![0; 5]));
}

#[test]
fn a_body_that_is_not_utf8_is_text_only_if_it_says_so() {
    let server = Server::plain(|seen, out| {
        write!(out, "HTTP/1.1 200 X\r\nContent-Type: {}\r\nContent-Length: 3\r\n\r\n", &seen.line()[5..])?;
        out.write_all(b"Zo\xeb")
    });
    let bodies = ["/text/html", "/video/mp4"].map(|path| Member::new().response(&get(server.url(path))).body);
    assert_eq!(bodies, [Some("Zo\u{fffd}".into()), None]);
}

/// It sets the cookie that a request's body holds, and answers with those that it was sent.
fn cookie_server() -> Server {
    Server::plain(|seen, out| {
        let set: String = seen.body.lines().map(|line| format!("Set-Cookie: {line}\r\n")).collect();
        reply(out, 200, &set, seen.header("Cookie").unwrap_or_default())
    })
}

#[test]
fn cookies_go_back_where_they_belong() {
    let (server, member) = (cookie_server(), Member::new());
    let sent = |member: &Member, path| member.response(&get(server.url(path))).body.unwrap();
    member.response(&post(server.url("/"), "a=1\nb=2; Path=/exam\nc=3; Domain=other.example\nnonsense"));
    assert_eq!([sent(&member, "/"), sent(&member, "/exam/1"), sent(&Member::new(), "/")], ["a=1", "b=2; a=1", ""]);
    member.response(&post(server.url("/"), "a=; Max-Age=0"));
    assert_eq!(sent(&member, "/exam"), "b=2");
    let own = HttpRequest { headers: pairs(&[("cookie", "z=9")]), ..get(server.url("/exam")) };
    assert_eq!(member.response(&own).body.unwrap(), "z=9");
}

#[test]
fn a_test_starts_with_the_cookies_from_outside_any_and_leaves_none() {
    let (server, mut member) = (cookie_server(), Member::new());
    let mut set = |test, cookie| {
        member.test = TestId(test);
        member.response(&post(server.url("/"), cookie)).body.unwrap()
    };
    let sent = [set(0, "outer=1"), set(1, "own=1"), set(1, ""), set(2, ""), set(0, "")];
    assert_eq!(sent, ["", "outer=1", "outer=1; own=1", "outer=1", "outer=1"]);
}

#[test]
fn a_server_cannot_fill_the_jar_without_bound() {
    let (server, member) = (cookie_server(), Member::new());
    for round in 0..10 {
        let cookies: Vec<_> = (0..50).map(|n| format!("c{round}-{n}=1")).collect();
        member.response(&post(server.url("/"), &cookies.join("\n")));
    }
    member.response(&post(server.url("/"), "a=newest"));
    let sent = member.response(&get(server.url("/"))).body.unwrap();
    assert_eq!((sent.split("; ").count(), sent.starts_with("a=newest")), (180, true));
}
