//! Added to the copy of the core that holds every mutant. The environment chooses which is on.

use std::{
    collections::BTreeSet,
    env::var,
    io::Write,
    sync::{LazyLock, Mutex},
};

static CHOSEN: LazyLock<Option<usize>> = LazyLock::new(|| var("MUTANT").ok()?.parse().ok());
static REACHED: LazyLock<Option<(String, Mutex<BTreeSet<usize>>)>> =
    LazyLock::new(|| Some((var("MUTANTS_REACHED").ok()?, Mutex::default())));

pub(crate) fn is_on(number: usize) -> bool {
    if let Some((file, seen)) = &*REACHED
        && seen.lock().unwrap().insert(number)
    {
        let mut file = std::fs::File::options().append(true).open(file).unwrap();
        file.write_all(format!("{number}\n").as_bytes()).unwrap();
    }
    *CHOSEN == Some(number)
}

/// Makes the chosen break, if the SQL has the text that it replaces.
pub(crate) fn broken(sql: String) -> String {
    let chosen = SQL_BREAKS.iter().filter(|(number, text, _)| sql.contains(text) && is_on(*number)).last();
    chosen.map_or(sql.clone(), |(_, text, instead)| sql.replace(text, instead))
}
