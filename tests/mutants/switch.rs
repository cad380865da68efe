//! Added to the copy of the core that holds every mutant. The environment chooses which are on.

use std::{
    collections::BTreeSet,
    env::var,
    io::Write,
    sync::{LazyLock, Mutex},
};

/// Whether each mutant is on, by its number.
static CHOSEN: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let numbers = var("MUTANTS_ON").unwrap_or_default();
    let numbers: BTreeSet<usize> = numbers.split(',').flat_map(str::parse).collect();
    (0..=numbers.last().copied().unwrap_or(0)).map(|number| numbers.contains(&number)).collect()
});
static REACHED: LazyLock<Option<(String, Mutex<BTreeSet<usize>>)>> =
    LazyLock::new(|| Some((var("MUTANTS_REACHED").ok()?, Mutex::default())));

pub(crate) fn is_on(number: usize) -> bool {
    if let Some((file, seen)) = &*REACHED
        && seen.lock().unwrap().insert(number)
    {
        let mut file = std::fs::File::options().append(true).open(file).unwrap();
        file.write_all(format!("{number}\n").as_bytes()).unwrap();
    }
    CHOSEN.get(number) == Some(&true)
}

/// Makes the chosen breaks, where the SQL has the text that they replace.
pub(crate) fn broken(sql: String) -> String {
    let chosen = SQL_BREAKS.iter().filter(|(number, text, _)| sql.contains(text) && is_on(*number));
    chosen.fold(sql.clone(), |broken, (_, text, instead)| broken.replace(text, instead))
}
