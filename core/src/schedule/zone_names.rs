//! Which names a new schedule's time zone may have.
//!
//! Hosts know more names than IANA's, and disagree on them: to JavaScript `BST` is Dhaka, and to Rust it is nothing.

use crate::{Error, ErrorCode, ZoneOffset, error::quoted};

/// IANA's names that have no `/`.
const WITHOUT_REGION: &str = "CET CST6CDT Cuba EET EST EST5EDT Egypt Eire GB GB-Eire GMT GMT+0 GMT-0 GMT0 Greenwich HST \
    Hongkong Iceland Iran Israel Jamaica Japan Kwajalein Libya MET MST MST7MDT NZ NZ-CHAT Navajo PRC PST8PDT Poland \
    Portugal ROC ROK Singapore Turkey UCT UTC Universal W-SU WET Zulu";

/// The regions of the others. The first eight are of cities.
const REGIONS: [&str; 16] = [
    "Africa",
    "America",
    "Asia",
    "Atlantic",
    "Australia",
    "Europe",
    "Indian",
    "Pacific",
    "Antarctica",
    "Arctic",
    "Brazil",
    "Canada",
    "Chile",
    "Etc",
    "Mexico",
    "US",
];

/// Names that IANA has dropped, and JavaScript still takes.
const WITHDRAWN: &str = "Canada/East-Saskatchewan US/Pacific-New";

/// Abbreviations, and the zones that people mean by them.
const LIKELY: [(&str, &str); 19] = [
    ("ACST ACDT", "Australia/Adelaide"),
    ("AEST AEDT AET", "Australia/Sydney or Australia/Brisbane"),
    ("AKST AKDT", "America/Anchorage"),
    ("AST ADT", "America/Halifax, America/Puerto_Rico or Asia/Riyadh"),
    ("BRT", "America/Sao_Paulo"),
    ("BST", "Europe/London or Asia/Dhaka"),
    ("CEST", "Europe/Paris or Europe/Berlin"),
    ("CST CDT CT", "America/Chicago or Asia/Shanghai"),
    ("EEST", "Europe/Athens or Europe/Helsinki"),
    ("EST EDT ET", "America/New_York"),
    ("HKT", "Asia/Hong_Kong"),
    ("IST", "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem"),
    ("JST", "Asia/Tokyo"),
    ("KST", "Asia/Seoul"),
    ("MSK", "Europe/Moscow"),
    ("MST MDT MT", "America/Denver or America/Phoenix"),
    ("NZST NZDT", "Pacific/Auckland"),
    ("PST PDT PT", "America/Los_Angeles"),
    ("SGT", "Asia/Singapore"),
];

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word.eq_ignore_ascii_case(name))
}

/// Whether a name that the host knows is IANA's too.
pub(super) fn is_iana(name: &str) -> bool {
    match name.split_once('/') {
        Some(_) if is_among(WITHDRAWN, name) => false,
        Some((region, _)) => REGIONS.iter().any(|known| known.eq_ignore_ascii_case(region)),
        None => is_among(WITHOUT_REGION, name),
    }
}

fn likely(name: &str) -> Option<&'static str> {
    LIKELY.iter().find(|(abbreviations, _)| is_among(abbreviations, name.trim())).map(|(_, zones)| *zones)
}

fn cure(name: &str, offsets: ZoneOffset) -> String {
    let city = name.rsplit('/').next().unwrap_or(name).trim().replace(' ', "_");
    let of_city =
        || REGIONS[..8].iter().map(|region| format!("{region}/{city}")).find(|zone| offsets(zone, 0).is_some());
    match likely(name).map(str::to_owned).or_else(of_city) {
        Some(zones) => format!("you may mean {zones}"),
        None => "write one such as Europe/Paris, and no offset".to_owned(),
    }
}

/// The refusal of a name that is not IANA's, or that this host does not know.
pub(super) fn refusal(name: &str, offsets: ZoneOffset) -> Error {
    let message =
        format!("the time zone {} is no IANA name that this host knows; {}", quoted(name), cure(name, offsets));
    Error::new(ErrorCode::InvalidSpec, message)
}

/// What a zone that is taken may not do as meant.
pub(super) fn doubt(name: &str, offsets: ZoneOffset) -> Option<String> {
    let why = match is_iana(name) {
        false => "is no IANA name, so hosts read it differently or not at all",
        true if likely(name).is_some() => "never changes to daylight-saving time",
        true => return None,
    };
    Some(format!("the time zone {} {why}; {}", quoted(name), cure(name, offsets)))
}
