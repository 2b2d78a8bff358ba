//! Which servers a member trusts. A certificate is always verified.

use std::cell::RefCell;
use std::sync::Arc;

use downbeat_core::Name;
use downbeat_operations::HttpFailure;
use downbeat_protocol::keys::provider;
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::dial::Stream;
use crate::failure;

/// How many sessions a member can resume.
const SESSIONS: usize = 32;

static SYSTEM_ROOTS: OnceCell<Arc<RootCertStore>> = OnceCell::const_new();

thread_local! {
    /// The system's roots and the latest `ca`, which a whole class of members share.
    static WITH_CA: RefCell<Option<(Name, Arc<RootCertStore>)>> = const { RefCell::new(None) };
}

/// A member's settings for its latest `ca`. They are its own, so that it resumes no other member's session.
#[derive(Default)]
pub struct Trust(RefCell<Option<(Option<Name>, TlsConnector)>>);

impl Trust {
    pub async fn connector(&self, ca: Option<&Name>) -> Result<TlsConnector, HttpFailure> {
        if let Some((_, connector)) = self.0.borrow().as_ref().filter(|(own, _)| own.as_ref() == ca) {
            return Ok(connector.clone());
        }
        let system = SYSTEM_ROOTS.get_or_init(read_system_roots).await;
        let roots = ca.map_or_else(|| Ok(system.clone()), |ca| with_ca(system, ca))?;
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".into()];
        config.resumption = Resumption::in_memory_sessions(SESSIONS);
        let connector = TlsConnector::from(Arc::new(config));
        self.0.replace(Some((ca.cloned(), connector.clone())));
        Ok(connector)
    }
}

pub async fn secure<S: Stream>(connector: TlsConnector, host: &str, stream: S) -> Result<TlsStream<S>, HttpFailure> {
    let name = ServerName::try_from(host.to_owned()).map_err(|why| HttpFailure::Tls(why.to_string()))?;
    connector.connect(name, stream).await.map_err(|why| match failure::of_io(&why) {
        HttpFailure::Closed => HttpFailure::Tls("the server closed the connection".into()),
        other => other,
    })
}

/// A root that cannot be read is one fewer to trust.
async fn read_system_roots() -> Arc<RootCertStore> {
    let read = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    };
    tokio::task::spawn_blocking(read).await.expect("reading them does not panic")
}

fn with_ca(system: &RootCertStore, ca: &Name) -> Result<Arc<RootCertStore>, HttpFailure> {
    WITH_CA.with_borrow_mut(|latest| {
        if let Some((_, roots)) = latest.as_ref().filter(|(own, _)| own == ca) {
            return Ok(roots.clone());
        }
        let mut roots = system.clone();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten()) {
            (0, _) => Err(HttpFailure::UnusableCa),
            _ => Ok(latest.insert((ca.clone(), Arc::new(roots))).1.clone()),
        }
    })
}
