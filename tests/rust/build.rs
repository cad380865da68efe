//! Turns each Rust example in the manual into a test, inside the async `main` that it leaves out.

use std::{env, fs, path::Path};

const RESULT: &str = "Result<(), Box<dyn std::error::Error>>";
const DATABASE_URL: &str = r#"std::env::var("DATABASE_URL")?"#;

fn on_a_fresh_database(example: &str) -> String {
    let fresh = "use quaystore_tests::database::{Database, Engine}; let db = Database::new(Engine::Postgres);\n";
    fresh.to_owned() + &example.replace(DATABASE_URL, "db.direct")
}

/// The tutorial's programs as modules, and a `main` that runs the one whose file is named first.
fn tutorial() -> String {
    let page = fs::read_to_string("../../docs/tutorial-rust.md").unwrap();
    let mut modules = String::new();
    let mut arms = String::new();
    for block in page.split("```rust ").skip(1) {
        let (name, program) = block.split("```").next().unwrap().split_once(".rs\n").unwrap();
        modules += &format!("mod {name} {{\n{}}}\n", program.replace("async fn main", "pub async fn main"));
        arms += &format!("\"{name}.rs\" => {name}::main().unwrap(),\n");
    }
    format!("{modules}fn main() {{\nmatch std::env::args().nth(1).unwrap().as_str() {{\n{arms}_ => panic!(),\n}}\n}}\n")
}

fn main() {
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("tutorial.rs"), tutorial()).unwrap();
    println!("cargo::rerun-if-changed=../../docs");
    let mut tests = String::new();
    for page in fs::read_dir("../../docs").unwrap().map(|entry| entry.unwrap().path()) {
        let (text, name) = (fs::read_to_string(&page).unwrap_or_default(), page.file_stem().unwrap().display());
        for (index, rest) in text.split("```rust\n").enumerate().skip(1) {
            let example = rest.split("```").next().unwrap();
            let example =
                if example.contains(DATABASE_URL) { on_a_fresh_database(example) } else { example.to_owned() };
            tests += &format!("#[tokio::test]\nasync fn {name}_{index}() -> {RESULT} {{\n{example}Ok(())\n}}\n");
        }
    }
    assert!(!tests.is_empty(), "the manual has no Rust example");
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("manual.rs"), tests).unwrap();
}
