//! From the libraries' errors to causes. Their words on a certificate are not used: they quote the URL's host.

use std::error::Error;
use std::io::{self, ErrorKind};

use downbeat_operations::{CertificateFault, HttpFailure};
use rustls::CertificateError;

pub fn of_io(error: &io::Error) -> HttpFailure {
    match (error.kind(), error.get_ref().and_then(|inner| inner.downcast_ref())) {
        (_, Some(rustls::Error::InvalidCertificate(error))) => HttpFailure::Certificate(of_certificate(error)),
        (_, Some(rustls::Error::InvalidMessage(_))) => HttpFailure::Tls("the server does not speak it".into()),
        (_, Some(error)) => HttpFailure::Tls(error.to_string()),
        (ErrorKind::ConnectionRefused, _) => HttpFailure::Refused,
        (ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe, _) => HttpFailure::Reset,
        (ErrorKind::UnexpectedEof, _) => HttpFailure::Closed,
        (ErrorKind::InvalidData | ErrorKind::InvalidInput, _) => HttpFailure::Malformed(error.to_string()),
        _ => HttpFailure::Network(error.to_string()),
    }
}

pub fn of_hyper(error: &hyper::Error) -> HttpFailure {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref()) {
        Some(io) => of_io(io),
        None if error.is_parse_too_large() => HttpFailure::HeadTooLarge,
        None if error.is_incomplete_message() || error.is_canceled() || error.is_closed() => HttpFailure::Closed,
        None => HttpFailure::Malformed(error.to_string()),
    }
}

fn of_certificate(error: &CertificateError) -> CertificateFault {
    use CertificateError::*;
    match error {
        UnknownIssuer | BadSignature => CertificateFault::UnknownIssuer,
        NotValidForName | NotValidForNameContext { .. } => CertificateFault::WrongName,
        Expired | ExpiredContext { .. } => CertificateFault::Expired,
        NotValidYet | NotValidYetContext { .. } => CertificateFault::NotYetValid,
        Other(other) if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) => {
            CertificateFault::Authority
        }
        other => CertificateFault::Other(other.to_string()),
    }
}
