//! Who may use the dashboard of a command, which has no application to ask.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::refusal::Refusal;

/// It admits a request that has the token, and that is addressed to a host which no stranger can name.
#[derive(Clone, Debug)]
pub struct Guard {
    /// What the command has printed.
    pub token: String,
    /// The names that it answers to, beside `localhost` and addresses.
    pub hosts: Vec<String>,
}

impl Guard {
    pub(super) fn admit(&self, host_header: &str, token: &str) -> Result<(), Refusal> {
        if !self.answers_to(host_header) {
            return Err(Refusal::new(
                403,
                "this host name is refused; use localhost, or start with --allow-host <name>",
            ));
        }
        // Every byte is compared, so that the time taken says nothing of how many were right.
        let differences = token.bytes().zip(self.token.bytes()).fold(0, |all, (given, ours)| all | (given ^ ours));
        if token.len() != self.token.len() || std::hint::black_box(differences) != 0 {
            return Err(Refusal::new(403, "the token is missing or old; open the address that the command printed"));
        }
        Ok(())
    }

    /// A stranger's page can point its own name at this machine, but it cannot do that with an address.
    fn answers_to(&self, host_header: &str) -> bool {
        if let Some(bracketed) = host_header.strip_prefix('[') {
            return bracketed.split_once(']').is_some_and(|(address, _)| address.parse::<Ipv6Addr>().is_ok());
        }
        let name = host_header.split(':').next().unwrap_or_default();
        let is_named = |ours: &str| ours.eq_ignore_ascii_case(name);
        name.parse::<Ipv4Addr>().is_ok() || is_named("localhost") || self.hosts.iter().any(|ours| is_named(ours))
    }
}
