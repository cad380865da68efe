//! The settings that bear on security. Each is honoured, or refused by its name.

use serde::Serialize;

use super::{
    environment::{Environment, default_path},
    parameters::{Origin, Parameters},
};
use crate::{Error, Event, Result};

/// libpq's `sslmode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    /// No TLS.
    Disable,
    /// TLS if the server has it, with nothing checked.
    Prefer,
    /// TLS, with nothing checked.
    Require,
    /// The certificate must be signed by a trusted root.
    VerifyCa,
    /// It must be for the host's name too.
    VerifyFull,
}

const MODES: [(&str, SslMode); 7] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Prefer),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("no-verify", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];

/// libpq's `channel_binding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChannelBinding {
    /// It is not used.
    Disable,
    /// It is used where the server offers it.
    Prefer,
    /// A server that does not use it is refused, and is sent no password.
    Require,
}

const BINDINGS: [(&str, ChannelBinding); 3] =
    [("disable", ChannelBinding::Disable), ("prefer", ChannelBinding::Prefer), ("require", ChannelBinding::Require)];

const TLS_1_2: u8 = 2;
const TLS_1_3: u8 = 3;
const VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", TLS_1_2), ("TLSv1.3", TLS_1_3)];

/// A file in PEM form.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct PemFile {
    /// Where it is.
    pub path: String,
    /// What to call it in a message.
    pub label: String,
}

/// Whose signatures to trust.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Roots {
    /// Those that the host trusts.
    System,
    /// Those in a file.
    File(PemFile),
    /// Those in this PEM.
    Pem(Vec<u8>),
}

/// How to encrypt, and whom to trust.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsOptions {
    /// What is to be checked.
    pub mode: SslMode,
    /// What the server's certificate is checked against, if it is.
    pub roots: Roots,
    /// The client's own certificate, and its key.
    pub identity: Option<(PemFile, PemFile)>,
    /// Whether TLS 1.2 will do.
    pub allows_1_2: bool,
    /// Whether TLS 1.3 will do.
    pub allows_1_3: bool,
    /// Whether the handshake comes first, without asking whether the server has TLS.
    pub is_direct: bool,
    /// Whether the login must be tied to the server's certificate.
    pub channel_binding: ChannelBinding,
}

/// `given_roots` stands for `sslrootcert`, and wins over it.
pub(super) fn read(
    parameters: &Parameters,
    given_roots: Option<Vec<u8>>,
    environment: &dyn Environment,
    warnings: &mut Vec<Event>,
) -> Result<TlsOptions> {
    let files = Files { parameters, environment };
    let (mode, roots) = mode_and_roots(&files, given_roots)?;
    refuse_what_is_lacking(&files, mode, warnings)?;
    let oldest = parameters.choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(TLS_1_2);
    let newest = parameters.choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(TLS_1_3);
    if newest < oldest.max(TLS_1_2) {
        return Err(parameters.refusal("ssl_max_protocol_version", "must be at least TLSv1.2, and the minimum"));
    }
    let is_direct = parameters.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?.unwrap_or(false);
    if is_direct && mode < SslMode::Require {
        return Err(parameters.refusal("sslnegotiation", "is direct, which needs sslmode=require or stricter"));
    }
    Ok(TlsOptions {
        mode,
        roots,
        identity: if mode == SslMode::Disable { None } else { identity(&files)? },
        allows_1_2: oldest <= TLS_1_2,
        allows_1_3: newest == TLS_1_3,
        is_direct,
        channel_binding: parameters.choice("channel_binding", &BINDINGS)?.unwrap_or(ChannelBinding::Prefer),
    })
}

struct Files<'a> {
    parameters: &'a Parameters,
    environment: &'a dyn Environment,
}

impl Files<'_> {
    /// The file that the parameter names, or else libpq's default one if that exists.
    fn find(&self, parameter: &str, default_name: &str) -> Result<Option<PemFile>> {
        if let Some(path) = self.parameters.text(parameter)? {
            return Ok(Some(PemFile { path: path.to_owned(), label: self.parameters.label(parameter) }));
        }
        let path = default_path(self.environment, &format!(".postgresql/{default_name}"), default_name);
        let path = path.filter(|path| self.environment.file(path).is_some());
        Ok(path.map(|path| PemFile { label: format!("{path:?}"), path }))
    }
}

