//! HTTPS, and certificates that must not be trusted.

use std::sync::Arc;

use downbeat_operations::{CertificateFault, HttpFailure, HttpRequest};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};

use crate::server::{Server, listen, reply};
use crate::{Member, get};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn server(ca: &Authority, version: &'static SupportedProtocolVersion, adjust: fn(&mut CertificateParams)) -> Server {
    let (mut params, key) = (CertificateParams::new(["app".to_owned()]).unwrap(), KeyPair::generate().unwrap());
    adjust(&mut params);
    serving(&params.signed_by(&key, ca).unwrap(), &key, version)
}

fn serving(certificate: &Certificate, key: &KeyPair, version: &'static SupportedProtocolVersion) -> Server {
    let chain = vec![certificate.der().clone()];
    let builder = ServerConfig::builder_with_provider(downbeat_protocol::keys::provider());
    let builder = builder.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
    let config = builder.with_single_cert(chain, key.serialize_der().try_into().unwrap()).unwrap();
    Server::new(Some(Arc::new(config)), |_, out| reply(out, 200, "", "private"))
}

fn request(host: &str, port: u16, ca: Option<String>) -> HttpRequest {
    HttpRequest { address: Some("127.0.0.1".into()), ca: ca.map(Into::into), ..get(format!("https://{host}:{port}/")) }
}

#[test]
fn a_labs_own_authority_is_trusted_only_by_the_calls_that_name_it() {
    let (ca, other) = (authority("lab"), authority("other"));
    for version in [&TLS12, &TLS13] {
        let (server, member) = (server(&ca, version, |_| {}), Member::new());
        // A bundle, as Windows saves it.
        let bundle = (other.pem() + &ca.pem()).replace('\n', "\r\n");
        for _ in 0..2 {
            assert_eq!(member.response(&request("app", server.port, Some(bundle.clone()))).body.unwrap(), "private");
        }
        for ca in [None, Some(other.pem())] {
            let failure = member.failure(&request("app", server.port, ca));
            assert_eq!(failure, HttpFailure::Certificate(CertificateFault::UnknownIssuer));
        }
        assert_eq!(server.connections(), [0, 0]);
    }
}

#[test]
fn a_self_signed_certificate_can_be_its_own_authority() {
    let own = rcgen::generate_simple_self_signed(["app".to_owned()]).unwrap();
    let (port, member) = (serving(&own.cert, &own.signing_key, &TLS13).port, Member::new());
    assert_eq!(member.failure(&request("app", port, None)), HttpFailure::Certificate(CertificateFault::UnknownIssuer));
    assert_eq!(member.response(&request("app", port, Some(own.cert.pem()))).status, 200);
}

#[test]
fn a_bad_certificate_is_named_and_gets_no_request() {
    let ca = authority("lab");
    let check = |host, fault, adjust| {
        let server = server(&ca, &TLS13, adjust);
        assert_eq!(Member::new().failure(&request(host, server.port, Some(ca.pem()))), HttpFailure::Certificate(fault));
        assert!(server.seen().is_empty());
    };
    check("elsewhere", CertificateFault::WrongName, |_| {});
    check("127.0.0.1", CertificateFault::WrongName, |_| {});
    check("app", CertificateFault::Expired, |params| params.not_after = date_time_ymd(2001, 1, 1));
    check("app", CertificateFault::NotYetValid, |params| params.not_before = date_time_ymd(3001, 1, 1));
    check("app", CertificateFault::Authority, |params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained));
}

#[test]
fn a_server_without_tls_and_a_ca_without_a_certificate_are_named() {
    let port = listen(|_, mut stream| {
        reply(&mut stream, 400, "", "").unwrap();
        let _ = std::io::copy(&mut stream, &mut std::io::sink());
    });
    let failure = |ca| Member::new().failure(&request("app", port, ca));
    assert_eq!(failure(None), HttpFailure::Tls("the server does not speak it".into()));
    assert_eq!(failure(Some("ca.pem".into())), HttpFailure::UnusableCa);
}
