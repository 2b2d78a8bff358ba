//! A lab's keys: one for its conductors and one for its agents, signed by an authority whose own key is never kept.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub const CONDUCTOR_FILE: &str = "conductor.pem";
pub const AGENT_FILE: &str = "agent.pem";

/// The name in every agent's certificate, so that a machine may change its address.
pub(crate) const AGENT_NAME: &str = "agent.downbeat.invalid";

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is small and builds everywhere")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the key {}: {why}; `downbeat lab keys` makes keys, and --keys says where they are", path.display())]
    Read { path: PathBuf, why: io::Error },
    #[error("{} is not a key from `downbeat lab keys`: {why}", path.display())]
    Invalid { path: PathBuf, why: String },
    #[error("{} exists already, and agents that have it would refuse a new key; name another folder", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}: {why}", path.display())]
    Write { path: PathBuf, why: io::Error },
}

/// The text of the two key files. Each holds a private key, its certificate, and the authority's certificate.
pub struct Keys {
    pub conductor: String,
    pub agent: String,
}

impl Keys {
    pub fn generate() -> Self {
        Self::try_generate().expect("the parameters are fixed and valid")
    }

    /// Certificates keep rcgen's validity, 1975 to 4096, so that a wrong clock locks nobody out.
    fn try_generate() -> Result<Self, rcgen::Error> {
        let named = |name: &str| {
            let mut params = CertificateParams::new([name.to_owned()])?;
            params.distinguished_name.push(DnType::CommonName, name);
            Ok::<_, rcgen::Error>(params)
        };
        let mut params = named(&format!("lab-{:016x}.downbeat.invalid", crate::random()))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let issue = |name, usage| {
            let (mut params, key) = (named(name)?, KeyPair::generate()?);
            params.extended_key_usages = vec![usage];
            Ok::<_, rcgen::Error>(key.serialize_pem() + &params.signed_by(&key, &authority)?.pem() + &authority.pem())
        };
        Ok(Self {
            conductor: issue("conductor.downbeat.invalid", ExtendedKeyUsagePurpose::ClientAuth)?,
            agent: issue(AGENT_NAME, ExtendedKeyUsagePurpose::ServerAuth)?,
        })
    }

    /// Writes both files for their owner's eyes only. A folder made for them is kept out of Git.
    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        if let Some(path) = [CONDUCTOR_FILE, AGENT_FILE].map(|name| folder.join(name)).into_iter().find(|p| p.exists())
        {
            return Err(Error::Exists(path));
        }
        let ignore = !folder.join(".gitignore").exists();
        std::fs::create_dir_all(folder).map_err(|why| Error::Write { path: folder.to_owned(), why })?;
        if ignore {
            write_private(&folder.join(".gitignore"), &format!("{CONDUCTOR_FILE}\n{AGENT_FILE}\n"))?;
        }
        write_private(&folder.join(CONDUCTOR_FILE), &self.conductor)?;
        write_private(&folder.join(AGENT_FILE), &self.agent)
    }
}

pub fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    let written = downbeat_platform::private_file(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|why| Error::Write { path: path.to_owned(), why })
}

/// One key file.
pub struct Key {
    pub path: PathBuf,
    pub text: String,
}

type Failure = Box<dyn std::error::Error>;

impl Key {
    pub fn read(path: PathBuf) -> Result<Self, Error> {
        match std::fs::read_to_string(&path) {
            Ok(text) => Ok(Self { path, text }),
            Err(why) => Err(Error::Read { path, why }),
        }
    }

    /// A conductor's side of TLS 1.3, which trusts this lab's agents and nobody else.
    pub fn connector(&self) -> Result<TlsConnector, Error> {
        self.configure(|key, certificate, roots| {
            let builder = ClientConfig::builder_with_provider(provider());
            let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?.with_root_certificates(roots);
            Ok(Arc::new(builder.with_client_auth_cert(vec![certificate], key)?).into())
        })
    }

    /// An agent's side, which demands a certificate that this lab's authority made for a client.
    pub fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        self.configure(|key, certificate, roots| {
            let provider = provider();
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
            let builder = ServerConfig::builder_with_provider(provider);
            let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?;
            let mut config = builder.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key)?;
            config.send_tls13_tickets = 0;
            Ok(Arc::new(config).into())
        })
    }

    fn configure<T>(
        &self,
        build: impl FnOnce(PrivateKeyDer<'static>, CertificateDer<'static>, RootCertStore) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let built = || {
            let certificates = CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>()?;
            let [certificate, authority] = certificates.try_into().map_err(|_| "it should hold two certificates")?;
            let mut roots = RootCertStore::empty();
            roots.add(authority)?;
            build(PrivateKeyDer::from_pem_slice(self.text.as_bytes())?, certificate, roots)
        };
        built().map_err(|why| Error::Invalid { path: self.path.clone(), why: why.to_string() })
    }
}
