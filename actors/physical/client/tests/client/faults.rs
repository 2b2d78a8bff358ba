//! Servers that misbehave.

use std::io::{Read, Write};

use downbeat_core::{Bytes, Nanos};
use downbeat_operations::{HttpBody, HttpFailure, HttpPhase, HttpRequest};

use crate::server::{Server, close, listen};
use crate::{Member, get, post};

const SHORT: Nanos = Nanos::secs(2);

fn at(port: u16) -> String {
    format!("http://127.0.0.1:{port}/")
}

#[test]
fn a_port_that_nobody_listens_on_refuses() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_eq!(Member::new().failure(&get(at(socket.local_addr().unwrap().port()))), HttpFailure::Refused);
}

#[test]
fn a_reset_is_named() {
    // Closing with bytes unread resets.
    let port = listen(|_, mut stream| stream.read_exact(&mut [0]).unwrap());
    assert_eq!(Member::new().failure(&get(at(port))), HttpFailure::Reset);
}

#[test]
fn a_response_that_is_cut_short_or_is_no_http_fails() {
    let failure = |text: &'static str| {
        let server = Server::plain(move |_, out| out.write_all(text.as_bytes()).and(close()));
        Member::new().failure(&get(server.url("/")))
    };
    assert_eq!(failure("HTTP/1.1 200 X\r\nContent-"), HttpFailure::Closed);
    assert_eq!(failure("HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\nhalf"), HttpFailure::Closed);
    assert_eq!(failure("HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"), HttpFailure::Closed);
    assert!(matches!(failure("SSH-2.0-OpenSSH\r\n"), HttpFailure::Malformed(_)));
    assert!(matches!(failure("HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"), HttpFailure::Malformed(_)));
}

#[test]
fn a_server_that_hangs_times_out_and_the_phase_is_named() {
    let port = listen(|_, _stream| std::thread::sleep(Nanos::secs(60).to_std()));
    let endless = HttpRequest { body: Some(HttpBody::Filler(Bytes(1 << 40))), ..post(at(port), "") };
    let secure = get(at(port).replace("http", "https"));
    let member = Member::new();
    for (request, phase) in
        [(get(at(port)), HttpPhase::Waiting), (endless, HttpPhase::Sending), (secure, HttpPhase::Handshake)]
    {
        assert_eq!(member.failure(&HttpRequest { timeout: SHORT, ..request }), HttpFailure::TimedOut(SHORT, phase));
    }
}

fn endless(start: &'static str, again: String) -> Server {
    Server::plain(move |_, out| {
        out.write_all(start.as_bytes())?;
        loop {
            out.write_all(again.as_bytes())?;
        }
    })
}

#[test]
fn an_endless_response_ends_in_time() {
    let body = endless("HTTP/1.1 200 X\r\n\r\n", "x".repeat(1 << 16));
    let chunks = endless("HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n", "1\r\nx\r\n".repeat(1000));
    let redirect = endless("HTTP/1.1 302 X\r\nLocation: /\r\n\r\n", "x".repeat(1 << 16));
    let interim = endless("", "HTTP/1.1 100 Continue\r\n\r\n".repeat(100));
    for server in [body, chunks, redirect, interim] {
        let call = Member::new().call(&HttpRequest { timeout: SHORT, ..get(server.url("/")) });
        assert_eq!(call.result, Err(HttpFailure::TimedOut(SHORT, HttpPhase::Reading)));
        assert!(call.measures.down.0 > 1000 && call.measures.first_byte.is_some());
    }
}

#[test]
fn an_endless_head_is_refused() {
    for server in [endless("HTTP/1.1 200 X\r\n", "A: b\r\n".into()), endless("HTTP/1.1 200 X\r\nA: ", "b".repeat(999))]
    {
        assert_eq!(Member::new().failure(&get(server.url("/"))), HttpFailure::HeadTooLarge);
    }
}

#[test]
fn an_answer_that_comes_before_the_request_is_whole_holds_up_no_later_call() {
    let port = listen(|_, mut stream| {
        stream.read_exact(&mut [0]).unwrap();
        stream.write_all(b"HTTP/1.1 413 X\r\nContent-Length: 0\r\n\r\n").unwrap();
        std::thread::sleep(Nanos::secs(120).to_std());
    });
    let (member, body) = (Member::new(), Some(HttpBody::Filler(Bytes(1 << 40))));
    let request = HttpRequest { body, ..post(at(port), "") };
    assert_eq!([(); 2].map(|()| member.response(&request).status), [413; 2]);
}
