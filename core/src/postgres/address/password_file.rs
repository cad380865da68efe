//! The password file, `~/.pgpass`. Each line is `host:port:database:user:password`.

use super::{
    Address,
    environment::{Environment, default_path},
    hosts::{DEFAULT_HOST, Host},
    parameters::Parameters,
};
use crate::{Event, Result};

/// The folders in which builds of libpq look for a socket by default. Lines for `localhost` serve them too.
const USUAL_SOCKET_FOLDERS: [&str; 3] = ["/tmp", "/run/postgresql", "/var/run/postgresql"];

/// Gives each host the password of its first matching line.
pub(super) fn fill_in(address: &mut Address, parameters: &Parameters, environment: &dyn Environment) -> Result<()> {
    let named = parameters.text("passfile")?.map(str::to_owned);
    let Some(path) = named.clone().or_else(|| default_path(environment, ".pgpass", "pgpass.conf")) else {
        return Ok(());
    };
    let mut pass_over = |why: &str| {
        address.warnings.push(Event::warning(&path, format!("this password file is not used, because {why}")));
    };
    let Some(file) = environment.file(&path) else {
        named.inspect(|_| pass_over("it cannot be read"));
        return Ok(());
    };
    if !file.is_private && !environment.is_windows() {
        pass_over("others have access to it; run chmod 600 on it");
        return Ok(());
    }
    let Some(lines) = file.lines() else {
        pass_over("it is not UTF-8; save it as that");
        return Ok(());
    };
    let lines: Vec<_> = lines.map(fields).collect();
    for host in &mut address.hosts {
        let wanted = [name_in_file(host), &host.port.to_string(), &address.dbname, &address.user];
        let matches = |line: &&Vec<Field>| line.iter().zip(wanted).all(|(field, wanted)| field.matches(wanted));
        let line = lines.iter().filter(|line| line.len() > wanted.len()).find(matches);
        host.password = line.map(|line| line[4].text.clone().into_bytes());
    }
    Ok(())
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
