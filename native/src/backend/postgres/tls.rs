//! TLS, with libpq's meanings of `sslmode`.

use std::{path::PathBuf, str::FromStr, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" | "no-verify" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(Error::invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
        }
    }
}

/// Whose signatures to trust.
pub(super) enum Roots {
    System,
    File(PathBuf),
    Pem(Vec<u8>),
}

#[derive(Default)]
pub(super) struct TlsOptions {
    pub(super) mode: Mode,
    pub(super) roots: Option<Roots>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

impl TlsOptions {
    /// Naming a root asks for it to be checked. A public root signs for anyone, so there the host's
    /// name is checked too.
    fn effective_mode(&self) -> Mode {
        match (&self.roots, self.mode) {
            (None, Mode::VerifyCa) => Mode::VerifyFull,
            (None, mode) | (_, mode @ Mode::Disable) => mode,
            (Some(Roots::System), _) => Mode::VerifyFull,
            (Some(_), mode) => mode.max(Mode::VerifyCa),
        }
    }

    pub(super) fn negotiation(&self) -> SslMode {
        match self.effective_mode() {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let mode = self.effective_mode();
        let provider = Arc::new(aws_lc_rs::default_provider());
        let roots = if mode >= Mode::VerifyCa { self.load_roots()? } else { RootCertStore::empty() };
        let verifier = Verifier { mode, roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(unusable("the TLS set-up"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = CertificateDer::pem_file_iter(certificate)
                    .and_then(Iterator::collect)
                    .map_err(unusable("sslcert"))?;
                let key = PrivateKeyDer::from_pem_file(key).map_err(unusable("sslkey"))?;
                builder.with_client_auth_cert(chain, key).map_err(unusable("sslcert with sslkey"))?
            }
            _ => return Err(Error::invalid("sslcert and sslkey go together; give both")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn load_roots(&self) -> Result<RootCertStore> {
        let certificates: Result<Vec<_>, _> = match &self.roots {
            None | Some(Roots::System) => Ok(rustls_native_certs::load_native_certs().certs),
            Some(Roots::File(file)) => CertificateDer::pem_file_iter(file).and_then(Iterator::collect),
            Some(Roots::Pem(pem)) => CertificateDer::pem_slice_iter(pem).collect(),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.map_err(unusable("the root certificate"))?);
        if roots.is_empty() {
            return Err(Error::invalid("no root certificate was found; point sslrootcert at a PEM file"));
        }
        Ok(roots)
    }
}

fn unusable<E: std::fmt::Display>(what: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::invalid(format!("{what} cannot be used: {cause}"))
}

/// rustls's own verifier knows only `verify-full`.
#[derive(Debug)]
struct Verifier {
    mode: Mode,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= Mode::VerifyCa {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.mode == Mode::VerifyFull {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[test]
fn the_systems_roots_are_never_trusted_without_the_hosts_name() {
    for roots in [None, Some(Roots::System)] {
        assert!(
            TlsOptions { mode: Mode::VerifyCa, roots, ..TlsOptions::default() }.effective_mode() == Mode::VerifyFull
        );
    }
}