fn mode_and_roots(files: &Files<'_>, given_roots: Option<Vec<u8>>) -> Result<(SslMode, Roots)> {
    let parameters = files.parameters;
    let names_root = given_roots.is_some() || parameters.is_written("sslrootcert");
    let asked = parameters.choice("sslmode", &MODES)?.unwrap_or(SslMode::Prefer);
    // The environment must not switch off a check that the program itself asks for.
    if asked == SslMode::Disable && (parameters.is_written("sslmode") || !names_root) {
        return Ok((asked, Roots::System));
    }
    let roots = match (given_roots, files.find("sslrootcert", "root.crt")?) {
        (Some(pem), _) => Roots::Pem(pem),
        // A public root signs for anyone, so there the host's name is checked too.
        (None, Some(file)) if file.path == "system" => return Ok((SslMode::VerifyFull, Roots::System)),
        (None, None) if asked == SslMode::VerifyCa => return Ok((SslMode::VerifyFull, Roots::System)),
        (None, None) => return Ok((asked, Roots::System)),
        (None, Some(file)) => Roots::File(file),
    };
    // A root that is merely lying about may be for another server, so it counts only once TLS is required.
    let is_checked = names_root || asked >= SslMode::Require;
    Ok((if is_checked { asked.max(SslMode::VerifyCa) } else { asked }, roots))
}

fn identity(files: &Files<'_>) -> Result<Option<(PemFile, PemFile)>> {
    let parameters = files.parameters;
    if parameters.text("sslcertmode")? == Some("disable") {
        return Ok(None);
    }
    // As for libpq, a variable that names no file is a way to have no certificate.
    let is_of_variable = matches!(parameters.origin("sslcert"), Some(Origin::Variable(_)));
    let certificate = files.find("sslcert", "postgresql.crt")?;
    let certificate = certificate.filter(|file| !is_of_variable || files.environment.file(&file.path).is_some());
    match (certificate, files.find("sslkey", "postgresql.key")?) {
        (Some(_), Some(_)) if parameters.origin("sslpassword").is_some() => {
            Err(parameters.refusal("sslpassword", "is not supported; decrypt the key with `openssl pkey`"))
        }
        (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
        (Some(certificate), None) => Err(Error::invalid(format!("{} has no key; give sslkey", certificate.label))),
        (None, _) if parameters.is_written("sslkey") => Err(Error::invalid("sslkey has no certificate; give sslcert")),
        (None, _) => Ok(None),
    }
}

/// Refuses the checks that libpq would make, and that our drivers cannot.
fn refuse_what_is_lacking(files: &Files<'_>, mode: SslMode, warnings: &mut Vec<Event>) -> Result<()> {
    let parameters = files.parameters;
    let refuse = |name, cure: &str| match parameters.origin(name) {
        Some(_) => Err(parameters.refusal(name, &format!("is not supported; {cure}"))),
        None => Ok(()),
    };
    refuse("require_auth", "channel_binding=require allows only SCRAM, over TLS")?;
    refuse("requirepeer", "guard the socket's folder with its permissions")?;
    if parameters.choice("sslcertmode", &[("disable", false), ("allow", false), ("require", true)])? == Some(true) {
        refuse("sslcertmode", "make it allow or disable, since we cannot tell whether the server asked")?;
    }
    if mode >= SslMode::VerifyCa {
        let cure = "revoked certificates are not looked for, so connect through a proxy that does that";
        refuse("sslcrldir", cure)?;
        if let Some(list) = files.find("sslcrl", "root.crl")? {
            return Err(Error::invalid(format!("{} is not supported; {cure}", list.label)));
        }
    }
    if parameters.text("gssencmode")? == Some("require") {
        let cure = "encrypt with sslmode=verify-full instead";
        // Version 0.1 took such a URL.
        if parameters.origin("gssencmode") != Some(Origin::Url) {
            refuse("gssencmode", cure)?;
        }
        warnings.push(Event::warning("gssencmode", format!("it is not supported, and is ignored; {cure}")));
    }
    Ok(())
}
