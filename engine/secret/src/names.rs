//! Names that say that their value is secret. Letter case never matters.

const WORDS: [&str; 5] = ["password", "passwd", "passphrase", "secret", "token"];
/// The starts of everyday words that only look like one of those.
const LOOKALIKES: [&str; 6] = ["tokeniz", "tokenise", "tokenisa", "tokenisi", "secretary", "secretari"];
/// A heading may have these in several words, as in `API key`.
const HEADINGS: [&str; 5] = ["password", "passwort", "passphrase", "passcode", "apikey"];

/// Whether text under this name is secret: `db_password`, `apiToken` and `SECRETKEY`, but not `tokenizer`.
pub fn says_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut starts = WORDS.iter().flat_map(|word| name.match_indices(word));
    starts.any(|(at, _)| !LOOKALIKES.iter().any(|other| name[at..].starts_with(other)))
}

/// As [`says_secret`], with the other headings that lists of accounts have. As a param, `pwd` may well be a folder.
pub fn is_secret_column(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    let words: Vec<_> = heading.split(|c: char| !c.is_alphabetic()).collect();
    let letters = words.concat();
    says_secret(&heading)
        || HEADINGS.iter().any(|usual| letters.contains(usual))
        || words.iter().any(|word| word.contains("pwd") || word.ends_with("pw"))
}

/// Whether a number under this name is secret. Most are counts or sizes, as in `tokens = 5000` and `token_bytes = 4096`.
pub fn is_secret_number(name: &str, number: f64) -> bool {
    let ends_in_word = || {
        let name =
            name.trim_end_matches(|c: char| !c.is_alphanumeric()).trim_end_matches(char::is_numeric).to_lowercase();
        WORDS.iter().any(|word| name.ends_with(word))
    };
    number >= 1000.0 && number.fract() == 0.0 && ends_in_word()
}

/// The environment variable that gives the secret of this name.
pub fn variable_for(name: &str) -> String {
    format!("DOWNBEAT_SECRET_{}", name.to_uppercase().replace('-', "_"))
}
