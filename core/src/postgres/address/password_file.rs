//! The password file, `~/.pgpass`. Each line is `host:port:database:user:password`.

use super::{
    environment::{Environment, default_path},
    hosts::{DEFAULT_HOST, Host},
    parameters::Parameters,
};
use crate::{Event, Result};

/// The folders in which builds of libpq look for a socket by default. Lines for `localhost` serve them too.
const USUAL_SOCKET_FOLDERS: [&str; 3] = ["/tmp", "/run/postgresql", "/var/run/postgresql"];

/// Gives each host the password of its first matching line. Gives a warning if the file is passed over.
pub(super) fn fill_in(
    hosts: &mut [Host],
    dbname: &str,
    user: &str,
    parameters: &Parameters,
    environment: &dyn Environment,
) -> Result<Option<Event>> {
    let named = parameters.text("passfile")?.map(str::to_owned);
    let Some(path) = named.clone().or_else(|| default_path(environment, ".pgpass", "pgpass.conf")) else {
        return Ok(None);
    };
    let passed_over = |why: &str| Event::warning(&path, format!("this password file is not used, because {why}"));
    let Some(file) = environment.file(&path) else { return Ok(named.map(|_| passed_over("it cannot be read"))) };
    if !file.is_private && !environment.is_windows() {
        return Ok(Some(passed_over("others have access to it; run chmod 600 on it")));
    }
    let Some(lines) = file.lines() else { return Ok(Some(passed_over("it is not UTF-8; save it as that"))) };
    let lines: Vec<_> = lines.map(fields).collect();
    for host in hosts {
        let wanted = [name_in_file(host), &host.port.to_string(), dbname, user];
        let matches = |line: &&Vec<Field>| line.iter().zip(wanted).all(|(field, wanted)| field.matches(wanted));
        let line = lines.iter().filter(|line| line.len() > wanted.len()).find(matches);
        host.password = line.map(|line| line[4].text.clone().into_bytes());
    }
    Ok(None)
}

fn name_in_file(host: &Host) -> &str {
    if USUAL_SOCKET_FOLDERS.contains(&host.name.as_str()) { DEFAULT_HOST } else { &host.name }
}

#[derive(Default)]
struct Field {
    text: String,
    has_escape: bool,
}

impl Field {
    fn matches(&self, wanted: &str) -> bool {
        self.text == wanted || (self.text == "*" && !self.has_escape)
    }
}

fn fields(line: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut field = Field::default();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => {
                field.has_escape = true;
                field.text.push(characters.next().unwrap_or('\\'));
            }
            _ => field.text.push(character),
        }
    }
    fields.push(field);
    fields
}
