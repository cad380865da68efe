//! TLS, with libpq's meanings of `sslmode`.

use std::sync::Arc;

use quaystore_core::postgres::{Address, Host, PemFile, Roots, SslMode as Mode};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    version::{TLS12, TLS13},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::{
    Certificate,
    der::{
        Decode,
        oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME},
    },
};

use crate::{Error, Result};

pub(super) fn connector(address: &Address) -> Result<MakeRustlsConnect> {
    let options = &address.tls;
    let mode = if address.hosts.iter().all(Host::is_socket) { Mode::Disable } else { options.mode };
    let provider = Arc::new(aws_lc_rs::default_provider());
    let trusted = if mode >= Mode::VerifyCa { load_roots(&options.roots)? } else { Vec::new() };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier { mode, roots, trusted, algorithms: provider.signature_verification_algorithms };
    let versions = [options.allows_1_2.then_some(&TLS12), options.allows_1_3.then_some(&TLS13)];
    let versions: Vec<_> = versions.into_iter().flatten().collect();
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions);
    let builder =
        builder.map_err(unusable("the TLS set-up"))?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &options.identity {
        Some((certificate, key)) => {
            let chain = CertificateDer::pem_slice_iter(&read(certificate)?).collect::<Result<_, _>>();
            let chain = chain.map_err(unusable(&certificate.label))?;
            let key = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(unusable(&key.label))?;
            builder.with_client_auth_cert(chain, key).map_err(unusable("sslcert with sslkey"))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

/// The PEM reader does not pass over the byte-order mark that Windows editors write.
fn read(file: &PemFile) -> Result<Vec<u8>> {
    let bytes = std::fs::read(&file.path).map_err(unusable(&file.label))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn load_roots(roots: &Roots) -> Result<Vec<CertificateDer<'static>>> {
    let (label, certificates): (_, Result<Vec<_>, _>) = match roots {
        Roots::System => ("the system's roots", Ok(rustls_native_certs::load_native_certs().certs)),
        Roots::File(file) => (&file.label, CertificateDer::pem_slice_iter(&read(file)?).collect()),
        Roots::Pem(pem) => ("root_certificate", CertificateDer::pem_slice_iter(pem).collect()),
    };
    let certificates = certificates.map_err(unusable(label))?;
    if certificates.is_empty() {
        return Err(unusable(label)("no root certificate was found; point sslrootcert at a PEM file in UTF-8"));
    }
    Ok(certificates)
}

fn unusable<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> Error {
    move |cause| Error::invalid(format!("{what} cannot be used: {cause}"))
}

/// rustls's own verifier knows only `verify-full`, and only the certificates that the web allows.
#[derive(Debug)]
struct Verifier {
    mode: Mode,
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Postgres's manual has servers sign their own certificates, which rustls refuses because they can sign others too.
fn check_dates(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let certificate = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// libpq goes by the common name if a certificate lists no others.
fn has_only_common_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    let Ok(Certificate { tbs_certificate, .. }) = Certificate::from_der(certificate) else { return false };
    let lists_names = tbs_certificate.extensions.iter().flatten().any(|each| each.extn_id == ID_CE_SUBJECT_ALT_NAME);
    let mut attributes = tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    !lists_names && common_name.is_some_and(|found| found.value.value().eq_ignore_ascii_case(name.to_str().as_bytes()))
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
        if self.mode < Mode::VerifyCa {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        if self.trusted.contains(certificate) {
            check_dates(certificate, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
        }
        if self.mode == Mode::VerifyFull && !has_only_common_name(certificate, name) {
            verify_server_name(&parsed, name)?;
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
