//! TLS, with libpq's meanings of `sslmode`.

use std::sync::Arc;

use quaystore_core::postgres::{Roots, SslMode as Mode, TlsOptions};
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

pub(super) fn negotiation(mode: Mode) -> SslMode {
    match mode {
        Mode::Disable => SslMode::Disable,
        Mode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    }
}

pub(super) fn connector(options: &TlsOptions) -> Result<MakeRustlsConnect> {
    let mode = options.mode;
    let provider = Arc::new(aws_lc_rs::default_provider());
    let roots = if mode >= Mode::VerifyCa { load_roots(options)? } else { RootCertStore::empty() };
    let verifier = Verifier { mode, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(unusable("the TLS set-up"))?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (&options.certificate, &options.key) {
        (Some(certificate), Some(key)) => {
            let chain =
                CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect).map_err(unusable("sslcert"))?;
            let key = PrivateKeyDer::from_pem_file(key).map_err(unusable("sslkey"))?;
            builder.with_client_auth_cert(chain, key).map_err(unusable("sslcert with sslkey"))?
        }
        _ => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn load_roots(options: &TlsOptions) -> Result<RootCertStore> {
    let certificates: Result<Vec<_>, _> = match &options.roots {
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
