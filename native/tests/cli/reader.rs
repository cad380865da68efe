//! Seeded random input for the JSON Lines reader, in process so that there can be a lot of it.

#[path = "../../src/bin/quaystore/lines.rs"]
mod lines;

use std::io::BufReader;

use fastrand::Rng;
use lines::{JsonLines, Problem};

/// The bytes of `ਊ`, `഍`, `Ā` and `ഊ` in UTF-16 look like line ends when read out of step.
const VALUES: [&str; 8] = [
    "1",
    "null",
    "\"\"",
    "\"é🦀\\n\"",
    "\"ਊĀ഍ĀഊĀਊ\"",
    "{\"b\": 1.50,\t\"a\":[]}",
    "123456789012345678901",
    "\"\u{2028}\u{feff}\"",
];

fn read(bytes: &[u8], buffer_bytes: usize) -> Result<Vec<(u64, String)>, u64> {
    let line_of = |problem| match problem {
        Problem::Line(number, why) => {
            assert!(!why.is_empty());
            number
        }
        Problem::Io(cause) => panic!("{cause}"),
    };
    let mut lines = JsonLines::new(BufReader::with_capacity(buffer_bytes, bytes), 100).map_err(line_of)?;
    let values = std::iter::from_fn(|| lines.read().map_err(line_of).transpose());
    values.map(|value| value.map(|(number, text)| (number, text.get().to_owned()))).collect()
}

/// A file, and what it holds.
fn file(rng: &mut Rng) -> (Vec<u8>, Vec<(u64, String)>) {
    let (mut text, mut values) = (rng.choice(["", "\u{feff}"]).unwrap().to_owned(), Vec::new());
    let (end, last) = (rng.choice(["\n", "\r\n", "\r"]).unwrap(), rng.u64(0..12));
    for number in 1..=last {
        text += rng.choice(["", " ", "\t"]).unwrap();
        if rng.u8(0..4) > 0 {
            let value = rng.choice(VALUES).unwrap();
            text += value;
            values.push((number, value.to_owned()));
        }
        text += rng.choice(["", "  "]).unwrap();
        if number < last || rng.bool() {
            text += end;
        }
    }
    let bytes = match rng.u8(0..3) {
        0 => text.into_bytes(),
        1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    };
    (bytes, values)
}

#[test]
fn any_way_of_saving_gives_the_same_values() {
    for seed in 0..5_000 {
        let mut rng = Rng::with_seed(seed);
        let (bytes, values) = file(&mut rng);
        assert_eq!(read(&bytes, rng.usize(1..20)), Ok(values), "seed {seed}");
    }
}

#[test]
fn damage_is_never_papered_over() {
    for seed in 0..10_000 {
        let mut rng = Rng::with_seed(seed);
        let (mut bytes, _) = file(&mut rng);
        let (at, byte) =
            (rng.usize(0..=bytes.len()), rng.choice([0, 10, 13, 34, 0x80, 0xd8, 0xdc, 0xfe, 0xff]).unwrap());
        match rng.u8(0..3) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, byte),
            _ => bytes.iter_mut().skip(at).take(1).for_each(|old| *old = byte),
        }
        let outcome = read(&bytes, 4_096);
        assert_eq!(outcome, read(&bytes, rng.usize(1..8)), "seed {seed}");
        for (_, text) in outcome.unwrap_or_default() {
            assert!(!text.contains('\u{fffd}'), "seed {seed}");
            serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap();
        }
    }
}

#[test]
fn a_line_with_no_end_is_refused_before_it_fills_memory() {
    let mut lines = JsonLines::new(BufReader::new(std::io::repeat(b'1')), 100).unwrap();
    assert!(matches!(lines.read(), Err(Problem::Line(1, _))));
}
