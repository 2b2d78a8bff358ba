//! Finds what a `collect` pattern matches, whatever bytes the names are made of.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use downbeat_protocol::files::Listing;
use glob::Pattern;

/// Links can make a small tree lead to the same folders over and over.
const MOST_FOLDERS: usize = 1_000_000;

/// Each file is named from the last folder that the pattern spells out.
pub fn matching(home: &Path, pattern: &str) -> Result<Listing, String> {
    let (literal, mut listing) = (home.join(pattern), Listing::default());
    if literal.symlink_metadata().is_ok() {
        listing.add(&literal, literal.parent().unwrap_or(home))?;
    } else {
        let parts: Vec<_> = Path::new(pattern).iter().map(|part| part.to_string_lossy()).collect();
        let (plain, wild) = parts.split_at(parts.iter().take_while(|part| !is_wild(part)).count());
        let base = home.join(plain.iter().map(|part| &**part).collect::<PathBuf>());
        let mut matches = vec![base.clone()];
        for part in wild {
            matches = step(matches, part, &mut listing).map_err(|why| format!("`{pattern}`: {why}"))?;
        }
        matches.retain(|path| path.symlink_metadata().is_ok());
        matches.retain(|path| path.is_dir() || !pattern.ends_with(std::path::is_separator));
        matches.sort();
        // A folder brings all that is in it.
        matches.dedup_by(|inner, outer| inner.starts_with(outer));
        matches.iter().try_for_each(|path| listing.add(path, &base))?;
    }
    if listing.entries.iter().all(|entry| entry.is_folder) {
        listing.check()?;
        return Err(format!("no file matches `{pattern}`"));
    }
    Ok(listing)
}

fn is_wild(part: &str) -> bool {
    part.contains(['*', '?', '['])
}

/// Where one more part of a pattern leads from `folders`.
fn step(mut folders: Vec<PathBuf>, part: &str, listing: &mut Listing) -> Result<Vec<PathBuf>, String> {
    if !is_wild(part) {
        return Ok(folders.into_iter().map(|folder| folder.join(part)).collect());
    }
    if part != "**" {
        let pattern = Pattern::new(part).map_err(|why| why.msg)?;
        let matches = |path: &PathBuf| pattern.matches(&path.file_name().unwrap_or_default().to_string_lossy());
        return Ok(folders.iter().flat_map(|folder| children(folder, listing)).filter(matches).collect());
    }
    let mut next = 0;
    while let Some(folder) = folders.get(next) {
        if folders.len() > MOST_FOLDERS {
            return Err(format!("it leads to over {MOST_FOLDERS} folders"));
        }
        let inner = children(folder, listing).into_iter().filter(|path| path.is_dir() && !leads_back(path));
        folders.extend(inner);
        next += 1;
    }
    Ok(folders)
}

/// Whether it is a link to a folder on the way to it.
fn leads_back(path: &Path) -> bool {
    let is_passed = |to: PathBuf| path.ancestors().skip(1).any(|up| up.canonicalize().is_ok_and(|up| up == to));
    path.is_symlink() && path.canonicalize().is_ok_and(is_passed)
}

/// A folder that cannot be read may hold matches, so that is a failure.
fn children(folder: &Path, listing: &mut Listing) -> Vec<PathBuf> {
    let read = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    read.unwrap_or_else(|why| {
        if !matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            listing.refuse(folder, why);
        }
        Vec::new()
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_pattern_finds_every_name_once_and_passes_over_loops() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(home.path().join("logs/deep")).unwrap();
        for name in [&b"logs/a.log"[..], b"logs/\xff.log", b"logs/.b.txt", b"logs/deep/\xfe.log"] {
            std::fs::write(home.path().join(OsStr::from_bytes(name)), "").unwrap();
        }
        let found = |pattern| {
            let names =
                |listing: Listing| Vec::from_iter(listing.entries.iter().map(|it| it.name.escape_ascii().to_string()));
            matching(home.path(), pattern).map(|listing| names(listing).join(" ")).unwrap_or_else(|why| why)
        };
        assert_eq!(found("logs/*.log"), r"a.log \xff.log");
        assert_eq!(found("*/deep/?.l[o]g"), r"logs/deep/\xfe.log");
        assert_eq!(found("logs/*/"), r"deep deep/\xfe.log");
        assert_eq!(found("logs/**"), r".b.txt a.log deep deep/\xfe.log \xff.log");
        assert_eq!(found("logs/none"), "no file matches `logs/none`");
        assert!(found("logs/[").starts_with("`logs/[`: "));
        std::os::unix::fs::symlink("..", home.path().join("logs/deep/up")).unwrap();
        assert_eq!(found("**/*.log"), r"logs/a.log logs/deep/\xfe.log logs/\xff.log");
    }
}
