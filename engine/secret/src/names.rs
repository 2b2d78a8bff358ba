//! Names that say that their value is secret.

use heck::ToSnakeCase;

const WORDS: [&str; 5] = ["password", "passwd", "passphrase", "secret", "token"];

fn words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(|word| word.trim_end_matches(char::is_numeric).to_owned()).collect()
}

fn is_one(word: &str) -> bool {
    WORDS.iter().any(|secret| word.ends_with(secret))
}

/// Whether text under this name is secret: `db_password`, `apiToken` and `secrets`, but not `tokenizer`.
pub fn says_secret(name: &str) -> bool {
    words(name).iter().any(|word| word.contains("password") || is_one(word.strip_suffix('s').unwrap_or(word)))
}

/// Whether a number under this name is secret. Most are counts or sizes, as in `tokens = 5000` and `token_bytes = 4096`.
pub fn is_secret_number(name: &str, number: f64) -> bool {
    number >= 1000.0 && number.fract() == 0.0 && words(name).last().is_some_and(|word| is_one(word))
}

/// The environment variable that gives the secret of this name.
pub fn variable_for(name: &str) -> String {
    format!("DOWNBEAT_SECRET_{}", name.to_uppercase().replace('-', "_"))
}
