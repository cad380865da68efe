//! URLs, as libpq reads them and as hosting providers hand them out.

use percent_encoding::percent_decode_str;

use super::parameters::{Origin, Parameters, is_parameter, unknown};
use crate::{Error, Result};

/// Whether `text` starts as a Postgres URL does.
pub fn is_url(text: &str) -> bool {
    let Some((scheme, _)) = text.trim_start().split_once("://") else { return false };
    ["postgres", "postgresql"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
}

pub(super) fn read(url: &str) -> Result<Parameters> {
    let (address, query) = split(url).ok_or_else(malformed)?;
    let (credentials, rest) = address.rsplit_once('@').unwrap_or(("", address));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (places, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = places.split(',').map(host_and_port).unzip();
    if ports.iter().any(|port| !port.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(malformed());
    }
    let ports = if ports.iter().all(|port| port.is_empty()) { String::new() } else { ports.join(",") };

    let mut parameters = Parameters::default();
    let mut set = |name: &str, encoded: &str| {
        parameters.set(name, percent_decode_str(encoded).collect::<Vec<_>>(), Origin::Url);
    };
    set("user", user);
    set("password", password);
    set("host", &hosts.join(","));
    set("port", &ports);
    set("dbname", dbname);
    let pairs = pairs(query)?;
    for (name, value) in &pairs {
        if matches!(*name, "host" | "hostaddr" | "port") {
            // Version 0.1 read each repeat as one more host, as libraries for other languages do.
            let all: Vec<_> = pairs.iter().filter(|(other, _)| other == name).map(|(_, value)| *value).collect();
            set(name, &all.join(","));
        } else if *name == "ssl" {
            // It is another way to write `sslmode=require`, but must not weaken a check.
            let verifies = pairs.iter().any(|(name, mode)| *name == "sslmode" && mode.starts_with("verify"));
            if !verifies {
                set("sslmode", "require");
            }
        } else {
            set(name, value);
        }
    }
    Ok(parameters)
}

fn pairs(query: &str) -> Result<Vec<(&str, &str)>> {
    let read = |pair| match str::split_once(pair, '=') {
        Some((name, value)) if is_parameter(name) || pair == "ssl=true" => Ok((name, value)),
        // After an unescaped `&` or `?` in a password, this name is part of it.
        Some((name, _)) if !["password=", "%40", "@"].iter().any(|sign| query.contains(sign)) => {
            Err(unknown(name, "the URL"))
        }
        _ => Err(malformed()),
    };
    query.split('&').filter(|pair| !pair.is_empty()).map(read).collect()
}

fn malformed() -> Error {
    Error::invalid(
        "the Postgres URL cannot be read; write postgres://user:password@host:port/database?name=value, \
         with special characters percent-encoded",
    )
}

/// Gives what lies between the scheme and the query, and the query. Providers put a bare `@` in
/// user names and a bare `?` in passwords, so the credentials run to the last `@` before the host.
fn split(url: &str) -> Option<(&str, &str)> {
    let (_, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    let host_at = authority.rfind('@').or_else(|| rest.split('?').next()?.rfind('@')).unwrap_or(0);
    let query_at = rest[host_at..].find('?').map_or(rest.len(), |mark| host_at + mark);
    let (address, query) = rest.split_at(query_at);
    Some((address, query.trim_start_matches('?')))
}

fn host_and_port(place: &str) -> (&str, &str) {
    let (host, port) = place.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((place, ""));
    (host.trim_matches(['[', ']']), port)
}
