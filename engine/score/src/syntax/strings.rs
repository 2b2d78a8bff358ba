//! Escapes in double-quoted text, and the Windows paths that only look like them.

/// Folder names that would be read as `\n` and some letters.
const FOLDERS: &[&str] = &["net", "network", "new", "nightly", "node_modules", "nodejs", "notes"];

/// The text's parts, split at each `\1`. If it `opens`, a `\(` follows it.
pub fn unescape(written: &str, opens: bool) -> Result<Vec<String>, String> {
    if opens && is_root(last_word(written)) {
        return Err("this looks like a Windows path, but `\\(` would start a value".into());
    }
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut characters = written.char_indices();
    while let Some((at, character)) = characters.next() {
        let Some((_, escaped)) = (character == '\\').then(|| characters.next()).flatten() else {
            part.push(character);
            continue;
        };
        let gained = match escaped {
            '\\' | '"' | '\'' => Some((escaped, "")),
            'n' => Some(('\n', "a line break")),
            'r' => Some(('\r', "a line break")),
            't' => Some(('\t', "a tab")),
            '1' => None,
            _ => return Err(format!("`\\{escaped}` is not an escape")),
        };
        let meaning = gained.map_or("the member's name", |(_, meaning)| meaning);
        if !meaning.is_empty() && is_path(&written[..at], &written[at + 1..]) {
            return Err(format!("this looks like a Windows path, but `\\{escaped}` would be {meaning}"));
        }
        match gained {
            Some((character, _)) => part.push(character),
            None => parts.push(std::mem::take(&mut part)),
        }
    }
    parts.push(part);
    Ok(parts)
}

fn last_word(text: &str) -> &str {
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(260))..];
    end.rsplit([' ', '=']).next().unwrap_or(end)
}

/// Whether a Windows path starts like this: with a drive, a share or a variable.
fn is_root(word: &str) -> bool {
    let drive = matches!(word.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic());
    let share = word.strip_prefix("\\\\").is_some_and(|host| !host.is_empty() && !host.contains('\\'));
    drive || share || (word.len() > 2 && word.starts_with('%') && word.ends_with('%'))
}

/// Whether the backslash between `before` and `after` is more likely a path's than an escape's.
fn is_path(before: &str, after: &str) -> bool {
    let word = last_word(before);
    let name = after.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).next().unwrap_or(after);
    let after_folder = word.ends_with(char::is_alphanumeric);
    let file = name.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(char::is_alphabetic));
    let lower_letters = name.chars().take_while(char::is_ascii_lowercase).count();
    let reads_as_a_name = match name.chars().next() {
        Some('1') => after_folder || name[1..].starts_with(char::is_alphanumeric),
        Some('r') => lower_letters > 1,
        Some('t') => after_folder && lower_letters > 2,
        _ => FOLDERS.contains(&name),
    };
    is_root(word) || reads_as_a_name || [".", ".."].contains(&word) || (after_folder && file)
}

#[cfg(test)]
mod tests {
    fn unescape(written: &str) -> Result<Vec<String>, String> {
        super::unescape(written, false)
    }

    #[test]
    fn a_windows_path_is_refused_rather_than_changed() {
        let paths = [
            r"C:\temp",
            r"run D:\1",
            r"C:\Users",
            r"\\host\new",
            r"..\run",
            r"%HOME%\tax",
            r"a\10",
            r"logs\new.txt",
            r"logs\1",
            r"Users\tom",
            r"out\results",
            r"app\node_modules",
        ];
        for path in paths {
            assert!(unescape(path).is_err(), "{path}");
        }
    }

    #[test]
    fn escapes_that_are_meant_work() {
        assert_eq!(unescape(r"one\ntwo\t3\r\n").unwrap(), ["one\ntwo\t3\r\n"]);
        assert_eq!(unescape(r"C:\\logs\\\1.txt").unwrap(), [r"C:\logs\", ".txt"]);
        assert_eq!(unescape(r#"image-\1.img \"x\""#).unwrap(), ["image-", ".img \"x\""]);
    }
}
