//! Keeping passwords out of messages, also when a URL is mistyped or given in the wrong place.

/// Whether `text` looks like a URL with credentials, or like a connection string.
pub fn may_hold_password(text: &str) -> bool {
    let lowercase = text.to_lowercase();
    // A Windows drive's colon is not the one that comes before a password.
    let credentials = text.rsplit_once('@').is_some_and(|(before, _)| before.replace(":\\", "").contains(':'));
    credentials || lowercase.contains("password=") || lowercase.contains("pwd=")
}

/// Removes from a message every argument that may hold a password.
pub fn hide(message: &str) -> String {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    arguments.filter(|argument| may_hold_password(argument)).fold(message.to_owned(), |message, argument| {
        let value = argument.strip_prefix("--").and_then(|option| option.split_once('=')).map(|(_, value)| value);
        let value = value.filter(|value| !value.is_empty()).unwrap_or(&argument);
        let quoted = format!("{value:?}");
        // The library cuts a long name short when it quotes it.
        let cut = format!("{:?}…", &value[..value.floor_char_boundary(80)]);
        [quoted.trim_matches('"'), &cut, value]
            .into_iter()
            .fold(message, |message, form| message.replace(form, "<hidden>"))
    })
}
